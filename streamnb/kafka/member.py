"""Membership of the app's consumer group, which says whose turn it is to write."""

import time
from typing import Any

from kafka import TopicPartition
from kafka.errors import UnstableOffsetCommitError

from streamnb.errors import BrokerError
from streamnb.kafka import transactions
from streamnb.kafka.client import Committed
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.topics import Topic

_JOIN_POLL_SECONDS = 0.5


class RebalancedError(Exception):
    """The assignment has changed. Nothing more may be done under the old one."""


class Member:
    def __init__(self, cluster: Cluster, inputs: list[Topic]) -> None:
        self._cluster, self._group = cluster, cluster.group([topic.name for topic in inputs])
        self.ticket: Any = None
        """The membership under which the partitions were restored. Every commit shows it."""

    def join(self) -> set[TopicPartition]:
        """Wait for a stable assignment, or for a request to stop."""
        deadline = time.monotonic() + 5 + 3 * self._cluster.settings["session_timeout_ms"] / 1000
        while not self._cluster.stop.requested:
            if found := self._group.poll(_JOIN_POLL_SECONDS):
                assigned, self.ticket = found
                transactions.abort_abandoned(self._cluster)
                return assigned
            if time.monotonic() > deadline:
                raise BrokerError("the consumer group did not settle")
        return set()

    def check(self) -> None:
        """Keep the membership alive, or raise `RebalancedError`."""
        found = self._group.poll(0)
        if not found or found[1] != self.ticket:
            raise RebalancedError

    def committed(self, partitions: list[TopicPartition]) -> dict[TopicPartition, Committed]:
        """The offsets that the group has, once no open transaction can change them."""
        cluster = self._cluster
        try:
            found = cluster.committed(partitions, stable=True)
        except BrokerError as error:
            if isinstance(error.__cause__, UnstableOffsetCommitError) and not cluster.stop.overdue:
                raise transactions.hanging_offsets(cluster) from error
            raise
        return {partition: each for partition, each in found.items() if each.offset >= 0}
