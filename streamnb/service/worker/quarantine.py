"""Finding a record that stalls or kills a worker.

A worker cannot know why a partition's last owner ended. So it first tries the waiting records in a
forked copy of itself, which commits and saves nothing, while its other partitions go on. If the
copy fails, a second one takes the records in question one by one. A record is rejected only if that
one fails on it alone, and a third does not fail on a plain message in its place.
"""

import gc
import logging
import mmap
import os
import signal
import time
import warnings
from collections.abc import Generator, Sequence
from ctypes import Structure, c_char, c_int64
from typing import NoReturn, Self

import msgspec

from streamnb.engine.layout import Layout
from streamnb.engine.records import Record, Records
from streamnb.errors import origin
from streamnb.models.classifier import AnyModel
from streamnb.persistence.segments import DamagedLogError
from streamnb.service.worker.buffers import Taken
from streamnb.service.worker.task import Task
from streamnb.service.worker.watchdog import StalledError, watchdog

log = logging.getLogger("streamnb")

NOT_A_RECORDS_FAULT = OSError, ImportError, DamagedLogError

_PASSED, _STALLED, _RAISED, _INCONCLUSIVE = range(80, 84)  # exit codes that nothing else gives
_MOST_RECORDS, _STEP_SECONDS = 3000, 0.25
_ERROR_BYTES = 200
_MOST_UNREPEATED = 3  # failures that the next copy got past
_LOST_SECONDS = 120  # in one step, after which a copy is stuck where its watchdog does not look


class _Step(Structure):
    """What the copy has in hand, in memory that the worker shares."""

    _fields_ = (
        *((name, c_int64) for name in ("task", "n_done", "n_records", "input", "offset")),
        ("error", c_char * _ERROR_BYTES),
    )


def control(layout: Layout, model: AnyModel) -> bytes:
    """A plain message. If a copy fails on it too, as for want of memory, no record is to blame."""
    label = {layout.label_field or model.label_field: next(iter(model.class_names), None)}
    return msgspec.json.encode({layout.text_fields[0]: "a plain message", **label})


def screen(tasks: Sequence[Task], control: bytes) -> Generator[None]:
    """Clear each task of suspicion, with its harmful records marked. Yields while it waits."""
    careful, n_unrepeated = range(0), 0
    while tasks and n_unrepeated < _MOST_UNREPEATED:
        trial = yield from _Trial(tasks, careful).outcome()
        if not trial.has_failed or not (step := trial.step).n_records:
            break
        log.warning(
            "a record of partition %d perhaps %s", tasks[step.task].partition, trial.failure
        )
        tasks, is_alone = tasks[step.task :], not step.task and step.n_done in careful
        n_unrepeated += bool(careful) and not is_alone
        careful = range(step.n_done, step.n_done + step.n_records)
        if is_alone:
            if (yield from _Trial(tasks[:1], careful, control).outcome()).has_failed:
                break
            topic, partition = list(tasks[0].buffers)[step.input]
            tasks[0].harmful[topic, step.offset] = cause = f"the record {trial.failure}"
            log.error("%s:%d:%d is rejected: %s", topic, partition, step.offset, cause)
            careful = range(0)
    _clear(tasks)


def _clear(tasks: Sequence[Task]) -> None:
    for task in tasks:
        task.is_suspect = False


class _Trial:
    """A copy that handles the tasks' records. Those of the first in `careful` go one by one.

    Given a `control`, it handles that in place of the first of those, and no more.
    """

    def __init__(self, tasks: Sequence[Task], careful: range, control: bytes = b"") -> None:
        self._tasks, self._control = tasks, control
        self.step = _Step.from_buffer(mmap.mmap(-1, mmap.PAGESIZE))
        self.code: int | None = None
        self._worker, self._most = os.getpid(), 1
        try:
            # The copy takes no lock that the Kafka clients' threads may hold.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                self._copy = os.fork()
        except OSError as error:
            log.warning("the first records are not tried out beforehand: %s", error.strerror)
            self.code = _INCONCLUSIVE
        if self.code is None and not self._copy:
            self._run(tasks, careful)

    def outcome(self) -> Generator[None, None, Self]:
        """Wait for the copy, and clear the tasks that it gets through."""
        before, deadline = None, 0.0
        try:
            while self.is_running:
                if (place := (self.step.task, self.step.n_done)) != before:
                    before, deadline = place, time.monotonic() + _LOST_SECONDS
                if time.monotonic() > deadline:
                    break
                _clear(self._tasks[: self.step.task])
                yield
        finally:
            if self.is_running:
                os.kill(self._copy, signal.SIGKILL)
                os.waitpid(self._copy, 0)
                self.code = _INCONCLUSIVE
        _clear(self._tasks[: self.step.task])
        return self

    @property
    def has_failed(self) -> bool:
        return self.code not in (_PASSED, _INCONCLUSIVE)

    @property
    def is_running(self) -> bool:
        if self.code is None and (ended := os.waitpid(self._copy, os.WNOHANG))[0]:
            self.code = os.waitstatus_to_exitcode(ended[1])
        return self.code is None

    @property
    def failure(self) -> str:
        if self.code == _RAISED:
            return f"makes a worker fail with {self.step.error.decode(errors='replace')}"
        if self.code and self.code < 0:
            return f"kills a worker ({signal.strsignal(-self.code)})"
        if self.code == _STALLED:
            return "stalls a worker"
        return "ends a worker, or stalls it for good"

    def _run(self, tasks: Sequence[Task], careful: range) -> NoReturn:
        gc.disable()  # to finalise a discarded client, whose threads are not here, is unsafe
        code = _RAISED
        try:
            for self.step.task, task in enumerate(tasks):
                self._try(task, careful if task is tasks[0] else range(0))
            code = _PASSED
        except StalledError:
            code = _STALLED
        except NOT_A_RECORDS_FAULT:
            code = _INCONCLUSIVE
        except BaseException as error:
            self.step.error = origin(error).encode()[:_ERROR_BYTES]
        finally:
            os._exit(code)

    def _try(self, task: Task, careful: range) -> None:
        """The first step takes nothing. If even that fails, no record is to blame."""
        step, most = self.step, 0
        step.n_done = step.n_records = 0
        while not task.is_undoing and os.getppid() == self._worker:
            taken, started = task.take(most), time.monotonic()
            step.n_records = len(taken.messages) + len(taken.labels)
            if most and not step.n_records:
                return
            step.input = int(bool(taken.labels))
            step.offset = next(iter(taken.labels.offsets or taken.messages.offsets), 0)
            if is_control := most and self._control and step.n_done in careful:
                record = next(iter(taken.labels or taken.messages))
                offset = next(iter(task.buffers.values())).next_offset
                plain = Record(
                    record.topic, record.partition, offset, record.time, None, self._control
                )
                taken = Taken(Records.of([plain]), Records.of([]), [])
            with watchdog(exit_after=5):
                for scored in task.handle(taken, asked_at=0).scored:
                    scored.encoded()
            if is_control:
                return
            step.n_done += step.n_records
            if step.n_records == self._most and time.monotonic() < started + _STEP_SECONDS:
                self._most = min(4 * self._most, _MOST_RECORDS)
            most = self._most
            if step.n_done < careful.stop:
                most = min(most, max(careful.start - step.n_done, 1))
