"""The rows of a CSV or TSV file."""

import csv
from collections.abc import Iterator
from typing import Any

from streamnb.engine.records import MAX_RECORD_BYTES
from streamnb.errors import InputError
from streamnb.io.chunks import Chunk, Grid, Numbered, Row, in_chunks
from streamnb.io.dialect import Dialect
from streamnb.io.text_file import TextFile


def chunks(file: TextFile, dialect: Dialect) -> Iterator[Chunk]:
    """With an error in place of each row that did not decode, or is too large."""
    if dialect.quoted:
        found: Iterator[Chunk] = map(_as_grid, in_chunks(file, _quoted(file, dialect)))
    else:
        found = _unquoted(file, dialect.delimiter)
    for rows in found:
        if isinstance(rows, Grid) and file.all_decoded and 4 * rows.longest <= MAX_RECORD_BYTES:
            yield rows
        else:
            yield [(line, _checked(file, row)) for line, row in rows]


def _quoted(file: TextFile, dialect: Dialect) -> Iterator[Numbered]:
    reader, line = dialect.reader(file.lines()), 1
    while True:
        try:
            for row in reader:
                yield line, row
                line = reader.line_num + 1
            return
        except csv.Error as error:
            if reader.line_num > line:  # there is no telling where the next row starts
                cause = f"a quote is not closed within {MAX_RECORD_BYTES:,} bytes"
                raise InputError(f"{file.name}, line {line}: {cause}") from None
            yield line, InputError(f"bad quoting: {error}")
            line += 1


def _unquoted(file: TextFile, delimiter: str) -> Iterator[Chunk]:
    """A row is a line. One split serves a whole block, with each line's end as a cell."""
    first = 1
    for block in file.blocks_of_lines():
        text = block.replace("\r\n", "\n").replace("\r", "\n") if "\r" in block else block
        text += "" if text.endswith("\n") else "\n"
        marked = text.replace("\n", f"{delimiter}\n{delimiter}")
        cells, n_lines = marked.split(delimiter), (len(marked) - len(text)) // 2
        lines, width = range(first, first + n_lines), cells.index("\n")
        if cells[width :: width + 1] == ["\n"] * n_lines:
            columns = [cells[column : -1 : width + 1] for column in range(width)]
            yield Grid(lines, columns, longest=len(text))
        else:
            yield list(enumerate((line.split(delimiter) for line in text[:-1].split("\n")), first))
        first += n_lines


def _as_grid(rows: list[Numbered]) -> Chunk:
    """If they are all rows of cells, of one width."""
    cells: list[Any] = [row for _, row in rows]
    if set(map(type, cells)) != {list} or set(map(len, cells)) != {len(cells[0]) or 1}:
        return rows
    columns = list(zip(*cells, strict=True))
    return Grid([line for line, _ in rows], columns, sum(max(map(len, c)) for c in columns))


def _checked(file: TextFile, row: Row) -> Row:
    try:
        if isinstance(row, list):
            file.checked("".join(row))
    except InputError as error:
        return error
    return row
