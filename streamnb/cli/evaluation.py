"""The work of `streamnb run`: test-then-train over files, and its outputs."""

import copy
import json
import sys
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TypeVar

import click
import msgspec

from streamnb.cli.inputs import Inputs, Rejects, open_sources
from streamnb.cli.options import Given
from streamnb.cli.progress import saying_if_compiling
from streamnb.cli.summary import summary
from streamnb.core.atomic import replacing
from streamnb.core.model import AnyModel
from streamnb.errors import InputError, counted
from streamnb.min_risk import MinRisk, unwrapped
from streamnb.report.notes import Notes
from streamnb.report.page import page
from streamnb.stream import offline
from streamnb.stream.records import Reject
from streamnb.stream.scorecard import Scorecard

T = TypeVar("T")


def evaluate(whole: AnyModel | MinRisk, files: tuple[str, ...], given: Given) -> None:
    """The output files appear only if the whole run succeeds."""
    (model, costs), delay, piped = unwrapped(whole), given["label_delay"], given["out"] == "-"
    card, notes, rejects = Scorecard(model), Notes(model), Rejects()
    with ExitStack() as stack:
        opened = stack.enter_context(open_sources(files, given))
        inputs = Inputs(opened, given, model, own_ids=True)
        out, saved, report = (
            stack.enter_context(replacing(given[flag])) if given[flag] not in (None, "-") else None
            for flag in ("out", "save", "report")
        )
        out = sys.stdout.buffer if piped else out
        start = copy.deepcopy(model) if report else model
        with saying_if_compiling():
            model.warm_up()
        started = time.perf_counter()
        batches = inputs.batches(rejects, show_progress=not (piped and sys.stdout.isatty()))
        for scored in stack.enter_context(
            closing(_ahead(offline.run(model, costs, batches, delay)))
        ):
            if isinstance(scored, Reject):
                rejects.add(scored)
                continue
            judged = card.add(scored)
            if report:
                notes.add(scored, judged)
            if out:
                out.write(msgspec.json.Encoder().encode_lines(scored.predictions()))
        seconds = time.perf_counter() - started
        if not card.records:
            raise InputError("the model refused every row")
        if report:
            notes.explain(start, Inputs(opened, given, start, own_ids=True).batches(None), delay)
            title = ", ".join(Path(source.name).name for source in inputs.sources)
            report.write(page(title, model, card, notes, rejects.count).encode())
        if saved:
            saved.write(whole.to_bytes())
        if out:
            out.flush()
    if given["as_json"]:
        names = ("records", "labelled", "rejected", "errors", "accuracy", "auc", "log_loss")
        figures = {n: rejects.count if n == "rejected" else getattr(card, n) for n in names}
        click.echo(json.dumps(figures), err=piped)
        return
    click.echo(summary(card, inputs, rejects.count, seconds), err=piped)
    if saved:
        click.echo(f"Saved {counted(model.n_lessons, 'lesson')} to {given['save']}", err=piped)
    if report:
        click.echo(f"Wrote the report to {given['report']}", err=piped)


def _ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """The same items, each made while the one before it is in use. Kernels release the GIL."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
