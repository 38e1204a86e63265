"""A file's columns: their usual names, and those that the user gives."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

from streamnb.errors import InputError
from streamnb.io.tables.cells import key
from streamnb.io.tables.labels import LabelNames
from streamnb.wording import brief, listing

TEXT_NAMES = {"text", "message", "body", "content", "comment", "sms", "raw", "文本", "内容"}
TITLE_NAMES = {"subject", "title", "标题"}
LABEL_NAMES = {"label", "class", "target", "isspam", "@@class@@", "标签", "类别"}
TEXT_LABEL_NAMES = LABEL_NAMES | {"category", "topic", "spam"}  # in a table, may be features
ID_NAMES = {
    "id", "编号", "序号", "no.", "#", "rowid", "rownumber", "unnamed:0", "index", "idx",
    "indexlevel0",
}  # fmt: skip
KNOWN_NAMES = TEXT_NAMES | TEXT_LABEL_NAMES | ID_NAMES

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


def mean_length(values: list[Any]) -> float:
    return fmean([len(str(value)) for value in values] or [0])


def named(columns: Columns, name: str, flag: str) -> str:
    if found := name if name in columns else exactly(columns, name):
        return found
    raise InputError(f"{flag}: there is no column {brief(name)}; {listed(columns)}")


def exactly(columns: Columns, name: str) -> str | None:
    return next((column for column in columns if key(column) == key(name)), None)


def unclear(what: str, flag: str, columns: Columns) -> InputError:
    return InputError(
        f"cannot tell which column holds the {what}: name it with {flag}; {listed(columns)}"
    )


def listed(columns: Columns) -> str:
    return f"the columns are {listing(map(brief, columns))}"
