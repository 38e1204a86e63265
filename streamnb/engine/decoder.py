"""From a record's bytes to a message or a label, or else to a reject that names the cause."""

from streamnb.engine.content import Content, mail_record
from streamnb.engine.documents import Document, field, parse_object, without
from streamnb.engine.inline_labels import inline_label
from streamnb.engine.layout import Layout
from streamnb.engine.records import (
    MAX_KEY_BYTES,
    MAX_RECORD_BYTES,
    Label,
    Message,
    Record,
    Reject,
    id_text,
    position,
)
from streamnb.errors import InputError
from streamnb.mail import parser as mail
from streamnb.models.classifier import AnyModel
from streamnb.stats.reporters import reporter_name
from streamnb.wording import brief

_ABSENT = object()


class Decoder:
    def __init__(self, layout: Layout, model: AnyModel) -> None:
        self._layout, self._reads, self._read_label = layout, model.reads, model.read_label
        self._facts = model.facts
        self._label_field = layout.label_field or model.label_field
        not_features = {layout.id_field, self._label_field, *layout.ignored}
        self._content = Content(model, layout.text_fields, not_features, journalled=True)
        self._reporter_field = layout.heeded_reporter_field(model.has_reporters)
        if layout.values == "text" and model.facts:
            raise InputError("facts and tenants are fields, so values must be JSON or mail")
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

    def _message(self, record: Record) -> Message:
        value, kind = record.value or b"", self._layout.values
        if kind == "json" and not value.startswith(b"{") and self._reads != "fields":
            kind = "mail" if mail.is_mail(value) else kind
        _check(record, mail.MAX_BYTES if kind == "mail" else MAX_RECORD_BYTES)
        if kind != "json":
            x = mail_record(value, self._facts) if kind == "mail" else _utf8(value)
            return Message(self._id({}, record) or position(record), x, None, record)
        document = parse_object(value)
        label = field(document, self._label_field) if self._layout.inline_labels else None
        reporter = None if label is None else self._reporter(document)
        y, fault, by = inline_label(label, reporter, self._read_label)
        read = self._content.required(without(document, self._label_field) if fault else document)
        return Message(self._id(document, record) or position(record), read, y, record, fault, by)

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
        id_, x = self._id(document, record), self._content.of(document)
        if not id_ and (x is None or y is None):
            raise InputError(f"no id: a label names its message in {brief(layout.id_field)}")
        return Label(id_ or position(record), x, y, record, reporter_name(self._reporter(document)))

    def _reporter(self, document: Document) -> object:
        return field(document, self._reporter_field) if self._reporter_field else None

    def _id(self, document: Document, record: Record) -> str:
        if not self._layout.id_from_key:
            return id_text(field(document, self._layout.id_field))
        if not record.key:
            raise InputError("no id: ids are taken from keys, and the record has no key")
        return id_text(record.key.decode(errors="backslashreplace"))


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
