"""`streamnb undo`."""

import shutil
import signal
import time
from datetime import UTC, datetime

import pytest

import streamnb
from tests.kafka.job import eventually, on_the_second_client_too
from tests.kafka.saboteur import UNDO_STEPS
from tests.kafka.traffic import Traffic
from tests.support import TEXTS, cli


def undo(job, *flags, ok=True):
    return cli("undo", *job.flags[:6], *flags, ok=ok).output


def counts(job):
    return streamnb.export(job.app).class_counts


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@on_the_second_client_too
def test_by_reporter_it_shows_first_and_is_safe_to_run_twice(job):
    job.create("messages", "labels", partitions=3)
    worker = job.start("state", "--no-silence")
    job.send("messages", *({"id": i, "text": TEXTS[i]} for i in range(40)))
    job.send("labels", *({"id": i, "label": "spam", "reporter": "\x1b[2J"} for i in range(30)))
    job.send("labels", *({"id": i, "label": "ham", "reporter": "ann"} for i in range(28, 40)))
    eventually(lambda: worker.ready() and not job.lag())
    shown = undo(job, "--reporter", "\x1b[2J")
    assert "\x1b" not in shown
    assert "... and 8 more\n28 labels to withdraw: 28 spam.\nNothing was changed" in shown
    assert counts(job) == {False: 12, True: 28}
    assert undo(job, "--reporter", "\x1b[2J", "--yes").endswith("Withdrew 28 labels.\n")
    assert counts(job) == {False: 12}
    assert undo(job, "--reporter", "\x1b[2J", "--yes").endswith("Withdrew 0 labels.\n")
    assert (counts(job), job.causes()) == ({False: 12}, [])


def test_by_time_with_no_worker_running_and_with_other_field_names(job):
    job.drain(streamnb.MixedNB(), layout=streamnb.Layout(id_field="ref", label_field="kind"))
    start = int(time.time()) - 100
    for i in range(6):
        job.send("messages", {"ref": i, "x": i})
        job.send("labels", {"ref": i, "kind": "abc"[i // 2]}, timestamp_ms=1000 * (start + 10 * i))
    job.drain()
    since, until = (datetime.fromtimestamp(start + s, UTC).isoformat() for s in (20, 40))
    said = undo(job, "--since", since, "--until", until, "--yes")
    assert "2 labels to withdraw: 2 b.\nThe request is in the labels topic" in said
    job.drain()
    assert counts(job) == {"a": 2, "c": 2}
    assert "stay learned" in undo(job, "--since", "8d")
    assert "keeps no reporters" in undo(job, "--reporter", "ann", ok=False)


def test_by_key_the_messages_are_gone_from_the_disk_also_after_a_rebuild(job):
    job.drain()
    theirs = [{"id": f"note-{i}", "text": f"my diagnosis {i}"} for i in range(3)]
    job.send("messages", theirs[0] | {"label": "ham"}, *theirs[1:], key=b"person-7")
    job.send("messages", {"id": "other", "text": "win a prize"})
    worker = job.start()
    eventually(lambda: worker.ready() and not job.lag())
    assert b"my diagnosis" in on_disk(worker.state)
    assert "Withdrew 1 label, and erased" in undo(job, "--key", "person-7", "--yes")
    worker.stop()
    job.send("labels", {"id": "note-1", "label": "spam"}, {"id": "other", "label": "spam"})
    job.drain(state="rebuilt")
    for state in (worker.state, job.folder / "rebuilt"):
        assert b"my diagnosis" not in on_disk(state)
        assert b"win a prize" in on_disk(state)
    assert counts(job) == {True: 1}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "give one of"),
        (["--reporter", "a", "--id", "1"], "give one of"),
        (["--reporter", "a", "--until", "1h"], "give one of"),
        (["--key", ""], "--key is empty"),
        (["--reporter", " "], "--reporter is empty"),
        (["--since", "yesterday"], "expected a time such as"),
        (["--since", "1h", "--until", "2h"], "must be later"),
    ],
)
def test_an_unclear_request_is_refused(flags, cause):
    assert cause in cli("undo", "--app", "a", "--yes", *flags, ok=False).output


def test_kill_9_at_each_step_of_an_undo(job):
    traffic = Traffic(job, seed=30, partitions=2, window=3600)
    job.flags += traffic.flags
    traffic.send(20_000)  # so that it takes several transactions
    job.drain(silence=False)
    undo(job, "--since", "1h", "--yes")
    traffic.undone()
    job.send("messages", {"id": "theirs", "text": "my diagnosis", "label": "ham"})
    undo(job, "--id", "theirs", "--yes")
    orders = ["withdraw:0", "withdraw:100", *(f"{step}:1" for step in list(UNDO_STEPS)[1:])]
    for i, order in enumerate(orders):
        worker = job.start(sabotage=["checkpoint_often", f"kill_in:{order}"])
        assert worker.popen.wait(timeout=90) == -signal.SIGKILL, worker.log
        if i == 0:
            assert streamnb.export(job.app).n_lessons > 0
            shutil.rmtree(worker.state)
    traffic.send(500)
    traffic.audit(worker := job.start())
    assert b"my diagnosis" not in on_disk(worker.state)
