"""Showing that work goes on, on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from numba.core.event import Listener, register

from streamnb.wording import printable


@contextmanager
def progress_bar(total: int, wanted: bool = True) -> Iterator[Callable[[str, int], None]]:
    """Gives a function that takes a file's name and the bytes done."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda name, done: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    with Progress(console=console, transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("", total=total or None)
        yield lambda name, done: progress.update(
            task, description=escape(printable(name)), completed=done
        )


class _Notice(Listener):
    wanted, given = False, False

    def on_start(self, _: object) -> None:
        if not self.given and (self.wanted or sys.stderr.isatty()):
            print("Compiling, on this first run only: up to half a minute.", file=sys.stderr)
            self.given = True

    def on_end(self, _: object) -> None:
        pass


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
