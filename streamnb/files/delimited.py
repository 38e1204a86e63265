"""The rows of a CSV or TSV file."""

import csv
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from streamnb.errors import InputError
from streamnb.files.columns import KNOWN_NAMES, TEXT_NAMES
from streamnb.files.text_file import TextFile
from streamnb.stream.decoder import MAX_RECORD_BYTES

Cells = list[tuple[int, Any]]  # each row's line, and its cells or the error that makes it unusable

CHUNK_CHARACTERS = 120_000  # a chunk this small has no row that is too large
HEAD_LINES = 100
_SAMPLE_CHARACTERS = 20_000


def reading(file: TextFile) -> Callable[[], Iterator[Cells]]:
    return partial(_cells, file, *_dialect(file))


def _dialect(file: TextFile) -> tuple[dict[str, Any], re.Pattern[str] | None]:
    """The arguments for `csv.reader`, and a pattern for spaces after quotes, if it has those.

    Quotes may first appear late, so the sample is the head and then the lines that hold one.
    """
    import clevercsv

    sample, size = [], 0
    for number, line in enumerate(file.lines()):
        if (number < HEAD_LINES or '"' in line) and len(line) <= MAX_RECORD_BYTES:
            sample.append(line)
            size += len(line)
            if size > _SAMPLE_CHARACTERS:
                break
    text = "".join(sample).replace("\0", "").encode(errors="replace").decode()
    found = clevercsv.Detector().detect(text, delimiters=list(",;\t|"))
    delimiter = (found and found.delimiter) or ","
    first, second = (line.strip().strip('"').casefold() for line in [*sample, "", ""][:2])
    if first in TEXT_NAMES and not KNOWN_NAMES & set(
        second.split(delimiter)[:9] * (delimiter in second)
    ):
        delimiter = "\x1f"  # a file of one column, where a comma is text
    literal = found and delimiter in "\t\x1f" and found.quotechar != '"'  # there quotes are text
    padding = re.compile(rf'(?<=") +(?={re.escape(delimiter)}|\r?$)')
    dialect = {"delimiter": delimiter, "skipinitialspace": True, "strict": True}
    padded = not _parses(sample, dialect) and _parses([padding.sub("", s) for s in sample], dialect)
    literal = literal or (delimiter == "\x1f" and not (padded or _parses(sample, dialect)))
    quoting = csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL
    return dialect | {"quoting": quoting}, padding if padded and not literal else None


def _parses(sample: list[str], dialect: dict[str, Any]) -> bool:
    try:
        list(csv.reader(sample, **dialect))
    except csv.Error as error:
        return "end of data" in str(error)  # the sample may end inside a cell
    return True


def _cells(
    file: TextFile, dialect: dict[str, Any], padding: re.Pattern[str] | None
) -> Iterator[Cells]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))
    lines = map(partial(padding.sub, ""), file.lines()) if padding else file.lines()
    reader, read = csv.reader(lines, **dialect), 0
    while True:
        rows: Cells = []
        before, full = read, file.characters_read + CHUNK_CHARACTERS
        try:
            for row in reader:
                rows.append((read + 1, row))
                read = reader.line_num
                if file.characters_read > full:
                    break
        except csv.Error as error:
            if reader.line_num > read + 1:  # there is no telling where the next row starts
                raise InputError(f"{file.name}, line {read + 1}: a quote is not closed") from None
            yield _checked(file, rows)
            read = reader.line_num
            yield [(read, InputError(f"bad quoting: {error}"))]
            continue
        if read == before:
            return
        sound = file.all_decoded and file.characters_read - full < CHUNK_CHARACTERS
        yield rows if sound else _checked(file, rows)


def _checked(file: TextFile, rows: Cells) -> Cells:
    try:
        file.checked("".join(["".join(row) for _, row in rows]))
    except InputError as error:
        if len(rows) == 1:
            return [(rows[0][0], error)]
        return _checked(file, rows[: len(rows) // 2]) + _checked(file, rows[len(rows) // 2 :])
    return rows
