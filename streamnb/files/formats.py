"""Telling a table's format by its contents, and choosing its reader."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from streamnb.files import delimited, spreadsheet
from streamnb.files.chunks import CHUNK_ROWS, Chunk, Numbered, Rows
from streamnb.files.json_rows import ARRAY, json_lines, json_values
from streamnb.files.text_file import HEAD_LINES, TextFile


def rows_of(file: TextFile) -> Rows:
    if file.head.startswith(spreadsheet.MAGIC):
        return Rows(file.name, partial(_chunked, file, spreadsheet.sheet_rows), file.digest)
    return Rows(file.name, _text_reading(file), file.digest, file.encoding)


def _text_reading(file: TextFile) -> Callable[[], Iterator[Chunk]]:
    lines = list(islice(filter(None, map(str.strip, file.lines())), HEAD_LINES))
    objects = sum(line.startswith("{") and line.endswith("}") for line in lines)
    if (lines[:1] == ["{"] or ARRAY.match("".join(lines))) and not (objects == len(lines) > 1):
        return partial(_chunked, file, json_values)
    if 2 * objects > len(lines) or file.is_named(".jsonl", ".ndjson"):
        return partial(_chunked, file, json_lines)
    return delimited.reading(file)


def _chunked(file: TextFile, read: Callable[[TextFile], Iterator[Numbered]]) -> Iterator[Chunk]:
    chunk, block = [], file.blocks_read
    for numbered in read(file):
        chunk.append(numbered)
        if len(chunk) == CHUNK_ROWS or file.blocks_read != block:
            yield chunk
            chunk, block = [], file.blocks_read
    yield chunk
