"""Which row of a file is its header, and which columns hold the id, the text and the label."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from streamnb.core.model import AnyModel
from streamnb.errors import InputError, brief
from streamnb.stream.layout import Layout

_TEXT_NAMES = {"text", "message", "body", "content", "comment", "sms", "文本", "内容"}
_LABEL_NAMES = {"label", "class", "category", "target", "spam", "isspam", "标签", "类别"}

Columns = dict[str, list[Any]]  # the first values of each column, by name


@dataclass(frozen=True)
class Wanted:
    """The columns that the user named. The others are looked for."""

    id: str | None = None
    texts: tuple[str, ...] = ()
    label: str | None = None


def find_header(rows: list[list[str]], wanted: Wanted, model: AnyModel) -> tuple[list[str], int]:
    """The columns' names, and how many rows come before the data. Unnamed columns count from 1."""
    width = Counter(map(len, rows)).most_common(1)[0][0]
    known = _TEXT_NAMES | {_key(name) for name in wanted.texts if not name.isdigit()}
    data = next(
        (i for i, row in enumerate(rows) if any(_is_label(cell, model) for cell in row)), len(rows)
    )
    above = list(enumerate(rows[: max(data, 1)]))
    named = [i for i, row in above if any(_key(cell) in known for cell in row)]
    wide = [i for i, row in above[:data] if len(row) == width and all(row[:2])]
    if named and (data or not _names_a_class(rows[0], model)):
        return rows[named[0]], named[0] + 1
    if wide and (data == len(rows) or len(wide) == 1):
        if width == 1:
            raise InputError("no header: a file of one column needs 'text' on its first line")
        return rows[wide[0]], wide[0] + 1
    return [str(i + 1) for i in range(width)], 0


def find_layout(columns: Columns, wanted: Wanted, model: AnyModel) -> Layout:
    """Raises `InputError`, with the flag to use, unless the choice of columns is clear."""
    id_ = _named(columns, wanted.id, "--id-field") if wanted.id else _exactly(columns, "id")
    texts = [_named(columns, name, "--text-field") for name in wanted.texts]
    free = {name: values for name, values in columns.items() if name not in (id_, *texts)}
    label = (
        _named(columns, wanted.label, "--label-field")
        if wanted.label
        else _exactly(free, "label") or _label_column(free, columns, model)
    )
    free.pop(label or "", None)
    texts = texts or [_exactly(free, "text") or _text_column(free, columns)]
    return Layout(id_ or "id", tuple(texts), label or "label")


def _label_column(free: Columns, columns: Columns, model: AnyModel) -> str | None:
    """A column of 0 and 1 could mean anything, so it needs a telling name or no rival."""
    found = [
        name
        for name, values in free.items()
        if _key(name) in _LABEL_NAMES and (not values or any(_is_label(v, model) for v in values))
    ] or [
        name
        for name, values in free.items()
        if 2 * sum(_is_label(value, model) for value in values) > len(values)
        and (len(columns) == 2 or _names_a_class(values, model))
    ]
    if len(found) > 1:
        raise _unclear("label", "--label-field", columns)
    return found[0] if found else None


def _text_column(free: Columns, columns: Columns) -> str:
    found = [name for name in free if _key(name) in _TEXT_NAMES] or [
        name
        for name, values in free.items()
        if any(isinstance(value, str) and any(map(str.isalpha, value)) for value in values)
    ]
    if len(found) != 1:
        raise _unclear("text", "--text-field", columns)
    return found[0]


def _named(columns: Columns, name: str, flag: str) -> str:
    if name in columns or name.partition(".")[0] in columns:
        return name
    if found := _exactly(columns, name):
        return found
    raise InputError(f"{flag}: there is no column {brief(name)}; {_listed(columns)}")


def _exactly(columns: Columns, name: str) -> str | None:
    return next((column for column in columns if _key(column) == _key(name)), None)


def _unclear(what: str, flag: str, columns: Columns) -> InputError:
    return InputError(
        f"cannot tell which column holds the {what}: name it with {flag}; {_listed(columns)}"
    )


def _listed(columns: Columns) -> str:
    return f"the columns are {', '.join(map(brief, list(columns)[:30]))}"


def _key(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _is_label(value: object, model: AnyModel) -> bool:
    try:
        model.as_class(value)
    except InputError:
        return False
    return True


def _names_a_class(values: Sequence[object], model: AnyModel) -> bool:
    names = {model.class_name(y) for y in model.classes}
    return any(isinstance(value, str) and _key(value) in names for value in values)
