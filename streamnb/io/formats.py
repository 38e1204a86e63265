"""Telling a table's format by its contents, and choosing its reader."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from streamnb.io import delimited
from streamnb.io.chunks import Chunk, RowSource, in_chunks
from streamnb.io.dialect import dialect_of
from streamnb.io.files import File
from streamnb.io.json_rows import ARRAY, json_lines, json_values
from streamnb.io.spreadsheet import SHEET_MAGIC, sheet_rows
from streamnb.io.text_file import HEAD_LINES, TextFile


def rows_of(file: File) -> RowSource:
    text = TextFile(file)
    if file.head.startswith(SHEET_MAGIC):
        return RowSource(file.name, lambda: in_chunks(text, sheet_rows(text)), file.digest)
    return RowSource(file.name, _text_reading(text), file.digest, text.encoding)


def _text_reading(file: TextFile) -> Callable[[], Iterator[Chunk]]:
    lines = list(islice(filter(None, map(str.strip, file.lines())), HEAD_LINES))
    objects = sum(line.startswith("{") and line.endswith("}") for line in lines)
    if (lines[:1] == ["{"] or ARRAY.match("".join(lines))) and not (objects == len(lines) > 1):
        return lambda: in_chunks(file, json_values(file))
    if 2 * objects > len(lines) or file.is_named(".jsonl", ".ndjson"):
        return lambda: in_chunks(file, json_lines(file))
    return partial(delimited.chunks, file, dialect_of(file))
