"""`streamnb run` and `streamnb demo`."""

from pathlib import Path
from typing import Any

import click

from streamnb.cli import options
from streamnb.cli.options import option

SAMPLE = Path(__file__).parent.parent / "sample.jsonl"

_DEMO_MESSAGES = [
    "Congratulations, you have won a cash prize! Claim now at win.example",
    "Running late, can you start dinner without me?",
    "恭喜您获得现金大奖，点击 prize.example 立即领取",
    "我晚点到家，你们先吃饭吧",
]


@click.command()
@click.argument("files", nargs=-1)
@options.model_options
@options.cost_option
@options.reasons_option
@option("--save", metavar="FILE", help="Save the model here at the end.")
@option("--out", metavar="FILE",
        help="Write the predictions here, as JSON Lines unless the name ends in .csv, .tsv or "
             ".parquet. Give - for standard output.")  # fmt: skip
@option("--report", metavar="FILE", help="Write a report here, as one HTML page.")
@option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@options.file_options
@options.silence_option
def run(files: tuple[str, ...], **given: Any) -> None:
    """Score each row of FILES, then learn its label if it has one.

    FILES may be CSV, TSV, JSON, JSON Lines, Parquet, ARFF, fastText, spreadsheets or mail, and may
    be compressed. Give - to read standard input, or a name such as river:Phishing to read one of
    River's data sets.

    Without --model, messages go to the spam filter, and a table goes to the adaptive model.
    """
    inputs = [*files, *given["ham"], *given["spam"], given["model"]]
    options.check_outputs({"--save": given["save"]}, inputs)  # it may replace the --load file
    outputs = {"--out": given["out"], "--report": given["report"]}
    options.check_outputs(outputs, [*inputs, given["load"], given["save"]])

    from streamnb.cli.guess import model_for
    from streamnb.cli.work.run import evaluate

    evaluate(lambda opened: model_for(opened, given), files, given)


@click.command()
def demo() -> None:
    """Run the spam filter on a bundled sample, with no broker."""
    click.echo(
        "The filter starts empty, scores each message, and then learns its label.\n"
        "The sample is model-written and model-labelled: it shows the flow, not the accuracy.\n"
    )

    from streamnb.cli.models import prepare_numba
    from streamnb.cli.work.run import evaluate
    from streamnb.models.spam.spam_filter import SpamFilter

    prepare_numba()
    model, no_options = SpamFilter(), {str(param.name): None for param in run.params}
    evaluate(lambda _: model, (str(SAMPLE),), no_options)
    click.echo("\nOn four new messages:")
    for text in _DEMO_MESSAGES:
        verdict, p = model.class_name(model.predict_one(text)), model.predict_proba_one(text)[True]
        click.echo(f"  {verdict:4}  P(spam) {p:.2f}  {text}")
    click.echo("\nNext, on a file of your own: streamnb run FILE --save model.snb")
