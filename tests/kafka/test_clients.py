"""Each client behind the interface, on a real broker, and each against the other."""

import random
import signal
import threading
import time
from contextlib import closing
from itertools import chain, repeat
from unittest.mock import DEFAULT, Mock

import confluent_kafka as rd
import pytest
from kafka import TopicPartition
from kafka.errors import KafkaConnectionError, UnknownBrokerIdError, UnknownError
from kafka.future import Future
from kafka.partitioner import murmur2

import streamnb
from streamnb.errors import BrokerError, SetupError
from streamnb.kafka import topics, wire
from streamnb.kafka.app import CLIENTS
from streamnb.kafka.client import Committed
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.member import Member
from streamnb.kafka.topics import Topic
from tests.kafka.job import eventually, on_both_clients


def connect(job, client=None, **options):
    app = streamnb.App(job.name, job.address, client=client or job.app.client, options=options)
    return job.enter_context(Cluster(app))


def transactional(cluster, batch_bytes=50_000):
    producer = cluster.producer(cluster.app.name, batch_bytes)
    producer.begin()
    return producer


def joined(cluster):
    member = Member(cluster, list(topics.ensure(cluster, ["messages"]).values()))
    member.join()
    return member


def read(consumer, partition, end):
    records = []

    def reached():
        for some in consumer.poll(0.05).values():
            assert len(some)
            records.extend(some)
        return consumer.position(partition) >= end

    eventually(reached, 30)
    return records


@pytest.fixture
def partition(job):
    job.create("messages", partitions=3)
    return TopicPartition(job.topic("messages"), 0)


@on_both_clients
@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_both_clients_read_what_either_wrote(job, partition, codec):
    def field():
        return rng.choice([None, b"", rng.randbytes(9), b"ab" * rng.randrange(200)])

    rng, started = random.Random(codec), int(time.time() * 1000)
    keys, values = [field() for _ in range(2000)], [field() for _ in range(1999)] + [bytes(200_000)]
    headers = [[("naïve", field() or b"")] * rng.randrange(3) for _ in keys]
    producer = transactional(connect(job, **{"compression.type": codec}))
    producer.send(partition, values, keys, headers)
    assert producer.confirm() == {partition: 2000}
    producer.commit()
    for client in CLIENTS:
        consumer = connect(job, client).consumer()
        consumer.assign({partition: 7})
        found = read(consumer, partition, 2001)
        wanted = list(zip(range(2000), keys, values, strict=True))[7:]
        assert [(r.offset, r.key, r.value) for r in found] == wanted
        assert all(r.time >= started for r in found)
    settings = {"bootstrap.servers": job.address, "group.id": job.name, "check.crcs": True}
    with closing(rd.Consumer(settings)) as consumer:
        consumer.assign([rd.TopicPartition(*partition, 0)])
        assert [each.headers() or [] for each in consumer.consume(2000, 30)] == headers


@on_both_clients
def test_an_aborted_transaction_is_passed(job, partition):
    cluster = connect(job)
    for value in (b"aborted", b"kept"):
        producer = transactional(cluster)
        producer.send(partition, [value] * 3, [None] * 3)
        producer.confirm()
    producer.commit()
    consumer = cluster.consumer()
    consumer.assign({partition: 0})
    assert [record.value for record in read(consumer, partition, 8)] == [b"kept"] * 3


@on_both_clients
def test_records_go_where_javas_producer_sends_their_keys_and_need_no_confirm(job, partition):
    producer, keys = connect(job).producer(None, 50_000), [b"%d" % i for i in range(30)]
    topic = Topic(partition.topic, "", 3)
    for key in keys:
        producer.send(topic[topic.partition_of(key)], [b"value"], [key])
    producer.send(partition, [b"value"], [b"placed"])
    eventually(lambda: sum(job.ends("messages").values()) == 31, 30)
    wanted = {key: (murmur2(key) & 0x7FFFFFFF) % 3 for key in keys} | {b"placed": 0}
    assert {record.key: record.partition for record in job.read("messages")} == wanted


@on_both_clients
def test_a_batch_that_the_broker_refuses_is_not_confirmed(job):
    job.create("messages", configs={"max.message.bytes": "1000"})
    cluster = connect(job)
    producer = transactional(cluster)
    producer.send(TopicPartition(job.topic("messages"), 0), [bytes(2000), b"a"], [None] * 2)
    with pytest.raises((BrokerError, SetupError), match=r"(?i)too ?large"):
        cluster.call("writing records", producer.confirm)


@on_both_clients
def test_no_batch_is_larger_than_the_producer_was_told(job):
    job.create("messages", configs={"max.message.bytes": "1000"})
    partition, producer = (
        TopicPartition(job.topic("messages"), 0),
        transactional(connect(job), 1000),
    )
    values = [bytes(i % 300) for i in range(900)]
    producer.send(partition, values, [b"key"] * 900, [[("name", b"value")]] * 900)
    assert producer.confirm() == {partition: 900}


@on_both_clients
def test_a_partition_resumes_and_is_reassigned_at_the_right_record(job, partition):
    consumer = connect(job).consumer()
    job.send("messages", b"a", b"b", partition=0)
    consumer.assign({partition: 0, partition._replace(partition=1): 0})
    assert len(read(consumer, partition, 2)) == 2
    consumer.poll(0)
    consumer.pause([partition])
    job.send("messages", b"c", partition=0)
    assert (consumer.poll(0.2), consumer.position(partition)) == ({}, 2)
    consumer.pause([])
    assert [record.value for record in read(consumer, partition, 3)] == [b"c"]
    consumer.assign({partition: 1})
    assert [record.value for record in read(consumer, partition, 3)] == [b"b", b"c"]


@on_both_clients
def test_each_transaction_commits_its_offsets_unless_its_ticket_is_stale(job, partition):
    cluster = connect(job)
    member, producer = joined(cluster), transactional(cluster)

    def send(offset, n_records):
        producer.send(partition, [b"a"] * n_records, [None] * n_records)
        producer.confirm()
        producer.send_offsets({partition: Committed(offset, "")}, member.ticket)

    for offset, n_records in enumerate([1, 1, 0, 1, 1]):
        send(offset, n_records)
        producer.commit()
        assert member.committed([partition])[partition].offset == offset
        producer.begin()
    member._group.close()
    with pytest.raises(BrokerError):
        cluster.call("committing", lambda: send(9, 1))


@on_both_clients
def test_many_offsets_are_read_with_their_metadata_once_their_transaction_has_ended(job):
    job.create("messages", partitions=40)
    cluster, partitions = connect(job), job.partitions("messages")
    member, producer = joined(cluster), transactional(cluster)
    sent = {tp: Committed(tp.partition, f"naïve {tp.partition}") for tp in partitions[:-1]}
    producer.send_offsets(sent, member.ticket)
    threading.Timer(1, producer.commit).start()
    found = member.committed(partitions)
    assert {tp: (at, text.rstrip("\0")) for tp, (at, text) in found.items()} == sent
    assert member.committed([]) == {}


@on_both_clients
def test_a_partition_that_is_added_is_assigned(job, partition):
    member = joined(connect(job))
    job.admin.create_partitions({partition.topic: 4})
    eventually(lambda: len(member.join()) == 4, 20)


def test_the_first_offset_since_a_time(job, partition):
    cluster, now = connect(job), int(time.time() * 1000)
    for stamp in (now - 30, now - 10, now - 20):
        job.send("messages", b"", partition=0, timestamp_ms=stamp)
    empty = partition._replace(partition=1)
    for since, offset in {-1: 0, now - 30: 0, now - 20: 1, now - 10: 1, now - 9: 3}.items():
        assert cluster.first_since([partition, empty], since) == {partition: offset, empty: 0}


def test_a_question_is_asked_again_only_while_that_may_help(job):
    def ask(*errors):
        return cluster.ask("asking", Mock(side_effect=[*errors, "answer"]), seconds=0.5)

    cluster = connect(job)
    assert ask(KafkaConnectionError(), UnknownBrokerIdError()) == "answer"
    with pytest.raises(BrokerError, match="asking: KafkaConnectionError"):
        ask(*[KafkaConnectionError()] * 20)
    with pytest.raises(BrokerError, match="UnknownError"):
        ask(UnknownError())


def test_a_batch_that_is_sent_again_is_written_once(job, partition, broker):
    cluster = connect(job)
    cluster.settings["request_timeout_ms"] = 300
    producer = cluster.producer(None, 1000)
    producer.send(partition, [b"first"], [None])
    producer.confirm()
    values = [b"%100d" % i for i in range(50)]
    broker.process.send_signal(signal.SIGSTOP)
    threading.Timer(1, broker.process.send_signal, [signal.SIGCONT]).start()
    producer.send(partition, values, [None] * 50)
    assert producer.confirm() == {partition: 51}
    assert [record.value for record in job.read("messages")] == [b"first", *values]


def test_offsets_are_committed_though_the_group_could_not_be_added_early(job, partition):
    cluster = connect(job)
    member, producer = joined(cluster), transactional(cluster)
    producer._producer._group = job.name
    producer._producer._group_added = Future().failure(KafkaConnectionError())
    producer.send_offsets({partition: Committed(5, "")}, member.ticket)
    producer.commit()
    assert member.committed([partition])[partition].offset == 5


def test_a_commit_goes_on_though_its_coordinator_could_not_be_reached_at_first(job, partition):
    cluster = connect(job)
    producer = transactional(cluster)
    producer.send(partition, [b"a"], [None])
    producer.confirm()
    failures = chain([KafkaConnectionError()], repeat(DEFAULT))
    await_ready = Mock(wraps=producer._producer._await_ready, side_effect=failures)
    producer._producer._await_ready = await_ready
    cluster.call("committing", producer.commit)
    assert await_ready.call_count > 1
    assert len(job.read("messages")) == 1


def test_no_kernel_is_left_to_compile_once_a_cluster_is_made(job, partition):
    cluster = connect(job)
    kernels = [each for each in vars(wire).values() if hasattr(each, "signatures")]
    compiled = [list(kernel.signatures) for kernel in kernels]
    producer, consumer = cluster.producer(None, 1000), cluster.consumer()
    producer.send(partition, [b"a"], [None], [[("name", b"")]])
    consumer.assign({partition: 0})
    assert read(consumer, partition, 1)
    assert [kernel.signatures for kernel in kernels] == compiled
