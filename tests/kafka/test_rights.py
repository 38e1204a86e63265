"""A worker on a broker with an authorizer, with the rights that docs/operations.md lists."""

import re
from dataclasses import replace
from datetime import timedelta

import pytest
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
)

import streamnb
from streamnb import SetupError
from tests.broker import Broker, free_port, quick_settings
from tests.kafka.job import Job, eventually, on_both_clients
from tests.support import REPO, ROWS, TEXTS, cli

LOGIN = {
    "security.protocol": "SASL_PLAINTEXT",
    "sasl.mechanism": "PLAIN",
    "sasl.password": "secret",
}
_PLAIN = "org.apache.kafka.common.security.plain.PlainLoginModule"


@pytest.fixture(scope="module")
def guarded(java, kernels, tmp_path_factory):
    """The tests' own clients are anonymous, and may do anything. The other port needs a login."""
    plain, port = free_port(), free_port()
    settings = quick_settings(plain)
    settings["listeners"] += f",SASL_PLAINTEXT://127.0.0.1:{port}"
    settings["listener.security.protocol.map"] += ",SASL_PLAINTEXT:SASL_PLAINTEXT"
    settings |= {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config": (
            f'{_PLAIN} required user_worker="secret" user_undo="secret" user_export="secret" '
            'user_moderator="secret";'
        ),
    }
    with Broker(tmp_path_factory.mktemp("guarded"), plain, settings) as broker:
        yield broker.address, f"127.0.0.1:{port}"


@pytest.fixture
def job(guarded, tmp_path, client):
    with Job(guarded[0], tmp_path, client=client) as job:
        job.create("messages", "labels", "predictions", "rejected")
        job.create("journal", configs={"retention.ms": "-1"})
        job.create("snapshots", partitions=3, configs={"retention.ms": "-1"})
        job.guarded = guarded[1]
        yield job


def allow(job, user, column, but=()):
    """Grant what the manual's table has in that column, and return the user's flags."""
    table = (REPO / "docs" / "operations.md").read_text().partition("## Access rights")[2]
    rows = re.findall(r"^\| ([\w ]+) `(APP.*?)` \|(.*)\|$", table, re.MULTILINE)
    acls = []
    for kind, name, cells in rows:
        pattern = ACLResourcePatternType["PREFIXED" if name.endswith("*") else "LITERAL"]
        kind = ResourceType[kind.upper().replace(" ", "_")]
        resource = ResourcePattern(kind, name.rstrip("*").replace("APP", job.name), pattern)
        for right in set(re.findall(r"[A-Z]\w+", cells.split("|")[column])) - set(but):
            operation = ACLOperation[re.sub(r"\B([A-Z])", r"_\1", right).upper()]
            acls.append(ACL(f"User:{user}", "*", operation, ACLPermissionType.ALLOW, resource))
    assert len(job.admin.create_acls(acls)["succeeded"]) == len(acls) > 0
    settings = [f"-X{key}={value}" for key, value in (LOGIN | {"sasl.username": user}).items()]
    return ["-b", job.guarded, *job.flags[2:6], *settings]


@on_both_clients
def test_the_listed_rights_are_enough_to_moderate(job):
    job.send("messages", *({"id": i, "text": TEXTS[i]} for i in range(5)))
    job.drain()
    flags = allow(job, "moderator", 3)
    assert "The broker has" in cli("label", *flags, 0, "spam").output
    assert "Gave 1 label" in cli("review", *flags, input="h").output
    job.drain()
    assert streamnb.export(job.app).class_counts == {False: 1, True: 1}


@on_both_clients
def test_the_listed_rights_are_enough_for_all_that_an_app_does(job):
    job.flags = allow(job, "worker", 0)
    worker = job.start("state", "--label-window", "4s")
    job.send("messages", *ROWS[:20])
    eventually(lambda: all(job.starts("journal").values()))
    job.grow("messages", 2)
    eventually(lambda: "partitions [0, 1]" in worker.log)
    assert "Withdrew" in cli("undo", *allow(job, "undo", 2), "--id", "1", "--yes").output
    assert "20 lessons" in cli("export", job.folder / "out", *allow(job, "export", 1)).output
    worker.stop()
    assert "WARNING" not in worker.log


def test_without_the_rights_to_delete_and_to_alter_it_warns_and_goes_on(job):
    job.flags = allow(job, "worker", 0, but=["Delete", "Alter", "AlterConfigs"])
    worker = job.start("state", "--label-window", "2s")
    job.send("messages", *ROWS[:20])
    eventually(lambda: sum(worker.metric("streamnb_snapshot_failures_total")) >= 3)
    assert worker.log.count("the journal grows, as it cannot be trimmed") == 1
    job.grow("messages", 2)
    eventually(lambda: "partitions from 1 on are not served" in worker.log)
    job.send("messages", *ROWS[20:30], partition=0)
    job.send("messages", *ROWS[30:40], partition=1)
    eventually(lambda: len(job.predictions()) == 30)
    for role in ("labels", "journal"):
        job.grow(role, 2)
    eventually(lambda: len(job.predictions()) == 40)
    assert not any(job.starts("journal").values())


@pytest.mark.parametrize(
    ("lacking", "cause"),
    [
        ("DescribeConfigs", "allow DescribeConfigs"),
        ("Write", "refused while starting transactions"),
    ],
)
def test_a_right_that_is_lacking_is_named(job, lacking, cause):
    allow(job, "worker", 0, but=[lacking])
    job.app = replace(job.app, brokers=job.guarded, options=LOGIN | {"sasl.username": "worker"})
    with pytest.raises(SetupError, match=cause):
        job.drain(streamnb.SpamFilter(), label_window=timedelta(hours=1))
