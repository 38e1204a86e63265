"""A grid under its header, as parsed records whose cells stay in Arrow's arrays."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamnb.engine.parsed import Parsed
from streamnb.engine.records import Records, at_lines
from streamnb.io import arrow
from streamnb.io.tables.cells import NO_NUMBER
from streamnb.io.tables.chunks import Grid
from streamnb.io.tables.header import Header
from streamnb.utils.checks import LARGEST
from streamnb.utils.kernel import Floats, Ints
from streamnb.utils.vectors import Coded
from streamnb.wording import counted

_FILLING = "[-–—=:]*"


class GridCells(Parsed):
    def __init__(self, records: Records, columns: dict[str, arrow.Array]) -> None:
        super().__init__(records)
        self._columns = columns

    @classmethod
    def of(cls, name: str, grid: Grid, header: Header) -> Self:
        """Without the header, what stands above it, and the rows that are blank."""
        grid = _fitted(grid, header)
        grid.columns = [pc.utf8_trim_whitespace(c) if _is_text(c) else c for c in grid.columns]
        lines = grid.lines
        is_data = lines > header.line
        is_data[_fillers(grid, header)] = False
        is_data |= (is_fault := np.isin(lines, list(grid.faults))) & (lines > header.line)
        if not is_data.all():
            grid, is_fault = grid.take(np.flatnonzero(is_data)), is_fault[is_data]
        named = {name: c for name, c in zip(header.names, grid.columns, strict=True) if name}
        cells = cls(at_lines(name, lines := grid.lines.tolist()), named)
        cells.causes = {i: grid.faults[lines[i]] for i in np.flatnonzero(is_fault).tolist()}
        return cells

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    def column(self, name: str | None) -> list[Any]:
        cells = self._columns.get(name) if name else None
        return [None] * len(self) if cells is None else cells.to_pylist()

    def first_cells(self, n: int) -> dict[str, list[Any]]:
        """By column, of the first n rows that have no cause."""
        kept = np.delete(np.arange(len(self)), list(self.causes))[:n]
        columns = self._columns.items() if len(kept) else ()
        return {name: arrow.take(cells, kept).to_pylist() for name, cells in columns}

    def texts(self, name: str) -> Sequence[Any]:
        cells = self._columns.get(name)
        is_whole = cells is not None and _is_text(cells) and not cells.null_count
        return arrow.to_strings(cells) if is_whole else self.column(name)

    def coded(self, name: str | None) -> Coded:
        if self.causes or not name or name not in self._columns:
            return super().coded(name)
        found = pc.dictionary_encode(self._columns[name], "encode")
        return Coded(found.dictionary.to_pylist(), arrow.to_ints(found.indices))

    def numbers(self, name: str, decimal: str) -> Floats | None:
        if pa.types.is_boolean((cells := self._columns[name]).type):
            return None
        if _is_text(cells) and decimal == ",":  # where a point groups digits, and is not plain
            cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
        with suppress(pa.ArrowInvalid):
            return _numbers(cells)
        with suppress(pa.ArrowException):
            is_missing = pc.is_in(pc.utf8_lower(cells), pa.array(NO_NUMBER))
            return _numbers(pc.if_else(is_missing, None, cells))
        return None


def _numbers(cells: arrow.Array) -> Floats | None:
    cast = cells.cast(pa.float64())
    numbers: Any = cast.to_numpy(zero_copy_only=False) if cast.null_count else np.from_dlpack(cast)
    return None if (abs(numbers) > LARGEST).any() else numbers


def _is_text(cells: arrow.Array) -> bool:
    return bool(pa.types.is_string(cells.type))


def _fitted(grid: Grid, header: Header) -> Grid:
    """A grid of the header's width, with a row for each line that starts one, faulty or not."""
    names, faults = header.names, dict(grid.faults)
    if len(grid.columns) != len(names):
        grid = Grid(grid.lines[:0], [pa.array([], "string")] * len(names), grid.rows())
    unplaced = faults.keys() - grid.lines.tolist() if faults else ()
    if not (rows := {line: list[str]() for line in unplaced} | grid.misfits):
        return grid
    needed = max((i + 1 for i, name in enumerate(names) if name), default=0)
    last_cells = set(pc.unique(grid.columns[-1]).to_pylist())
    for line, row in rows.items():
        if (len(row) < needed or any(map(str.strip, row[len(names) :]))) and not _is_filler(row):
            cause = f"{counted(len(row), 'cell')}, but the file has {counted(len(names), 'column')}"
            faults.setdefault(line, cause)
            row = _ends(row, len(names), last_cells)
        rows[line] = (row + [""] * len(names))[: len(names)]
    more = Grid.of(rows)
    lines = np.append(grid.lines, more.lines)
    columns = list(map(pa.concat_arrays, zip(grid.columns, more.columns, strict=True)))
    return Grid(lines, columns, faults=faults).take(lines.argsort())


def _ends(row: list[str], width: int, last_cells: set[str]) -> list[str]:
    """The outer cells of a row that is too long, since one of them may tell whose class it is."""
    if len(row) <= width:
        return []
    last = row[width - 1] if row[width - 1] in last_cells else row[-1]
    return [row[0], *[""] * (width - 2), last]


def _fillers(grid: Grid, header: Header) -> Ints:
    """Rows that are blank, are a rule of dashes, or repeat the header, as joined files do."""
    places = np.flatnonzero(grid.lines != header.line)
    for name, cells in zip(header.names, grid.columns, strict=True):
        some = cells if len(places) == len(cells) else arrow.take(cells, places)
        pattern = f"^(?:{_FILLING}|{re.escape(name)})$"
        found = pc.match_substring_regex(some, pattern) if _is_text(some) else some.is_null()
        if not len(places := places[arrow.where(found)]):
            return places
    columns = (arrow.take(cells, places).to_pylist() for cells in grid.columns)
    rows = list(zip(*columns, strict=True))
    passed = {tuple(header.names)} if header.line else set()
    units = ("-",) * max(len(header.names), 2)  # unless they recur, as where values are + and -
    if rows.count(units) == 1 and grid.lines[places[rows.index(units)]] < header.line + 3:
        passed.add(units)
    return places[[row in passed or _is_filler(row) for row in rows]]


def _is_filler(row: Sequence[str | None]) -> bool:
    """Blank, or a rule. In a file of one column, dashes are a message."""
    cells = {(cell or "").strip() for cell in row} - {""}
    is_rule = len(row) > 1 and cells != {"-"} and all(re.fullmatch(_FILLING, c) for c in cells)
    return is_rule or not cells
