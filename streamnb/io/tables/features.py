"""A table's cells as a model's features."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from streamnb.engine.content import check_length
from streamnb.engine.documents import Document
from streamnb.engine.parsed import Objects, Parsed
from streamnb.errors import InputError
from streamnb.io.tables.cells import Column, is_no_value
from streamnb.io.tables.schema import Schema
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats
from streamnb.utils.vectors import Coded, Rows


class Features:
    def __init__(
        self, columns: dict[str, Column], schema: Schema, is_feature: Callable[[str], bool]
    ) -> None:
        self.columns, self._schema, self._is_feature = columns, schema, is_feature

    def of(self, parsed: Parsed) -> Sequence[Fields]:
        """By column, unless the records are objects that differ in their fields."""
        if isinstance(parsed, Objects) and not (parsed := parsed.flattened()).is_regular:
            return [x or {} for x in parsed.each(self._record, parsed.documents)]
        names, found = parsed.names, {}
        for name in names:
            known = self.columns.get(name)
            if column := known or self._late(name, parsed.coded(name).values, names):
                self.columns[name] = column
                found[column.name] = _values(parsed, name, column)
        return Rows(found, len(parsed))

    def _record(self, document: Document) -> Fields:
        x = {}
        for name, cell in document.items():
            column = self.columns.get(name) or self._late(name, [cell], document)
            if column and (value := _value(column, cell)) is not None:
                x[column.name] = value
        return x

    def _late(self, name: str, cells: list[Any], beside: Collection[str]) -> Column | None:
        """A feature that the file's first rows lacked."""
        if all(cell is None or is_no_value(cell) for cell in cells) or not self._is_feature(name):
            return None
        return self._schema.column(name, cells, beside)


def empty_rows(xs: Sequence[Fields]) -> list[int]:
    """The places of the records that have no feature."""
    if not isinstance(xs, Rows):
        return [i for i, x in enumerate(xs) if not x]
    places = np.arange(len(xs))
    for column in xs.columns.values():
        if isinstance(column, Coded):
            places = places[np.array([v is None for v in column.values])[column.codes[places]]]
        else:
            places = places[np.isnan(column[places])]
        if not len(places):
            break
    found: list[int] = places.tolist()
    return found


def _values(parsed: Parsed, name: str, column: Column) -> Coded | Floats:
    """Plain numbers are read all at once, and any other cell once however often it comes."""
    if column.decimal and (numbers := parsed.numbers(name, column.decimal)) is not None:
        return numbers
    cells, codes = parsed.coded(name)
    values, causes = [None] * len(cells), {}
    for code, cell in enumerate(cells):
        try:
            values[code] = _value(column, cell)
        except InputError as error:
            causes[code] = str(error)
    for i in np.flatnonzero(np.isin(codes, list(causes))).tolist() if causes else ():
        parsed.causes.setdefault(i, causes[codes.item(i)])
    return Coded(values, codes)


def _value(column: Column, cell: Any) -> Any:
    try:
        value = column(cell)
    except InputError as error:
        remedy = "if its values are categories, name it with --category-field"
        raise InputError(f"{error}; {remedy}") from None
    check_length(column.name, value)
    return checks.fields({column.name: value}).get(column.name)
