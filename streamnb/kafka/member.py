"""Membership of the app's consumer group, which says whose turn it is to write."""

import time
from collections.abc import Iterable
from functools import partial
from typing import Any

from kafka import ConsumerRebalanceListener, TopicPartition
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.structs import MemberState

from streamnb.errors import BrokerError
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.reader import fetch, position
from streamnb.kafka.topics import Topic
from streamnb.stream.records import Record

_JOIN_POLL_SECONDS = 0.5


class RebalancedError(Exception):
    """The assignment has changed. Nothing more may be done under the old one."""


class Member:
    """Assigned partitions start paused, until `start` says where to read."""

    def __init__(self, cluster: Cluster, inputs: list[Topic]) -> None:
        self._cluster = cluster
        # The range assignor keeps partition p of both inputs on one worker.
        self._consumer = cluster.consumer(
            group_id=cluster.app.name, partition_assignment_strategy=[RangePartitionAssignor]
        )
        self._listener = _Listener(self._consumer)
        self._consumer.subscribe([topic.name for topic in inputs], listener=self._listener)
        self._paused: set[TopicPartition] = set()
        self.ticket: Any = None
        """The membership under which the last poll's records came. Every commit shows it."""

    def join(self) -> set[TopicPartition]:
        """Wait for a stable assignment, or for a request to stop.

        The client throws away a join that ends between two polls, so these come back to back.
        It can also stall for good that way, which only a new consumer cures.
        """
        settings = self._cluster.settings
        deadline = time.monotonic() + 5 + 3 * settings["session_timeout_ms"] / 1000
        while not (self._listener.assigned and self._is_stable()):
            if self._cluster.stop.requested:
                return set()
            if time.monotonic() > deadline:
                raise BrokerError("the consumer group did not settle")
            fetch(self._consumer, _JOIN_POLL_SECONDS)
        self._listener.assigned = False
        self._paused = set(self._consumer.assignment())
        return set(self._paused)

    def poll(self, seconds: float) -> dict[TopicPartition, list[Record]]:
        records = fetch(self._consumer, seconds)
        if self._listener.assigned or not self._is_stable():
            raise RebalancedError
        return records

    def committed(self, partition: TopicPartition) -> Any:
        """The group's offset, once no open transaction can change it. It may be `None`."""
        seconds = 25 + self._cluster.settings["transaction_timeout_ms"] / 1000
        ask = partial(self._consumer.committed, partition, metadata=True, timeout_ms=seconds * 1000)
        return self._cluster.call("reading the group's offsets", ask, seconds)

    def start(self, partition: TopicPartition, offset: int) -> None:
        self._consumer.seek(partition, offset)

    def position(self, partition: TopicPartition) -> int:
        return position(self._consumer, partition)

    def fetch_only(self, wanted: Iterable[TopicPartition]) -> None:
        paused = self._consumer.assignment() - set(wanted)
        self._consumer.pause(*paused - self._paused)
        self._consumer.resume(*self._paused - paused)
        self._paused = paused

    def _is_stable(self) -> bool:
        """An evicted member has generation −1, with which a broker would accept any commit."""
        ticket = self.ticket = self._consumer.group_metadata()
        return bool(
            ticket.generation_id > 0 and ticket.member_id and ticket.state == MemberState.STABLE
        )


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on the client's I/O thread, where nothing may wait. It only pauses and takes note."""

    def __init__(self, consumer: Any) -> None:
        self._consumer, self.assigned = consumer, False

    def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        self.assigned = False

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        for partition in assigned:  # a placeholder, or the poll would look for an offset itself
            self._consumer.seek(partition, 0)
        self.assigned = True
