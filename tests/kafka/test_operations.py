"""Signals, metrics, the live view, and a cluster behind SCRAM or OAuth over TLS."""

import json
import logging
import socket
import subprocess
import sys
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from streamnb import App, InputError, SetupError, export
from streamnb.kafka import kafka_python, options
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.seams import Admin
from tests.broker import CLUSTER_ID, Broker, free_port, quick_settings
from tests.kafka.issuer import AUDIENCE, Issuer, jwt
from tests.kafka.job import Job, eventually, on_both_clients
from tests.kafka.traffic import Traffic
from tests.support import SAMPLE, STREAMNB, cli, trained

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
    shares = worker.metric("streamnb_recent_verdict_share")
    assert sorted(shares) == sorted(n / 320 for n in worker.metric("streamnb_predictions_total"))
    job.send("messages", b"?", {"id": "\x1b[2J", "text": "hi"})
    no_verdict = job.predictions()[0]["id"]
    job.send("labels", {"id": "nobody", "label": "ham"}, {"id": no_verdict, "label": None})
    eventually(lambda: worker.metric("streamnb_judged") == [319])
    eventually(lambda: worker.metric("streamnb_message_lag") == [0])
    assert worker.metric("streamnb_errors") == [errors - 1]
    assert sum(worker.metric("streamnb_wrong_verdicts_total")) == errors - 1  # but for `no_verdict`
    assert sum(worker.metric("streamnb_judged_labels_total")) == 319
    assert worker.metric("streamnb_weighed_labels_total") == [320]
    assert worker.metric("streamnb_label_window_seconds") == [7 * 24 * 3600]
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
def guarded_broker(java, kernels, pki, tmp_path_factory):
    """A broker, the file of kcat settings for its SCRAM listener, and the address of its OAuth one.

    That one checks each token's signature, and has clients sign in again every few seconds.
    """
    port, plain, bearer, keys = free_port(), free_port(), free_port(), Issuer(pki, "http")
    settings, oauth = quick_settings(plain), "org.apache.kafka.common.security.oauthbearer"
    settings["listeners"] += f",SASL_SSL://127.0.0.1:{port},OAUTH://127.0.0.1:{bearer}"
    settings["listener.security.protocol.map"] += ",OAUTH:SASL_SSL"
    settings |= {
        f"listener.name.oauth.{name}": value
        for name, value in {
            "sasl.enabled.mechanisms": "OAUTHBEARER",
            "sasl.oauthbearer.jwks.endpoint.url": keys.url,
            "sasl.oauthbearer.expected.audience": AUDIENCE,
            "sasl.oauthbearer.clock.skew.seconds": 0,
            "oauthbearer.connections.max.reauth.ms": 3000,
            "oauthbearer.sasl.jaas.config": f"{oauth}.OAuthBearerLoginModule required;",
            "oauthbearer.sasl.server.callback.handler.class": (
                f"{oauth}.OAuthBearerValidatorCallbackHandler"
            ),
        }.items()
    }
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
    allowed = [f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={keys.url}"]
    folder = tmp_path_factory.mktemp("guarded")
    with keys, Broker(folder, plain, settings, user, java_options=allowed) as broker:
        yield broker, config, f"127.0.0.1:{bearer}"


@pytest.fixture
def guarded(guarded_broker, tmp_path, client):
    broker, config, _ = guarded_broker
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


@pytest.fixture
def bearing(guarded_broker, guarded, pki, issuer, client):
    """A job whose commands get their tokens from the issuer. Its `app` has no source of them."""
    job, address = guarded, guarded_broker[2]
    settings = {"security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER"}
    settings |= {"ssl.ca.location": pki / "ca", "sasl.oauthbearer.extensions": "cluster=a,pool=b"}
    config = job.folder / "kcat.conf"
    config.write_text("".join(f"{k}={v}\n" for k, v in (settings | issuer.settings).items()))
    job.flags = ["-b", address, "--app", job.name, "-F", config, "--client", client]
    job.app = App(job.name, address, options=settings, client=client)
    return job


def with_options(app, **more):
    return replace(app, options={**app.options, **more})


@on_both_clients
def test_a_worker_outlives_its_tokens_and_an_outage_but_not_its_credentials(bearing, issuer):
    job, issuer.life, sent = bearing, 6, []

    def serves():
        sent.append(str(len(sent)))
        job.send("messages", {"id": sent[-1], "text": "hello", "label": "ham"})
        return eventually(lambda: worker.running and not job.lag())

    job.create("messages", "labels")
    worker = job.start()
    eventually(worker.ready)
    last = len(issuer.tokens) + 2  # by which the token of this moment has expired
    while serves() and len(issuer.tokens) < last:
        time.sleep(0.5)

    issuer.answer = 503, {}
    eventually(lambda: "answered with HTTP 503; trying again" in worker.log)
    assert (worker.get("/healthz")[0], worker.ready()) == (200, False)
    issuer.answer = None
    serves()

    issuer.answer = 401, {"error": "invalid_client"}
    assert worker.popen.wait(60) == 1
    assert "refused the credentials (HTTP 401, invalid_client)" in worker.log.splitlines()[-1]
    assert "Traceback" not in worker.log
    assert not issuer.leaks(worker.log)
    assert [each["id"] for each in job.predictions()] == sent


@pytest.mark.long
@on_both_clients
def test_signing_in_again_never_interrupts_a_busy_worker(bearing, issuer):
    job, issuer.life = bearing, 6
    traffic, worker = Traffic(job, seed=2, partitions=1), job.start()
    eventually(worker.ready)
    while len(issuer.tokens) < 12:
        traffic.send(200)
        time.sleep(0.05)
    eventually(lambda: not job.lag())
    assert worker.metric("streamnb_recoveries_total") == [0]
    worker.stop()
    job.app = with_options(job.app, **issuer.settings)
    traffic.audit()


def test_a_wrong_secret_gives_one_line(bearing, issuer):
    wrong = "sasl.oauthbearer.client.secret=wrong-secret"
    [line] = cli("serve", *bearing.flags, "-X", wrong, ok=False).output.splitlines()
    assert "refused the credentials (HTTP 401, invalid_client)" in line
    assert "wrong-secret" not in line
    assert not issuer.leaks(line)


@on_both_clients
def test_one_call_of_a_callback_serves_every_client_and_no_log_has_it(bearing, issuer, caplog):
    def sign(config):
        issuer.tokens.append(jwt(issuer.key, 900))
        return issuer.tokens[-1], int(time.time() + 900) * 1000  # as Amazon's signer does

    job = bearing
    job.app = with_options(job.app, oauth_cb=sign)
    job.create("messages")
    job.send("messages", {"text": "hello", "label": "ham"})
    job.drain(trained(slice(0)))
    with caplog.at_level(logging.DEBUG):
        assert export(job.app).n_lessons == len(issuer.tokens) == 1
    assert "SaslHandshakeRequest" in caplog.text
    assert not issuer.leaks(caplog.text)


def test_a_token_that_the_broker_refuses_is_replaced_only_if_it_is_old(bearing, pki, monkeypatch):
    monkeypatch.setitem(kafka_python._DEFAULTS, "bootstrap_timeout_ms", 3000)
    tokens = [jwt(pki / "key", 900), forged := jwt(pki / "ca.key", 900)]
    app = with_options(bearing.app, sasl_oauth_token_provider=SimpleNamespace(token=tokens.pop))
    with pytest.raises(
        SetupError, match=r"the broker refused the token: .*invalid_token"
    ) as refusal:
        Cluster(app)
    assert forged not in str(refusal.value)
    with Cluster(app) as cluster:
        assert cluster.admin.describe_cluster()["cluster_id"] == CLUSTER_ID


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
