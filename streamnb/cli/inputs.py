"""A command's input files as one stream, with a progress bar and a count of bad rows."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

from streamnb.cli.options import Given
from streamnb.cli.terminal import printable
from streamnb.core.model import AnyModel
from streamnb.errors import InputError
from streamnb.files.columns import Wanted
from streamnb.files.dataset import Dataset
from streamnb.files.text_file import open_text
from streamnb.stream.records import Message, Reject

_REJECTS_SHOWN = 100


class Inputs:
    def __init__(self, datasets: list[Dataset], show_progress: bool) -> None:
        self.datasets, self.rejected = datasets, 0
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._show_progress = show_progress and self._console.is_terminal

    def __iter__(self) -> Iterator[Message]:
        with Progress(
            console=self._console, transient=True, redirect_stdout=False,
            disable=not self._show_progress,
        ) as progress:  # fmt: skip
            for dataset in self.datasets:
                file, usable = dataset.file, False
                task = progress.add_task(escape(printable(file.name)), total=file.size)
                for i, row in enumerate(dataset):
                    if i % 64 == 0:
                        progress.update(task, completed=file.bytes_read)
                    if isinstance(row, Reject):
                        self.reject(row)
                    else:
                        usable = True
                        yield row
                progress.remove_task(task)
                if not usable:
                    raise InputError(f"{file.name}: no row could be used")

    def check(self) -> None:
        """Read every file through, so that one that breaks off is refused before it has effects."""
        for dataset in self.datasets:
            if not sum(isinstance(row, Message) for row in dataset):
                list(Inputs([dataset], show_progress=False))  # which reports the rows, and raises

    def reject(self, reject: Reject) -> None:
        self.rejected += 1
        if self.rejected <= _REJECTS_SHOWN:
            line = f"{reject.record.topic}, line {reject.record.offset}: {reject.cause}"
            self._console.print(printable(line), soft_wrap=True)
        elif self.rejected == _REJECTS_SHOWN + 1:
            self._console.print("Further bad rows are only counted.")


@contextmanager
def open_inputs(
    paths: Sequence[str], given: Given, model: AnyModel, own_ids: bool, show_progress: bool = True
) -> Iterator[Inputs]:
    """Every file is opened, and its columns are found, before any is read through."""
    wanted = Wanted(given["id_field"], given["text_fields"], given["label_field"])
    with ExitStack() as stack:
        files = [stack.enter_context(open_text(path, given["encoding"])) for path in paths]
        yield Inputs([Dataset(file, wanted, model, own_ids) for file in files], show_progress)
