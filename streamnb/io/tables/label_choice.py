"""Which column holds the label, if the user has not said. Where two could, it asks."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from streamnb.errors import InputError
from streamnb.io.tables.cells import key, mostly_numbers, number, value_key
from streamnb.io.tables.columns import (
    LABEL_NAMES,
    TEXT_LABEL_NAMES,
    TEXT_NAMES,
    TITLE_NAMES,
    Columns,
    Wanted,
    mean_length,
    unclear,
)
from streamnb.io.tables.labels import CODES, SPAM_NAMES
from streamnb.io.tables.schema import Schema
from streamnb.models.classifier import AnyModel
from streamnb.wording import brief

_OUTCOME_NAMES = {  # usually the label of a table, but not surely
    "y", "outcome", "result", "response", "diagnosis", "species", "variety", "quality", "survived",
    "churn", "exited", "attrition", "fraud", "isfraud", "spam",
}  # fmt: skip
_UNTELLING = re.compile(r"y|v?\d+|col(umn)?\d+")
_CLASS_WORD = re.compile(r"class|label|target|type|category|digit|grade|rating|range", re.I)


def text_label(free: Columns, columns: Columns, model: AnyModel, wanted: Wanted) -> str | None:
    """By its name, or by its values. 0 and 1 could mean anything, so they need to have no rival."""
    names = set(map(value_key, [*wanted.labels.spam, *wanted.labels.ham]))
    names |= set(SPAM_NAMES if model.kind == "spam" else ())
    keys, usable = {}, {}
    for name, values in free.items():
        keys[name] = set(map(value_key, list(dict.fromkeys(map(str, values)))[:200]))
        # A word such as `ok` or `normal` means ham only beside one that means spam.
        is_lenient = names & keys[name] or keys[name] <= CODES.keys()
        read = wanted.labels.reader(model) if is_lenient else model.read_label
        usable[name] = _usable_share(values, read)
    names |= set(map(value_key, model.class_names))
    rest = {
        name: values
        for name, values in free.items()
        if values and key(name) not in TEXT_NAMES
        if usable[name] > 0.5 or (usable[name] and _n_distinct(values) <= 3)
    }
    found = [name for name in free if key(name) in TEXT_LABEL_NAMES and usable[name]]
    found = found or [name for name in rest if names & keys[name]]
    if not found and len(free) == 2 and not wanted.texts:
        shorter = min(free, key=lambda name: mean_length(free[name]))
        found = [shorter] if shorter in rest and key(shorter) not in TITLE_NAMES else []
        if found and model.kind == "spam" and not _UNTELLING.fullmatch(key(shorter)):
            raise unclear(f"label (is {brief(shorter)} true of spam?)", "--label-field", columns)
    if len(found) > 1:
        raise unclear("label", "--label-field", columns)
    return found[0] if found else None


def label_to_learn(free: Columns, columns: Columns, model: AnyModel, has_text: bool) -> str | None:
    """An empty model is of no use without labels, so it takes a column of a few repeated values.

    For the spam filter, which will not know these values, it must be named so or have no rival.
    """
    is_spam = model.kind == "spam"
    few = [
        name
        for name, values in free.items()
        if key(name) not in TEXT_NAMES | TITLE_NAMES
        if 1 < _n_distinct(values) <= min(3 if is_spam else 100, len(values) / 2)
    ]
    is_any = not is_spam or len(free) + has_text == 2
    found = [name for name in few if is_any or key(name) in {*TEXT_LABEL_NAMES, "type"}]
    codes = [name for name in few if is_spam and _usable_share(free[name], model.read_label) > 0.5]
    if len(found) > 1 or (codes and not found):
        raise unclear("label", "--label-field", columns)
    return found[0] if found and len(free) + has_text > 1 else None


def table_label(free: Columns, schema: Schema, ordered: bool) -> str | None:
    """By its name, or else the last column, if it could be and no other is likelier."""
    found = [name for name in free if key(name) in LABEL_NAMES]
    if len(found) == 1:
        return found[0]
    new = {name: values for name, values in free.items() if not schema.knows(name)}
    outcomes = [n for n, v in new.items() if key(n) in _OUTCOME_NAMES and _could_be_label(v)]
    first, last = (list(free)[end] if free and ordered else "" for end in (0, -1))
    is_possible = last in new and _could_be_label(free[last])
    may_count = is_possible and mostly_numbers(free[last]) and _n_distinct(free[last]) > 2
    if not found and last in outcomes:
        return last
    if not found and len(outcomes) == 1 and (not is_possible or may_count):
        return outcomes[0]
    if not (found or outcomes or last in new):
        return None
    is_doubtful = may_count and _is_doubtful(last, free[last], free[first])
    if found or outcomes or not is_possible or is_doubtful:
        raise unclear("label", "--label-field", free)
    return last


def _is_doubtful(name: str, numbers: list[Any], first: list[Any]) -> bool:
    """Of a last column that may be a count. Without a header, it takes both signs of that."""
    signs = _n_distinct(numbers) > 10, _n_distinct(first) == 2
    return all(signs) if name.isdigit() else any(signs) and not _CLASS_WORD.search(name)


def _could_be_label(values: list[Any]) -> bool:
    """Not if it is a measure or a constant, or if its values hardly repeat."""
    distinct = set(map(str, values))
    measured = len(distinct) > 2 and any((number(v, ".") or 0) % 1 for v in distinct)
    constant = len(distinct) == 1 and len(values) >= 10
    return not (measured or constant) and len(distinct) <= max(min(len(values) / 2, 100), 5)


def _n_distinct(values: list[Any]) -> int:
    return len(set(map(str, values)))


def _usable_share(values: list[Any], read: Callable[[object], Any]) -> float:
    good = 0
    for value in values[:200]:
        with suppress(InputError):
            read(value)
            good += 1
    return good / len(values[:200]) if values else 1
