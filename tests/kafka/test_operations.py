"""Signals, metrics, the live view, and a cluster behind SCRAM over TLS."""

import json
import shutil
import socket
import subprocess

import pytest

from streamnb import InputError
from streamnb.kafka import options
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


@pytest.fixture
def guarded(java, tmp_path, client):
    """A broker with a second listener, and the kcat settings that reach it."""
    require(shutil.which("openssl"), "openssl")
    key, certificate, port, plain = tmp_path / "key", tmp_path / "crt", free_port(), free_port()
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    command = ["openssl", *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    (tmp_path / "both").write_text(key.read_text() + certificate.read_text())
    settings = quick_settings(plain)
    settings["listeners"] += f",SASL_SSL://127.0.0.1:{port}"
    settings |= {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": tmp_path / "both",
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
            "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        ),
    }
    user = ["--add-scram", f"SCRAM-SHA-512=[name=filter,password={PASSWORD}]"]
    config = tmp_path / "kcat.conf"
    config.write_text(
        f"# for kcat too\nbootstrap.servers=127.0.0.1:{port}\nsecurity.protocol=sasl_ssl\n"
        f"ssl.ca.location={certificate}\nsasl.mechanisms=SCRAM-SHA-512\n"
        f"sasl.username=filter\nsasl.password={PASSWORD}\n"
    )
    with Broker(tmp_path, plain, settings, user) as broker, Job(broker.address, tmp_path) as job:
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
