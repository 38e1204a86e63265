"""The rows of a CSV or TSV file. Arrow parses each block, and this finds each row's line."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamnb.engine.records import MAX_RECORD_BYTES
from streamnb.errors import InputError
from streamnb.io import arrow
from streamnb.io.formats.dialect import Dialect
from streamnb.io.tables.chunks import MAX_COLUMNS, Grid
from streamnb.io.text_file import TOO_LARGE, Block
from streamnb.utils.kernel import Ints

_NOT_CLOSED = "a quote is not closed"

csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_RECORD_BYTES))


def grids(name: str, blocks: Iterable[Block], dialect: Dialect) -> Iterator[Grid]:
    """Raises `InputError` at a quote that runs on, since no later row's start could be trusted."""
    if dialect.width > MAX_COLUMNS:
        raise InputError(f"over {MAX_COLUMNS:,} columns")
    rest = Block.of(1, b"", {})  # a row whose quote was still open where its block ended
    for more in chain(blocks, [None]):
        block = rest.joined(more) if more else rest
        is_last = not more or len(rest.data) > 2 * MAX_RECORD_BYTES
        dialect.note(block.data)
        if (data := dialect.tidied(block.data, is_last)) is not block.data:
            block = Block.of(block.first, data, block.faults)
        try:
            grid, rest = _grid(block, dialect)
        except _OpenQuote as error:
            raise InputError(f"{name}, line {error}: {_NOT_CLOSED}") from None
        if is_last and len(rest.numbers) > 1:
            raise InputError(f"{name}, line {rest.first}: {_NOT_CLOSED}")
        if is_last and rest.data:
            grid.faults[rest.first] = _NOT_CLOSED
        yield grid


class _OpenQuote(Exception):
    """It holds the line."""


def _grid(block: Block, dialect: Dialect) -> tuple[Grid, Block]:
    """An empty line is added, so the last row is either that or one whose quote is open."""
    is_quoted = dialect.is_quoted and b'"' in block.data
    columns, misfits = _parse(block.data + b"\n", dialect, is_quoted)
    spans = np.ones(len(columns[0]) + len(misfits), np.int64)  # each row's lines
    fits = np.delete(np.arange(len(spans)), list(misfits))
    if len(spans) < len(block.bounds):
        spans[fits] += sum(arrow.to_ints(pc.count_substring(each, "\n")) for each in columns)
        spans[list(misfits)] += np.array([text.count("\n") for text in misfits.values()], int)
    starts, last = np.cumsum(spans) - spans, len(spans) - 1
    lines, fits = block.first + starts, fits[fits < last]
    quoting: Any = csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE
    cells = {
        lines.item(row): next(csv.reader([text], delimiter=dialect.delimiter, quoting=quoting))
        for row, text in misfits.items()
        if row < last
    }
    faults = _faults(block, starts, dialect.delimiter if is_quoted else None)
    grid = Grid(lines[fits], [each[: len(fits)] for each in columns], cells, faults)
    return grid, block.since(lines.item(last))


def _parse(
    data: bytes, dialect: Dialect, is_quoted: bool
) -> tuple[list[arrow.Array], dict[int, str]]:
    """The columns, and the text of each row of another width, by its place."""
    names, misfits = list(map(str, range(dialect.width))), {}

    def set_aside(row: Any) -> str:
        misfits[row.number - 1] = row.text
        return "skip"

    table = pa.csv.read_csv(
        pa.py_buffer(data),
        pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        pa.csv.ParseOptions(
            delimiter=dialect.delimiter, quote_char=is_quoted and '"', newlines_in_values=is_quoted,
            ignore_empty_lines=False, invalid_row_handler=set_aside,
        ),
        pa.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
    )  # fmt: skip
    return [column.chunk(0) for column in table.columns], misfits


def _quotes_enclose_cells(data: bytes, delimiter: str) -> bool:
    """A quick test that most blocks pass: each pair of quotes has a cell's edges outside it."""
    octets, is_edge = np.frombuffer(data, np.uint8), np.zeros(256, bool)
    is_edge[list(f'{delimiter}"\n'.encode())] = True
    quotes = np.flatnonzero(octets == ord('"'))
    return bool(is_edge[octets[quotes[::2] - 1]].all() and is_edge[octets[quotes[1::2] + 1]].all())


def _faults(block: Block, starts: Ints, delimiter: str | None) -> dict[int, str]:
    """Of the rows between these `starts`. Arrow lets bad quoting pass, so it is looked for here."""
    lines, bounds, faults = block.first + starts, block.bounds[starts], {}
    if delimiter and not _quotes_enclose_cells(block.data, delimiter):
        cell = f'(?:"(?:[^"]|"")*" *|[^"\n{delimiter}][^\n{delimiter}]*|)'
        rows = arrow.from_strings(block.data, bounds)
        is_sound = pc.match_substring_regex(rows, f"^(?:{cell}[{delimiter}])*{cell}\n$")
        for row in arrow.where(pc.invert(is_sound)):
            if starts[row + 1] > starts[row] + 1:
                raise _OpenQuote(lines[row])
            faults[lines.item(row)] = "bad quoting: text follows a closing quote"
    for line, cause in block.faults.items():
        if line < lines[-1]:
            faults[lines.item(lines.searchsorted(line, "right") - 1)] = cause
    too_large = lines[:-1][np.diff(bounds) > MAX_RECORD_BYTES + 1]
    return faults | dict.fromkeys(too_large.tolist(), TOO_LARGE)
