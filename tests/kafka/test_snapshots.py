"""Snapshots, and a journal with an end."""

import os
import shutil
import signal
import time
from datetime import timedelta
from pathlib import Path

import pytest

import streamnb
from streamnb.engine import join
from tests.kafka.job import eventually, on_the_second_client_too
from tests.kafka.saboteur import SNAPSHOT_STEPS
from tests.kafka.test_faults import feed_until
from tests.kafka.traffic import Traffic
from tests.support import ROWS, cli, scores, trained

WINDOW = 12  # seconds: a label still comes in time on a busy machine
SHORT = "--label-window", "2s"


def is_trimmed(job):
    return all(job.starts("journal").values())


def stored(job):
    """All that the journal, the snapshots and the workers' disks hold."""
    records = job.read("journal") + job.read("snapshots")
    walked = os.walk(job.folder)  # unlike `glob`, it passes over a folder that is deleted meanwhile
    files = (Path(folder, name) for folder, _, names in walked for name in names)
    contents = []
    for path in (each for each in files if each.suffix in (".blobs", "")):
        try:
            contents.append(path.read_bytes())
        except FileNotFoundError:
            continue
    return b"".join([*(record.value for record in records), *contents])


@on_the_second_client_too
def test_an_idle_app_keeps_only_the_sums_and_a_new_worker_needs_no_more(job):
    job.create("messages", "labels", partitions=2)
    moved = job.start("moved", "--label-window", "8s")
    job.send("messages", *(row | {"id": f"private-{i}"} for i, row in enumerate(ROWS)))
    job.send("labels", {"id": "private-orphan", "label": "spam"})
    eventually(lambda: moved.ready() and not job.lag())
    assert b"private-" in stored(job)
    other = job.start("other")  # so that a store is left behind
    eventually(lambda: b"private-" not in stored(job))
    assert (job.causes(), job.read("journal")) == ([join.ORPHANED], [])
    taken = sum(moved.metric("streamnb_snapshots_total") + other.metric("streamnb_snapshots_total"))
    assert taken >= 3
    assert len(job.read("snapshots")) <= 1 + 2 * 3  # the settings, and three heads with a chunk
    moved.stop()
    other.stop()
    job.send("messages", {"id": "new", "text": "hello"})
    job.drain(state="new")
    assert [each["lessons"] for each in job.predictions() if each["id"] == "new"] == [len(ROWS)]
    assert abs(scores(streamnb.export(job.app)) - scores(moved.model)).max() < 1e-9


def test_keep_journal_keeps_it_for_later_workers_too(job):
    cli("replay", "--sample", *job.flags)
    job.drain(label_window=timedelta(seconds=1), keep_journal=True)
    worker = job.start()
    eventually(lambda: sum(worker.metric("streamnb_snapshots_total")) >= 4)
    assert not any(job.starts("journal").values())
    worker.stop()
    job.start("state", *SHORT, "--reset-settings")
    eventually(lambda: is_trimmed(job))
    assert streamnb.export(job.app).to_bytes() == trained().to_bytes()


def test_nothing_is_deleted_on_the_word_of_a_snapshot_that_does_not_read_back(job):
    cli("replay", "--sample", *job.flags)
    worker = job.start("state", *SHORT, sabotage=["garbled_snapshots"])
    eventually(lambda: sum(worker.metric("streamnb_snapshot_failures_total")) >= 2)
    worker.stop()
    assert "is damaged" in worker.log
    assert not any((job.starts("journal") | job.starts("snapshots")).values())
    assert streamnb.export(job.app).to_bytes() == trained().to_bytes()


def test_a_model_of_many_chunks(job):
    job.create(
        "snapshots", partitions=3, configs={"retention.ms": "-1", "max.message.bytes": "101000"}
    )
    model = streamnb.SpamFilter()
    model.predict_learn_many([f"word{i} other{i}" for i in range(30_000)], [True, False] * 15_000)
    job.drain(model)
    assert len(job.read("snapshots")) > 20
    assert streamnb.export(job.app).to_bytes() == model.to_bytes()


def test_a_worker_that_was_away_too_long_starts_from_the_snapshot(job):
    traffic = Traffic(job, seed=20, window=WINDOW)
    job.flags += traffic.flags
    away = job.start("away")
    feed_until(traffic, lambda: away.ready() and sum(away.metric("streamnb_lessons")) > 100)
    away.stop()
    left_at, heir = job.ends("journal"), job.start("heir")
    feed_slowly(traffic, lambda: all(at > left_at[tp] for tp, at in job.starts("journal").items()))
    heir.kill()
    away = job.start("away")
    feed_slowly(traffic, away.ready)
    traffic.send(500)
    traffic.audit(away)


def feed_slowly(traffic, condition):
    eventually(lambda: condition() or traffic.send(20) or time.sleep(0.2))


@on_the_second_client_too
def test_kill_9_at_each_step_of_a_snapshot_and_a_trim(job):
    traffic = Traffic(job, seed=21, window=WINDOW)
    job.flags += traffic.flags
    for i, step in enumerate(SNAPSHOT_STEPS):
        worker = job.start(sabotage=[f"kill_in:{step}:{2 if i in (1, 4) else 1}"])
        feed_slowly(traffic, lambda worker=worker: not worker.running)
        assert worker.popen.returncode == -signal.SIGKILL, worker.log
        shutil.rmtree(worker.state)
    worker = job.start()
    feed_slowly(traffic, lambda: worker.ready() and is_trimmed(job))
    traffic.audit(worker, job.start("new"))


@pytest.mark.parametrize("step", ["head", "trim"])
def test_a_worker_that_resumes_its_snapshot_after_it_was_replaced(job, step):
    traffic = Traffic(job, seed=22, window=WINDOW)
    job.flags += traffic.flags
    traffic.send(100)
    job.drain(label_window=timedelta(seconds=WINDOW), silence=False)
    sleeper = job.start("sleeper", sabotage=[f"freeze_in:{step}"])
    feed_slowly(traffic, lambda: "struck" in sleeper.log)
    left_at, heir = job.ends("journal"), job.start("heir")
    feed_slowly(traffic, lambda: all(at > left_at[tp] for tp, at in job.starts("journal").items()))
    served = sleeper.log.count("serving")
    sleeper.popen.send_signal(signal.SIGCONT)
    feed_slowly(traffic, lambda: sleeper.log.count("serving") > served)
    traffic.audit(sleeper, heir)


def test_a_rebuild_caches_only_what_is_committed(job):
    job.create("messages", "labels", partitions=2)
    for partition in range(2):
        job.send("messages", {"text": "committed"}, partition=partition)
    job.drain()
    for partition in range(2):
        job.send("messages", {"text": "fetched meanwhile"}, partition=partition)
    worker = job.start("new", "--exit-at-end", sabotage=["slow_rebuild:0.5"])
    assert worker.popen.wait(timeout=90) == 0
    contents = [path.read_bytes() for path in worker.state.rglob("contents.*.blobs")]
    assert [each.count(b"fetched meanwhile") for each in contents] == [1, 1]


def test_snapshots_and_other_partitions_go_on_while_a_cache_is_rebuilt(job):
    job.create("messages", "labels", partitions=2)
    job.send("messages", *({"id": i, "text": "x" * 400_000} for i in range(30)), partition=1)
    job.drain()
    worker = job.start("new", *SHORT, sabotage=["slow_rebuild:1.5"])
    job.send("messages", {"id": "urgent", "text": "hello"}, partition=0)
    eventually(lambda: not job.lag())
    assert "serving" not in worker.log
    eventually(worker.ready)
    assert "trying again" not in worker.log
