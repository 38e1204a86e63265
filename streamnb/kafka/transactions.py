"""Transactions that stay open. Each hides all later records of its partitions from readers."""

import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from kafka import TopicPartition
from kafka.protocol.producer import InitProducerIdRequest

from streamnb.errors import BrokerError, SetupError
from streamnb.kafka.cluster import Cluster

OFFSETS_TOPIC = "__consumer_offsets"

_LOOK_SECONDS = 5
_SHORTCUT_SECONDS = 3  # the most that each step of `abort_abandoned` may take


class Hanging(NamedTuple):
    """As text, it names the remedy."""

    app: str
    partition: TopicPartition
    offset: int

    @property
    def place(self) -> str:
        topic, number = self.partition
        return f"offset {self.offset} of {topic} partition {number}"

    def __str__(self) -> str:
        return _advice(self.app, f"at {self.place}")


class TransactionWatch:
    """Call `check` as often as you like: it asks the cluster only every five seconds."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._due = cluster, time.monotonic() + _LOOK_SECONDS
        self._deadlines: dict[Hanging, float] = {}  # of the transactions that were open
        self._hanging: list[Hanging] = []

    def check(self, partitions: Iterable[TopicPartition]) -> list[Hanging]:
        """The transactions that were open past their timeout at the last look."""
        cluster, now = self._cluster, time.monotonic()
        if now >= self._due:
            self._deadlines = {
                each: self._deadlines.get(each, now + cluster.longest_transaction)
                for each in first_open(cluster, partitions)
            }
            self._hanging = [each for each, at in self._deadlines.items() if at <= now]
            self._due = min([now + _LOOK_SECONDS, *filter(now.__lt__, self._deadlines.values())])
        return self._hanging


def first_open(cluster: Cluster, partitions: Iterable[TopicPartition]) -> list[Hanging]:
    """The transaction that each partition's readers wait for, if any. It may yet end."""
    ends = cluster.ends(partitions)
    written = cluster.high_watermarks(ends)
    return [
        Hanging(cluster.app.name, tp, at) for tp, at in sorted(ends.items()) if at < written[tp]
    ]


def hanging_offsets(cluster: Cluster) -> BrokerError:
    """The error for offsets that stay unstable. Not every user may see where they are kept."""
    with suppress(BrokerError, SetupError):
        if found := first_open(cluster, [home(cluster, OFFSETS_TOPIC, cluster.app.name)]):
            return BrokerError(str(found[0]))
    return BrokerError(_advice(cluster.app.name, f"with the group's offsets, in {OFFSETS_TOPIC},"))


def home(cluster: Cluster, topic: str, name: str) -> TopicPartition:
    """The partition of an internal topic that holds a group or a transactional id."""
    [found] = cluster.ask(f"describing {topic}", partial(cluster.admin.describe_topics, [topic]))
    if not found["partitions"]:
        raise SetupError(f"cannot describe {topic}: it is missing, or this user may not")
    code = 0
    for letter in name:  # Java's `hashCode`
        code = (31 * code + ord(letter) + 2**31) % 2**32 - 2**31
    return TopicPartition(topic, abs(code) % 2**31 % len(found["partitions"]))


def abort_abandoned(cluster: Cluster) -> None:
    """Abort a dead worker's transaction at its timeout. The broker may wait 10 s more to do so.

    It is only a shortcut, so nothing comes of an error, or of a broker older than 3.0.
    """
    admin = cluster.admin
    call = partial(cluster.call, "aborting a transaction", seconds=_SHORTCUT_SECONDS)
    with suppress(BrokerError, SetupError):
        listed = call(partial(admin.list_transactions, state_filters=["Ongoing"]))
        names = [each.transactional_id for some in listed.values() for each in some]
        ours = [name for name in names if name.startswith(cluster.app.name)]
        for name, before in call(partial(admin.describe_transactions, ours)).items():
            if before.state != "Ongoing" or _seconds_left(before) > _leeway(before):
                continue
            cluster.stop.sleep(max(_seconds_left(before), 1))  # in case our clock is ahead
            after = call(partial(admin.describe_transactions, [name]))[name]
            if after == before and not cluster.stop.requested:
                fence = InitProducerIdRequest(
                    transactional_id=name, transaction_timeout_ms=before.transaction_timeout_ms
                )
                call(partial(admin.send, fence, before.coordinator_id))


def _seconds_left(transaction: Any) -> float:
    ends_at = transaction.transaction_start_time_ms + transaction.transaction_timeout_ms
    return float(ends_at / 1000 - time.time())


def _leeway(transaction: Any) -> float:
    return float(min(_SHORTCUT_SECONDS, transaction.transaction_timeout_ms / 2000))


def _advice(app: str, where: str) -> str:
    return (
        f"a transaction {where} is still open past its timeout, as a broker's crash can leave "
        f"one. Stop the workers and run `streamnb repair --app {app}`. Do not just abort it: "
        "it may have been committed on other partitions"
    )
