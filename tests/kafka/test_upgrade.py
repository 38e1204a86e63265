"""An app that an earlier release ran goes on: from its journal, its offsets and its checkpoint."""

import hashlib
import json
from contextlib import suppress

import msgspec
import pytest
from kafka import OffsetAndMetadata

import streamnb
from streamnb.engine.records import Record
from streamnb.service import journal, state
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
    offsets = {tp: OffsetAndMetadata(end, metadata, -1) for tp, end in ends.items()}

    def committed():
        with suppress(*JUST_STARTED):
            job.admin.alter_group_offsets(job.name, offsets)
        return not job.lag()

    eventually(committed)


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
    job.drain(model)
    assert streamnb.export(job.app, model).n_lessons == model.n_lessons + 1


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
