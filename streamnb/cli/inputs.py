"""A command's input files as one stream, with a progress bar and a count of bad rows."""

from collections.abc import Generator, Sequence
from dataclasses import replace

import click

from streamnb.cli.faults import Rejects, check_usable
from streamnb.cli.models import refuse_spam_options
from streamnb.cli.options import Given
from streamnb.cli.progress import progress_bar
from streamnb.engine.batch import Batch
from streamnb.io.sources import Sources
from streamnb.io.tables.columns import Wanted
from streamnb.io.tables.labels import LabelNames
from streamnb.models.classifier import AnyModel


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
        LabelNames(*(given.get(f"{kind}_labels") or () for kind in ("spam", "ham", "ignored"))),
    )  # fmt: skip


class Inputs:
    """The columns of every file are found before any file is read through."""

    def __init__(
        self, opened: Sources, given: Given, model: AnyModel, own_ids: bool,
        needs_labels: bool = False,
    ) -> None:  # fmt: skip
        named = {f"--{name}-label": given.get(f"{name}_labels") for name in ("spam", "ham")}
        refuse_spam_options(model, named)
        self._opened = opened
        wanted = replace(wanted_from(given), needs_labels=needs_labels)
        self.sources = opened.for_model(model, wanted, own_ids)

    def batches(
        self, rejects: Rejects | None, show_progress: bool = True
    ) -> Generator[Batch, None, None]:
        with progress_bar(self._opened.size, show_progress) as show:
            for source in self.sources:
                n_usable, n_bad, first = 0, 0, None
                for messages, bad in source:
                    show(source.name, self._opened.bytes_read)
                    n_usable, n_bad = n_usable + len(messages), n_bad + len(bad)
                    for reject in bad:
                        first = first or reject
                        if rejects:
                            rejects.add(reject)
                    if messages:
                        yield messages
                check_usable(source.name, n_usable, n_bad, first)
