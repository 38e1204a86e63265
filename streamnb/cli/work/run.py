"""The work of `streamnb run`: test-then-train over files, and its outputs."""

import copy
import json
import sys
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import click

from streamnb.cli.faults import BadLabels, Rejects, check_classes, check_usable
from streamnb.cli.guess import check_order
from streamnb.cli.inputs import Inputs, open_sources
from streamnb.cli.options import Given
from streamnb.cli.progress import saying_if_compiling
from streamnb.cli.summary import figures, summary
from streamnb.cli.threads import ahead
from streamnb.engine import offline
from streamnb.engine.batch import Batch
from streamnb.engine.records import Reject
from streamnb.engine.scoring import Extras, Scored, warm_up_batches
from streamnb.errors import InputError
from streamnb.evaluation.notes import Notes
from streamnb.evaluation.scorecard import Scorecard
from streamnb.io import predictions
from streamnb.io.sources import Sources
from streamnb.io.tables.dataset import Dataset
from streamnb.models.classifier import AnyModel
from streamnb.models.min_risk import MinRisk, model_and_costs
from streamnb.persistence.atomic import replacing
from streamnb.wording import counted

Write = Callable[[Scored], object]


def evaluate(
    load: Callable[[Sources], AnyModel | MinRisk], files: tuple[str, ...], given: Given
) -> None:
    """The output files appear only if the whole run succeeds."""
    with ExitStack() as stack:
        opened = stack.enter_context(open_sources(files, given))  # first: mail's parsers start now
        run = _Run(chosen := load(opened), opened, given)
        out, saved, report = (_output(stack, given[flag]) for flag in ("out", "save", "report"))
        with predictions.writer(given["out"], out) if out else nullcontext() as write:
            run.score(write)
        if out:
            out.flush()
        if report:
            report.write(run.report().encode())
        if saved:
            saved.write(chosen.to_bytes())
    click.echo(run.summary(), err=given["out"] == "-")


def _output(stack: ExitStack, path: str | None) -> BinaryIO | None:
    if path == "-":
        return sys.stdout.buffer
    return stack.enter_context(replacing(path)) if path else None


class _Run:
    def __init__(self, chosen: AnyModel | MinRisk, opened: Sources, given: Given) -> None:
        self._model, costs = model_and_costs(chosen)
        self._extras, self._given = Extras(costs, given["reasons"] or 0), given
        self._stream = partial(
            offline.run, label_delay=given["label_delay"], silence=not given["no_silence"]
        )
        self._at_start = copy.deepcopy(self._model)  # the reading thread needs one that stays still
        needs_labels = not (self._model.can_predict or given["ham"] or given["spam"])
        self._open = partial(Inputs, opened, given, self._at_start, True, needs_labels)
        self._inputs = self._open()
        self._card, self._notes = Scorecard(self._model), Notes()
        self._rejects, self._bad_labels, self._seconds = Rejects(), BadLabels(), 0.0

    def score(self, write: Write | None) -> None:
        """One thread reads and another learns, while this one writes."""
        model, costs = self._model, self._extras.costs
        with saying_if_compiling():
            warm_up_batches(model, self._extras)
        started = time.perf_counter()
        with (
            self._rejects,
            self._bad_labels,
            ahead(self._batches()) as batches,
            ahead(self._stream(model, self._extras, batches)) as results,
        ):
            for result in results:
                self._take(result, write)
        self._seconds = time.perf_counter() - started
        self._card.silent = model.n_silent - self._at_start.n_silent
        self._check_losses()
        check_order(model, self._card, self._given)
        if costs and model.can_predict:
            costs.check(model.classes)  # only now, since any row may bring a class

    def report(self) -> str:
        """The files are read again, and the starting model learns them, to explain the mistakes."""
        from streamnb.evaluation.page import page

        again = self._open()
        timeline = self._notes.explain(self._at_start, again.batches(None), self._stream)
        title = ", ".join(Path(source.name).name for source in again.sources)
        faults = self._rejects.count, self._bad_labels.count
        return page(title, self._model, self._card, self._notes, timeline, *faults)

    def summary(self) -> str:
        given, faults = self._given, (self._rejects.count, self._bad_labels.count)
        if given["as_json"]:
            return json.dumps(figures(self._model, self._card, self._inputs, *faults))
        lines = [summary(self._model, self._card, self._inputs, *faults, self._seconds)]
        if given["save"]:
            lines.append(f"Saved {counted(self._model.n_lessons, 'lesson')} to {given['save']}")
        if given["report"]:
            lines.append(f"Wrote the report to {given['report']}")
        return "\n".join(lines)

    def _check_losses(self) -> None:
        """Labels that are all unusable are passed over only by a run that just scores."""
        model, card, rejects = self._model, self._card, self._rejects
        names = " and ".join(source.name for source in self._inputs.sources)
        check_usable(names, card.records, rejects.count, rejects.first)
        if card.labelled or self._given["save"] or not model.can_predict:
            check_classes(model, card.label_counts, card.records, rejects, self._bad_labels)
        for source in () if model.can_predict else self._inputs.sources:
            if isinstance(source, Dataset) and source.is_bare:
                raise InputError(
                    f"{source.name} has one message to a line, and no labels: give it to --ham or "
                    "--spam, or score it with a model from --load"
                )

    def _batches(self) -> Generator[Batch, None, None]:
        on_screen = self._given["out"] == "-" and sys.stdout.isatty()
        joined = self._given["label_delay"] is not None  # the join takes batches apart again
        with closing(self._inputs.batches(self._rejects, show_progress=not on_screen)) as batches:
            yield from islice(batches, None if joined else 1)  # and new classes cut the first
            for batch in batches:
                yield replace(batch, xs=self._at_start.read_ahead(batch.xs))

    def _take(self, result: Scored | Reject, write: Write | None) -> None:
        if isinstance(result, Reject):
            self._rejects.add(result)
            return
        for bad in result.batch.bad_labels():
            self._bad_labels.add_label(bad)
        judged = self._card.add(result)
        if self._given["report"]:
            self._notes.add(result, judged)
        if write:
            write(result)
