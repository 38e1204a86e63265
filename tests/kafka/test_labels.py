"""Which message a label teaches, and that a sound message always gets a verdict."""

import json
from dataclasses import replace

import pytest

import streamnb
from streamnb.engine import join
from streamnb.engine.store import join_store
from streamnb.service.tools.watch import watch
from tests.engine.test_join import learned
from tests.kafka.job import eventually
from tests.kafka.test_serve import verdicts
from tests.mail.support import full_mail
from tests.support import ROWS, cli, predictions_of


@pytest.mark.parametrize("state", ["state", "new"])
def test_a_label_joins_the_message_with_its_key(job, state):
    job.create("messages", "labels")
    job.send("messages", {"id": 1, "text": "lunch at noon", "label": "spam"}, key=b"room-a")
    job.send("messages", {"id": 1, "text": "win a prize"}, key=b"room-b")
    job.drain()
    job.send("labels", {"id": 1, "label": None}, key=b"room-a")
    job.send("labels", {"id": 1, "label": "spam", "text": "from my phone"}, key=b"room-b")
    job.drain(state=state)
    assert job.causes() == []
    assert streamnb.export(job.app).to_bytes() == learned(("win a prize", True))


def test_a_join_store_of_another_version_is_rebuilt_from_the_topics(job, monkeypatch):
    job.create("messages", "labels")
    job.send("messages", {"id": 1, "text": "lunch", "label": "spam"}, {"id": 2, "text": "prize"})
    job.drain()
    folder = job.folder / "state" / job.name / "0"
    (folder / "ledgers.sqlite").write_text("lunch")
    before = set(folder.iterdir())
    monkeypatch.setattr(join_store, "VERSION", join_store.VERSION + 1)
    job.send("labels", {"id": 1, "label": "ham"}, {"id": 2, "label": "spam"})
    job.drain()
    assert streamnb.export(job.app).to_bytes() == learned(("lunch", False), ("prize", True))
    assert {path.name for path in before if path.exists()} == {"lock", "model.checkpoint"}


def test_a_withdrawal_after_the_window_is_rejected(job):
    job.create("messages", "labels")
    job.send("messages", {"id": "m1", "text": "hi", "label": "ham"})
    worker = job.start("state", "--label-window", "1s")
    eventually(lambda: worker.metric("streamnb_judged") == [1])
    eventually(lambda: worker.metric("streamnb_cache_bytes") == [0])
    job.send("labels", withdrawal := {"id": "m1", "label": None})
    assert eventually(job.causes) == [join.ORPHANED]
    assert json.loads(job.read("rejected")[0].value) == withdrawal
    assert streamnb.export(job.app).n_lessons == 1


def test_a_message_with_a_bad_label_is_scored_and_the_fault_is_counted_and_logged(job):
    job.create("messages")
    job.send("messages", *[{"text": "secret words", "label": y} for y in ["INBOX", ["INBOX"]] * 50])
    worker = job.start()
    eventually(lambda: worker.metric("streamnb_bad_labels_total") == [100])
    worker.stop()
    assert ([each["lessons"] for each in job.predictions()], job.causes()) == ([0] * 100, [])
    logged = [line for line in worker.log.splitlines() if "its label cannot be used" in line]
    assert len(logged) == 10
    assert f"{job.topic('messages')}:0:1 " in logged[1]
    assert logged[1].endswith("it is an array")
    assert "100 bad labels" in worker.log
    assert not any(word in worker.log for word in ("secret", "INBOX"))


def test_replay_sends_a_row_without_its_bad_label(job):
    result = cli("replay", "-", *job.flags, input="text,label\nhi there,ham\nho there,INBOX\n")
    assert "with 1 label; 1 bad label left out" in result.stdout
    assert [json.loads(each.value).get("label") for each in job.read("messages")] == ["ham", None]


def test_mail_and_cut_emoji_in_a_text_field_get_the_predictions_of_run(job):
    mail = {"text": full_mail().decode(), "label": "spam"}
    rows = [*ROWS[:30], mail, {"text": "win \ud83d"}, mail]
    job.create("messages")
    job.send("messages", *rows)
    job.drain()
    expected = streamnb.SpamFilter()
    expected.predict_learn_many([r["text"] for r in ROWS[:30]], [r["label"] for r in ROWS[:30]])
    p_spam = expected.predict_proba_one(streamnb.parse_mail(full_mail()))[True]
    served = job.predictions()
    assert (len(served), served[30]["proba"]["spam"]) == (len(rows), p_spam)
    assert verdicts(served) == verdicts(predictions_of("-", input="\n".join(map(json.dumps, rows))))


def test_either_client_goes_on_from_what_the_other_committed(job):
    job.create("messages", "labels", partitions=8)
    for i, client in enumerate(["kafka-python", "confluent", "kafka-python"]):
        job.app = replace(job.app, client=client)
        job.send("messages", *({"id": f"{i}-{n}", "text": "hi", "label": "ham"} for n in range(50)))
        job.drain()
        assert next(watch(job.app)).judged == 50 * (i + 1)
