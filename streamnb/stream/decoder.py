"""From a record's bytes to a message or a label, or else to a reject that names the cause."""

import codecs
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from streamnb.core.model import AnyModel
from streamnb.errors import InputError, brief
from streamnb.stream.layout import Layout
from streamnb.stream.records import Label, Message, Record, Reject

MAX_RECORD_BYTES = 1_000_000  # just under Kafka's own default, so such a record can be copied
MAX_KEY_BYTES = 4096
MAX_ID_LENGTH = 1024
MAX_DEPTH = 64

Document = dict[str, Any]
T = TypeVar("T")

_ABSENT = object()
_decode_json = msgspec.json.Decoder().decode


class Decoder:
    def __init__(self, layout: Layout, model: AnyModel) -> None:
        self._layout = layout
        self._as_class = model.as_class

    def message(self, record: Record) -> Message | Reject:
        return _or_reject(self._message, record)

    def label(self, record: Record) -> Label | Reject:
        return _or_reject(self._label, record)

    def message_in(self, document: Document, record: Record) -> Message:
        """The message in a parsed record. Raises `InputError` if there is none."""
        layout = self._layout
        text = self._text(document)
        if text is None:
            fields = " or ".join(map(brief, layout.text_fields))
            raise InputError(f"no text: the record has no {fields} field")
        label = _field(document, layout.label_field) if layout.inline_labels else None
        y = None if label is None else self._as_class(label)
        return Message(self._id(document, record) or _position(record), text, y, record)

    def _message(self, record: Record) -> Message:
        value = _value(record)
        if self._layout.values == "text":
            return Message(self._id({}, record) or _position(record), _utf8(value), None, record)
        return self.message_in(parse_object(value), record)

    def _label(self, record: Record) -> Label:
        layout, value = self._layout, _value(record)
        if layout.values == "text" and not value.lstrip().startswith(b"{"):
            document: Document = {layout.label_field: _utf8(value)}
        else:
            document = parse_object(value)
        label = _field(document, layout.label_field, _ABSENT)
        if label is _ABSENT:
            raise InputError(f"no label: the record has no {brief(layout.label_field)} field")
        y = None if label is None else self._as_class(label)
        id_, text = self._id(document, record), self._text(document)
        if not id_ and (text is None or y is None):
            raise InputError(f"no id: a label names its message in {brief(layout.id_field)}")
        return Label(id_ or _position(record), text, y, record)

    def _text(self, document: Document) -> str | None:
        texts = []
        for name in self._layout.text_fields:
            value = _field(document, name)
            if isinstance(value, str):
                texts.append(value)
            elif value is not None:
                raise InputError(f"no text: {brief(name)} holds {_json_type(value)}")
        return "\n".join(texts) if texts else None

    def _id(self, document: Document, record: Record) -> str:
        """The record's id as text, so that 7 and "7" are one id. It is empty if there is none."""
        if not self._layout.id_from_key:
            value = _field(document, self._layout.id_field)
        elif record.key:
            value = record.key.decode(errors="backslashreplace")
        else:
            raise InputError("no id: ids are taken from keys, and the record has no key")
        if not isinstance(value, str):
            if value is None:
                return ""
            if isinstance(value, bool | list | dict):
                raise InputError(f"an id must be text or a number, got {_json_type(value)}")
            value = str(value).removesuffix(".0")
        if len(value) > MAX_ID_LENGTH:
            raise InputError(f"the id is longer than the limit of {MAX_ID_LENGTH:,} characters")
        return value


def parse_object(data: bytes) -> Document:
    """The JSON object in `data`. Raises `InputError` if there is none."""
    try:
        document = _decode_json(data.removeprefix(codecs.BOM_UTF8))
    except RecursionError:
        raise InputError(f"the JSON is nested deeper than the limit of {MAX_DEPTH}") from None
    except msgspec.DecodeError as error:
        raise InputError(f"not JSON: {str(error).removeprefix('JSON is malformed: ')}") from None
    if not isinstance(document, dict):
        raise InputError(f"not a JSON object, but {_json_type(document)}")
    if data.count(b"{") + data.count(b"[") > MAX_DEPTH and _too_deep(document):
        raise InputError(f"the JSON is nested deeper than the limit of {MAX_DEPTH}")
    return document


def _too_deep(document: Document) -> bool:
    level: list[Any] = [document]
    for _ in range(MAX_DEPTH):
        children = (c for node in level for c in (node.values() if type(node) is dict else node))
        level = [child for child in children if isinstance(child, dict | list)]
    return bool(level)


def _or_reject(decode: Callable[[Record], T], record: Record) -> T | Reject:
    try:
        return decode(record)
    except InputError as error:
        return Reject(record, str(error))


def _value(record: Record) -> bytes:
    """A record's value, if it is of a size and a kind to be read at all."""
    value = record.value
    if value is None:
        raise InputError("a tombstone: the record has no value")
    if len(value) > MAX_RECORD_BYTES:
        raise InputError(f"too large: {len(value):,} bytes, and the limit is {MAX_RECORD_BYTES:,}")
    if record.key and len(record.key) > MAX_KEY_BYTES:
        raise InputError(f"the key is larger than the limit of {MAX_KEY_BYTES:,} bytes")
    if value.startswith(b"Obj\x01"):
        raise InputError("an Avro container file, which streamnb does not read")
    if value.startswith(b"\x00") and len(value) > 5:
        raise InputError(
            "Schema Registry framing (Avro, Protobuf or JSON Schema), which streamnb does not "
            f"read; the schema id is {int.from_bytes(value[1:5], 'big')}"
        )
    return value


def _utf8(value: bytes) -> str:
    try:
        return value.decode("utf-8-sig")
    except UnicodeError:
        raise InputError("no text: the bytes are not UTF-8") from None


def _field(document: Document, name: str, default: object = None) -> Any:
    if name in document:
        return document[name]
    outer, dot, rest = name.partition(".")
    inner = document.get(outer) if dot else None
    return _field(inner, rest, default) if isinstance(inner, dict) else default


def _position(record: Record) -> str:
    return f"{record.topic}:{record.partition}:{record.offset}"


def _json_type(value: object) -> str:
    names = {dict: "an object", list: "an array", str: "a string", bool: "a boolean"}
    return "null" if value is None else names.get(type(value), "a number")
