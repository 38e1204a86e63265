"""The work of `streamnb run`: test-then-train over files, and its outputs."""

import copy
import json
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

import click
import msgspec

from streamnb.cli.inputs import Inputs, Rejects, open_sources
from streamnb.cli.options import Given
from streamnb.cli.progress import saying_if_compiling
from streamnb.cli.summary import figures, summary
from streamnb.cli.threads import ahead
from streamnb.core.atomic import replacing
from streamnb.core.model import AnyModel
from streamnb.core.risk import Costs
from streamnb.errors import InputError
from streamnb.min_risk import MinRisk, unwrapped
from streamnb.report.notes import Notes
from streamnb.report.page import page
from streamnb.stream import offline
from streamnb.stream.records import Reject
from streamnb.stream.scorecard import Scorecard
from streamnb.stream.scoring import Scored
from streamnb.wording import counted


def evaluate(whole: AnyModel | MinRisk, files: tuple[str, ...], given: Given) -> None:
    """The output files appear only if the whole run succeeds."""
    model, costs = unwrapped(whole)
    start = copy.deepcopy(model)  # the files are read by this one, which no other thread changes
    delay, piped = given["label_delay"], given["out"] == "-"
    card, notes, rejects = Scorecard(model), Notes(model), Rejects()
    with ExitStack() as stack:
        opened = stack.enter_context(open_sources(files, given))
        inputs = Inputs(opened, given, start, own_ids=True)
        out, saved, report = (
            stack.enter_context(replacing(given[flag])) if given[flag] not in (None, "-") else None
            for flag in ("out", "save", "report")
        )
        out = sys.stdout.buffer if piped else out
        with saying_if_compiling():
            model.warm_up()
        started = time.perf_counter()
        batches = inputs.batches(rejects, show_progress=not (piped and sys.stdout.isatty()))
        with closing(batches), _results(model, costs, batches, delay) as results:
            for result in results:
                if isinstance(result, Reject):
                    rejects.add(result)
                    continue
                judged = card.add(result)
                if report:
                    notes.add(result, judged)
                if out:
                    out.write(msgspec.json.Encoder().encode_lines(result.predictions()))
        seconds = time.perf_counter() - started
        if not card.records:
            raise InputError("the model refused every row")
        if costs and model.can_predict:
            costs.check(model.classes)  # only now, since any row may bring a class
        if report:
            notes.explain(start, Inputs(opened, given, start, own_ids=True).batches(None), delay)
            title = ", ".join(Path(source.name).name for source in inputs.sources)
            report.write(page(title, model, card, notes, rejects.count).encode())
        if saved:
            saved.write(whole.to_bytes())
        if out:
            out.flush()
    if given["as_json"]:
        click.echo(json.dumps(figures(card, rejects.count)), err=piped)
        return
    click.echo(summary(card, inputs, rejects.count, seconds), err=piped)
    if saved:
        click.echo(f"Saved {counted(model.n_lessons, 'lesson')} to {given['save']}", err=piped)
    if report:
        click.echo(f"Wrote the report to {given['report']}", err=piped)


@contextmanager
def _results(
    model: AnyModel, costs: Costs | None, batches: offline.Batches, label_delay: int | None
) -> Iterator[Iterator[Scored | Reject]]:
    """One thread reads and another learns, while the caller writes."""
    read = (replace(batch, xs=model.read_ahead(batch.xs)) for batch in batches)
    with ahead(read) as ready, ahead(offline.run(model, costs, ready, label_delay)) as results:
        yield results
