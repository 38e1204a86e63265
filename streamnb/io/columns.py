"""Which columns of a file hold the id, the text and the label."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import Any

from streamnb.engine.layout import Layout
from streamnb.errors import InputError
from streamnb.io.cells import is_word, key, mostly_numbers, number, value_key
from streamnb.io.labels import CODES, SPAM_NAMES, LabelNames
from streamnb.io.schema import Schema
from streamnb.models.classifier import AnyModel
from streamnb.wording import brief, listing

TEXT_NAMES = {"text", "message", "body", "content", "comment", "sms", "raw", "文本", "内容"}
_TITLE_NAMES = {"subject", "title", "标题"}
_LABEL_NAMES = {"label", "class", "target", "isspam", "@@class@@", "标签", "类别"}
_TEXT_LABEL_NAMES = _LABEL_NAMES | {"category", "topic", "spam"}  # in a table, may be features
_OUTCOME_NAMES = {  # usually the label of a table, but not surely
    "y", "outcome", "result", "response", "diagnosis", "species", "variety", "quality", "survived",
    "churn", "exited", "attrition", "fraud", "isfraud", "spam",
}  # fmt: skip
_ID_NAMES = {
    "id", "编号", "序号", "no.", "#", "rowid", "rownumber", "unnamed:0", "index", "idx",
    "indexlevel0",
}  # fmt: skip
KNOWN_NAMES = TEXT_NAMES | _TEXT_LABEL_NAMES | _ID_NAMES
_UNTELLING = re.compile(r"y|v?\d+|col(umn)?\d+")
_CLASS_WORD = re.compile(r"class|label|target|type|category|digit|grade|rating|range", re.I)
_ID_SUFFIX = re.compile(r".*(?:[_ ][iI][dD]|[a-z]I[dD])")

Columns = dict[str, list[Any]]  # the first values of each column, by name


@dataclass(frozen=True)
class Wanted:
    """The columns that the user named. The others are looked for."""

    id: str | None = None
    texts: tuple[str, ...] = ()
    label: str | None = None
    ignored: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    reporter: str | None = None
    tenant: str | None = None
    labels: LabelNames = LabelNames()  # noqa: RUF009 (it is frozen)
    needs_labels: bool = False  # as a model does that has nothing else to learn from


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
            label = _text_label(free, columns, model, wanted)
            if wanted.needs_labels and not (label or schema.has_labels):
                label = _label_to_learn(free, columns, model, bool(texts))
        elif unknown:
            label = _table_label(free, schema, ordered)
        free.pop(label or "", None)
        texts = (texts or _text_columns(free, columns)) if is_text else []
    strange = schema and (ordered or schema.is_closed) and not any(map(schema.knows, free))
    if not texts and (strange or not free):
        raise InputError(f"no column is a feature that the model knows; {_listed(columns)}")
    if label and wanted.reporter:
        named(columns, wanted.reporter, "--reporter-field")
    reporter = reporter or wanted.reporter or Layout.reporter_field
    return Layout(id_ or "id", tuple(texts), label, (*ignored, *ids), reporter_field=reporter)


def _text_label(free: Columns, columns: Columns, model: AnyModel, wanted: Wanted) -> str | None:
    """By its name, or by its values. 0 and 1 could mean anything, so they need to have no rival."""
    names = set(map(value_key, [*wanted.labels.spam, *wanted.labels.ham]))
    names |= set(SPAM_NAMES if model.kind == "spam" else ())
    # A word such as `ok` or `normal` means ham only beside one that means spam.
    keys = {name: set(map(value_key, _few(values))) for name, values in free.items()}
    lenient = {name for name, found in keys.items() if names & found or found <= CODES.keys()}
    read = wanted.labels.reader(model)
    usable = {
        n: _usable_share(v, read if n in lenient else model.read_label) for n, v in free.items()
    }
    names |= set(map(value_key, model.class_names))
    rest = {
        name: values
        for name, values in free.items()
        if values and key(name) not in TEXT_NAMES
        if usable[name] > 0.5 or (usable[name] and _n_distinct(values) <= 3)
    }
    found = [name for name in free if key(name) in _TEXT_LABEL_NAMES and usable[name]]
    found = found or [name for name in rest if names & keys[name]]
    if not found and len(free) == 2 and not wanted.texts:
        shorter = min(free, key=lambda name: _mean_length(free[name]))
        found = [shorter] if shorter in rest and key(shorter) not in _TITLE_NAMES else []
        if found and model.kind == "spam" and not _UNTELLING.fullmatch(key(shorter)):
            raise _unclear(f"label (is {brief(shorter)} true of spam?)", "--label-field", columns)
    if len(found) > 1:
        raise _unclear("label", "--label-field", columns)
    return found[0] if found else None


def _label_to_learn(free: Columns, columns: Columns, model: AnyModel, has_text: bool) -> str | None:
    """An empty model is of no use without labels, so a column of a few repeated values is them.

    For the spam filter, which will not know these values, it must be named so or have no rival.
    """
    is_spam = model.kind == "spam"
    few = [
        name
        for name, values in free.items()
        if key(name) not in TEXT_NAMES | _TITLE_NAMES
        if 1 < _n_distinct(values) <= min(3 if is_spam else 100, len(values) / 2)
    ]
    is_any = not is_spam or len(free) + has_text == 2
    found = [name for name in few if is_any or key(name) in {*_TEXT_LABEL_NAMES, "type"}]
    codes = [name for name in few if is_spam and _usable_share(free[name], model.read_label) > 0.5]
    if len(found) > 1 or (codes and not found):
        raise _unclear("label", "--label-field", columns)
    return found[0] if found and len(free) + has_text > 1 else None


def _table_label(free: Columns, schema: Schema, ordered: bool) -> str | None:
    """By its name, or else the last column, if it could be and no other is likelier."""
    found = [name for name in free if key(name) in _LABEL_NAMES]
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
    has_rival = may_count and not last.isdigit() and _n_distinct(free[first]) == 2
    if found or outcomes or not is_possible or (has_rival and not _CLASS_WORD.search(last)):
        raise _unclear("label", "--label-field", free)
    return last


def _could_be_label(values: list[Any]) -> bool:
    """Not if it is a measure or a constant, or if its values hardly repeat."""
    distinct = set(map(str, values))
    measured = len(distinct) > 2 and any((number(v, ".") or 0) % 1 for v in distinct)
    constant = len(distinct) == 1 and len(values) >= 10
    return not (measured or constant) and len(distinct) <= max(min(len(values) / 2, 100), 5)


def _n_distinct(values: list[Any]) -> int:
    return len(set(map(str, values)))


def _few(values: list[Any]) -> list[str]:
    return list(dict.fromkeys(map(str, values)))[:200]


def _text_columns(free: Columns, columns: Columns) -> list[str]:
    titles = [name for name in free if key(name) in _TITLE_NAMES][:1]
    found = (
        [name for name in free if key(name) == "text"]
        or [name for name in free if key(name) in TEXT_NAMES]
        or [name for name, values in free.items() if any(map(is_word, values))]
    )
    short = found and fmean([len(str(value).split()) for value in free[found[0]]] or [9]) < 2
    if len(found) != 1 or (short and len(free) > 2 and key(found[0]) not in TEXT_NAMES):
        raise _unclear("text (for a table, use --model nb)", "--text-field", columns)
    return list(dict.fromkeys(titles + found))


def _wordy(free: Columns) -> bool:
    """Whether there is text beside the label, and not just counts."""
    has_prose = any(key(n) in TEXT_NAMES or _mean_length(v) > 20 for n, v in free.items())
    return sum(not mostly_numbers(v) for v in free.values()) > 1 or (has_prose and len(free) <= 2)


def _mean_length(values: list[Any]) -> float:
    return fmean([len(str(value)) for value in values] or [0])


def _is_id(name: str, values: list[Any]) -> bool:
    """By its name, or because it counts the rows."""
    if key(name) in _ID_NAMES:
        return True
    if _ID_SUFFIX.fullmatch(name) and len(set(map(str, values))) == len(values):
        return True
    numbers = [number(value, ".") for value in values[:200]]
    steps = [0 if a is None or b is None else b - a for a, b in pairwise(numbers)]
    return len(steps) >= 9 and min(steps) >= 1 and steps.count(1) >= 0.8 * len(steps)


def _usable_share(values: list[Any], read: Callable[[object], Any]) -> float:
    good = 0
    for value in values[:200]:
        with suppress(InputError):
            read(value)
            good += 1
    return good / len(values[:200]) if values else 1


def named(columns: Columns, name: str, flag: str) -> str:
    if found := name if name in columns else exactly(columns, name):
        return found
    raise InputError(f"{flag}: there is no column {brief(name)}; {_listed(columns)}")


def exactly(columns: Columns, name: str) -> str | None:
    return next((column for column in columns if key(column) == key(name)), None)


def _unclear(what: str, flag: str, columns: Columns) -> InputError:
    return InputError(
        f"cannot tell which column holds the {what}: name it with {flag}; {_listed(columns)}"
    )


def _listed(columns: Columns) -> str:
    return f"the columns are {listing(map(brief, columns))}"
