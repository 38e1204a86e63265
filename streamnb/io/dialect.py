"""How a CSV or TSV file is delimited and quoted."""

import csv
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from streamnb.engine.records import MAX_RECORD_BYTES
from streamnb.io.columns import KNOWN_NAMES, TEXT_NAMES
from streamnb.io.text_file import HEAD_LINES, TextFile

_SAMPLE_CHARACTERS = 20_000
_NO_DELIMITER = "\x1f"  # for a file of one column, where a comma is text


class Dialect(NamedTuple):
    delimiter: str
    quoted: bool = True  # else a quote is text like any other
    padded: bool = False  # with spaces after closing quotes

    def reader(self, lines: Iterable[str]) -> Any:
        if self.padded:
            padding = re.compile(rf'(?<=") +(?={re.escape(self.delimiter)}|\r?$)')
            lines = (padding.sub("", line) for line in lines)
        csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)

    def parses(self, sample: list[str]) -> bool:
        try:
            list(self.reader(sample))
        except csv.Error as error:
            return "end of data" in str(error)  # the sample may end inside a cell
        return True


def dialect_of(file: TextFile) -> Dialect:
    import clevercsv

    sample = _sample(file)
    text = "".join(sample).replace("\0", "").encode(errors="replace").decode()
    found = clevercsv.Detector().detect(text, delimiters=list(",;\t|"))
    delimiter = (found and found.delimiter) or ","
    if _is_one_column(sample, delimiter):
        delimiter = _NO_DELIMITER
    if found and found.quotechar != '"' and delimiter in ("\t", _NO_DELIMITER):
        return Dialect(delimiter, quoted=False)
    for dialect in (Dialect(delimiter), Dialect(delimiter, padded=True)):
        if dialect.parses(sample):
            return dialect
    return Dialect(delimiter, quoted=delimiter != _NO_DELIMITER)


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
