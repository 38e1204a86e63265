"""Reading committed records from chosen partitions."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import TypeVar

from kafka import TopicPartition

from streamnb.engine.records import Records
from streamnb.errors import BrokerError
from streamnb.kafka.client import OutOfRangeError
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.transactions import TransactionWatch

T = TypeVar("T")

_TRIES = 5


def despite_trims(read: Callable[[], T]) -> T:
    """Begin again if what was being read has just been deleted. Each try needs a new `Reader`."""
    for _ in range(_TRIES - 1):
        with suppress(OutOfRangeError):
            return read()
    return read()


class Reader:
    """A consumer outside any group."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._consumer = cluster, cluster.consumer()

    def start(self, offsets: Mapping[TopicPartition, int]) -> None:
        self._consumer.assign(offsets)

    def poll(self, seconds: float) -> Records:
        return sum(self._consumer.poll(seconds).values(), Records.of([]))

    def position(self, partition: TopicPartition) -> int:
        return self._consumer.position(partition)

    def until(self, ends: Mapping[TopicPartition, int]) -> Iterator[Records]:
        """Poll until these offsets are reached. A batch may be empty, or reach past them."""
        watch = TransactionWatch(self._cluster)  # which also notices that the cluster is gone
        while behind := [p for p, end in ends.items() if self.position(p) < end]:
            for hanging in watch.check(behind):
                if hanging.offset < ends[hanging.partition]:
                    raise BrokerError(str(hanging))
            yield self.poll(0.05)

    def between(self, partition: TopicPartition, start: int, end: int) -> Iterator[Records]:
        if start < end:
            self.start({partition: start})
            for records in self.until({partition: end}):
                yield records[: bisect_left(records.offsets, end)]
            self.start({})
