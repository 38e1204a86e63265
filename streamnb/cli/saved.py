"""Commands on saved models: `explain`, `inspect` and `merge`."""

import json
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamnb.cli import options
from streamnb.cli.options import option
from streamnb.errors import InputError, brief, counted, printable

if TYPE_CHECKING:
    from streamnb.core.model import AnyModel


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.argument("record", nargs=-1, required=True)
@option("--target", metavar="NAME", help="The variable of a network to explain.")
@option("--json", "as_json", is_flag=True, help="Print every part, as JSON.")
def explain(model_file: str, record: tuple[str, ...], target: str | None, as_json: bool) -> None:
    """Show why MODEL gives a record its verdict. The parts add up to the log-odds.

    RECORD is a text, NAME=VALUE pairs, or a JSON object. It may also be a file, or - for standard
    input, that holds a text, an object or a raw e-mail.
    """
    import streamnb
    from streamnb.cli import models
    from streamnb.min_risk import unwrapped

    whole = models.opened(model_file)
    if models.is_network(whole):
        if not target:
            raise InputError(f"name a variable with --target, from: {', '.join(whole.variables)}")
        whole = streamnb.BayesNetClassifier(whole, target)
    model, costs = unwrapped(whole)
    x = _record(record, model)
    why, proba = model.debug_one(x), model.predict_proba_one(x)
    decision = {"decision": costs.decide(proba)} if costs and proba else {}
    if as_json:
        parts = [(name, _finite(value)) for name, value in why.parts]
        figures = vars(why) | {"log_odds": _finite(why.log_odds), "parts": parts}
        click.echo(json.dumps(figures | decision))
    else:
        click.echo(why)
        for action in decision.values():
            click.echo(printable(f"Decision: {action}"))


@click.command()
@click.argument("model_file", metavar="MODEL")
@option("--json", "as_json", is_flag=True, help="Print it as JSON.")
def inspect(model_file: str, as_json: bool) -> None:
    """Show what is in a saved model or a network file."""
    from streamnb.cli import models

    whole = models.opened(model_file)
    model = getattr(whole, "model", whole)
    settings = {k: v for k, v in model.recipe.settings.items() if k != "nodes"}
    facts: dict[str, Any] = {"Model": type(model).__name__, "Settings": settings}
    facts["Lessons"] = model.n_lessons
    if not models.is_network(model):
        facts["Classes"] = {model.class_name(y): n for y, n in model.class_counts.items()}
        facts["Fill"] = round(model.fill, 4)
    facts |= model.contents()
    if whole is not model:
        facts["Costs"] = {
            str(action): {model.class_name(y): c for y, c in row.items()}
            if isinstance(row, dict)
            else row
            for action, row in whole.loss.items()
        }
    if as_json:
        click.echo(json.dumps({name.lower(): fact for name, fact in facts.items()}))
        return
    for name, fact in facts.items():
        if isinstance(fact, dict):
            fact = ", ".join(
                f"{k}={f'{v:,.10g}' if type(v) is float else brief(v)}" for k, v in fact.items()
            )
        if fact != "":
            click.echo(f"{name:13}{printable(f'{fact:,}' if type(fact) is int else str(fact))}")


@click.command()
@click.argument("model_files", metavar="MODEL MODEL...", nargs=-1, required=True)
@option("-o", "--out", metavar="FILE", required=True, help="Where to save the sum.")
@option("--base", metavar="FILE", help="The model that all grew from, so that it counts once.")
def merge(model_files: tuple[str, ...], out: str, base: str | None) -> None:
    """Add up saved models that have the same settings."""
    if len(model_files) < 2:
        raise click.UsageError("Give two or more models.")

    from streamnb import catalog

    total, shared = catalog.load(model_files[0]), catalog.load(base) if base else None
    learner, shared = getattr(total, "model", total), getattr(shared, "model", shared)
    for path in model_files[1:]:
        other = catalog.load(path)
        try:
            learner.merge(getattr(other, "model", other), shared)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    total.save(out)
    click.echo(f"Saved {counted(total.n_lessons, 'lesson')} to {out}")


def _record(words: tuple[str, ...], model: "AnyModel") -> Any:
    from streamnb.stream.decoder import mail_text
    from streamnb.stream.documents import flattened, parse_object
    from streamnb.text.mail import is_mail

    text = " ".join(words)
    if text == "-" or os.path.isfile(text):  # noqa: PTH113 (a long text would make Path raise)
        data = sys.stdin.buffer.read() if text == "-" else Path(text).read_bytes()
        if model.reads != "fields" and is_mail(data):
            return mail_text(data)
        text = data.decode("utf-8-sig", "replace")
    if re.match(r'\s*\{\s*"', text):
        document = dict(flattened(parse_object(text.encode(errors="replace"))))
        if model.reads != "fields" and "text" in document:
            return document["text"]
        return _fields(
            {k: v for k, v in document.items() if k not in ("id", model.label_field)}, model
        )
    if model.reads == "text" or (model.reads == "either" and "=" not in text.split(" ")[0]):
        return text
    return _fields(options.pairs(words, "RECORD"), model)


def _fields(document: dict[str, Any], model: "AnyModel") -> dict[Any, Any]:
    """Read as a file's cells would be."""
    from streamnb.files.schema import Schema

    schema = Schema(model)
    for name in (name for name in document if schema and not schema.knows(name)):
        known = ", ".join(map(str, sorted(model.variables or model.features, key=str)[:40]))
        raise InputError(f"the model has no feature {brief(name)}; it has: {known}")
    columns = schema.columns({name: [cell] for name, cell in document.items()}, ())
    x = {column.name: column(document[name]) for name, column in columns.items()}
    for name, values in model.features.items():
        if values and x.get(name) not in (None, *values):
            click.echo(printable(f"{name} = {x[name]} was never learned."), err=True)
    return x


def _finite(value: float) -> float:
    """JSON has no infinity."""
    return max(min(value, 1e308), -1e308) if value == value else 0.0
