"""Telling a table's format, and the rows of JSON, JSON Lines and spreadsheets."""

import datetime
import io
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice

from streamnb.core.checks import spelled
from streamnb.errors import InputError
from streamnb.files import delimited
from streamnb.files.chunks import Chunk, Numbered, Reading, Row
from streamnb.files.text_file import HEAD_LINES, TextFile
from streamnb.stream.decoder import MAX_RECORD_BYTES
from streamnb.stream.documents import parse_object

MAX_SPREADSHEET_BYTES = 50_000_000  # a sheet is held in memory whole

_CHUNK_ROWS = 2000
_ARRAY = re.compile(
    r'\s*(?:\{(?:[^{}\[\]]|\{[^{}]*\})*"\s*:\s*)?\[\s*(?=\{|\]\s*\Z)'
)  # maybe inside a wrapper
_BETWEEN = re.compile(r"[\s,]*")


def reading(file: TextFile) -> Reading:
    """How to read the file, which is told by its contents."""
    if file.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return partial(_chunked, file, _sheet)
    lines = list(islice(filter(None, map(str.strip, file.lines())), HEAD_LINES))
    one_each = sum(line.startswith("{") and line.endswith("}") for line in lines)
    if (lines[:1] == ["{"] or _ARRAY.match("".join(lines))) and not (one_each == len(lines) > 1):
        return partial(_chunked, file, _json_values)
    if 2 * one_each > len(lines) or file.name.lower().removesuffix(".gz").endswith(
        (".jsonl", ".ndjson")
    ):
        return partial(_chunked, file, _json_lines)
    return delimited.reading(file)


def _chunked(file: TextFile, read: Callable[[TextFile], Iterator[Numbered]]) -> Iterator[Chunk]:
    chunk, block = [], file.blocks_read
    for numbered in read(file):
        chunk.append(numbered)
        if len(chunk) == _CHUNK_ROWS or file.blocks_read != block:
            yield chunk
            chunk, block = [], file.blocks_read
    yield chunk


def _object(file: TextFile, text: str) -> Row:
    try:
        return parse_object(file.checked(text))
    except InputError as error:
        return error


def _json_lines(file: TextFile) -> Iterator[Numbered]:
    lines = enumerate(file.lines(), 1)
    return ((number, _object(file, line)) for number, line in lines if not line.isspace())


def _json_values(file: TextFile) -> Iterator[Numbered]:
    """The items of an array, or objects one after another, without holding the whole file."""
    blocks, find_end = file.blocks(), json.JSONDecoder(parse_int=str, strict=False).raw_decode
    text = next(blocks, "")
    array = _ARRAY.match(text)
    at, counted, line = array.end() if array else 0, 0, 1
    while True:
        at = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, at), at
        if array and text[at : at + 1] == "]":
            if any(re.search(r"\[\s*\{", rest) for rest in chain([text[at:]], blocks)):
                raise InputError(f"{file.name}, line {line}: more objects follow the array")
            return
        try:
            end = find_end(text, at)[1]
        except (ValueError, RecursionError):
            if len(text) - at <= MAX_RECORD_BYTES and (more := next(blocks, "")):
                text, at, counted = text[at:] + more, 0, 0
                continue
            if at == len(text) and not array:
                return
            raise InputError(f"{file.name}, line {line}: broken or overlong JSON") from None
        yield line, _object(file, text[at:end])
        at = end


def _sheet(file: TextFile) -> Iterator[Numbered]:
    """The first visible sheet that holds a table: a cover sheet is passed over."""
    import python_calamine as calamine

    if file.size > MAX_SPREADSHEET_BYTES:
        raise InputError(f"{file.name}: over {MAX_SPREADSHEET_BYTES:,} bytes; save it as CSV")
    try:
        with file.binary() as data:
            book = calamine.load_workbook(io.BytesIO(data.read()))
        shown = [
            s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible
        ]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in shown)
        sheet = max(sheets, key=lambda s: (min(s.width, 2), min(s.height, 5)), default=None)
    except calamine.CalamineError as error:
        raise InputError(f"{file.name}: not a spreadsheet that can be read: {error}") from None
    for number, row in enumerate(sheet.iter_rows() if sheet and sheet.height else (), 1):
        yield number, [c.isoformat() if isinstance(c, datetime.date) else spelled(c) for c in row]
