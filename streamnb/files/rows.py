"""The rows of a CSV, TSV or JSON Lines file, each with the number of its first line."""

import csv
from collections.abc import Iterator
from itertools import islice
from typing import Any

from streamnb.errors import InputError
from streamnb.files.text_file import TextFile
from streamnb.stream.decoder import MAX_RECORD_BYTES, Document, parse_object

_HEAD_LINES = 100
_SAMPLE_CHARACTERS = 50_000


def is_json_lines(file: TextFile) -> bool:
    lines = list(islice(filter(None, map(str.strip, file.lines())), _HEAD_LINES))
    if lines and (lines[0] == "[" or lines[0].replace(" ", "").startswith('[{"')):
        raise InputError(f"{file.name}: a JSON array; expected JSON Lines, one object on each line")
    return 2 * sum(line.startswith("{") for line in lines) > len(lines) or (
        file.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
    )


def objects(file: TextFile) -> Iterator[tuple[int, Document | InputError]]:
    for number, line in enumerate(file.lines(), 1):
        if not line.isspace():
            try:
                yield number, parse_object(file.checked(line))
            except InputError as error:
                yield number, error


def dialect(file: TextFile) -> dict[str, Any]:
    """The file's separator and quoting, as arguments for `csv.reader`.

    Quotes may first appear late, so the sample is the head and then the lines that hold one.
    """
    import clevercsv

    sample, size = [], 0
    for number, line in enumerate(file.lines()):
        if (number < _HEAD_LINES or '"' in line) and len(line) <= MAX_RECORD_BYTES:
            sample.append(line)
            size += len(line)
            if size > _SAMPLE_CHARACTERS:
                break
    found = clevercsv.Detector().detect("".join(sample), delimiters=list(",;\t|"))
    delimiter = (found and found.delimiter) or ","
    literal = found and delimiter == "\t" and found.quotechar != '"'  # in pure TSV, quotes are text
    return {
        "delimiter": delimiter,
        "quoting": csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL,
        "skipinitialspace": True,
        "strict": True,
    }


def cells(file: TextFile, dialect: dict[str, Any]) -> Iterator[tuple[int, list[str] | InputError]]:
    """Rows that are not blank, with no spaces around their cells."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))
    reader = csv.reader(file.lines(), **dialect)
    while True:
        number = reader.line_num + 1
        try:
            row = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            if reader.line_num > number:  # there is no telling where the next row starts
                raise InputError(f"{file.name}, line {number}: a quote is not closed") from None
            yield number, InputError(f"bad quoting: {error}")
            continue
        try:
            if file.checked("".join(row)):
                yield number, row
        except InputError as error:
            yield number, error
