"""Showing that work goes on, on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from numba.core.event import Listener, register

from streamnb.wording import counted, printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.live import Live


@cache
def _console() -> "Console":
    from rich.console import Console

    return Console(stderr=True, markup=False, highlight=False, emoji=False)


@contextmanager
def progress_bar(total: int, wanted: bool = True) -> Iterator[Callable[[str, int], None]]:
    """Gives a function that takes a file's name and the bytes done."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda name, done: None
        return
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=_console(), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("", total=total or None)
        yield lambda name, done: progress.update(
            task, description=escape(printable(name)), completed=done
        )


class _Notice(Listener):
    """Says once that compiling has begun. A terminal also sees the kernels being counted."""

    def __init__(self) -> None:
        self.wanted = self._given = False
        self._depth = self._done = 0  # a kernel's callees are compiled within its own turn
        self._counter: Live | None = None

    def on_start(self, _: object) -> None:
        if not self._given and (self.wanted or sys.stderr.isatty()):
            print("Compiling, on this first run only: 5 to 20 seconds.", file=sys.stderr)
            self._given = True
        if self._depth == 0 and sys.stderr.isatty():
            from rich.live import Live

            self._counter = Live(console=_console(), transient=True, redirect_stdout=False)
            self._counter.start()
        self._depth += 1

    def on_end(self, _: object) -> None:
        self._depth, self._done = self._depth - 1, self._done + 1
        if self._counter:
            self._counter.update(f"{counted(self._done, 'kernel')} compiled")
            if self._depth == 0:
                self._counter.stop()


@cache
def notice_compiling() -> _Notice:
    """From now on, tell a terminal when a kernel is not in the cache."""
    register("numba:compile", notice := _Notice())  # type: ignore[no-untyped-call]
    return notice


@contextmanager
def saying_if_compiling() -> Iterator[None]:
    """Within the block, a log is told too."""
    notice = notice_compiling()
    notice.wanted = True
    try:
        yield
    finally:
        notice.wanted = False
