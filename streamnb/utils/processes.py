"""Sharing work that needs the GIL with other processes, on the cores that would stand idle.

Each is a fresh interpreter, since it is not safe to fork beside threads. It ends when its pipe
closes, so it cannot outlive this one. Whatever it is not ready for, or fails at, is done here: so
it can change neither a result nor an error, and a short job never waits for it to start.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from typing import Any, TypeVar

Tag = TypeVar("Tag")
Function = Callable[[Any], Any]

_TASKS_ALONE = 5
_MOST_PROCESSES = 3  # more would wait for this one
_QUEUED = 4  # for each process, so that it never waits for a thread here to get the GIL
_MOST_PENDING = 16
_PIPE_BYTES = 1 << 20


class Pool(ExitStack):
    """Its processes start when a job proves long, or on request, and end with it."""

    def __init__(self) -> None:
        super().__init__()
        self._processes: list[_Process] = []

    def start(self, function: Function) -> None:
        """They take a while to import the function, so this may be called in advance."""
        for _ in range(spare_cores() - len(self._processes) if sys.executable else 0):
            with suppress(OSError):
                self._processes.append(self.enter_context(closing(_Process(function))))

    def map(
        self, function: Function, tasks: Iterable[tuple[Tag, list[Any]]]
    ) -> Iterator[tuple[Tag, list[Any]]]:
        """Each task's tag, and the function's results for its items, in the order of the tasks."""
        pending: deque[tuple[Tag, list[Any], Future[list[Any]]]] = deque()

        def oldest() -> tuple[Tag, list[Any]]:
            tag, items, results = pending.popleft()
            return tag, list(map(function, items)) if results.exception() else results.result()

        for n, (tag, items) in enumerate(tasks):
            if n == _TASKS_ALONE:
                self.start(function)
            pending.append((tag, items, self._submit(function, items)))
            while pending and (pending[0][2].done() or len(pending) > _MOST_PENDING):
                yield oldest()
        while pending:
            yield oldest()

    def _submit(self, function: Function, items: list[Any]) -> Future[list[Any]]:
        if free := next((each for each in self._processes if each.has_room), None):
            return free.ask(function, items)
        done = Future[list[Any]]()
        done.set_result(list(map(function, items)))
        return done


def spare_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores - 1, _MOST_PROCESSES)


class _Process:
    def __init__(self, function: Function) -> None:
        self._child: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, pipesize=_PIPE_BYTES,
        )  # fmt: skip
        self._writer, self._reader = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._answers: deque[Future[list[Any]]] = deque(maxlen=_QUEUED)
        self.ask(function, [])  # it answers once it has imported the function

    @property
    def has_room(self) -> bool:
        return self._answers[0].done() and not self._answers[0].exception()

    def ask(self, function: Function, items: list[Any]) -> Future[list[Any]]:
        self._writer.submit(_send, (function, items), self._child.stdin)
        self._answers.append(self._reader.submit(pickle.load, self._child.stdout))
        return self._answers[-1]

    def close(self) -> None:
        self._child.kill()
        self._writer.shutdown()
        self._reader.shutdown()
        with suppress(OSError), self._child:  # which closes the pipes, and waits for its end
            pass


def _send(value: object, pipe: Any) -> None:
    pipe.write(pickle.dumps(value))
    pipe.flush()


def _serve() -> None:
    """Until the pipe closes, which raises."""
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    gc.set_threshold(50_000)
    while True:
        function, items = pickle.load(sys.stdin.buffer)
        _send(list(map(function, items)), answers)


if __name__ == "__main__":
    _serve()
