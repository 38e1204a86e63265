"""How a producer's transactions ended, from their coordinator's own log.

    value = version, producer id, epoch, timeout, state, [topic, [partition]], ...

Version 1 has Kafka's compact strings and arrays, and tagged fields.
"""

from collections.abc import Iterator
from functools import partial
from io import BytesIO
from typing import Any, NamedTuple

from kafka import TopicPartition
from kafka.protocol.old import types
from kafka.protocol.old.types import Int8, Int16, Int32, Int64, Schema
from kafka.record import MemoryRecords

from streamnb.errors import BrokerError, SetupError
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.transactions import home

_EMPTY, _ONGOING, _PREPARE_COMMIT, _PREPARE_ABORT, _COMPLETE_COMMIT, _COMPLETE_ABORT = range(6)

_HEAD = Schema(("producer", Int64), ("epoch", Int16), ("timeout", Int32), ("state", Int8))
_TOPICS = {
    0: types.Array(("topic", types.String("utf-8")), ("partitions", types.Array(Int32))),
    1: types.CompactArray(
        ("topic", types.CompactString("utf-8")),
        ("partitions", types.CompactArray(Int32)),
        ("tags", types.TaggedFields),
    ),
}


class Ending(NamedTuple):
    time: int  # when it was decided, which is before any of its markers was written
    committed: bool | None  # `None` stands for all those that the log no longer holds


def endings(
    cluster: Cluster, name: str, producer: int, partition: TopicPartition
) -> list[Ending] | None:
    """Those of the transactions that took in the partition, or `None` if one is yet to end."""
    found, pending, decided_at, is_first = list[Ending](), False, 0, True
    for time, epoch, state, partitions in _changes(cluster, name, producer):
        if is_first and (state, epoch) != (_EMPTY, 0):
            found.append(Ending(time, None))
        is_first = False
        if state in (_ONGOING, _PREPARE_COMMIT, _PREPARE_ABORT):
            pending, decided_at = partition in partitions, time
        elif pending and state in (_COMPLETE_COMMIT, _COMPLETE_ABORT):
            found.append(Ending(decided_at, state == _COMPLETE_COMMIT))
            pending = False
    return None if pending else found


def batches(cluster: Cluster, partition: TopicPartition, start: int, end: int) -> Iterator[Any]:
    """The record batches as they are stored, with markers and open transactions."""
    while start < end:
        fetch = partial(cluster.admin.fetch, partition, start)
        fetched = MemoryRecords(cluster.ask(f"reading {partition.topic}", fetch))
        if not fetched.has_next():
            raise BrokerError(f"{partition.topic} gave no records at offset {start}")
        while start < end and (batch := fetched.next_batch()):
            start = batch.next_offset
            yield batch


def _changes(
    cluster: Cluster, name: str, producer: int
) -> Iterator[tuple[int, int, int, set[TopicPartition]]]:
    """The time, epoch, state and partitions of each."""
    log, key = home(cluster, "__transaction_state", name), name.encode()
    start, end = cluster.starts([log])[log], cluster.high_watermarks([log])[log]
    for batch in batches(cluster, log, start, end):
        for record in batch:
            if not (record.value and record.key.endswith(key)):
                continue
            value = BytesIO(record.value)
            if (version := Int16.decode(value)) not in _TOPICS:
                raise SetupError(f"{log.topic} has records of an unknown version, {version}")
            owner, epoch, _, state = _HEAD.decode(value)
            if owner == producer:
                topics = _TOPICS[version].decode(value) or ()
                partitions = {TopicPartition(each[0], p) for each in topics for p in each[1]}
                yield record.timestamp, epoch, state, partitions
