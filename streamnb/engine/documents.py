"""JSON objects, within limits, and the fields inside them."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from streamnb.errors import InputError

MAX_DEPTH = 64

Document = dict[str, Any]

_decode = msgspec.json.Decoder().decode
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode
_OPENS_ARRAY = re.compile(rb"(?:\xef\xbb\xbf)?[ \t\r\n]*+\[")
# An escaped backslash and a whole pair are matched only so that the search passes over them.
_ESCAPES = re.compile(
    rb"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(u[dD][89a-fA-F][0-9a-fA-F]{2}))"
)


def parse_object(data: bytes) -> Document:
    """The JSON object in `data`. Raises `InputError` if there is none."""
    return as_object(parse_value(data))


def as_object(value: object) -> Document:
    if not isinstance(value, dict):
        raise InputError(f"not a JSON object, but {json_type(value)}")
    return value


def parse_value(data: bytes) -> Any:
    """Raises `InputError` if `data` is not JSON.

    Half a surrogate pair, which JavaScript writes for an emoji that was cut, becomes U+FFFD.
    """
    value = _checked_parse(data)
    if _brackets(data) > MAX_DEPTH and isinstance(value, dict | list):
        _check_depth(value)
    return value


def is_array(data: bytes) -> bool:
    return bool(_OPENS_ARRAY.match(data))


def array_items(data: bytes, most: int) -> list[bytes]:
    """The JSON of each item. Raises `InputError` if it is not JSON, or there are too many."""
    try:
        items, encode = _split(data), bytes
    except (ValueError, RecursionError):
        items, encode = _checked_parse(data), msgspec.json.encode  # type: ignore[assignment]
    if len(items) > most:
        raise InputError(f"too large: {len(items):,} messages, and the limit is {most:,}")
    return list(map(encode, items))


def plain_objects(values: list[Any], max_bytes: int) -> list[Document] | None:
    """`parse_object` for each, with no call in Python; or `None` if any is odd or too large."""
    try:
        data = b"".join(values)
        if len(data) > max_bytes and max(map(len, values)) > max_bytes:
            return None
        documents = list(map(_decode, values))
    except (ValueError, TypeError, RecursionError):
        return None
    if set(map(type, documents)) != {dict}:
        return None
    is_shallow = _brackets(data) - len(values) < MAX_DEPTH
    return documents if is_shallow or max(map(_brackets, values)) <= MAX_DEPTH else None


def field(document: Document, name: str, default: object = None) -> Any:
    """A name with dots may be a nested field."""
    if name in document:
        return document[name]
    outer, dot, rest = name.partition(".")
    inner = document.get(outer) if dot else None
    return field(inner, rest, default) if isinstance(inner, dict) else default


def without(document: Document, name: str) -> Document:
    """A copy that lacks what `field` finds by this name."""
    outer, _, rest = name.partition(".")
    if name not in document and isinstance(inner := document.get(outer), dict):
        return document | {outer: without(inner, rest)}
    return {other: value for other, value in document.items() if other != name}


def flattened(document: Document, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in document.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def json_type(value: object) -> str:
    names = {dict: "an object", list: "an array", str: "a string", bool: "a boolean"}
    return "null" if value is None else names.get(type(value), "a number")


def _brackets(data: bytes) -> int:
    """JSON is nested no deeper than this."""
    if len(data) < 4000:  # NumPy costs more to call, and less for each byte
        return data.count(b"{") + data.count(b"[")
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) | 0x20 == ord("{")))  # or "["


def _checked_parse(data: bytes) -> Any:
    try:
        return _parse(data)
    except RecursionError:
        raise InputError(f"the JSON is nested deeper than the limit of {MAX_DEPTH}") from None
    except ValueError as error:
        raise InputError(f"not JSON: {str(error).removeprefix('JSON is malformed: ')}") from None


def _parse(data: bytes) -> Any:
    try:
        return _decode(data)
    except (msgspec.DecodeError, UnicodeError):
        data = _ESCAPES.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], data)
        if b"NaN" in data:  # Python writes it for a missing number
            return _decode(json.dumps(json.loads(data, parse_constant=_missing)))
        return _decode(data.removeprefix(codecs.BOM_UTF8))


def _missing(constant: str) -> None:
    if constant != "NaN":
        raise ValueError(f"{constant} is not a number that can be used")


def _check_depth(document: Document | list[Any]) -> None:
    level: list[Any] = [document]
    for _ in range(MAX_DEPTH):
        children = (c for node in level for c in (node.values() if type(node) is dict else node))
        if not (level := [child for child in children if isinstance(child, dict | list)]):
            return
    raise InputError(f"the JSON is nested deeper than the limit of {MAX_DEPTH}")
