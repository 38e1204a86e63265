"""No one record can stop an app. `saboteur.poison` makes some words harmful."""

import signal

import pytest

import streamnb
from tests.kafka.job import eventually
from tests.support import TEXTS, cli

POISON = ["poison:2"]


def good(start, end):
    return [{"id": i, "text": TEXTS[i % 300].lower(), "label": "ham"} for i in range(start, end)]


@pytest.mark.parametrize(
    ("word", "cause"),
    [("RAISE", "makes a worker fail with IndexError"), ("SPIN", "stalls a worker")],
)
def test_a_record_that_fails_or_stalls_is_named_and_rejected(job, word, cause):
    job.create("messages", "labels", partitions=2)
    worker = job.start(sabotage=POISON)
    eventually(worker.ready)
    job.send("messages", *good(0, 700), {"text": f"secret {word}"}, *good(700, 800), partition=0)
    eventually(lambda: "trying again" in worker.log)
    job.send("messages", *good(800, 900), partition=1)
    eventually(lambda: not job.lag())
    assert f"{job.topic('messages')}:0:700 is rejected: the record {cause}" in worker.log
    [given] = job.causes()
    assert (len(job.predictions()), given.partition(" at ")[0]) == (900, f"the record {cause}")
    assert "secret" not in worker.log
    worker.stop()
    job.send("labels", {"id": 799, "label": "spam"}, partition=0)
    rebuilt = job.start("rebuilt", "--exit-at-end", sabotage=POISON)
    assert rebuilt.popen.wait(timeout=90) == 0
    assert streamnb.export(job.app).class_counts == {False: 899, True: 1}


def test_records_that_kill_a_worker_do_not_kill_the_next(job):
    job.create("messages", "labels", partitions=2)
    first = job.start(sabotage=POISON)
    eventually(first.ready)
    job.send("messages", *good(0, 50), {"text": "CRASH"}, {"text": "CRASH"}, partition=0)
    assert first.popen.wait(timeout=90) == -signal.SIGSEGV
    job.send("labels", {"id": 1, "label": "spam", "by": "CRASH"}, partition=0)
    second = job.start(sabotage=POISON)
    eventually(lambda: second.ready() and not job.lag())
    assert job.causes() == ["the record kills a worker (Segmentation fault)"] * 3
    assert (len(job.predictions()), streamnb.export(job.app).n_lessons) == (50, 50)


def test_other_partitions_go_on_while_a_record_that_no_signal_interrupts_is_found(job):
    job.create("messages", "labels", partitions=2)
    job.send("messages", {"text": "WEDGE"}, partition=0)
    worker = job.start(sabotage=POISON)
    eventually(worker.ready)
    job.send("messages", *good(0, 10), partition=1)
    eventually(lambda: job.lag() == 1)
    assert (len(job.predictions()), worker.get("/healthz")[0]) == (10, 200)
    assert eventually(job.causes) == ["the record ends a worker, or stalls it for good"]


def test_a_harmful_record_that_follows_an_undo(job):
    job.drain()
    cli("undo", *job.flags, "--since", "1h", "--yes")
    job.send("messages", {"text": "RAISE"}, *good(0, 3))
    assert job.start("state", "--exit-at-end", sabotage=POISON).popen.wait(timeout=90) == 0
    assert (len(job.predictions()), len(job.causes())) == (3, 1)


def test_where_any_record_would_fail_none_is_rejected_and_the_worker_is_unhealthy(job):
    job.create("messages")
    job.send("messages", *good(0, 5))
    worker = job.start(sabotage=["out_of_memory", "stuck_after:3"])
    eventually(lambda: "with MemoryError" in worker.log and worker.get("/healthz")[0] == 503)
    assert (job.causes(), job.lag()) == ([], 5)
