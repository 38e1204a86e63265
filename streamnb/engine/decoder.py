"""From records' bytes to messages or labels. A bad record gets a reject that names the cause."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from streamnb.engine import framing
from streamnb.engine.batch import Batch, ids_of
from streamnb.engine.content import Content, mail_record
from streamnb.engine.documents import Document, as_object, field, parse_object, plain_objects
from streamnb.engine.framing import Role, Schemas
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
    id_text,
    position,
)
from streamnb.errors import InputError
from streamnb.mail import parser as mail
from streamnb.models.classifier import AnyModel
from streamnb.stats.reporters import reporter_name
from streamnb.wording import brief

_ABSENT = object()
_LIMITS = {"json": MAX_RECORD_BYTES, "text": MAX_RECORD_BYTES, "mail": mail.MAX_BYTES}


class _Whole(NamedTuple):
    """A value that is no JSON, but is the message itself."""

    x: Any


class Decoder:
    """With `schemas` it reads framed records too, and lets their `RegistryError` through."""

    def __init__(self, layout: Layout, model: AnyModel, schemas: Schemas | None = None) -> None:
        self._layout, self._reads, self._read_label = layout, model.reads, model.read_label
        self._facts, self._schemas = model.facts, schemas
        self._label_field = layout.label_field or model.label_field
        ignored = layout.id_field, *layout.ignored
        self._content = Content(
            model, layout.text_fields, self._label_field, ignored, journalled=True
        )
        self._reporter_field = layout.heeded_reporter_field(model.has_reporters)
        either = (self._label_field, *([] if layout.label_field else ["label"]))
        self._as_message = Role((self._label_field,), layout.id_field)
        self._as_label = Role(either, layout.id_field, is_label=True)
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
        keys = self._plain_keys(records)
        batch = Batch(self._ids(parsed, keys), xs, labels, records, faults, reporters, keys)
        return batch.without(parsed.causes), parsed.rejects()

    def lone_message(self, value: bytes) -> tuple[str, Any]:
        """The id, which may be empty, and the content of a message in JSON that has no key.

        The content is `None` if it has none. For anything else that is odd, it raises `InputError`.
        """
        document = parse_object(_checked(None, value, MAX_RECORD_BYTES))
        return id_text(field(document, self._layout.id_field)), self._content.of_one(document)

    def labels(self, records: Records) -> tuple[list[Label], list[Reject]]:
        parsed, _ = self._parsed(records, self._label_value)
        given = parsed.each(self._label_in, parsed.documents)
        try:
            ys = once_each(self._class_of, given)
        except InputError:
            ys = parsed.each(self._class_of, given)
        keys = self._plain_keys(records)
        ids, xs = self._ids(parsed, keys), self._content.of(parsed)
        rows = ids, xs, ys, records, parsed.column(self._reporter_field), keys
        return list(filter(None, parsed.each(self._label, *rows))), parsed.rejects()

    def _parsed(self, records: Records, parse: Any) -> tuple[Objects, dict[int, _Whole]]:
        if self._schemas:
            self._schemas.fetch(framing.schema_ids(records))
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
        if self._schemas and value and framing.is_framed(value):
            said = self._schemas.read(_checked(key, value, _LIMITS[kind]), self._as_message)
            if not isinstance(said, str | bytes):
                return as_object(said)
            value = _bare(said)
        if kind == "json" and value and not value.startswith(b"{") and self._reads != "fields":
            kind = "mail" if mail.is_mail(value) else kind
        value = _unframed(_checked(key, value, _LIMITS[kind]))
        if kind == "json":
            return self._object(value)
        return _Whole(mail_record(value, self._facts) if kind == "mail" else _utf8(value))

    def _label_value(self, key: bytes | None, value: bytes | None) -> Document:
        value = _checked(key, value, MAX_RECORD_BYTES)
        if self._schemas and framing.is_framed(value):
            said = self._schemas.read(value, self._as_label)
            if not isinstance(said, str | bytes):
                return as_object(said)
            value = _bare(said)
        value = _unframed(value)
        if self._layout.values != "json" and not value.lstrip().startswith(b"{"):
            return {self._label_field: _utf8(value)}
        return self._object(value)

    def _object(self, value: bytes) -> Document:
        try:
            return parse_object(value)
        except InputError as error:
            if self._schemas and not value.startswith(b"{"):
                raise InputError(f"{error}; {framing.NO_HEADERS}") from None
            raise

    def _label_in(self, document: Document) -> object:
        label = field(document, self._label_field, _ABSENT)
        if label is _ABSENT and not self._layout.label_field:  # a network's labels may say either
            label = document.get("label", _ABSENT)
        if label is _ABSENT:
            raise InputError(f"no label: the record has no {brief(self._label_field)} field")
        return label

    def _class_of(self, label: object) -> Any:
        return None if label is None else self._read_label(label)

    def _label(
        self, id_: str, x: Any, y: Any, record: Record, reporter: object, key: bytes | None
    ) -> Label:
        if type(x) is dict and x.keys() == {self._layout.reporter_field}:
            x = None  # who gave a label is no record to learn, whatever features the model has
        if (x is None or y is None) and id_ == position(record):
            raise InputError(f"no id: a label names its message in {brief(self._layout.id_field)}")
        return Label(id_, x, y, record, None if reporter is None else reporter_name(reporter), key)

    def _plain_keys(self, records: Records) -> list[bytes | None]:
        schemas = self._schemas
        return framing.plain_keys(schemas, records.keys) if schemas else [None] * len(records)

    def _ids(self, parsed: Objects, plain_keys: list[bytes | None]) -> Sequence[str]:
        if self._layout.id_from_key:
            given = parsed.each(_key_as_id, parsed.records.keys, plain_keys)
        else:
            given = parsed.column(self._layout.id_field)
        return ids_of(parsed, given, lambda: list(map(position, parsed.records)))


def _key_as_id(key: bytes | None, plain: bytes | None) -> str:
    if not key:
        raise InputError("no id: ids are taken from keys, and the record has no key")
    return (plain or key).decode(errors="backslashreplace")


def _checked(key: bytes | None, value: bytes | None, limit: int) -> bytes:
    """A record's value, if it is of a size to be read at all."""
    if value is None:
        raise InputError("a tombstone: the record has no value")
    if len(value) > limit:
        raise InputError(f"too large: {len(value):,} bytes, and the limit is {limit:,}")
    if key and len(key) > MAX_KEY_BYTES:
        raise InputError(f"the key is larger than the limit of {MAX_KEY_BYTES:,} bytes")
    return value


def _bare(said: str | bytes) -> bytes:
    """A framed string stands for the value that it holds."""
    return said.encode() if isinstance(said, str) else said


def _unframed(value: bytes) -> bytes:
    if value.startswith((b"Obj\x01", b"\x00")) and len(value) >= 5:
        raise InputError(
            "an Avro container file, which streamnb does not read"
            if value[0]
            else "Schema Registry framing (Avro, Protobuf or JSON Schema), which needs "
            f"serve --schema-registry URL; the schema id is {framing.schema_id(value)}"
        )
    return value


def _utf8(value: bytes) -> str:
    try:
        return value.decode("utf-8-sig")
    except UnicodeError:
        raise InputError("no text: the bytes are not UTF-8") from None
