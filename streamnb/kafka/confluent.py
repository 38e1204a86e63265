"""The client interface on confluent-kafka, which wraps librdkafka."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import compress, groupby, repeat
from operator import not_
from typing import Any

import confluent_kafka as rd
from confluent_kafka import KafkaError, Message
from kafka import TopicPartition

from streamnb.engine.records import Records
from streamnb.errors import BrokerError, SetupError
from streamnb.kafka.client import (
    BATCH_RECORDS,
    METADATA_AGE_MS,
    Committed,
    Headers,
    failure,
    out_of_range,
)
from streamnb.kafka.options import kcat_settings

_REFUSALS = {  # not a failed sign-in, which the next connection's admin client judges
    *(KafkaError._INVALID_ARG, KafkaError.MSG_SIZE_TOO_LARGE),
    *(KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED),
    *(KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED, KafkaError.INCONSISTENT_GROUP_PROTOCOL),
    *(KafkaError.INVALID_SESSION_TIMEOUT, KafkaError.INVALID_TRANSACTION_TIMEOUT),
}
_PRODUCERS_ONLY = {"transaction.timeout.ms", "compression.codec"}
_CONSUMERS_ONLY = {"session.timeout.ms", "heartbeat.interval.ms", "max.poll.interval.ms"}

_silent = logging.Logger("librdkafka", logging.CRITICAL + 1)  # its lines can hold settings
_COMMON = {"logger": _silent, "retry.backoff.ms": 10, "reconnect.backoff.max.ms": 1000}
_CONSUMER = {
    "isolation.level": "read_committed",
    "enable.auto.commit": False,
    "auto.offset.reset": "error",
    "partition.assignment.strategy": "range",
    "enable.partition.eof": True,  # this is how the position passes a gap at the end
    "fetch.wait.max.ms": 50,
    "fetch.queue.backoff.ms": 5,
    "queued.min.messages": 2 * BATCH_RECORDS,
    "queued.max.messages.kbytes": 8 << 10,
    "receive.message.max.bytes": 2**31 - 1,  # a record of any size must be read to be rejected
}


class Consumer:
    def __init__(self, settings: Mapping[str, Any], name: str) -> None:
        group = {"group.id": name}  # it needs a name, but never joins or commits
        self._consumer = _connect(rd.Consumer, settings, _CONSUMER | group, _PRODUCERS_ONLY)
        self._positions: dict[TopicPartition, int] = {}
        self._paused: set[TopicPartition] = set()

    def assign(self, offsets: Mapping[TopicPartition, int]) -> None:
        with _translated("reading records"):
            self.pause(())
            for topic in {partition.topic for partition in offsets}:
                self._consumer.list_topics(topic, 10)  # or fetching would wait a second for this
            self._consumer.assign([_place(tp, at) for tp, at in offsets.items()])
        self._positions = dict(offsets)

    def pause(self, partitions: Collection[TopicPartition]) -> None:
        """A paused partition is unassigned, so that it surely resumes at our own position."""
        paused, resumed = set(partitions) - self._paused, self._paused - set(partitions)
        with _translated("reading records"):
            if paused:
                self._consumer.incremental_unassign([_place(tp) for tp in paused])
            if resumed:
                again = [_place(tp, self._positions[tp]) for tp in resumed]
                self._consumer.incremental_assign(again)
        self._paused = set(partitions)

    def poll(self, seconds: float) -> dict[TopicPartition, Records]:
        with _translated("reading records"):
            fetched: list[Any] = self._consumer.consume(1, seconds)
            fetched += fetched and self._consumer.consume(BATCH_RECORDS, 0)
        errors = list(map(Message.error, fetched))
        for event in compress(fetched, errors):
            self._on_event(event, event.error())
        grouped: dict[TopicPartition, list[Any]] = defaultdict(list)
        for topic, same_topic in groupby(compress(fetched, map(not_, errors)), Message.topic):
            for number, run in groupby(same_topic, Message.partition):
                grouped[TopicPartition(topic, number)] += run
        found = {partition: _records(partition, some) for partition, some in grouped.items()}
        for partition, records in found.items():
            self._advance(partition, records.offsets[-1] + 1)
        return found

    def position(self, partition: TopicPartition) -> int:
        return self._positions[partition]

    def close(self) -> None:
        self._consumer.close()

    def _on_event(self, event: Any, error: KafkaError) -> None:
        partition = TopicPartition(event.topic(), event.partition())
        if error.code() == KafkaError._PARTITION_EOF:
            self._advance(partition, event.offset())
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            raise out_of_range(partition, self._positions[partition])
        else:
            raise _ours(error, "reading records")

    def _advance(self, partition: TopicPartition, offset: int) -> None:
        self._positions[partition] = max(self._positions[partition], offset)


class Group:
    def __init__(self, settings: Mapping[str, Any], name: str, topics: list[str]) -> None:
        own = _CONSUMER | {"group.id": name, "topic.metadata.refresh.interval.ms": METADATA_AGE_MS}
        self._consumer = _connect(rd.Consumer, settings, own, _PRODUCERS_ONLY)
        self._held: tuple[set[TopicPartition], bytes] | None = None
        self._consumer.subscribe(topics, on_assign=self._on_assign, on_revoke=self._on_revoke)

    def poll(self, seconds: float) -> tuple[set[TopicPartition], Any] | None:
        deadline = time.monotonic() + seconds
        while True:
            with _translated("keeping the group's membership"):
                event = self._consumer.poll(min(seconds, 0.02))
            if event is not None and event.error().code() != KafkaError._MAX_POLL_EXCEEDED:
                raise _ours(event.error(), "keeping the group's membership")
            if event is None and (self._held or time.monotonic() >= deadline):
                return self._held

    def close(self) -> None:
        self._consumer.close()

    def _on_assign(self, consumer: Any, partitions: list[Any]) -> None:
        """The ticket is taken now, while it surely names the generation of this assignment."""
        assigned = {TopicPartition(each.topic, each.partition) for each in partitions}
        self._held = assigned, consumer.consumer_group_metadata()
        consumer.assign([])

    def _on_revoke(self, consumer: Any, partitions: list[Any]) -> None:
        self._held = None


class Producer:
    def __init__(self, settings: Mapping[str, Any], name: str | None, batch_bytes: int) -> None:
        own: dict[str, Any] = {
            "enable.idempotence": True,
            "batch.size": batch_bytes,
            "linger.ms": 5,
            "message.max.bytes": 2 << 20,
            "queue.buffering.max.messages": 0,
            "allow.auto.create.topics": False,
        }
        own |= {"transactional.id": name} if name else {}
        self._producer = _connect(rd.Producer, settings, own, _CONSUMERS_ONLY)
        self._transactional, self._topics = bool(name), set[str]()
        self._reports: list[tuple[Any, Any]] = []

    def start_transactions(self) -> None:
        with _translated("starting transactions"):
            self._producer.init_transactions(30)

    def begin(self) -> None:
        with _translated("committing"):
            self._producer.begin_transaction()

    def send(
        self, partition: TopicPartition, values: Sequence[bytes | None],
        keys: Sequence[bytes | None], headers: Sequence[Headers] | None = None,
    ) -> None:  # fmt: skip
        """Any record that fails dooms its transaction, so there only the last needs a report."""
        produce, (topic, number) = self._producer.produce, partition
        unreported = max(len(values) - 1, 0) if self._transactional else 0
        with _translated("writing records"):
            if topic not in self._topics:  # or its first record would wait a second for this
                self._producer.list_topics(topic, 10)
                self._topics.add(topic)
            if headers:
                for value, key, some in zip(values[:unreported], keys, headers, strict=False):
                    produce(topic, value, key, number, headers=some)
            else:
                deque(map(produce, repeat(topic, unreported), values, keys, repeat(number)), 0)
            for i in range(unreported, len(values)):
                own = headers[i] if headers else None
                produce(topic, values[i], keys[i], number, on_delivery=self._report, headers=own)

    def confirm(self) -> dict[TopicPartition, int]:
        with _translated("writing records"):
            self._producer.flush()
        reports, self._reports = self._reports, []
        if errors := [error for error, _ in reports if error]:
            raise _ours(errors[0], "writing records")
        return {TopicPartition(m.topic(), m.partition()): (m.offset() or 0) + 1 for _, m in reports}

    def send_offsets(self, offsets: Mapping[TopicPartition, Committed], ticket: Any) -> None:
        listed = [_place(partition, *each) for partition, each in offsets.items()]
        with _translated("committing"):
            self._producer.send_offsets_to_transaction(listed, ticket, 30)

    def commit(self) -> None:
        with _translated("committing"):
            self._producer.commit_transaction(30)

    def close(self) -> None:
        self._producer.purge()

    def _report(self, error: Any, message: Any) -> None:
        self._reports.append((error, message))


def _records(partition: TopicPartition, messages: list[Any]) -> Records:
    now, n = int(time.time() * 1000), len(messages)
    times = [stamp if 0 <= stamp < now else now for _, stamp in map(Message.timestamp, messages)]
    getters = Message.offset, Message.key, Message.value
    offsets, keys, values = (list[Any](map(getter, messages)) for getter in getters)
    return Records([partition.topic] * n, [partition.partition] * n, offsets, times, keys, values)


def _place(partition: TopicPartition, *offset_and_metadata: Any) -> rd.TopicPartition:
    return rd.TopicPartition(partition.topic, partition.partition, *offset_and_metadata)


def _connect(client: Any, settings: Mapping[str, Any], own: dict[str, Any], unfit: set[str]) -> Any:
    given = {name: v for name, v in kcat_settings(settings).items() if name not in unfit}
    with _translated("connecting"):
        return client(_COMMON | given | own)


@contextmanager
def _translated(doing: str) -> Iterator[None]:
    try:
        yield
    except rd.KafkaException as error:
        raise _ours(error.args[0], doing) from error


def _ours(error: KafkaError, doing: str) -> BrokerError | SetupError:
    return failure(doing, error.str(), refused=error.code() in _REFUSALS)
