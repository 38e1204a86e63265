"""A label as the labels topic takes it: JSON, in a stream's own field names."""

from typing import Any

import msgspec

from streamnb.engine.documents import Document
from streamnb.engine.layout import Layout
from streamnb.models.classifier import AnyModel


def label_value(
    layout: Layout, model: AnyModel, id_: str, label: str | None, reporter: str,
    x: Any = None, text: str | None = None,
) -> bytes:  # fmt: skip
    """`x` is its message, if that is known, and `text` is to teach in place of one.

    The reporter is left out where a model would take it for a feature, and so for the whole record.
    """
    fields = {layout.id_field: id_, layout.label_field or model.label_field: label}
    if text is not None:
        fields[layout.text_fields[0]] = text
    by = layout.reporter_field
    is_feature = model.reads != "text" and (model.knows({by: 1}) or (type(x) is dict and by in x))
    if not is_feature:
        fields.setdefault(by, reporter)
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
