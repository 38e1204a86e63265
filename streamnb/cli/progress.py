"""Showing that work goes on, on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from streamnb.errors import printable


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


def announce_compiling() -> None:
    """Say so, once, if a kernel is not in the cache."""
    from numba.core import event

    class Listener(event.Listener):
        said = False

        def on_start(self, _: object) -> None:
            if not self.said and sys.stderr.isatty():
                print("Compiling, on this first run only: up to half a minute.", file=sys.stderr)
            self.said = True

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Listener())  # type: ignore[no-untyped-call]
