"""A request to stop, which a signal handler or another thread may make."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_GRACE = 4.0  # seconds for the work in hand, so that a worker is gone within 10


class Stop:
    def __init__(self) -> None:
        self._requested_at: float | None = None

    def request(self, *_: object) -> None:
        self._requested_at = self._requested_at or time.monotonic()

    @property
    def requested(self) -> bool:
        return self._requested_at is not None

    @property
    def overdue(self) -> bool:
        """Whether it is time to give up on calls that have not returned."""
        return self._requested_at is not None and time.monotonic() > self._requested_at + _GRACE

    def sleep(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self.requested and time.monotonic() < deadline:
            time.sleep(0.05)

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """Within the block, SIGTERM and Ctrl-C make the request. Only the main thread gets them."""
        main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGTERM, signal.SIGINT) if main else ()
        previous = {number: signal.signal(number, self.request) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)
