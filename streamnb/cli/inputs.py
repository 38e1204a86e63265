"""A command's input files as one stream, with a progress bar and a count of bad rows."""

import sys
import threading
from collections.abc import Generator, Sequence

import click

from streamnb.cli.options import Given
from streamnb.cli.progress import progress_bar
from streamnb.engine.batch import Batch
from streamnb.engine.records import BadLabel, Reject
from streamnb.errors import InputError
from streamnb.io.columns import Wanted
from streamnb.io.sources import Sources
from streamnb.models.classifier import AnyModel
from streamnb.wording import printable

_REJECTS_SHOWN = 100


def open_sources(paths: Sequence[str], given: Given) -> Sources:
    mail = [(path, label) for label in ("ham", "spam") for path in given.get(label) or ()]
    if not (paths or mail):
        raise click.UsageError("Give FILES to read.")
    return Sources(paths, mail, given["encoding"])


def wanted_from(given: Given) -> Wanted:
    return Wanted(
        given["id_field"], given.get("text_fields") or (), given.get("label_field"),
        given["ignored"] or (), given["categories"] or (),
        given.get("reporter_field"), given.get("tenant_field"),
    )  # fmt: skip


class Rejects:
    """Reports each bad row by its line, and counts them."""

    def __init__(self, what: str = "bad rows") -> None:
        self.count, self._what, self._lock = 0, what, threading.Lock()

    def add(self, reject: Reject) -> None:
        with self._lock:  # both the reading thread and the main one find bad rows
            self.count += 1
        if self.count <= _REJECTS_SHOWN:
            line = f"{reject.record.topic}, line {reject.record.offset}: {reject.cause}"
            print(printable(line), file=sys.stderr)
        elif self.count == _REJECTS_SHOWN + 1:
            print(f"Further {self._what} are only counted.", file=sys.stderr)


class BadLabels:
    """Reports each label that cannot be used by its line, and counts them."""

    def __init__(self) -> None:
        self.first: BadLabel | None = None
        self._lines = Rejects("bad labels")

    @property
    def count(self) -> int:
        return self._lines.count

    def add(self, bad: BadLabel) -> None:
        self.first = self.first or bad
        self._lines.add(Reject(bad.record, f"the label is left out: {bad.fault.detail}"))


def no_usable_label(first: BadLabel) -> InputError:
    return InputError(
        f"{first.record.topic}: no label could be used; line {first.record.offset}: "
        f"{first.fault.detail}. If these are not labels, leave them out with --ignore-field"
    )


class Inputs:
    """The columns of every file are found before any file is read through."""

    def __init__(self, opened: Sources, given: Given, model: AnyModel, own_ids: bool) -> None:
        self._opened = opened
        self.sources = opened.for_model(model, wanted_from(given), own_ids)

    def batches(
        self, rejects: Rejects | None, show_progress: bool = True
    ) -> Generator[Batch, None, None]:
        with progress_bar(self._opened.size, show_progress) as show:
            for source in self.sources:
                usable, cause = False, ""
                for messages, bad in source:
                    show(source.name, self._opened.bytes_read)
                    for reject in bad:
                        cause = cause or f"; line {reject.record.offset}: {reject.cause}"
                        if rejects:
                            rejects.add(reject)
                    if messages:
                        usable = True
                        yield messages
                if not usable:
                    raise InputError(f"{source.name}: no row could be used{cause}")
