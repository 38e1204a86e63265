"""Which columns of a file hold the id, the text and the label."""

import re
from itertools import pairwise
from statistics import fmean
from typing import Any

from streamnb.engine.layout import Layout
from streamnb.errors import InputError
from streamnb.io.tables.cells import is_word, key, mostly_numbers, number
from streamnb.io.tables.columns import (
    ID_NAMES,
    TEXT_NAMES,
    TITLE_NAMES,
    Columns,
    Wanted,
    exactly,
    listed,
    mean_length,
    named,
    unclear,
)
from streamnb.io.tables.label_choice import label_to_learn, table_label, text_label
from streamnb.io.tables.schema import Schema

_ID_SUFFIX = re.compile(r".*(?:[_ ][iI][dD]|[a-z]I[dD])")


def find_layout(columns: Columns, wanted: Wanted, schema: Schema, ordered: bool) -> Layout:
    """Raises `InputError`, with the flag to use, unless the choice of columns is clear.

    Without a model, every column is a feature. Only `ordered` columns have a last one.
    """
    model, label = schema.model, None
    ignored = [named(columns, name, "--ignore-field") for name in wanted.ignored]
    reporter = exactly(columns, wanted.reporter or Layout.reporter_field)
    facts = [exactly(columns, name) for name in (model.facts if model else ())]
    aside = [*ignored, *facts, *([reporter] if model and model.has_reporters else [])]
    texts = [named(columns, name, "--text-field") for name in wanted.texts]
    if wanted.label and (exactly(columns, wanted.label) or not schema.has_labels):
        label = named(columns, wanted.label, "--label-field")  # a later file may be unlabelled
    free = {n: v for n, v in columns.items() if n not in (label, *texts, *aside)}
    ids = [n for n, values in free.items() if not schema.knows(n) and _is_id(n, values)]
    id_ = named(columns, wanted.id, "--id-field") if wanted.id else exactly(columns, "id")
    free = {name: values for name, values in free.items() if name not in (id_, *ids)}
    if model is not None:
        is_text = model.reads == "text" or (model.reads == "either" and (texts or _wordy(free)))
        if not wanted.label:
            label = exactly(free, model.label_field)
        unknown = not (label or wanted.label or schema.is_closed)
        if unknown and is_text:
            label = text_label(free, columns, model, wanted)
            is_set_aside = exactly(columns, model.label_field)
            if wanted.needs_labels and not (label or schema.has_labels or is_set_aside):
                label = label_to_learn(free, columns, model, bool(texts))
        elif unknown:
            label = table_label(free, schema, ordered)
        free.pop(label or "", None)
        texts = (texts or _text_columns(free, columns)) if is_text else []
    strange = schema and (ordered or schema.is_closed) and not any(map(schema.knows, free))
    if not texts and (strange or not free):
        raise InputError(f"no column is a feature that the model knows; {listed(columns)}")
    if label and wanted.reporter:
        named(columns, wanted.reporter, "--reporter-field")
    reporter = reporter or wanted.reporter or Layout.reporter_field
    return Layout(id_ or "id", tuple(texts), label, (*ignored, *ids), reporter_field=reporter)


def _text_columns(free: Columns, columns: Columns) -> list[str]:
    titles = [name for name in free if key(name) in TITLE_NAMES][:1]
    found = (
        [name for name in free if key(name) == "text"]
        or [name for name in free if key(name) in TEXT_NAMES]
        or [name for name, values in free.items() if any(map(is_word, values))]
    )
    is_guess = len(found) == 1 and len(free) > 2 and key(found[0]) not in TEXT_NAMES
    lengths = [len(str(value).split()) for value in free[found[0]]] if is_guess else []
    if len(found) != 1 or (lengths and fmean(lengths) < 2):
        raise unclear("text (for a table, use --model adaptive)", "--text-field", columns)
    return list(dict.fromkeys(titles + found))


def _wordy(free: Columns) -> bool:
    """Whether there is text beside the label, and not just counts."""
    has_prose = any(key(n) in TEXT_NAMES or mean_length(v) > 20 for n, v in free.items())
    return sum(not mostly_numbers(v) for v in free.values()) > 1 or (has_prose and len(free) <= 2)


def _is_id(name: str, values: list[Any]) -> bool:
    """By its name, or because it counts the rows."""
    if key(name) in ID_NAMES:
        return True
    if _ID_SUFFIX.fullmatch(name) and len(set(map(str, values))) == len(values):
        return True
    steps = []
    for a, b in pairwise(number(value, ".") for value in values[:200]):
        if a is None or b is None or b - a < 1:
            return False
        steps.append(b - a)
    return len(steps) >= 9 and steps.count(1) >= 0.8 * len(steps)
