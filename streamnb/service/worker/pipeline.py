"""The worker's loop over its tasks: fetch, follow the journal, score, commit.

While there is a backlog, a batch is scored as the one before it commits. The model and the join
stores are then ahead of Kafka, and nothing may be saved until `finish` has returned.
"""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import nullcontext

from streamnb.engine.output import Output
from streamnb.engine.scoring import most_at_once
from streamnb.errors import origin
from streamnb.kafka.client import BATCH_RECORDS, Consumer
from streamnb.service.monitoring.status import Status
from streamnb.service.worker import quarantine
from streamnb.service.worker.bad_label_log import BadLabelLog
from streamnb.service.worker.context import Context
from streamnb.service.worker.repartition import Repartition
from streamnb.service.worker.task import Task
from streamnb.service.worker.watchdog import StalledError, watchdog
from streamnb.service.worker.writer import Step, Writer

_POLL_SECONDS, _SCREENING_POLL_SECONDS = 0.1, 0.005
_FOLLOW_SECONDS = 1.0  # the most to spend on peers' lessons between two batches
_CHORE_SECONDS = 0.1  # and on join stores
_BATCH_SECONDS = 2.0  # a slow model gets smaller batches, or the group would take it for dead
_FIRST_RECORDS = 16  # which even a very slow model handles before the watchdog takes it for stalled


class BatchError(Exception):
    """A batch stalled or failed, perhaps for one of its records. The next session finds out."""


class Pipeline:
    def __init__(self, context: Context, writer: Writer, status: Status) -> None:
        self._context, self._writer, self._status = context, writer, status
        self._inputs: Consumer = context.cluster.consumer()
        self._bad_label_log, self._batch_records = BadLabelLog(), _FIRST_RECORDS
        self.tasks: dict[int, Task] = {}
        self.repartition: Repartition | None = None
        self._awake: dict[int, Task] = {}  # those that may have work: no other is looked at
        self._committing: tuple[dict[Task, Step], Callable[[], None]] | None = None
        self._screening: Generator[None] | None = None
        self._busy: Task | None = None  # whose chore is begun
        self._has_work = True

    def assign(self, tasks: dict[int, Task]) -> None:
        self.close()
        self.tasks, self.repartition, self._busy = tasks, None, None
        buffers = (each for task in tasks.values() for each in task.buffers.items())
        self._inputs.assign({partition: buffer.position for partition, buffer in buffers})
        self.wake_all()

    def close(self) -> None:
        if self._screening:
            self._screening.close()
        self._screening = None
        self._context.gate.clear()

    def wake_all(self) -> None:
        """Give every task a turn, in which its clock moves on even if nothing has come."""
        self._awake, self._has_work = dict(self.tasks), True

    @property
    def lag(self) -> int:
        return sum(task.lag for task in self.tasks.values())

    def turn(self, asked_at: int) -> bool:
        """Score a batch and start to commit it. Returns whether more records are waiting."""
        idle = _SCREENING_POLL_SECONDS if self._screening else _POLL_SECONDS
        self._fetch(0 if self._has_work else idle)
        if not self._committing:  # a rebalance that began now would make the broker refuse that
            self._context.member.check()
        has_chores = self._follow() | self._do_chores()
        self._screen()
        most = most_at_once(self._context.follower.model, self._context.extras)
        started, most = time.monotonic(), min(self._batch_records, most)
        free = [task for task in self._awake.values() if not task.is_held]
        outputs = {task: self._process(task, asked_at, most) for task in free}
        is_slow = time.monotonic() > started + _BATCH_SECONDS
        self.finish()
        if steps := {task: step for task in outputs if (step := task.to_commit(outputs[task]))}:
            ticket = self._context.member.ticket
            self._committing = steps, self._writer.start(list(steps.values()), ticket)
        has_chores |= any(task.is_behind for task in free)
        self._has_work = bool(steps) or has_chores
        if has_chores or self._screening or self._context.gate.held:
            self._status.note_progress()
        self._awake = {
            p: t for p, t in self._awake.items() if t.is_held or t.has_records or t.is_behind
        }
        if is_slow:
            self._batch_records = max(most // 2, 1)
        elif any(task.has_records for task in steps):
            is_quick = time.monotonic() < started + _BATCH_SECONDS / 20
            self._batch_records = min((8 if is_quick else 2) * most, BATCH_RECORDS)
        return any(task.has_records or task.lag for task in steps)

    def finish(self) -> None:
        """Wait for the transaction that is under way, if there is one."""
        if self._committing:
            (steps, wait), self._committing = self._committing, None
            wait()
            self._status.commits += 1
            self._status.note_progress(is_sure=True)
            for task, step in steps.items():
                task.committed(step)
                self._status.count(step.output)
                self._bad_label_log.add(step.output.bad_labels)

    def _process(self, task: Task, asked_at: int, most: int) -> Output:
        try:
            with watchdog(exit_after=45) if task.has_records or self.repartition else nullcontext():
                output = task.process(asked_at, most)
                if self.repartition:
                    self.repartition.settle(task, output)
        except quarantine.NOT_A_RECORDS_FAULT:
            raise
        except (StalledError, Exception) as error:
            is_stall = isinstance(error, StalledError)
            what = "stalled" if is_stall else f"failed with {origin(error)}"
            raise BatchError(f"a batch of partition {task.partition} {what}") from error
        return output

    def _follow(self) -> bool:
        """Returns whether more of the journal is to be read at once."""
        deadline = time.monotonic() + _FOLLOW_SECONDS
        while self._context.follower.poll() and time.monotonic() < deadline:
            pass
        if not self.repartition:
            return False
        had_any = self.repartition.poll()
        self._awake |= {
            p: task for p, task in self.tasks.items() if self.repartition.has_work(task)
        }
        return had_any

    def _do_chores(self) -> bool:
        """One task's at a time, since they share a reader. Returns whether any are left."""
        busy = [task for task in self._awake.values() if task.chore]
        deadline = time.monotonic() + _CHORE_SECONDS
        while time.monotonic() < deadline and (task := self._busy or next(iter(busy), None)):
            self._busy = task
            if not task.chore or _is_done(task.chore):
                task.chore = self._busy = None
                busy.remove(task)
        return bool(busy)

    def _screen(self) -> None:
        """A task is screened once it holds all that its last owner can have had in hand."""
        if not self._screening:
            suspects = [
                task
                for task in self._awake.values()
                if task.is_suspect
                and not task.chore
                and all(b.full or b.position >= b.end for b in task.buffers.values())
            ]
            if suspects:
                layout, model = self._context.settings.layout, self._context.follower.model
                self._screening = quarantine.screen(suspects, quarantine.control(layout, model))
        if self._screening and _is_done(self._screening):
            self._screening = None

    def _fetch(self, seconds: float) -> None:
        """A buffer that is full fetches no more, which bounds the memory."""
        awake, gate = self._awake, self._context.gate
        full = [p for task in awake.values() for p, b in task.buffers.items() if b.full]
        self._inputs.pause([*{*full, *gate.held}])
        for partition, records in gate.admit(self._inputs.poll(seconds)).items():
            task = awake[partition.partition] = self.tasks[partition.partition]
            task.buffers[partition].add(records)
        held = gate.held
        for task in awake.values():
            for partition, buffer in task.buffers.items():
                buffer.position = held.get(partition, self._inputs.position(partition))


def _is_done(steps: Iterator[None]) -> bool:
    """Take one step, if there is one."""
    return next(steps, True) is True
