"""Topics that grow, are made again, or lose records while an app lives."""

import shutil
import signal
import time

import pytest
from kafka import KafkaProducer, OffsetAndMetadata

import streamnb
from streamnb import SetupError
from streamnb.engine import join
from tests.kafka.job import eventually, on_both_clients
from tests.kafka.saboteur import GROWTH_STEPS
from tests.kafka.test_faults import feed_until
from tests.kafka.traffic import TableTraffic, Traffic
from tests.support import ROWS, TEXTS


def counts_of_partitions(job):
    return {len(job.partitions(r)) for r in ("messages", "labels", "journal", "predictions")}


@on_both_clients
def test_partitions_are_added_to_a_live_app(job):
    traffic, workers = Traffic(job, seed=40, partitions=2), [job.start("a"), job.start("b")]
    feed_until(traffic, lambda: all(worker.ready() for worker in workers))
    traffic.send(1000)
    stale = job.producer
    job.grow("messages", 5)
    traffic.send(300)  # its labels go by the old number, unless a worker was quicker
    eventually(lambda: counts_of_partitions(job) == {5})
    job.reconnect()
    for _ in range(3):
        traffic.send(300)
        job.producer, stale = stale, job.producer
    traffic.correct_all()
    traffic.audit(*workers)
    for worker in workers:
        assert "trying again" not in worker.log, worker.log


def test_a_label_that_waits_finds_its_message_after_the_change(job):
    job.create("messages", "labels")
    job.send("labels", *({"id": i, "label": "spam"} for i in range(20)))
    job.drain()
    job.grow("messages", 4)
    job.send("messages", *({"id": i, "text": TEXTS[i]} for i in range(20)))
    job.drain(silence=False)
    assert streamnb.export(job.app).class_counts == {True: 20}


def test_kill_9_at_each_step_of_a_change_of_partitions(job):
    traffic = TableTraffic(job, seed=41, partitions=2)
    traffic.send(2000)
    job.drain(streamnb.MixedNB())
    job.grow("messages", 3)
    for order in [*(f"{step}:1" for step in GROWTH_STEPS), "settle:0", "settle:0"]:
        job.reconnect()
        traffic.send(200)
        traffic.correct_all()
        worker = job.start(sabotage=[f"kill_in:{order}"])
        assert worker.popen.wait(timeout=90) == -signal.SIGKILL, worker.log
    shutil.rmtree(worker.state)
    traffic.audit(job.start(), job.start("other", "--partitions", "2"))


def make_again(job, role):
    job.producer.close()  # or it would have the broker make the topic
    job.admin.delete_topics([job.topic(role)])
    eventually(lambda: job.topic(role) not in job.admin.list_topics())
    time.sleep(1)  # in which no client of a worker may have the broker make it
    job.create(role)
    job.reconnect()


@on_both_clients
def test_a_messages_topic_that_is_made_again_under_a_live_worker(job):
    worker = job.start()
    eventually(worker.ready)
    job.send("messages", *ROWS[:20])
    eventually(lambda: not job.lag())
    make_again(job, "messages")
    job.send("messages", *({"id": f"new-{i}", "text": "hi"} for i in range(50)))

    def is_answered():
        return sum(each["id"].startswith("new-") for each in job.predictions()) == 50

    eventually(lambda: not worker.running or is_answered())
    assert worker.running or "was deleted and made again" in worker.log


def test_offsets_of_a_topic_that_was_made_again_are_refused_and_the_remedy_works(job):
    job.drain()
    job.send("messages", *ROWS[:20])
    job.drain()
    [partition] = job.partitions("messages")
    old = job.admin.list_group_offsets({job.name: [partition]})[job.name]
    make_again(job, "messages")
    job.send("messages", *ROWS[20:70])
    job.admin.alter_group_offsets(job.name, old)  # as a worker does that has not yet noticed
    with pytest.raises(SetupError, match=r"messages was deleted and made again.*--to-earliest"):
        job.drain()
    job.admin.alter_group_offsets(job.name, {partition: OffsetAndMetadata(0, "", -1)})
    job.drain()
    assert (len(job.predictions()), streamnb.export(job.app).n_lessons) == (70, 70)


def test_a_label_whose_message_its_topic_has_deleted(job, caplog):
    job.create("messages", configs={"retention.ms": "3600000"})
    job.send("messages", *({"id": i, "text": TEXTS[i]} for i in range(4)))
    job.drain()
    assert "has retention.ms=3600000, so it may not keep" in caplog.text
    job.admin.delete_records(dict.fromkeys(job.partitions("messages"), 2))
    job.send("labels", {"id": 0, "label": "spam"}, {"id": 3, "label": "ham"})
    job.drain(state="rebuilt")
    job.send("labels", {"id": 1, "label": "spam"})
    job.drain(state="rebuilt again")
    assert (job.causes(), streamnb.export(job.app).n_lessons) == ([join.DELETED] * 2, 1)


def test_a_backlog_whose_timestamps_are_in_seconds(job):
    job.create("messages", "labels", configs={"retention.ms": "-1"})
    messages = [{"id": i, "text": TEXTS[i % 300]} for i in range(3000)]
    job.send("messages", *messages, timestamp_ms=int(time.time()) - 60)
    job.drain()
    job.send("labels", *({"id": i, "label": "ham"} for i in range(0, 3000, 100)))
    job.drain(state="rebuilt")
    assert (streamnb.export(job.app).n_lessons, job.causes()) == (30, [])


def test_messages_pass_a_flood_of_labels_that_have_none(job):
    job.create("messages", "labels")
    job.send("labels", *({"id": f"lost-{i}", "label": "spam"} for i in range(30_000)))
    job.send("labels", {"id": "own", "label": "ham", "text": "it is learned after the flood"})
    job.send("messages", {"id": "late", "text": "hello"})
    job.drain(cache_bytes=10**6)
    [prediction], causes = job.predictions(), job.causes()
    assert (prediction["lessons"], streamnb.export(job.app).n_lessons) == (0, 1)
    assert (set(causes), 28_000 < len(causes) < 30_000) == ({join.CROWDED}, True)


def test_a_worker_names_a_transaction_that_hangs_in_its_output_and_is_unhealthy(job):
    worker = job.start(sabotage=["stuck_after:3"])
    eventually(worker.ready)
    stuck = job.client(KafkaProducer, transactional_id="stuck", transaction_timeout_ms=120_000)
    stuck.init_transactions()
    stuck.begin_transaction()
    stuck.send(job.topic("predictions"), b"never committed").get(timeout=60)
    eventually(lambda: "streamnb repair" in worker.log and worker.get("/healthz")[0] == 503)
    assert f"offset 0 of {job.topic('predictions')} partition 0" in worker.log
    stuck.abort_transaction()
    eventually(worker.ready)
