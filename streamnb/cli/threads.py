"""Running a stage of a pipeline in a thread of its own. It pays because kernels release the GIL."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

_DEPTH = 5  # items made in advance


@contextmanager
def ahead(items: Generator[T, None, None]) -> Iterator[Iterator[T]]:
    """The same items, and any error in its place. At the block's end the generator is closed."""
    thread = ThreadPoolExecutor(1)
    coming = deque(thread.submit(next, items, None) for _ in range(_DEPTH))

    def taken() -> Iterator[T]:
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, items, None))
            yield item

    try:
        yield taken()
    finally:
        for future in list(coming):
            future.cancel()
        thread.submit(items.close)  # there, since it may be running if the wait is interrupted
        thread.shutdown()
