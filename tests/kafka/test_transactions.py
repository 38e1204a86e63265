"""Transactions that stay open. A marker is cut from a stopped broker's log, as if never written."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field

import pytest
from kafka import TopicPartition
from kafka.record import MemoryRecords

from streamnb.kafka import transactions
from streamnb.kafka.app import App
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.transactions import OFFSETS_TOPIC, TransactionWatch
from tests.broker import Broker, free_port, quick_settings
from tests.kafka.job import Job, eventually, on_both_clients
from tests.kafka.traffic import Traffic
from tests.support import cli

# Each app: its client, whether its last transaction is aborted, and the markers that are lost.
DAMAGE = {
    "lessons": ("kafka-python", False, ["journal", "predictions"]),
    "offsets": ("confluent", False, ["offsets"]),
    "aborted": ("kafka-python", True, ["journal", "predictions", "offsets"]),
    "mixed": ("confluent", True, ["offsets", "offsets"]),
}


@dataclass
class Case:
    job: Job
    traffic: Traffic
    cluster: Cluster
    lost: dict = field(default_factory=dict)  # partition: where its open records start

    def partition(self, role):
        if role == "offsets":
            return transactions.home(self.cluster, OFFSETS_TOPIC, self.job.name)
        return TopicPartition(self.job.topic(role), 0)

    def places(self):
        return [f"offset {at} of {t} partition {p}" for (t, p), at in sorted(self.lost.items())]

    def repair(self, *flags, ok=True):
        return cli("repair", *self.job.flags, *flags, ok=ok).output.splitlines()


@pytest.fixture(scope="module")
def broker(java, kernels, tmp_path_factory):
    """It aborts no transaction by itself, and keeps each app's offsets apart."""
    settings = quick_settings(port := free_port()) | {
        "transaction.abort.timed.out.transaction.cleanup.interval.ms": 3_600_000,
        "offsets.topic.num.partitions": 11,
    }
    with Broker(tmp_path_factory.mktemp("broker"), port, settings) as running:
        yield running


def is_open(case, partitions):
    return bool(transactions.first_open(case.cluster, partitions))


def die_before_a_commit(job, traffic):
    worker = job.start("doomed", sabotage=["kill:commit:4"])
    eventually(worker.ready)
    eventually(lambda: not worker.running or traffic.send(40))


def lose_last_marker(broker, partition):
    """Returns the offset from which its producer's records are now open."""
    [segment] = (broker.log.parent / "data" / "{}-{}".format(*partition)).glob("*.log")
    data, at, opened = segment.read_bytes(), 0, None
    for batch in iter(MemoryRecords(data).next_batch, None):
        if batch.is_control_batch:
            start, stop, offset, opened = at, at + batch.size_in_bytes, opened, None
        elif batch.is_transactional and opened is None:
            opened = batch.base_offset
        at += batch.size_in_bytes
    segment.write_bytes(data[:start] + data[stop:])
    return offset


@pytest.fixture(scope="module")
def cases(broker, tmp_path_factory):
    def prepare(name):
        case, (_, aborted, roles) = made[name], DAMAGE[name]
        if not aborted:
            case.traffic.send(200)
            case.job.drain(state="old")
            return [case.partition(role) for role in roles]
        die_before_a_commit(case.job, case.traffic)
        partitions = [tp for tp in map(case.partition, roles) if is_open(case, [tp])]
        while is_open(case, partitions):
            transactions.abort_abandoned(case.cluster)
            time.sleep(0.2)
        return partitions

    with ExitStack() as stack:
        made = {}
        for name, (client, *_) in DAMAGE.items():
            job = Job(broker.address, tmp_path_factory.mktemp(name), name, client)
            traffic = Traffic(stack.enter_context(job), seed=1, partitions=1)
            made[name] = Case(job, traffic, stack.enter_context(Cluster(job.app)))
        with ThreadPoolExecutor(2) as pool:
            damaged = list(pool.map(prepare, made))
        broker.stop()
        for case, partitions in zip(made.values(), damaged, strict=True):
            case.lost = {partition: lose_last_marker(broker, partition) for partition in partitions}
        broker.start()
        for name, case in made.items():
            case.job.reconnect()
            if name != "mixed":
                case.job.start("stalled")
        yield made


def test_a_watch_names_a_transaction_within_30_seconds_and_asks_seldom(cases, monkeypatch):
    case, looks, look = cases["mixed"], [], transactions.first_open
    monkeypatch.setattr(transactions, "first_open", lambda *a: looks.append(1) or look(*a))
    partitions = [case.partition(role) for role in ("predictions", "offsets", "journal")]
    watch, started = TransactionWatch(case.cluster), time.monotonic()
    [hanging] = eventually(lambda: watch.check(partitions), 30)
    assert time.monotonic() > started + 20  # as long as a broker may take to abort one
    assert case.places()[0] in str(hanging)
    assert len(looks) <= 6


@pytest.mark.parametrize("name", ["lessons", "offsets", "aborted"])
def test_a_worker_names_a_hanging_transaction_and_a_repair_loses_nothing(cases, name):
    case, outcome = cases[name], "aborted" if name == "aborted" else "committed"
    stalled = case.job.processes[-1]
    eventually(lambda: f"streamnb repair --app {name}" in stalled.log)
    assert any(place in stalled.log for place in case.places())
    stalled.stop()
    eventually(lambda: not case.job.admin.describe_groups([name])[name]["members"])
    lines = [f"The transaction at {place} was {outcome}" for place in case.places()]
    assert case.repair()[:-1] == lines
    assert case.repair("--yes") == [f"{line}, and is now marked so" for line in lines]
    assert case.repair() == ["No transaction is hanging"]
    case.traffic.send(100)
    case.job.drain()
    case.traffic.audit()


def test_no_marker_is_written_for_records_of_which_only_some_were_committed(cases):
    case = cases["mixed"]
    eventually(lambda: not case.job.admin.describe_groups(["mixed"])["mixed"]["members"])
    line, error = case.repair("--yes", ok=False)
    assert line == f"The transaction at {case.places()[0]} ended in a way that cannot be told"
    assert "not all could be repaired" in error
    assert is_open(case, case.lost)


def test_a_live_transaction_is_left_alone(job):
    worker = job.start()
    eventually(worker.ready)
    assert "stop the workers" in cli("repair", *job.flags, "--yes", ok=False).output
    worker.stop()
    with Cluster(App(job.name, job.address, options={"transaction.timeout.ms": 60_000})) as cluster:
        producer = cluster.producer(job.name, 1000)
        producer.begin()
        producer.send(TopicPartition(job.topic("rejected"), 0), [b"live"], [None])
        producer.confirm()
        assert cli("repair", *job.flags, "--yes").output == "No transaction is hanging\n"
        transactions.abort_abandoned(cluster)
        producer.commit()
    assert [record.value for record in job.read("rejected")] == [b"live"]


@on_both_clients
def test_an_heir_does_not_wait_for_the_broker_to_abort_a_dead_workers_transaction(job):
    traffic = Traffic(job, seed=2)
    die_before_a_commit(job, traffic)
    job.drain()
    traffic.audit()
