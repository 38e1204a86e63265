"""No record stops a worker."""

import json

from kafka import KafkaProducer

import streamnb
from tests.kafka.job import eventually, on_both_clients
from tests.support import TEXTS

pytestmark = on_both_clients


def test_records_of_any_size_or_shape(job):
    job.create("messages", "labels", configs={"max.message.bytes": "30000000"})
    for role in ("messages", "labels"):
        job.send(role, {"text": "x" * 20_000_000}, b"[" * 900_000, b"", b"\xff\xfe")
        job.send(role, None, key=b"a tombstone")
        job.send(role, {"text": "hi", "label": "ham"}, key=b"k" * 2_000_000)
        job.send(role, b'{"text": "\\ud800", "label": 1e999}', timestamp_ms=2**40)
    longest = " ".join(f"word{i}" for i in range(90_000))
    job.send("messages", {"id": "\0" * 1024, "text": longest, "label": "spam"})
    job.drain()
    assert len(job.predictions()) == 1
    causes, first = job.causes(), job.read("rejected")[0]
    assert len(causes) == 14
    assert causes[0].startswith("too large: 20,000,")
    assert ("streamnb.truncated", b"true") in first.headers
    assert streamnb.export(job.app).n_lessons == 1


def test_a_header_name_that_is_not_utf_8(job):
    class Raw(str):
        def encode(self, *_):
            return b"\xff\xfe"

    job.create("messages")
    job.send("messages", {"text": "hi"}, headers=[(Raw("ab"), b"")])
    job.drain()
    assert len(job.predictions()) == 1


def test_a_compacted_input_with_aborted_records_and_empty_markers(job, broker):
    eager = {"segment.ms": "1", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "0"}
    job.create("messages", configs={"cleanup.policy": "compact", **eager})
    producer = job.client(KafkaProducer, transactional_id=job.name)
    producer.init_transactions()
    for key, end in ((b"kept", producer.commit_transaction), (b"no", producer.abort_transaction)):
        producer.begin_transaction()
        producer.send(job.topic("messages"), b'{"text": "hi"}', key).get()
        end()

    def cleanings():
        job.send("messages", {"id": "filler", "text": "hi"})
        return broker.log.read_text().count(f"cleaned log {job.topic('messages')}")

    eventually(lambda: cleanings() >= 4)
    job.drain()
    assert {record.key for record in job.read("predictions")} == {b"kept", b"filler"}


def test_output_topics_that_take_only_small_batches(job):
    job.create("predictions", "rejected", configs={"max.message.bytes": "100000"})
    job.create("messages")
    job.send("messages", *[json.dumps({"text": t, "label": 1}).encode() for t in TEXTS * 10])
    job.send("messages", *[b"?" * 300_000] * 3)
    job.drain()
    assert (len(job.predictions()), len(job.causes())) == (10 * len(TEXTS), 3)
