"""Calls in another thread, which may be abandoned if they hang."""

import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
_Call = tuple[Callable[[], Any], Future[Any]]


class Caller:
    """A thread that lives as long as this object. To start one for each call would add latency.

    It is a daemon, as an executor's are not, so a call that hangs does not keep the process alive.
    """

    def __init__(self) -> None:
        self._calls: SimpleQueue[_Call | None] = SimpleQueue()
        threading.Thread(target=self._serve, args=[self._calls], daemon=True).start()
        weakref.finalize(self, self._calls.put, None)

    def submit(self, function: Callable[[], T]) -> Future[T]:
        result: Future[T] = Future()
        self._calls.put((function, result))
        return result

    @staticmethod
    def _serve(calls: SimpleQueue[_Call | None]) -> None:
        for function, result in iter(calls.get, None):
            try:
                result.set_result(function())
            except BaseException as error:
                result.set_exception(error)
            del function, result  # which may refer to this object
