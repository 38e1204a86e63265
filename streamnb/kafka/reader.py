"""Reading committed records from chosen partitions."""

import time
from bisect import bisect_left
from collections.abc import Iterator, Mapping

from kafka import TopicPartition

from streamnb.engine.records import Records
from streamnb.errors import BrokerError
from streamnb.kafka.cluster import Cluster

_SILENCE_SECONDS = 3  # after which we ask whether the cluster is still there
_HANGING_SECONDS = 30  # past its timeout, after which a transaction is not going to be aborted


def _hanging(partition: TopicPartition, offset: int) -> BrokerError:
    return BrokerError(
        f"a transaction at offset {offset} of {partition.topic} partition {partition.partition} "
        "is still open past its timeout, as a broker's crash can leave one: use "
        "kafka-transactions.sh find-hanging, and abort it in each of the app's topics"
    )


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
        asked = moved = time.monotonic()
        patience = _HANGING_SECONDS + self._cluster.settings["transaction_timeout_ms"] / 1000
        before = None
        while behind := {p: at for p, end in ends.items() if (at := self.position(p)) < end}:
            now = time.monotonic()
            if behind != before:
                before, asked, moved = behind, now, now
            elif now > asked + _SILENCE_SECONDS:
                asked, stable = now, self._cluster.ends(behind)
                if now > moved + patience and all(stable[p] <= at for p, at in behind.items()):
                    raise _hanging(*next(iter(behind.items())))
            yield self.poll(0.05)

    def between(self, partition: TopicPartition, start: int, end: int) -> Iterator[Records]:
        if start < end:
            self.start({partition: start})
            for records in self.until({partition: end}):
                yield records[: bisect_left(records.offsets, end)]
            self.start({})
