"""`streamnb run` and `streamnb demo`."""

import json
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from streamnb.cli.options import Given, file_options, model_from, model_options, option
from streamnb.cli.terminal import counted
from streamnb.core.atomic import replacing
from streamnb.errors import InputError

if TYPE_CHECKING:
    from streamnb.core.model import AnyModel

SAMPLE = Path(__file__).parent.parent / "sample.jsonl"

_DEMO_MESSAGES = [
    "Congratulations, you have won a cash prize! Claim now at win.example",
    "Running late, can you start dinner without me?",
    "恭喜您获得现金大奖，点击 prize.example 立即领取",
    "我晚点到家，你们先吃饭吧",
]


@click.command()
@click.argument("files", nargs=-1, required=True)
@model_options
@option("--save", metavar="FILE", help="Save the model here at the end.")
@option("--out", metavar="FILE", help="Write predictions here as JSON Lines; - is standard output.")
@option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@file_options
def run(files: tuple[str, ...], **given: Any) -> None:
    """Score each row of FILES, then learn its label if it has one.

    FILES are CSV, TSV or JSON Lines, gzipped or not; - is standard input.
    """
    _check_outputs(files, given)
    _test_then_train(model_from(given), files, given)


@click.command()
def demo() -> None:
    """Run the spam filter on a bundled sample, with no broker."""
    click.echo(
        "The filter starts empty, scores each message, and then learns its label.\n"
        "The sample is model-written and model-labelled: it shows the flow, not the accuracy.\n"
    )
    given: Given = defaultdict(lambda: None, settings=(), text_fields=())
    model = model_from(given)
    _test_then_train(model, (str(SAMPLE),), given)
    click.echo("\nOn four new messages:")
    for text in _DEMO_MESSAGES:
        verdict, p = model.class_name(model.predict_one(text)), model.predict_proba_one(text)[True]
        click.echo(f"  {verdict:4}  P(spam) {p:.2f}  {text}")
    click.echo("\nNext, on a file of your own: streamnb run FILE --save model.snb")


def _test_then_train(model: "AnyModel", files: tuple[str, ...], given: Given) -> None:
    import msgspec

    from streamnb.cli.inputs import open_inputs
    from streamnb.cli.summary import summary
    from streamnb.stream import offline
    from streamnb.stream.scorecard import Scorecard

    card, piped = Scorecard(model), given["out"] == "-"
    with ExitStack() as stack:
        quiet = piped and sys.stdout.isatty()
        inputs = stack.enter_context(open_inputs(files, given, model, True, not quiet))
        out: BinaryIO | None = sys.stdout.buffer if piped else None
        if given["out"] and not piped:
            out = stack.enter_context(replacing(given["out"]))
        saved = given["save"] and stack.enter_context(replacing(given["save"]))
        model.warm_up()
        started = time.perf_counter()
        for messages, predictions in offline.run(model, inputs, given["label_delay"]):
            card.add(messages, predictions)
            if out:
                out.write(msgspec.json.Encoder().encode_lines(predictions))
        seconds = time.perf_counter() - started
        if saved:
            saved.write(model.to_bytes())
        if out:
            out.flush()
    if given["as_json"]:
        names = ("records", "labelled", "rejected", "errors", "accuracy", "auc", "log_loss")
        figures = {n: inputs.rejected if n == "rejected" else getattr(card, n) for n in names}
        click.echo(json.dumps(figures), err=piped)
    else:
        click.echo(summary(card, inputs, seconds), err=piped)
        if saved:
            click.echo(f"Saved {counted(model.n_lessons, 'lesson')} to {given['save']}", err=piped)


def _check_outputs(files: tuple[str, ...], given: Given) -> None:
    """Only `--save` may replace a file that is read, and only the one given to `--load`."""
    for flag, others in (("out", [given["load"], given["save"]]), ("save", [])):
        if given[flag] and given[flag] != "-":
            target = Path(given[flag]).resolve()
            if any(other and Path(other).resolve() == target for other in [*files, *others]):
                raise InputError(
                    f"--{flag} would overwrite {given[flag]}, which this run also uses"
                )
