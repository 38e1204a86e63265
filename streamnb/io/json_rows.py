"""The objects of a JSON or JSON Lines file."""

import json
import re
from collections.abc import Iterator
from itertools import chain

from streamnb.engine.documents import parse_object
from streamnb.engine.records import MAX_RECORD_BYTES
from streamnb.errors import InputError
from streamnb.io.chunks import Numbered, Row
from streamnb.io.text_file import TextFile

# The start of an array of objects, which may stand inside a wrapper.
ARRAY = re.compile(r'\s*(?:\{(?:[^{}\[\]]|\{[^{}]*\})*"\s*:\s*)?\[\s*(?=\{|\]\s*\Z)')
_BETWEEN = re.compile(r"[\s,]*")


def json_lines(file: TextFile) -> Iterator[Numbered]:
    lines = enumerate(file.lines(), 1)
    return ((number, _object(file, line)) for number, line in lines if not line.isspace())


def json_values(file: TextFile) -> Iterator[Numbered]:
    """The items of an array, or objects one after another, without holding the whole file."""
    blocks, find_end = file.blocks(), json.JSONDecoder(parse_int=str, strict=False).raw_decode
    text = next(blocks, "")
    array = ARRAY.match(text)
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


def _object(file: TextFile, text: str) -> Row:
    try:
        return parse_object(file.checked(text))
    except InputError as error:
        return error
