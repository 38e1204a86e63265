"""From records' bytes to messages or labels. A bad record gets a reject that names the cause."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from streamnb.engine.batch import Batch, ids_of
from streamnb.engine.content import Content, mail_record
from streamnb.engine.documents import Document, field, parse_object, plain_objects
from streamnb.engine.inline_labels import inline_labels
from streamnb.engine.layout import Layout
from streamnb.engine.parsed import Objects, once_each
from streamnb.engine.records import (
    MAX_KEY_BYTES,
    MAX_RECORD_BYTES,
    Label,
    Record,
    Records,
    Reject,
    position,
)
from streamnb.errors import InputError
from streamnb.mail import parser as mail
from streamnb.models.classifier import AnyModel
from streamnb.stats.reporters import reporter_name
from streamnb.wording import brief

_ABSENT = object()


class _Whole(NamedTuple):
    """A value that is no JSON, but is the message itself."""

    x: Any


class Decoder:
    def __init__(self, layout: Layout, model: AnyModel) -> None:
        self._layout, self._reads, self._read_label = layout, model.reads, model.read_label
        self._facts = model.facts
        self._label_field = layout.label_field or model.label_field
        ignored = layout.id_field, *layout.ignored
        self._content = Content(
            model, layout.text_fields, self._label_field, ignored, journalled=True
        )
        self._reporter_field = layout.heeded_reporter_field(model.has_reporters)
        if layout.values == "text" and model.facts:
            raise InputError("facts and tenants are fields, so values must be JSON or mail")
        if layout.values != "json" and model.reads == "fields":
            raise InputError(f"the {model.kind} model reads fields, so values must be JSON")

    def messages(self, records: Records) -> tuple[Batch, list[Reject]]:
        parsed, wholes = self._parsed(records, self._message_value)
        contents = list(self._content.of(parsed))
        for i, whole in wholes.items():
            contents[i] = whole.x
        xs = self._content.required(parsed, contents)
        labels, faults, reporters = inline_labels(
            parsed.column(self._label_field if self._layout.inline_labels else None),
            parsed.column(self._reporter_field),
            self._read_label,
        )
        batch = Batch(self._ids(parsed), xs, labels, records, faults, reporters)
        return batch.without(parsed.causes), parsed.rejects()

    def labels(self, records: Records) -> tuple[list[Label], list[Reject]]:
        parsed, _ = self._parsed(records, self._label_value)
        given = parsed.each(self._label_in, parsed.documents)
        try:
            ys = once_each(self._class_of, given)
        except InputError:
            ys = parsed.each(self._class_of, given)
        ids, xs = self._ids(parsed), self._content.of(parsed)
        rows = ids, xs, ys, records, parsed.column(self._reporter_field)
        return list(filter(None, parsed.each(self._label, *rows))), parsed.rejects()

    def _parsed(self, records: Records, parse: Any) -> tuple[Objects, dict[int, _Whole]]:
        parsed, keys, values = Objects(records, []), records.keys, records.values
        longest_key = max(map(len, filter(None, keys)), default=0)
        may_be_plain = self._layout.values == "json" and longest_key <= MAX_KEY_BYTES
        if may_be_plain and (found := plain_objects(values, MAX_RECORD_BYTES)):
            parsed.documents = found
            return parsed, {}
        mixed = parsed.each(parse, keys, values)
        parsed.documents = [each if type(each) is dict else {} for each in mixed]
        return parsed, {i: each for i, each in enumerate(mixed) if isinstance(each, _Whole)}

    def _message_value(self, key: bytes | None, value: bytes | None) -> Document | _Whole:
        kind = self._layout.values
        if kind == "json" and value and not value.startswith(b"{") and self._reads != "fields":
            kind = "mail" if mail.is_mail(value) else kind
        value = _checked(key, value, mail.MAX_BYTES if kind == "mail" else MAX_RECORD_BYTES)
        if kind == "json":
            return parse_object(value)
        return _Whole(mail_record(value, self._facts) if kind == "mail" else _utf8(value))

    def _label_value(self, key: bytes | None, value: bytes | None) -> Document:
        value = _checked(key, value, MAX_RECORD_BYTES)
        if self._layout.values != "json" and not value.lstrip().startswith(b"{"):
            return {self._label_field: _utf8(value)}
        return parse_object(value)

    def _label_in(self, document: Document) -> object:
        label = field(document, self._label_field, _ABSENT)
        if label is _ABSENT and not self._layout.label_field:  # a network's labels may say either
            label = document.get("label", _ABSENT)
        if label is _ABSENT:
            raise InputError(f"no label: the record has no {brief(self._label_field)} field")
        return label

    def _class_of(self, label: object) -> Any:
        return None if label is None else self._read_label(label)

    def _label(self, id_: str, x: Any, y: Any, record: Record, reporter: object) -> Label:
        if (x is None or y is None) and id_ == position(record):
            raise InputError(f"no id: a label names its message in {brief(self._layout.id_field)}")
        return Label(id_, x, y, record, None if reporter is None else reporter_name(reporter))

    def _ids(self, parsed: Objects) -> Sequence[str]:
        if self._layout.id_from_key:
            given = parsed.each(_key_as_id, parsed.records.keys)
        else:
            given = parsed.column(self._layout.id_field)
        return ids_of(parsed, given, lambda: list(map(position, parsed.records)))


def _key_as_id(key: bytes | None) -> str:
    if not key:
        raise InputError("no id: ids are taken from keys, and the record has no key")
    return key.decode(errors="backslashreplace")


def _checked(key: bytes | None, value: bytes | None, limit: int) -> bytes:
    """A record's value, if it is of a size and a kind to be read at all."""
    if value is None:
        raise InputError("a tombstone: the record has no value")
    if len(value) > limit:
        raise InputError(f"too large: {len(value):,} bytes, and the limit is {limit:,}")
    if key and len(key) > MAX_KEY_BYTES:
        raise InputError(f"the key is larger than the limit of {MAX_KEY_BYTES:,} bytes")
    if value.startswith((b"Obj\x01", b"\x00")) and len(value) >= 5:
        raise InputError(
            "an Avro container file, which streamnb does not read"
            if value[0]
            else "Schema Registry framing (Avro, Protobuf or JSON Schema), which streamnb does not "
            f"read; the schema id is {int.from_bytes(value[1:5], 'big')}"
        )
    return value


def _utf8(value: bytes) -> str:
    try:
        return value.decode("utf-8-sig")
    except UnicodeError:
        raise InputError("no text: the bytes are not UTF-8") from None
