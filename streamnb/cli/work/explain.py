"""The work of `streamnb explain`: reading the record that it is given, and printing the answer."""

import json
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from streamnb.cli.options import pairs
from streamnb.engine.content import Content, read_text
from streamnb.engine.documents import flattened, parse_object
from streamnb.engine.parsed import Objects
from streamnb.engine.records import at_lines
from streamnb.errors import InputError
from streamnb.io.files import open_file
from streamnb.io.mailboxes.formats import holds_mail
from streamnb.io.sources import Sources
from streamnb.io.tables.columns import TEXT_NAMES, Wanted
from streamnb.io.tables.schema import Schema
from streamnb.io.unpacking import split_at_archive
from streamnb.mail.parser import MAX_BYTES
from streamnb.models.classifier import AnyModel
from streamnb.models.explanation import finite
from streamnb.models.min_risk import MinRisk, model_and_costs
from streamnb.wording import brief, listing, printable


def show_why(chosen: AnyModel | MinRisk, words: tuple[str, ...], as_json: bool) -> None:
    model, costs = model_and_costs(chosen)
    x = _record(words, model)
    why, proba = model.debug_one(x), model.predict_proba_one(x)
    if isinstance(x, dict):
        _note_new_values(x, model)
    decision = {"decision": costs.decide(proba)} if costs and proba else {}
    if as_json:
        parts = [(name, finite(value)) for name, value in why.parts]
        figures = vars(why) | {"log_odds": finite(why.log_odds), "parts": parts}
        click.echo(json.dumps(figures | decision))
    else:
        click.echo(why)
        for action in decision.values():
            click.echo(printable(f"Decision: {action}"))


def _record(words: tuple[str, ...], model: AnyModel) -> Any:
    text = " ".join(words)
    if text == "-" or _is_file(text):
        if Path(text).suffix.lower() not in ("", ".txt", ".json") or split_at_archive(text)[1]:
            return _as_run_reads(Path(text), model)
        with open_file(text) as file:
            is_mail, data = holds_mail(file.name, file.head), file.stream().read(MAX_BYTES)
        if (is_mail and model.reads != "fields") or re.match(rb"\s*\[\s*\{", data):
            return _as_run_reads_bytes(data, "record.eml" if is_mail else "record.json", model)
        text = data.decode("utf-8-sig", "replace")
    if re.match(r'\s*\{\s*"', text):
        document = dict(flattened(parse_object(data := text.encode(errors="replace"))))
        if model.reads == "text" or (model.reads == "either" and document.keys() & TEXT_NAMES):
            return _as_run_reads_bytes(data, "record.json", model)
        not_features = "id", model.label_field
        return _typed({k: v for k, v in document.items() if k not in not_features}, model)
    if model.facts and all("=" in word for word in words) and "text" in pairs(words, "RECORD"):
        return _content(pairs(words, "RECORD"), model)
    if model.reads == "text" or (model.reads == "either" and "=" not in text.split(" ")[0]):
        return read_text(text)
    if bare := [word for word in words if "=" not in word]:
        raise InputError(f"the {model.kind} model reads NAME=VALUE pairs, got {brief(bare[0])}")
    return _typed(pairs(words, "RECORD"), model)


def _is_file(text: str) -> bool:
    """On disk or in an archive."""
    with suppress(OSError, ValueError):  # a text that is too long or too odd for a path
        return Path(split_at_archive(text)[0]).is_file()
    return False


def _as_run_reads(path: Path, model: AnyModel) -> Any:
    with Sources([str(path)], [], None) as sources:
        [source] = sources.for_model(model, Wanted(), own_ids=False)
        xs: list[Any] = []
        for batch, rejects in source:
            if rejects:
                raise InputError(rejects[0].cause)
            if len(xs := [*xs, *batch.xs[:2]]) > 1:
                break
    if len(xs) != 1:
        raise InputError(f"{path.name} must hold one record, and has {'more' if xs else 'none'}")
    return xs[0]


def _as_run_reads_bytes(data: bytes, name: str, model: AnyModel) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(data)
        return _as_run_reads(path, model)


def _content(document: dict[Any, Any], model: AnyModel) -> Any:
    """What `run` and `serve` would give the model."""
    parsed, content = (
        Objects(at_lines("", [0]), [document]),
        Content(model, ["text"], model.label_field),
    )
    [x] = content.required(parsed, content.of(parsed))
    if parsed.causes:
        raise InputError(parsed.causes[0])
    return x


def _typed(document: dict[str, Any], model: AnyModel) -> dict[Any, Any]:
    """Read as a file's cells would be."""
    schema = Schema(model)
    if schema and (unknown := [name for name in document if not schema.knows(name)]):
        known = listing(sorted(model.variables or model.features, key=str))
        raise InputError(f"the model has no feature {brief(unknown[0])}; it has: {known}")
    columns = schema.columns({name: [cell] for name, cell in document.items()}, ())
    x = {column.name: column(document[name]) for name, column in columns.items()}
    return x if model.reads == "text" else _content(x, model)


def _note_new_values(x: dict[Any, Any], model: AnyModel) -> None:
    for name, values in model.features.items():
        if values and x.get(name) not in (None, *values):
            click.echo(printable(f"{name} = {x[name]} was never learned."), err=True)
