"""A time limit on work that may never end."""

import faulthandler
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core.compiler_lock import global_compiler_lock

STALL_SECONDS = 15.0


class StalledError(BaseException):
    """No `except Exception` in the work may swallow it."""


@contextmanager
def watchdog(exit_after: float) -> Iterator[None]:
    """Raise `StalledError` in the block after `STALL_SECONDS`, unless it is compiling a kernel.

    Compiled code cannot be interrupted, so the process ends, with a traceback, if that has not
    worked `exit_after` seconds later. Only the main thread can be watched.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def arm() -> tuple[float, float]:
        faulthandler.dump_traceback_later(STALL_SECONDS + exit_after, exit=True, file=2)
        return signal.setitimer(signal.ITIMER_REAL, STALL_SECONDS)

    def on_alarm(*_: object) -> None:
        if not global_compiler_lock.is_locked():  # type: ignore[no-untyped-call]
            raise StalledError
        arm()

    handler, started = signal.signal(signal.SIGALRM, on_alarm), time.monotonic()
    left, interval = arm()  # of the program's own timer, if it has one
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        faulthandler.cancel_dump_traceback_later()
        signal.signal(signal.SIGALRM, handler)
        if left:
            signal.setitimer(
                signal.ITIMER_REAL, max(left + started - time.monotonic(), 1e-3), interval
            )
