"""The time after partitions were added, in which each join reads the whole journal."""

import time
from collections.abc import Mapping
from itertools import chain

from kafka import TopicPartition

from streamnb.engine.output import Output
from streamnb.engine.reconcile import Reconciler
from streamnb.kafka.reader import Reader
from streamnb.service.journal import PageReader
from streamnb.service.worker.context import Context
from streamnb.service.worker.task import Task

_WINDOWS = 2  # one in which a label may come, and one in which it may be corrected
_PRODUCERS_MS = 600_000  # twice the time for which a producer goes by old metadata by default
_POLL_SECONDS = 0.5


def is_recent(context: Context, clock: int) -> bool:
    """Whether, at this record time, a label and its message may be in different partitions."""
    config, window = context.snapshots.config or context.config, context.settings.window_ms
    is_uneven = context.topics["messages"].n_partitions != context.topics["labels"].n_partitions
    ends_at = config.grown_at + _WINDOWS * window + _PRODUCERS_MS
    return is_uneven or bool(config.grown_at and clock < ends_at)


class Repartition:
    """The tasks' join stores must be whole."""

    def __init__(self, context: Context, reader: Reader, tasks: Mapping[int, Task]) -> None:
        self._context, self._pages = context, PageReader(reader, context.config.header)
        self._reconciler = Reconciler({partition: task.join for partition, task in tasks.items()})
        partitions = context.topics["journal"].partitions
        self._history = context.cluster.high_watermarks(partitions)  # which later states replace
        self._pages.start(context.cluster.starts(partitions))

    def poll(self) -> bool:
        """Hear some of the journal, and return whether there was any."""
        had_any, deadline = False, time.monotonic() + _POLL_SECONDS
        while time.monotonic() < deadline and (pages := self._pages.poll()):
            had_any = True
            for partition in {page.partition for page in pages}:
                entries = (page.entries for page in pages if page.partition == partition)
                self._reconciler.hear(partition, list(chain.from_iterable(entries)))
        if self._history and not self._pages.lag(self._history):
            self._history = {}
        return had_any

    def has_work(self, task: Task) -> bool:
        return not self._history and self._reconciler.has_work(task.partition)

    def settle(self, task: Task, output: Output) -> None:
        """Add to the output of the task's turn."""
        ids = chain.from_iterable(scored.batch.ids for scored in output.scored)
        self._reconciler.hear_undos(output.entries[-1:])
        self._reconciler.on_messages(task.partition, ids)
        if self.has_work(task) and not task.is_undoing:
            output.extend(self._reconciler.settle(task.partition))

    def lag(self, ends: Mapping[TopicPartition, int]) -> int:
        """The stable end moves only a moment after a commit, so what was written counts too."""
        topic, known = self._context.topics["journal"], self._context.follower.offsets
        written = {tp: max(ends[tp], known[tp.partition]) for tp in topic.partitions}
        return self._pages.lag(written) + self._reconciler.n_due
