"""Signals, metrics, the live view, and a cluster behind SCRAM over TLS."""

import json
import shutil
import socket
import subprocess
import sys

import pytest

from streamnb import InputError, SetupError
from streamnb.kafka import kafka_python, options
from streamnb.kafka.seams import Admin
from tests.broker import Broker, free_port, quick_settings
from tests.kafka.job import Job, eventually, on_both_clients
from tests.kafka.traffic import Traffic
from tests.support import SAMPLE, STREAMNB, cli, require, trained

PASSWORD = "correct-horse-battery"


@on_both_clients
def test_sigterm_in_the_middle_of_a_backlog_commits_and_leaves_the_group(job):
    traffic = Traffic(job, seed=1, partitions=1)
    traffic.send(30_000)
    worker = job.start()
    eventually(lambda: sum(worker.metric("streamnb_predictions_total")))
    worker.stop()
    assert not job.admin.describe_groups([job.name])[job.name]["members"]
    job.drain()
    traffic.audit()


def test_metrics_and_watch_judge_the_first_predictions_by_the_last_labels(job):
    cli("replay", SAMPLE, *job.flags)
    errors = json.loads(cli("run", SAMPLE, "--json").stdout)["errors"]
    worker = job.start()
    eventually(lambda: worker.metric("streamnb_judged") == [320])
    assert worker.metric("streamnb_errors") == [errors]
    job.send("messages", b"?", {"id": "\x1b[2J", "text": "hi"})
    no_verdict = job.predictions()[0]["id"]
    job.send("labels", {"id": "nobody", "label": "ham"}, {"id": no_verdict, "label": None})
    eventually(lambda: worker.metric("streamnb_judged") == [319])
    eventually(lambda: worker.metric("streamnb_message_lag") == [0])
    assert worker.metric("streamnb_errors") == [errors - 1]
    assert (
        worker.metric("streamnb_waiting_labels") == worker.metric("streamnb_rejects_total") == [1]
    )
    assert sum(worker.metric("streamnb_predictions_total")) == 321
    assert worker.metric("streamnb_table_fill") == pytest.approx([trained().fill], rel=0.05)
    with pytest.raises(ConnectionRefusedError):  # it listens on 127.0.0.1 alone
        socket.create_connection(("127.0.0.2", worker.port))
    view = cli("watch", *job.flags, "--once").stdout
    assert f"{errors - 1} errors in 319 labelled" in view
    assert "\\x1b[2J" in view


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    """An authority, also in a folder; the broker's certificate; and two revocation lists."""
    require(shutil.which("openssl"), "openssl")
    folder = tmp_path_factory.mktemp("pki")
    (folder / "authorities").mkdir()
    (folder / "index").touch()
    (folder / "conf").write_text("[ca]\ndefault_ca=own\n[own]\ndatabase=index\ndefault_md=sha256\n")
    new, ca = "req -x509 -newkey rsa:2048 -nodes", "ca -config conf -cert ca -keyfile ca.key"
    for command in (
        f"{new} -subj /CN=ca -keyout ca.key -out ca",
        f"{new} -subj /CN=a -addext subjectAltName=IP:127.0.0.1 "
        "-CA ca -CAkey ca.key -keyout key -out crt",
        "x509 -in ca -out authorities/ca.pem",
        "rehash authorities",
        f"{ca} -gencrl -crldays 9 -out empty.crl",
        f"{ca} -revoke crt",
        f"{ca} -gencrl -crldays 9 -out revoked.crl",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    (folder / "both").write_text((folder / "key").read_text() + (folder / "crt").read_text())
    return folder


@pytest.fixture(scope="module")
def guarded_broker(java, kernels, pki):
    """A broker with a second listener, and the file of kcat settings that reach it."""
    port, plain = free_port(), free_port()
    settings = quick_settings(plain)
    settings["listeners"] += f",SASL_SSL://127.0.0.1:{port}"
    settings |= {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": pki / "both",
        "ssl.enabled.protocols": "TLSv1.2",  # the last whose ciphers a client can choose
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
            "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        ),
    }
    user = ["--add-scram", f"SCRAM-SHA-512=[name=filter,password={PASSWORD}]"]
    config = pki / "kcat.conf"
    config.write_text(
        f"# for kcat too\nbootstrap.servers=127.0.0.1:{port}\nsecurity.protocol=sasl_ssl\n"
        f"ssl.ca.location={pki / 'ca'}\nsasl.mechanisms=SCRAM-SHA-512\n"
        f"sasl.username=filter\nsasl.password={PASSWORD}\n"
    )
    with Broker(pki, plain, settings, user) as broker:
        yield broker, config


@pytest.fixture
def guarded(guarded_broker, tmp_path, client):
    broker, config = guarded_broker
    with Job(broker.address, tmp_path) as job:
        job.flags = ["--app", job.name, "-F", config, "--client", client]
        yield job


@on_both_clients
def test_scram_over_tls_with_neither_secrets_nor_text_in_the_log(guarded):
    job = guarded
    wrong = [*STREAMNB, "serve", *job.flags, "-X", "sasl.password=wrong-secret"]
    refused = subprocess.Popen(wrong, stderr=subprocess.PIPE, text=True)
    job.callback(refused.kill)
    cli("replay", "-", *job.flags, input="text,label\nconfidential words,ham\n")
    job.send("messages", b"confidential junk", {"text": "hi", "label": "confidential label"})
    worker = job.start("state", "--exit-at-end")
    assert worker.popen.wait() == 0
    assert (len(job.predictions()), len(job.causes())) == (2, 1)
    [line] = refused.communicate(timeout=60)[1].splitlines()
    assert "wrong password" in line or "Authentication failed" in line
    for secret in (PASSWORD, "wrong-secret", "confidential"):
        assert secret not in worker.log + line


@on_both_clients
def test_a_folder_of_authorities_a_revocation_list_and_ciphers(guarded, pki):
    settings = [f"ssl.ca.location={pki / 'authorities'}", f"ssl.crl.location={pki / 'empty.crl'}"]
    settings.append("ssl.cipher.suites=ECDHE-RSA-AES128-GCM-SHA256")
    guarded.flags += [f"-X{each}" for each in settings]
    cli("replay", "-", *guarded.flags, input="text,label\nhello,ham\n")
    assert len(guarded.read("messages")) == 1


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("ssl.crl.location=revoked.crl", "certificate revoked"),
        ("ssl.cipher.suites=ECDHE-ECDSA-AES128-GCM-SHA256", "Handshake failed"),
        ("ssl.ca.location=.", "certificate verify failed"),
        ("ssl.ca.location=missing", "ssl.ca.location cannot be used: No such file"),
        ("ssl.crl.location=key", "ssl.crl.location cannot be used"),
        ("ssl.certificate.location=crt", "ssl.key.location or ssl.key.password cannot be used"),
        ("ssl.cipher.suites=none-such", "ssl.cipher.suites cannot be used: No cipher"),
    ],
)
def test_a_tls_setting_keeps_a_client_out(guarded, pki, monkeypatch, setting, cause):
    monkeypatch.chdir(pki)
    monkeypatch.setitem(kafka_python._DEFAULTS, "bootstrap_timeout_ms", 3000)
    assert cause in cli("watch", "--once", *guarded.flags, "-X", setting, ok=False).output


def test_kerberos_is_refused_without_its_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "gssapi", None)
    with pytest.raises(InputError, match="GSSAPI needs the kerberos extra"):
        options.translate({"security.protocol": "SASL_SSL", "sasl.mechanism": "GSSAPI"})


def test_a_broker_that_is_too_old_is_refused(job, monkeypatch):
    monkeypatch.setattr(Admin, "version", (2, 7))
    with pytest.raises(SetupError, match=r"Kafka 2\.7, and exactly once needs 2\.8"):
        job.drain()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"acks": "0"}, "one that streamnb must choose"),
        ({"sasl.password": PASSWORD}, "security.protocol is PLAINTEXT"),
        ({"security.protocol": PASSWORD}, "must be one of"),
        ({"security.protocol": "SASL_SSL"}, "needs the client setting sasl.mechanism"),
    ],
)
def test_a_bad_client_setting_is_named_without_its_value(given, cause):
    with pytest.raises(InputError, match=cause) as error:
        options.translate(given)
    assert PASSWORD not in str(error.value)


def test_the_settings_of_a_schema_registry_reach_no_client():
    given = {"schema.registry.url": "https://registry.example", "basic.auth.user.info": PASSWORD}
    assert options.translate(given | {"client.id": "a"}) == {"client_id": "a"}
