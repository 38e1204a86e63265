"""Which row of a file is its header, and which columns hold the id, the text and the label."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import Any

from streamnb.core.model import AnyModel
from streamnb.errors import InputError, brief
from streamnb.files.cells import MISSING, is_numeral, number
from streamnb.stream.layout import Layout

TEXT_NAMES = {"text", "message", "body", "content", "comment", "sms", "raw", "文本", "内容"}
_TITLE_NAMES = {"subject", "title", "标题"}
_LABEL_NAMES = {"label", "class", "target", "isspam", "标签", "类别"}
_TEXT_LABEL_NAMES = _LABEL_NAMES | {
    "category",
    "topic",
    "spam",
}  # in a table, these may be features
_ID_NAMES = {"id", "编号", "序号", "no.", "#", "rowid", "rownumber", "unnamed:0"}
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


def find_header(rows: list[list[str]], model: AnyModel | None) -> tuple[list[str], int]:
    """The columns' names, and how many rows come before the data. Unnamed columns count from 1."""
    width = Counter(map(len, rows)).most_common(1)[0][0]
    filled = Counter(sum(map(bool, row)) for row in rows).most_common(1)[0][0]
    full = (i for i, row in enumerate(rows) if sum(map(bool, row)) > filled * 0.6)
    top, names = next(full), TEXT_NAMES | _TEXT_LABEL_NAMES | _ID_NAMES
    for i, row in enumerate(rows[:10]):  # a title may be as wide as the table
        if i >= top and _is_data(rows, i, model):
            break
        if sum(map(bool, row)) >= min(filled, 2) and any(key(cell) in names for cell in row):
            return row, i + 1
    if not _is_data(rows, top, model) or rows[top] == list(map(str, range(width))):
        if width == 1:
            raise InputError("no header: a file of one column needs 'text' on its first line")
        return rows[top], top + 1
    return [str(i + 1) for i in range(width)], 0


def _is_data(rows: list[list[str]], i: int, model: AnyModel | None) -> bool:
    """A header has a word above numbers. Data has a number, or a value that comes again."""
    row, others = rows[i], [other for other in rows[i + 1 :] if other != rows[i]]
    cells = [(cell, [o[j] for o in others if j < len(o) and o[j]]) for j, cell in enumerate(row)]
    if any(
        _mostly_numbers(below) and _is_word(cell) and cell not in below for cell, below in cells
    ):
        return False
    classes = {key(model.class_name(y)) for y in model.classes} if model else set()
    is_class = any(key(cell) in classes for cell in row) and not TEXT_NAMES & set(map(key, row))
    return is_class or any(is_numeral(cell) or cell in below for cell, below in cells if cell)


def find_layout(columns: Columns, wanted: Wanted, model: AnyModel | None, ordered: bool) -> Layout:
    """Raises `InputError`, with the flag to use, unless the choice of columns is clear.

    Without a model, every column is a feature. Only `ordered` columns have a last one.
    """
    ignored = [named(columns, name, "--ignore-field") for name in wanted.ignored]
    texts = [named(columns, name, "--text-field") for name in wanted.texts]
    label = wanted.label and named(columns, wanted.label, "--label-field")
    variables = {key(name) for name in (model and model.variables) or ()}
    free = {n: v for n, v in columns.items() if n not in (label, *texts, *ignored)}
    ids = [n for n, values in free.items() if key(n) not in variables and _is_id(n, values)]
    id_ = named(columns, wanted.id, "--id-field") if wanted.id else exactly(columns, "id")
    free = {name: values for name, values in free.items() if name not in (id_, *ids)}
    if model is not None:
        is_text = model.reads == "text" or (model.reads == "either" and (texts or _wordy(free)))
        label = label or exactly(free, model.label_field)
        if not (label or variables):
            label = (
                _text_label(free, columns, model) if is_text else _table_label(free, model, ordered)
            )
        free.pop(label or "", None)
        texts = (texts or _text_columns(free, columns)) if is_text else []
    if not (texts or any(not variables or key(name) in variables for name in free)):
        raise InputError(f"no column is a feature that the model reads; {_listed(columns)}")
    return Layout(id_ or "id", tuple(texts), label, (*ignored, *ids))


def _text_label(free: Columns, columns: Columns, model: AnyModel) -> str | None:
    """By its name, or by its values. 0 and 1 could mean anything, so they need to have no rival."""
    names = {key(model.class_name(y)) for y in model.classes}
    rest = {
        n: v for n, v in free.items() if key(n) not in TEXT_NAMES and v and _are_labels(v, model)
    }
    found = [n for n, v in free.items() if key(n) in _TEXT_LABEL_NAMES and _are_labels(v, model, 0)]
    found = found or [n for n, v in rest.items() if any(key(str(each)) in names for each in v)]
    if not found and len(free) == 2:
        shorter = min(free, key=lambda name: fmean([len(str(v)) for v in free[name]] or [0]))
        found = [shorter] if shorter in rest and key(shorter) not in _TITLE_NAMES else []
    if len(found) > 1:
        raise _unclear("label", "--label-field", columns)
    return found[0] if found else None


def _table_label(free: Columns, model: AnyModel, ordered: bool) -> str | None:
    """By its name, or else the last column, if it could be."""
    found = [name for name in free if key(name) in _LABEL_NAMES]
    if len(found) == 1:
        return found[0]
    last, values = list(free.items())[-1] if free else ("", [])
    if not found and (not ordered or model.knows({last: None})):
        return None
    distinct = set(map(str, values))
    measured = len(distinct) > 2 and any(isinstance(number(v, "."), float) for v in distinct)
    if found or measured or len(distinct) > max(min(len(values) / 2, 100), 5):
        raise _unclear("label", "--label-field", free)
    return last


def _text_columns(free: Columns, columns: Columns) -> list[str]:
    titles = [name for name in free if key(name) in _TITLE_NAMES][:1]
    found = (
        [name for name in free if key(name) == "text"]
        or [name for name in free if key(name) in TEXT_NAMES]
        or [name for name, values in free.items() if any(map(_is_word, values))]
    )
    if len(found) != 1:
        raise _unclear("text", "--text-field", columns)
    return list(dict.fromkeys(titles + found))


def _wordy(free: Columns) -> bool:
    """Whether there is text beside the label, and not just counts."""
    return sum(not _mostly_numbers(v) for v in free.values()) > 1 or (
        len(free) <= 2
        and any(
            key(name) in TEXT_NAMES or fmean([len(str(v)) for v in values] or [0]) > 20
            for name, values in free.items()
        )
    )


def _is_id(name: str, values: list[Any]) -> bool:
    """By its name, or because it counts the rows."""
    if key(name) in _ID_NAMES or (
        _ID_SUFFIX.fullmatch(name) and len(set(map(str, values))) == len(values)
    ):
        return True
    numbers = [number(value, ".") for value in values[:200]]
    return len(numbers) >= 10 and all(a is not None and b == a + 1 for a, b in pairwise(numbers))


def _is_word(cell: Any) -> bool:
    return isinstance(cell, str) and any(map(str.isalpha, cell)) and not is_numeral(cell)


def _mostly_numbers(values: list[Any]) -> bool:
    present = [value for value in values[:200] if not (isinstance(value, str) and value in MISSING)]
    return 2 * sum(map(is_numeral, present)) > len(present)


def _are_labels(values: list[Any], model: AnyModel, share: float = 0.5) -> bool:
    good = 0
    for value in values[:200]:
        with suppress(InputError):
            model.read_label(value)
            good += 1
    return not values or good > share * len(values[:200])


def named(columns: Columns, name: str, flag: str) -> str:
    if found := name if name in columns else exactly(columns, name):
        return found
    raise InputError(f"{flag}: there is no column {brief(name)}; {_listed(columns)}")


def exactly(columns: Columns, name: str) -> str | None:
    return next((column for column in columns if key(column) == key(name)), None)


def key(name: str) -> str:
    """Names match whatever their case, spaces, dashes and underscores."""
    return re.sub(r"[\s_-]", "", name).casefold()


def _unclear(what: str, flag: str, columns: Columns) -> InputError:
    return InputError(
        f"cannot tell which column holds the {what}: name it with {flag}; {_listed(columns)}"
    )


def _listed(columns: Columns) -> str:
    return f"the columns are {', '.join(map(brief, list(columns)[:30]))}"
