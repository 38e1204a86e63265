"""Telling a table's format by its contents, and choosing its reader."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from streamnb.engine.documents import parse_object
from streamnb.errors import InputError
from streamnb.io.files import File
from streamnb.io.formats import arff, columnar, delimited, fasttext, spreadsheet, telegram
from streamnb.io.formats.dialect import Dialect
from streamnb.io.formats.json_rows import ARRAY, json_lines, json_values
from streamnb.io.tables.chunks import RowSource
from streamnb.io.text_file import TextFile

_HEAD_LINES = 100
_MARKUP = re.compile(r"\s*<(?:\?xml|!doctype|html)", re.IGNORECASE)


def rows_of(file: File) -> RowSource:
    source = partial(RowSource, file.name, digest=lambda: file.digest)
    if file.head.startswith(spreadsheet.MAGIC):
        return source(partial(spreadsheet.grids, file))
    if file.head.startswith(columnar.MAGIC):
        return source(partial(columnar.grids, file), **columnar.declared(file))

    text = TextFile(file)
    source = partial(source, encoding=lambda: text.encoding)
    head = next((block.data.decode() for block in text.blocks()), "")
    lines = [line for line in map(str.strip, head.split("\n", 10 * _HEAD_LINES)[:-1]) if line]
    lines = lines[:_HEAD_LINES]
    if _MARKUP.match(head):
        raise InputError(f"{file.name} is XML or HTML, which cannot be read; save its rows as CSV")
    if arff.OPENING.match(head):
        table = arff.Arff(text)
        return source(table.grids, header=table.names, categories=table.categories)
    is_telegram = telegram.is_export(head)
    if read := _json_reader(file, text, head, lines, is_telegram):
        return source(partial(telegram.messages, read) if is_telegram else read)
    if label := fasttext.label_pattern(lines):
        return source(partial(fasttext.grids, text, label), header=["label", "text"])
    dialect = Dialect.of(head, file.is_named(".csv"))
    return source(lambda: delimited.grids(text.name, text.blocks(), replace(dialect)))


def _json_reader(
    file: File, text: TextFile, head: str, lines: list[str], is_telegram: bool
) -> Callable[[], Iterator[Any]] | None:
    if is_telegram and (telegram.ACCOUNT.match(head) or telegram.MESSAGES.search(head)):
        return partial(json_values, text, telegram.MESSAGES)
    by_line = partial(json_lines, text, by_column=not is_telegram)
    objects = [line.startswith("{") and line.endswith("}") for line in lines]
    is_wrapper = len(lines) == 1 and ARRAY.match(head) and not _has_text(lines[0])
    if objects and objects[0] and 2 * sum(objects) > len(lines) and not is_wrapper:
        return by_line
    if lines[:1] == ["{"] or ARRAY.match(head):
        return partial(json_values, text)
    is_json_lines = 2 * sum(objects) > len(lines) or file.is_named(".jsonl", ".ndjson")
    return by_line if is_json_lines else None


def _has_text(line: str) -> bool:
    with suppress(InputError):
        return isinstance(parse_object(line.encode()).get("text"), str)
    return False
