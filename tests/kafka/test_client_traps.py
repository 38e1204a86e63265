"""Guards against kafka-python's faults. The fault tests and the odd records cover the others."""

import signal
import time

import pytest
from kafka import KafkaProducer
from kafka.admin import ConfigResource, ConfigResourceType

import streamnb
from streamnb.engine.entries import Entry, LabelState
from streamnb.engine.teaching import encode
from streamnb.kafka import topics
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.member import Member, RebalancedError
from streamnb.service import journal
from tests.kafka.job import eventually, on_both_clients
from tests.kafka.traffic import Traffic
from tests.support import ROWS


@on_both_clients
def test_a_transaction_whose_records_failed_is_not_committed(job):
    def limit(size):
        settings = {"max.message.bytes": str(size)}
        topic = ConfigResource(ConfigResourceType.TOPIC, job.topic("predictions"), settings)
        job.admin.alter_configs([topic])
        time.sleep(0.5)

    traffic, worker = Traffic(job, seed=1), job.start()
    eventually(worker.ready)
    limit(100)
    traffic.send(5)
    eventually(lambda: not worker.running)
    assert streamnb.export(job.app).n_lessons == 0
    limit(1_000_000)
    job.drain()
    traffic.audit()


def test_an_evicted_member_gets_no_ticket_to_commit_with(job):
    brief = {"session.timeout.ms": 1000, "max.poll.interval.ms": 1500}
    with Cluster(streamnb.App(job.name, job.address, options=brief)) as cluster:
        member = Member(cluster, list(topics.ensure(cluster, ["messages"]).values()))
        member.join()
        member.check()
        eventually(lambda: member._group._consumer.group_metadata().generation_id < 0)
        with pytest.raises(RebalancedError):
            member.check()


def test_a_join_that_ends_between_two_polls_counts(job):
    with Cluster(job.app) as cluster:
        member = Member(cluster, list(topics.ensure(cluster, ["messages"]).values()))
        assert (len(member.join()), member.ticket.generation_id) == (1, 1)
        job.grow("messages", 2)
        with pytest.raises(RebalancedError):
            eventually(member.check)
        time.sleep(1)
        assert (len(member.join()), member.ticket.generation_id) == (2, 2)


@on_both_clients
def test_a_dead_workers_open_transaction_does_not_hide_later_lessons(job):
    job.create("messages")
    job.send("messages", ROWS[0])
    job.drain()
    model = streamnb.SpamFilter()
    entry = Entry("x", LabelState(0, True, lesson=encode(model.lesson("hi", True))), None)
    [page] = journal.pages(journal.Header.of(model), [entry], False, 10**6)
    dead = job.client(KafkaProducer, transactional_id=job.name, transaction_timeout_ms=3000)
    dead.init_transactions()
    dead.begin_transaction()
    dead.send(job.topic("journal"), page).get()
    job.send("journal", page)
    assert streamnb.export(job.app).n_lessons == 2


@on_both_clients
def test_sigterm_ends_a_worker_whose_commit_gets_no_answer(job, broker):
    traffic, worker = Traffic(job, seed=2), job.start(sabotage=["freeze:commit:2"])
    eventually(lambda: "struck" in worker.log or traffic.send(10))
    broker.process.send_signal(signal.SIGSTOP)
    try:
        worker.popen.send_signal(signal.SIGCONT)
        worker.stop()
    finally:
        broker.process.send_signal(signal.SIGCONT)
    traffic.audit(job.start())
