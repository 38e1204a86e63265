"""Reading committed records from chosen partitions."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from kafka import TopicPartition
from kafka import errors as kafka_errors

from streamnb.errors import BrokerError, SetupError
from streamnb.kafka.cluster import Cluster, translated
from streamnb.stream.records import Record

_SILENCE_SECONDS = 3  # after which we ask whether the cluster is still there
_HANGING_SECONDS = 30  # past its timeout, after which a transaction is not going to be aborted


def fetch(consumer: Any, seconds: float) -> dict[TopicPartition, list[Record]]:
    """One poll. A timestamp that is missing or in the future is taken as now."""
    with translated("reading records"):
        try:
            fetched = consumer.poll(timeout_ms=1000 * seconds)
        except kafka_errors.OffsetOutOfRangeError as error:
            [(partition, offset), *_] = error.args[0].items()
            raise out_of_range(partition, offset) from error
    now = int(time.time() * 1000)
    return {
        partition: [
            Record(r.topic, r.partition, r.offset, r.timestamp if 0 <= r.timestamp < now else now,
                   r.key, r.value)
            for r in records
        ]
        for partition, records in fetched.items()
    }  # fmt: skip


def position(consumer: Any, partition: TopicPartition) -> int:
    """The next offset to fetch. It also moves over transaction markers and aborted records."""
    with translated("reading records"):
        return int(consumer.position(partition, timeout_ms=0))


def out_of_range(partition: TopicPartition, offset: int) -> SetupError:
    return SetupError(
        f"offset {offset} of {partition.topic} partition {partition.partition} is gone, so records "
        "were deleted before they were read. To go on without them, stop every worker and use "
        "kafka-consumer-groups.sh --reset-offsets --to-earliest on that topic"
    )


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
        self._consumer.assign(list(offsets))
        for partition, offset in offsets.items():
            self._consumer.seek(partition, offset)

    def poll(self, seconds: float) -> list[Record]:
        return [record for some in fetch(self._consumer, seconds).values() for record in some]

    def position(self, partition: TopicPartition) -> int:
        return position(self._consumer, partition)

    def until(self, ends: Mapping[TopicPartition, int]) -> Iterator[list[Record]]:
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

    def between(self, partition: TopicPartition, start: int, end: int) -> Iterator[list[Record]]:
        if start < end:
            self.start({partition: start})
            for records in self.until({partition: end}):
                yield [record for record in records if record.offset < end]
            self._consumer.pause(partition)
            self._consumer.assign([])
