"""Where going on would lose or repeat something, a worker stops and names the remedy."""

from dataclasses import replace

import pytest
from kafka import KafkaProducer

import streamnb
from streamnb import BrokerError, SetupError
from streamnb.kafka.cluster import Cluster
from tests.kafka.job import QUICK, eventually, on_the_second_client_too
from tests.support import ROWS, cli, trained

pytestmark = on_the_second_client_too


def serve_sample(job):
    cli("replay", "--sample", *job.flags)
    job.drain()


def test_partition_counts_that_differ(job):
    job.create("messages", partitions=3)
    job.create("labels", partitions=2)
    with pytest.raises(SetupError, match=r"messages has 3, .*labels has 2: raise each to 3"):
        job.drain()
    assert job.topic("journal") not in job.admin.list_topics()


@pytest.mark.parametrize(
    ("role", "configs", "remedy"),
    [
        ("journal", {}, "set retention.ms=-1"),
        ("journal", {"cleanup.policy": "compact"}, "set cleanup.policy=delete"),
        ("predictions", {"max.message.bytes": "500"}, "needs max.message.bytes"),
    ],
)
def test_an_output_topic_that_would_lose_records(job, role, configs, remedy):
    job.create(role, configs=configs)
    with pytest.raises(SetupError, match=remedy):
        job.drain()


def test_messages_that_were_deleted_unread(job):
    serve_sample(job)
    job.send("messages", *ROWS[:5])
    job.admin.delete_records(job.ends("messages"))
    with pytest.raises(SetupError, match=r"offset 320 .* is gone.*--reset-offsets"):
        job.drain()


def test_a_journal_that_lost_entries_and_the_rescue_from_a_checkpoint(job):
    serve_sample(job)
    job.admin.delete_records(dict.fromkeys(job.partitions("journal"), 1))
    for attempt in (job.drain, lambda: streamnb.export(job.app)):
        with pytest.raises(SetupError, match=r"are gone.*--from-checkpoint"):
            attempt()
    cli("export", job.folder / "saved", *job.flags, "--from-checkpoint", job.folder / "state")
    assert (job.folder / "saved").read_bytes() == trained().to_bytes()


def test_a_journal_that_was_deleted(job):
    serve_sample(job)
    job.admin.delete_topics([job.topic("journal")])
    eventually(lambda: job.topic("journal") not in job.admin.list_topics())
    with pytest.raises(SetupError, match="are gone"):
        job.drain()


def test_a_foreign_record_in_the_journal(job):
    serve_sample(job)
    job.send("journal", b"\x04from a later release")
    with pytest.raises(SetupError, match="not a journal page of version 3 or below"):
        job.drain()


def test_a_transaction_that_stays_open_in_the_journal(job, monkeypatch):
    serve_sample(job)
    stuck = job.client(KafkaProducer, transactional_id=job.name, transaction_timeout_ms=120_000)
    stuck.init_transactions()
    stuck.begin_transaction()
    offset = stuck.send(job.topic("journal"), b"never committed").get(timeout=60).offset
    monkeypatch.setattr(Cluster, "longest_transaction", 0)
    with pytest.raises(BrokerError, match=f"at offset {offset} .* still open.*streamnb repair"):
        streamnb.export(replace(job.app, options=QUICK))
    stuck.abort_transaction()
    assert streamnb.export(job.app).to_bytes() == trained().to_bytes()
