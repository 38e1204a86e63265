"""An app that an earlier release ran goes on: from its journal, its offsets and its checkpoint."""

import hashlib
import json
from contextlib import suppress
from datetime import timedelta

import msgspec
import pytest
from kafka import KafkaProducer, OffsetAndMetadata, TopicPartition

import streamnb
from streamnb.engine.records import Record
from streamnb.service import journal
from streamnb.service.worker import state
from tests.engine.test_reconcile import tokens
from tests.kafka.job import JUST_STARTED, eventually
from tests.test_stored_formats import STORED, check, expected_beside

OLD = STORED / "version-1"
PAGES = list(map(bytes.fromhex, (OLD / "journal.hex").read_text().split()))
LAYOUT = (
    "Layout(id_field='id', text_fields=('text',), label_field=None, ignored=(), values='json', "
    "id_from_key=False, inline_labels=True)"
)


def leave_as_version_1_did(job, pages):
    """Its topics, and its offsets with their metadata. Three messages are in the window."""
    job.create("messages", "labels")
    job.create("journal", configs={"retention.ms": "-1"})
    job.send("messages", *({"id": i, "text": f"message {i}"} for i in range(3)))
    job.send("journal", *pages)
    fields = {"streamnb": 1, "clock": 0, "oldest": 0, "journal": len(pages)}
    metadata = json.dumps(fields | {"tally": {"judged": 2, "errors": 1}})
    ends = job.ends("messages") | job.ends("labels")
    commit(job, {tp: OffsetAndMetadata(end, metadata, -1) for tp, end in ends.items()})


def commit(job, offsets):
    def committed():
        with suppress(*JUST_STARTED):
            job.admin.alter_group_offsets(job.name, offsets)
            found = job.admin.list_group_offsets({job.name: list(offsets)})[job.name]
            return all(found[tp].offset == each.offset for tp, each in offsets.items())

    eventually(committed)


def restore(job, folder):
    """All the records and offsets of a stored app, as its release left them on a broker."""
    records, offsets = (
        list(map(json.loads, (folder / f"{name}.jsonl").read_text().splitlines()))
        for name in ("records", "offsets")
    )
    job.create("messages", "labels", "journal", partitions=2, configs={"retention.ms": "-1"})
    pages = job.client(KafkaProducer, transactional_id=job.name)
    pages.init_transactions()
    for role, partition, offset, time, key, value in records:
        record = job.topic(role), bytes.fromhex(value), bytes.fromhex(key) or None
        producer = pages if role == "journal" else job.producer
        if producer is pages:
            pages.begin_transaction()
        assert (
            producer.send(*record, partition=partition, timestamp_ms=time).get(60).offset == offset
        )
        if producer is pages:
            pages.commit_transaction()
    commit(
        job,
        {
            TopicPartition(job.topic(role), partition): OffsetAndMetadata(offset, metadata, -1)
            for role, partition, offset, metadata in offsets
        },
    )


def test_a_stored_app_goes_on_with_its_waiting_labels_and_takes_corrections(job):
    """It has spam m0 and m2, ham m1 and m3, and m4 withdrawn. Labels wait for w1, w2 and w3.

    The message u1, and a label of ham for m5, are not yet read.
    """
    restore(job, STORED / "version-1-app")
    assert streamnb.export(job.app).class_counts == {False: 2, True: 2}
    job.send("messages", {"id": "w1", "text": "free cash"}, {"id": "w2", "text": "hello again"})
    job.send("messages", {"id": "m0", "text": "win a free prize now", "label": "spam"})
    labels = {"m2": "ham", "m3": None, "m4": "spam", "m6": "spam", "w3": "spam"}
    job.send("labels", *({"id": id_, "label": label} for id_, label in labels.items()))
    job.drain(label_window=timedelta(days=36500))  # the records stay as old as they are
    job.grow("messages", 3)
    job.drain(state="another")
    job.reconnect()
    job.send("messages", {"id": "w3", "text": "last call"})
    job.send("labels", {"id": "m1", "label": "spam"}, {"id": "m7", "label": "ham"})
    job.drain(state="another")
    spam = "win a free prize now", "lunch at noon tomorrow", "claim your reward today"
    spam += "urgent loan offer", "free cash", "last call"
    ham = "cheap pills for sale", "the meeting has moved", "hello again", "happy birthday to you"
    expected, exported = streamnb.SpamFilter(), streamnb.export(job.app)
    expected.predict_learn_many([*spam, *ham], [True] * len(spam) + [False] * len(ham))
    found, wanted = (dict(zip(*tokens(model), strict=True)) for model in (exported, expected))
    assert exported.class_counts == expected.class_counts
    assert found == {token: wanted[token] for token in found}
    assert len(wanted) - len(found) == 4  # m0, m1, m2 and m4 teach on old lessons: no fingerprint
    assert sorted(each["id"] for each in job.predictions()) == ["m0", "u1", "w1", "w2", "w3"]
    assert job.causes() == []


def test_old_lessons_can_be_corrected_beside_new_ones(job):
    leave_as_version_1_did(job, PAGES)
    check(streamnb.export(job.app), expected_beside(OLD / "journal.hex"))
    job.send("messages", {"id": 3, "text": "win a prize"})
    job.send("labels", *({"id": i, "label": "spam", "reporter": "new"} for i in (0, 3)))
    job.send("labels", {"id": 2, "label": "ham"})  # as it stood, so it teaches nothing
    job.drain()
    assert [(each["id"], each["lessons"]) for each in job.predictions()] == [("3", 2)]
    assert (streamnb.export(job.app).class_counts, job.causes()) == ({False: 1, True: 2}, [])


@pytest.mark.parametrize("name", ["spam", "text", "aode"])
def test_an_app_that_began_with_a_saved_model_goes_on(job, name):
    saved = (OLD / f"{name}.snb").read_bytes()
    model = streamnb.load(OLD / f"{name}.snb")
    header = journal.Header(model.recipe, hashlib.sha256(saved).hexdigest())
    leave_as_version_1_did(
        job, [b"\x01" + msgspec.msgpack.encode([header.fingerprint, header, []])]
    )
    job.send("labels", {"id": 1, "label": model.class_names[0]})
    with pytest.raises(streamnb.SetupError, match=r"same --load .* once more"):
        job.drain()
    assert streamnb.export(job.app, model).to_bytes() == saved
    job.drain(model)
    job.drain(state="another")
    assert streamnb.export(job.app).n_lessons == model.n_lessons + 1


def test_the_old_checkpoint_is_used(job):
    """The journal here has only its header, so the lessons can come from nowhere else."""
    leave_as_version_1_did(job, PAGES[:1])
    described = job.admin.describe_topics([job.topic(r) for r in ("messages", "labels", "journal")])
    by_name = {topic["name"]: str(topic["topic_id"]) for topic in described}
    ids = [by_name[job.topic(role)] for role in ("messages", "labels", "journal")]
    fingerprint = journal.header_in(Record("j", 0, 0, 0, None, PAGES[0])).fingerprint.hex()
    stored, _ = state.read_checkpoint(OLD)
    checkpoint = state.Checkpoint(f"{ids} {fingerprint} {LAYOUT}", {0: 1}, stored.model)
    body, folder = msgspec.msgpack.encode(checkpoint), job.folder / "state" / job.name / "0"
    folder.mkdir(parents=True)
    (folder / "model.checkpoint").write_bytes(b"\x01" + hashlib.sha256(body).digest() + body)
    job.send("messages", {"id": 3, "text": "win a prize"})
    job.drain()
    assert [each["lessons"] for each in job.predictions()] == [2]
