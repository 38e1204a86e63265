"""Watching an app's topics for what an operator or a broker's crash has done to them."""

import logging
import time

from streamnb.kafka import topics
from streamnb.kafka.app import OUTPUTS
from streamnb.kafka.transactions import Hanging, TransactionWatch
from streamnb.service.worker.context import Context
from streamnb.service.worker.enrolment import ReconfiguredError

log = logging.getLogger("streamnb")

_LOOK_SECONDS = 2.0
_WARNING_SECONDS = 60.0


class Inspection:
    def __init__(self, context: Context) -> None:
        self._context, self._next_warning = context, 0.0
        self._next_look = time.monotonic() + _LOOK_SECONDS
        outputs = [context.topics[role] for role in OUTPUTS]
        self._written = [tp for topic in outputs for tp in topic.partitions]
        self._written += context.snapshots.partitions
        self._transactions, self._hanging = TransactionWatch(context.cluster), list[Hanging]()
        self._check_retention()

    def check(self) -> bool:
        """Raises `ReconfiguredError` if a topic has changed. Returns whether nothing hangs."""
        context, now = self._context, time.monotonic()
        if now >= self._next_look:
            self._next_look = now + _LOOK_SECONDS
            found = topics.existing(context.cluster, topics.ALIGNED)
            for role in topics.ALIGNED:
                known, topic = context.topics[role], found.get(role)
                if not topic or topic.id != known.id:
                    raise ReconfiguredError(f"{known.name} was deleted")
                if topic.n_partitions > known.n_partitions:
                    raise ReconfiguredError(f"{known.name} has {topic.n_partitions} partitions now")
        hanging = self._transactions.check(self._written)
        if now >= self._next_warning or hanging != self._hanging:
            self._next_warning, self._hanging = now + _WARNING_SECONDS, hanging
            self._warn_of_unread()
            for each in hanging[:1]:
                log.error("%s", each)
        return not hanging

    def _warn_of_unread(self) -> None:
        aligned = [self._context.topics[role] for role in topics.ALIGNED]
        most = max(topic.n_partitions for topic in aligned[:2])
        if short := [topic for topic in aligned if topic.n_partitions < most]:
            log.warning(
                "partitions from %d on are not served: raise %s to %d with kafka-topics.sh --alter",
                min(t.n_partitions for t in short), " and ".join(t.name for t in short), most,
            )  # fmt: skip

    def _check_retention(self) -> None:
        """The messages topic is the only lasting copy of the message cache."""
        context, messages = self._context, self._context.topics["messages"]
        settings = topics.settings_of(context.cluster, [messages])[messages]
        needed = {"retention.ms": context.settings.window_ms, "retention.bytes": 2**63}
        short = [
            f"{k}={settings[k]}" for k, n in needed.items() if 0 <= int(settings.get(k, -1)) < n
        ]
        if "compact" in (policy := settings.get("cleanup.policy", "")):
            short.append(f"cleanup.policy={policy}")
        if short:
            log.warning(
                "%s has %s, so it may not keep its records for the label window of %s. After a "
                "rebuild of the cache, labels for those that it has deleted are rejected",
                messages.name, ", ".join(short), context.settings.label_window,
            )  # fmt: skip
