"""The worker's loop over its tasks: fetch, follow the journal, score, commit.

While there is a backlog, a batch is scored as the one before it commits. The model and the join
stores are then ahead of Kafka, and nothing may be saved until `finish` has returned.
"""

import time
from collections.abc import Callable

from streamnb.kafka.client import BATCH_RECORDS, Consumer
from streamnb.kafka.member import RebalancedError
from streamnb.service.bad_label_log import BadLabelLog
from streamnb.service.status import Status
from streamnb.service.task import Context, Task
from streamnb.service.writer import Step, Writer

_POLL_SECONDS = 0.1
_FOLLOW_SECONDS = 1.0  # the most to spend on peers' lessons between two batches
_BATCH_SECONDS = 2.0  # a slow model gets smaller batches, or the group would take it for dead
_PROBABILITIES = 500_000  # in the predictions of one batch


class Pipeline:
    def __init__(self, context: Context, writer: Writer, status: Status) -> None:
        self._context, self._writer, self._status = context, writer, status
        self._inputs: Consumer = context.cluster.consumer()
        self._bad_label_log, self._batch_records = BadLabelLog(), 200
        self.tasks: dict[int, Task] = {}
        self._awake: dict[int, Task] = {}  # those that may have work: no other is looked at
        self._committing: tuple[dict[Task, Step], Callable[[], None]] | None = None
        self._has_work = True

    def assign(self, tasks: dict[int, Task]) -> None:
        self.tasks, self._awake = tasks, {}
        buffers = (each for task in tasks.values() for each in task.buffers.items())
        self._inputs.assign({partition: buffer.position for partition, buffer in buffers})

    def wake_all(self) -> None:
        """Give every task a turn, in which its clock moves on even if nothing has come."""
        self._awake, self._has_work = dict(self.tasks), True

    @property
    def lag(self) -> int:
        return sum(task.lag for task in self.tasks.values())

    def turn(self, asked_at: int) -> bool:
        """Score a batch and start to commit it. Returns whether more records are waiting."""
        self._fetch(0 if self._has_work else _POLL_SECONDS)
        try:
            self._context.member.check()
        except RebalancedError:
            self.finish()
            raise
        deadline = time.monotonic() + _FOLLOW_SECONDS
        while self._context.follower.poll() and time.monotonic() < deadline:
            pass
        n_classes = max(len(self._context.follower.model.classes), 1)
        started, most = time.monotonic(), min(self._batch_records, _PROBABILITIES // n_classes)
        outputs = {task: task.process(asked_at, most) for task in self._awake.values()}
        is_slow = time.monotonic() > started + _BATCH_SECONDS
        self.finish()
        if steps := {task: step for task in outputs if (step := task.to_commit(outputs[task]))}:
            ticket = self._context.member.ticket
            self._committing = steps, self._writer.start(list(steps.values()), ticket)
        self._has_work = bool(steps) or any(task.is_behind for task in outputs)
        self._awake = {t.partition: t for t in outputs if t.has_records or t.is_behind}
        if is_slow:
            self._batch_records = max(most // 2, 1)
        elif self._awake and steps:
            self._batch_records = min(2 * most, BATCH_RECORDS)
        return any(task.has_records or task.lag for task in steps)

    def finish(self) -> None:
        """Wait for the transaction that is under way, if there is one."""
        if self._committing:
            (steps, wait), self._committing = self._committing, None
            wait()
            self._status.commits += 1
            for task, step in steps.items():
                task.committed(step)
                self._status.count(step.output)
                self._bad_label_log.add(step.output.bad_labels)

    def _fetch(self, seconds: float) -> None:
        """A buffer that is full fetches no more, which bounds the memory."""
        awake = self._awake
        self._inputs.pause(
            [p for task in awake.values() for p, b in task.buffers.items() if b.full]
        )
        for partition, records in self._inputs.poll(seconds).items():
            task = awake[partition.partition] = self.tasks[partition.partition]
            task.buffers[partition].add(records)
        for task in awake.values():
            for partition, buffer in task.buffers.items():
                buffer.position = self._inputs.position(partition)
