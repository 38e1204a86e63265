"""Exactly once under faults. `Traffic.audit` holds the three promises that each test checks."""

import random
import shutil
import signal
import time

import pytest
from kafka import OffsetAndMetadata

from streamnb import SetupError
from tests.kafka.job import eventually, on_both_clients, on_the_second_client_too
from tests.kafka.saboteur import STEPS
from tests.kafka.traffic import TableTraffic, Traffic


def feed_until(traffic, condition):
    eventually(lambda: condition() or traffic.send(40))


def kill_at_random(job, seed, messages, kills, workers, kind=Traffic, window=None, grow=False):
    rng, traffic = random.Random(seed), kind(job, seed, window=window)
    job.flags += traffic.flags
    running = [job.start(f"w{i}", sabotage=["checkpoint_often"] * (i % 2)) for i in range(workers)]
    for kill in range(kills):
        if grow and kill == kills * 3 // 4:
            job.grow("messages", 6)
            eventually(lambda: len(job.partitions("labels")) == 6)
            job.reconnect()
        i = rng.randrange(workers)
        if rng.random() < 0.7:  # else it may die while it starts or restores
            eventually(running[i].ready, 300)
        traffic.send(messages // kills)
        time.sleep(rng.random() ** 2)
        running[i].kill()
        if rng.random() < 0.2:
            shutil.rmtree(running[i].state, ignore_errors=True)
        running[i] = job.start(f"w{i}", sabotage=["checkpoint_often"] * (i % 2))
    traffic.audit(*running)


@on_the_second_client_too
def test_kill_9_at_random_moments(job):
    kill_at_random(job, seed=1, messages=8000, kills=4, workers=2)


def test_kill_9_with_a_table_model(job):
    kill_at_random(job, seed=12, messages=6000, kills=3, workers=2, kind=TableTraffic)


def test_kill_9_while_a_batch_is_scored_ahead_of_its_commit(job):
    traffic = Traffic(job, seed=13, partitions=1)
    traffic.send(15_000)
    for step in ("offsets", "store", "after"):
        worker = job.start(sabotage=["checkpoint_often", f"kill:{step}:3"])
        feed_until(traffic, lambda worker=worker: not worker.running)
    traffic.audit(job.start())


@pytest.mark.long
@pytest.mark.timeout(7200)
@pytest.mark.parametrize(
    ("client", "kind", "window"),
    [
        ("kafka-python", Traffic, 60),
        ("kafka-python", TableTraffic, None),
        ("confluent", Traffic, None),
        ("confluent", TableTraffic, 60),
    ],
)
def test_kill_9_at_length(job, kind, window):
    """1,000 kills in all. With the short window, the journal is trimmed all along."""
    kill_at_random(
        job, 2, messages=50_000, kills=250, workers=2, kind=kind, window=window, grow=True
    )


@on_both_clients
def test_kill_9_at_each_step_of_a_commit(job):
    traffic = Traffic(job, seed=3)
    for step in STEPS:
        worker = job.start(sabotage=["checkpoint_often", f"kill:{step}:2"])
        feed_until(traffic, lambda worker=worker: not worker.running)
        assert worker.popen.returncode == -signal.SIGKILL, worker.log
    traffic.audit(job.start())


def freeze_and_resume(job, step, sabotage=()):
    traffic = Traffic(job, seed=4)
    sleeper = job.start("sleeper", sabotage=[f"freeze:{step}:2", *sabotage])
    feed_until(traffic, lambda: "struck" in sleeper.log)
    heir = job.start("heir")
    traffic.send(200)
    eventually(lambda: heir.ready() and not job.lag())
    sleeper.popen.send_signal(signal.SIGCONT)
    eventually(lambda: sleeper.log.count("serving") > 1)
    traffic.send(200)
    traffic.audit(sleeper, heir)


@pytest.mark.parametrize("step", ["begin", "offsets", "commit"])
@on_both_clients
def test_a_worker_frozen_past_its_timeout_and_then_resumed(job, step):
    freeze_and_resume(job, step)


def join_and_leave(job, sabotage=()):
    traffic = Traffic(job, seed=5)
    first = job.start("first", sabotage=sabotage)
    traffic.send(500)
    eventually(lambda: first.ready() and not job.lag())
    second = job.start("second", sabotage=sabotage)
    feed_until(traffic, second.ready)
    traffic.correct_all()
    return traffic, first, second


@on_both_clients
def test_workers_join_and_leave_and_correct_the_labels_of_inherited_partitions(job):
    traffic, first, second = join_and_leave(job)
    traffic.send(500)
    first.stop()
    traffic.correct_all()
    traffic.audit(second, job.start("first"))


def test_without_fencing_a_resumed_worker_answers_twice(job):
    with pytest.raises(AssertionError, match="not answered once"):
        freeze_and_resume(job, "begin", ["no_fencing"])


def test_without_inherited_ids_a_correction_counts_twice(job):
    traffic, *workers = join_and_leave(job, ["no_inherited_ids"])
    with pytest.raises(AssertionError, match="did not count once"):
        traffic.audit(*workers)


@on_both_clients
def test_a_restore_that_outlasts_the_poll_interval(job):
    traffic, first = Traffic(job, seed=6), job.start("first")
    eventually(first.ready)
    feed_until(traffic, lambda: len(job.read("journal")) > 40)
    first.stop()
    traffic.correct_all()
    slow = job.start("slow", "-Xmax.poll.interval.ms=3000", sabotage=["slow_restore:0.1"])
    traffic.audit(slow)
    assert slow.log.count("serving") == 1
    assert "trying again" not in slow.log


@on_the_second_client_too
def test_expired_offsets_are_refused_and_the_remedy_works(job):
    traffic = Traffic(job, seed=7)
    traffic.send(300)
    job.drain()
    ends = job.ends("messages") | job.ends("labels")
    job.admin.delete_groups([job.name])  # which is all that expiry does
    traffic.send(300)
    with pytest.raises(SetupError, match=r"has no offset.*--reset-offsets"):
        job.drain()
    offsets = {partition: OffsetAndMetadata(end, "", -1) for partition, end in ends.items()}
    job.admin.alter_group_offsets(job.name, offsets)
    job.drain(state="new")
    traffic.audit()


def scribble(path, at):
    data = bytearray(path.read_bytes())
    for start in range(at, len(data), 4096):
        data[start : start + 8] = b"scribble"
    path.write_bytes(data)


@on_the_second_client_too
def test_a_state_directory_that_is_stale_corrupt_or_deleted(job):
    traffic, state = Traffic(job, seed=9), job.folder / "state"
    folder, old = state / job.name / "0", job.folder / "old"
    harms = [
        lambda: shutil.copytree(state, old),
        lambda: shutil.copytree(old, state, dirs_exist_ok=True),
        lambda: shutil.copytree(
            old, state, dirs_exist_ok=True, ignore=lambda *_: ["model.checkpoint"]
        ),
        lambda: scribble(folder / "model.checkpoint", at=100),
        lambda: [scribble(path, at=0) for path in folder.rglob("manifest")],
        lambda: [scribble(path, at=0) for path in folder.rglob("*.heads")],
        lambda: [scribble(path, at=100) for path in folder.rglob("*.blobs")],
        lambda: shutil.rmtree(state),
    ]
    for harm in harms:
        traffic.send(200)
        job.drain()
        harm()
        traffic.correct_all()
    traffic.audit(job.start())


@on_the_second_client_too
def test_a_state_directory_that_is_shared_and_then_deleted_while_in_use(job):
    traffic = Traffic(job, seed=10)
    workers = [job.start(sabotage=["checkpoint_often"]) for _ in range(2)]
    feed_until(traffic, lambda: all(worker.ready() for worker in workers))
    assert sorted(path.name for path in (workers[0].state / job.name).iterdir()) == ["0", "1"]
    workers[0].state.rename(job.folder / "doomed")
    shutil.rmtree(job.folder / "doomed")
    feed_until(traffic, lambda: all("was deleted" in worker.log for worker in workers))
    traffic.correct_all()
    traffic.audit(*workers)


@on_the_second_client_too
def test_a_full_disk(job):
    traffic, worker = Traffic(job, seed=11), job.start(sabotage=["disk_holds:600000"])
    feed_until(traffic, lambda: not worker.running)
    assert worker.popen.returncode == 1
    assert "cannot write to the state directory" in worker.log.splitlines()[-1]
    traffic.correct_all()
    traffic.audit(job.start())
