"""A label as the labels topic takes it: JSON, in a stream's own field names."""

import msgspec

from streamnb.engine.documents import Document
from streamnb.engine.layout import Layout
from streamnb.models.classifier import AnyModel


def label_value(
    layout: Layout, model: AnyModel, id_: str, label: str | None, reporter: str, text: str | None
) -> bytes:
    """`text` is to teach in place of a message."""
    fields = {layout.id_field: id_, layout.label_field or model.label_field: label}
    if text is not None:
        fields[layout.text_fields[0]] = text
    fields.setdefault(layout.reporter_field, reporter)
    document: Document = {}
    for name in sorted(fields, key=lambda name: name.count(".")):
        _put(document, name, fields[name])
    return msgspec.json.encode(document)


def _put(document: Document, name: str, value: object) -> None:
    """Where `documents.field` finds it: nested, unless the outer name holds a value of its own."""
    outer, dot, rest = name.partition(".")
    if dot and isinstance(inner := document.setdefault(outer, {}), dict):
        _put(inner, rest, value)
    else:
        document[name] = value
