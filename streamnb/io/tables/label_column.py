"""A table's labels, as the file means them."""

from collections import Counter
from typing import Any

import numpy as np

from streamnb.engine.parsed import Objects, Parsed
from streamnb.io.tables.cells import MISSING, key, trimmed, value_key
from streamnb.io.tables.table import Table
from streamnb.utils.checks import is_missing
from streamnb.utils.vectors import Coded

_MARKS = {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "\\N", "<NA>"}


class LabelColumn:
    """`marks` counts the labels, such as `NA`, that were taken as missing but could be a class."""

    def __init__(self, table: Table) -> None:
        self._table, names = table, table.wanted.labels
        self._ignored = set(map(value_key, names.ignored))
        classes = {*names.spam, *names.ham, *table.schema.labels.spellings}
        self._marks = set() if table.label in table.categories else _MARKS - classes
        self.marks = Counter[str]()

    def of(self, parsed: Parsed) -> Coded:
        """A row that is rejected has none, so that it cannot decide how a class is spelled."""
        if isinstance(parsed, Objects) or self._aliases(parsed):
            cells, codes = parsed.code(self.cells(parsed))
        else:
            cells, codes = parsed.coded(self._table.label)
        for cell, n in zip(cells, np.bincount(codes).tolist(), strict=False):
            if isinstance(cell, str) and cell in self._marks:
                self.marks[cell] += n
        return Coded([*map(self._spelled, cells), None], codes)  # the last is for any row to take

    def cells(self, parsed: Parsed) -> list[Any]:
        """Objects may bring their label only late in the file, or spell its name another way."""
        cells = parsed.column(name := self._table.label)
        for alias in self._aliases(parsed) if None in cells else ():
            pairs = zip(cells, parsed.column(alias), strict=True)
            cells = [second if first is None else first for first, second in pairs]
        if name and not self._table.layout.label_field:  # an object there is a group of features
            cells = [None if type(cell) is dict else cell for cell in cells]
        return cells

    def is_label(self, cell: Any) -> bool:
        is_blank = isinstance(cell, str) and (
            cell.strip() in MISSING or cell.strip() in self._marks
        )
        is_ignored = bool(self._ignored) and value_key(cell) in self._ignored
        return not (is_missing(cell) or is_blank or is_ignored)

    def _aliases(self, parsed: Parsed) -> list[str]:
        if self._table.header.names or not (label := self._table.label):
            return []
        return [name for name in parsed.names if name != label and key(name) == key(label)]

    def _spelled(self, cell: Any) -> Any:
        if not self.is_label(cell):
            return None
        return self._table.schema.labels(trimmed(cell)) if isinstance(cell, str) else cell
