"""The rows of a CSV or TSV file."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from streamnb.errors import InputError
from streamnb.files.chunks import Chunk, Grid, Row
from streamnb.files.columns import KNOWN_NAMES, TEXT_NAMES
from streamnb.files.text_file import HEAD_LINES, TextFile
from streamnb.stream.decoder import MAX_RECORD_BYTES

_SAMPLE_CHARACTERS = 20_000
_NO_DELIMITER = "\x1f"  # for a file of one column, where a comma is text


def reading(file: TextFile) -> Callable[[], Iterator[Chunk]]:
    import clevercsv

    sample = _sample(file)
    text = "".join(sample).replace("\0", "").encode(errors="replace").decode()
    found = clevercsv.Detector().detect(text, delimiters=list(",;\t|"))
    delimiter = (found and found.delimiter) or ","
    if _is_one_column(sample, delimiter):
        delimiter = _NO_DELIMITER
    padding = re.compile(rf'(?<=") +(?={re.escape(delimiter)}|\r?$)')  # spaces after a quote
    as_it_is = _parses(sample, delimiter)
    padded = not as_it_is and _parses([padding.sub("", line) for line in sample], delimiter)
    no_quoting = found and delimiter in ("\t", _NO_DELIMITER) and found.quotechar != '"'
    if no_quoting or (delimiter == _NO_DELIMITER and not (as_it_is or padded)):
        return partial(_unquoted, file, delimiter)
    return partial(_quoted, file, delimiter, padding if padded else None)


def _sample(file: TextFile) -> list[str]:
    """Quotes may first appear late, so it is the head and then the lines that hold one."""
    sample, size = [], 0
    for number, line in enumerate(file.lines()):
        if (number < HEAD_LINES or '"' in line) and len(line) <= MAX_RECORD_BYTES:
            sample.append(line)
            size += len(line)
            if size > _SAMPLE_CHARACTERS:
                break
    return sample


def _is_one_column(sample: list[str], delimiter: str) -> bool:
    """Whether the first line is a text column's name, and not a title above a header."""
    first, second = (line.strip().strip('"').casefold() for line in [*sample, "", ""][:2])
    is_title = delimiter in second and not KNOWN_NAMES.isdisjoint(second.split(delimiter)[:9])
    return first in TEXT_NAMES and not is_title


def _reader(lines: Any, delimiter: str) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _parses(sample: list[str], delimiter: str) -> bool:
    try:
        list(_reader(sample, delimiter))
    except csv.Error as error:
        return "end of data" in str(error)  # the sample may end inside a cell
    return True


def _unquoted(file: TextFile, delimiter: str) -> Iterator[Chunk]:
    """Where a quote is text like any other, a row is a line."""
    first = 1
    for block in file.blocks_of_lines():
        text = block.replace("\r\n", "\n").replace("\r", "\n") if "\r" in block else block
        text += "" if text.endswith("\n") else "\n"
        # One split serves the whole block, with each line's end as a cell of its own.
        marked = text.replace("\n", f"{delimiter}\n{delimiter}")
        cells, n_lines = marked.split(delimiter), (len(marked) - len(text)) // 2
        lines, width = range(first, first + n_lines), cells.index("\n")
        if cells[width :: width + 1] == ["\n"] * n_lines:
            columns = [cells[column : -1 : width + 1] for column in range(width)]
            yield _checked(file, Grid(lines, columns, longest=len(text)))
        else:
            rows = [line.split(delimiter) for line in text[:-1].split("\n")]
            yield _checked(file, _chunk(lines, rows))
        first += n_lines


def _quoted(file: TextFile, delimiter: str, padding: re.Pattern[str] | None) -> Iterator[Chunk]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))
    lines = map(partial(padding.sub, ""), file.lines()) if padding else file.lines()
    reader, read = _reader(lines, delimiter), 0
    while True:
        starts, rows, block = [], [], file.blocks_read
        try:
            for row in reader:
                starts.append(read + 1)
                rows.append(row)
                read = reader.line_num
                if file.blocks_read != block:
                    break
        except csv.Error as error:
            if reader.line_num > read + 1:  # there is no telling where the next row starts
                raise InputError(f"{file.name}, line {read + 1}: a quote is not closed") from None
            read = reader.line_num
            yield _checked(file, _chunk(starts, rows))
            yield [(read, InputError(f"bad quoting: {error}"))]
            continue
        if not rows:
            return
        yield _checked(file, _chunk(starts, rows))


def _chunk(lines: Sequence[int], rows: list[list[str]]) -> Chunk:
    if len(set(map(len, rows))) == 1 and rows[0]:
        columns = list(zip(*rows, strict=True))
        return Grid(lines, columns, sum(max(map(len, column)) for column in columns))
    return list(zip(lines, rows, strict=True))


def _checked(file: TextFile, rows: Chunk) -> Chunk:
    """With an error in place of each row that did not decode, or is too large."""
    if isinstance(rows, Grid) and file.all_decoded and 4 * rows.longest <= MAX_RECORD_BYTES:
        return rows
    return [(line, _checked_row(file, row)) for line, row in rows]


def _checked_row(file: TextFile, row: Any) -> Row:
    try:
        file.checked("".join(row))
    except InputError as error:
        return error
    return list(row)
