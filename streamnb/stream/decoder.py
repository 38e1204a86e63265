"""From a record's bytes to a message or a label, or else to a reject that names the cause."""

from typing import Any

import msgspec

from streamnb.core import checks
from streamnb.core.checks import Fields
from streamnb.core.model import AnyModel
from streamnb.errors import InputError, brief
from streamnb.stream.documents import Document, field, flattened, json_type, parse_object
from streamnb.stream.layout import Layout
from streamnb.stream.records import Label, Message, Record, Reject, position
from streamnb.text import mail
from streamnb.text.characters import joined

MAX_RECORD_BYTES = 1_000_000  # just under Kafka's own default, so such a record can be copied
MAX_KEY_BYTES = 4096
MAX_ID_LENGTH = 1024

# These bound a lesson, and what a model keeps of one value.
MAX_FEATURES = 2000
MAX_FEATURE_BYTES = 20_000
MAX_VALUE_LENGTH = 1000

_ABSENT = object()


class Decoder:
    def __init__(self, layout: Layout, model: AnyModel, journalled: bool = True) -> None:
        self._journalled = journalled  # then a lesson must fit in a record
        self._layout, self._reads, self._read_label = layout, model.reads, model.read_label
        self._label_field = layout.label_field or model.label_field
        self._variables = model.variables
        self._not_features = {layout.id_field, self._label_field, *layout.ignored}
        if layout.values != "json" and model.reads == "fields":
            raise InputError(f"the {model.kind} model reads fields, so values must be JSON")

    def message(self, record: Record) -> Message | Reject:
        try:
            return self._message(record)
        except InputError as error:
            return Reject(record, str(error))

    def label(self, record: Record) -> Label | Reject:
        try:
            return self._label(record)
        except InputError as error:
            return Reject(record, str(error))

    def message_in(self, document: Document, record: Record) -> Message:
        """The message in a parsed record. Raises `InputError` if there is none."""
        x = self._content(document)
        if x is None and self._reads == "text":
            fields = " or ".join(map(brief, self._layout.text_fields))
            raise InputError(f"no text: the record has no {fields} field")
        label = field(document, self._label_field) if self._layout.inline_labels else None
        y = None if label is None else self._read_label(label)
        return Message(
            self._id(document, record) or position(record), {} if x is None else x, y, record
        )

    def _message(self, record: Record) -> Message:
        value, kind = record.value or b"", self._layout.values
        if kind == "json" and not value.startswith(b"{") and self._reads != "fields":
            kind = "mail" if mail.is_mail(value) else kind
        _check(record, mail.MAX_BYTES if kind == "mail" else MAX_RECORD_BYTES)
        if kind == "json":
            return self.message_in(parse_object(value), record)
        text = mail_text(value) if kind == "mail" else _utf8(value)
        return Message(self._id({}, record) or position(record), text, None, record)

    def _label(self, record: Record) -> Label:
        _check(record, MAX_RECORD_BYTES)
        layout, value = self._layout, record.value or b""
        if layout.values != "json" and not value.lstrip().startswith(b"{"):
            document: Document = {self._label_field: _utf8(value)}
        else:
            document = parse_object(value)
        label = field(document, self._label_field, _ABSENT)
        if label is _ABSENT and not layout.label_field:  # a network's labels may say either
            label = document.get("label", _ABSENT)
        if label is _ABSENT:
            raise InputError(f"no label: the record has no {brief(self._label_field)} field")
        y = None if label is None else self._read_label(label)
        id_, x = self._id(document, record), self._content(document)
        if not id_ and (x is None or y is None):
            raise InputError(f"no id: a label names its message in {brief(layout.id_field)}")
        return Label(id_ or position(record), x, y, record)

    def _content(self, document: Document) -> str | Fields | None:
        if self._reads == "fields":
            return self._features(document) or None
        text = self._text(document)
        return (
            (self._features(document) or None) if text is None and self._reads != "text" else text
        )

    def _text(self, document: Document) -> str | None:
        texts = []
        for name in self._layout.text_fields:
            value = field(document, name)
            if isinstance(value, str):
                texts.append(value)
            elif value is not None and self._reads == "text":
                raise InputError(f"no text: {brief(name)} holds {json_type(value)}")
        return "\n".join(texts) if texts else None

    def _features(self, document: Document) -> Fields:
        items: Any = (
            flattened(document) if dict in map(type, document.values()) else document.items()
        )
        skipped, only = self._not_features, self._variables
        x = checks.fields(
            {n: v for n, v in items if n not in skipped and (only is None or n in only)}
        )
        size = len(msgspec.msgpack.encode(x))
        if self._journalled and (len(x) > MAX_FEATURES or size > MAX_FEATURE_BYTES):
            raise InputError(
                f"too large: {len(x):,} features in {size:,} bytes, and the limits are "
                f"{MAX_FEATURES:,} and {MAX_FEATURE_BYTES:,}"
            )
        for name, value in x.items() if size > MAX_VALUE_LENGTH else ():
            if max(len(str(name)), len(str(value))) > MAX_VALUE_LENGTH:
                raise InputError(
                    f"the feature {brief(name)} is over {MAX_VALUE_LENGTH:,} characters long; "
                    "leave it out with --ignore-field"
                )
        return x

    def _id(self, document: Document, record: Record) -> str:
        """The record's id as text, so that 7 and "7" are one id. It is empty if there is none."""
        if not self._layout.id_from_key:
            value = field(document, self._layout.id_field)
        elif record.key:
            value = record.key.decode(errors="backslashreplace")
        else:
            raise InputError("no id: ids are taken from keys, and the record has no key")
        if not isinstance(value, str):
            if value is None:
                return ""
            if isinstance(value, bool | list | dict):
                raise InputError(f"an id must be text or a number, got {json_type(value)}")
            value = checks.spelled(value)
        if len(value) > MAX_ID_LENGTH:
            raise InputError(f"the id is longer than the limit of {MAX_ID_LENGTH:,} characters")
        return value


def mail_text(raw: bytes) -> str:
    """One text, which a model reads just as it does the fields of `parse_mail`."""
    return joined(mail.parse_mail(raw))


def _check(record: Record, limit: int) -> None:
    """That a record's value is of a size and a kind to be read at all."""
    value = record.value
    if value is None:
        raise InputError("a tombstone: the record has no value")
    if len(value) > limit:
        raise InputError(f"too large: {len(value):,} bytes, and the limit is {limit:,}")
    if record.key and len(record.key) > MAX_KEY_BYTES:
        raise InputError(f"the key is larger than the limit of {MAX_KEY_BYTES:,} bytes")
    if value.startswith((b"Obj\x01", b"\x00")) and len(value) >= 5:
        raise InputError(
            "an Avro container file, which streamnb does not read"
            if value[0]
            else "Schema Registry framing (Avro, Protobuf or JSON Schema), which streamnb does not "
            f"read; the schema id is {int.from_bytes(value[1:5], 'big')}"
        )


def _utf8(value: bytes) -> str:
    try:
        return value.decode("utf-8-sig")
    except UnicodeError:
        raise InputError("no text: the bytes are not UTF-8") from None
