"""A Protobuf message as a JSON object, with its fields' names as they are declared.

A field that can tell that it is unset is then null. A plain proto3 field cannot, as a default is
not sent, so what that means depends on the record:

- In a message it is a value, such as a feature of 0. But it is no label, or every message that has
  none would teach the class `false`.
- In a label it is the label or the id. But it is no text or feature, or a label that carries none
  would teach on an empty message.
"""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor

from streamnb.engine.framing import Role
from streamnb.errors import InputError
from streamnb.service.schemas import values

Convert = Callable[[Any], Any]

_NO_CLASS = re.compile(r"(.*_)?(UNSPECIFIED|UNKNOWN|UNDEFINED|UNSET)")


def converter(descriptor: Any, role: Role | None, prefix: str = "") -> Convert:
    """Without a role, as in a list, only the fields that were sent are given."""
    if descriptor.file.name == "google/protobuf/wrappers.proto":
        unwrap = _converter_of(descriptor.fields[0], None, prefix)
        return lambda wrapper: unwrap(wrapper.value)
    return _WELL_KNOWN.get(descriptor.full_name) or _Message(descriptor, role, prefix)


class _Message:
    """It looks at its fields only when first called, since a message may contain its own type."""

    def __init__(self, descriptor: Any, role: Role | None, prefix: str) -> None:
        self._descriptor, self._role, self._prefix = descriptor, role, prefix

    def __call__(self, message: Any) -> dict[str, Any]:
        document, fields = self._unset.copy(), self._fields
        for field, value in message.ListFields():
            if known := fields.get(field):  # and no extension
                document[known[0]] = known[1](value)
        return document

    @cached_property
    def _fields(self) -> dict[Any, tuple[str, Convert]]:
        return {field: (field.name, self._converter(field)) for field in self._descriptor.fields}

    @cached_property
    def _unset(self) -> dict[str, Any]:
        if not (role := self._role):
            return {}
        return {field.name: self._default(field, role) for field in self._descriptor.fields}

    def _converter(self, field: Any) -> Convert:
        path = self._prefix + field.name
        if field.message_type and field.message_type.GetOptions().map_entry:
            each = _converter_of(field.message_type.fields_by_name["value"], None, "")
            return lambda entries: {_map_key(key): each(entries[key]) for key in sorted(entries)}
        if field.is_repeated:
            each = _converter_of(field, None, "")
            return lambda items: list(map(each, items))
        convert = _converter_of(field, self._role, f"{path}.")
        if self._role and path in self._role.label_fields:
            return lambda label: _label(convert(label), field)
        return convert

    def _default(self, field: Any, role: Role) -> Any:
        if field.has_presence or field.is_repeated:
            return None
        path = self._prefix + field.name
        counts = path == role.id_field or role.is_label == (path in role.label_fields)
        return self._fields[field][1](field.default_value) if counts else None


def _converter_of(field: Any, role: Role | None, prefix: str) -> Convert:
    if field.message_type:
        return converter(field.message_type, role, prefix)
    if field.enum_type:
        return _enum_names(field.enum_type).get
    return _SCALARS.get(field.type, _same)


def _enum_names(enum: Any) -> dict[int, str]:
    """By the style guide, the value `SPAM` of `MailLabel` is declared as `MAIL_LABEL_SPAM`."""
    prefix = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", enum.name).upper() + "_"
    names = {value.number: value.name for value in reversed(enum.values)}
    if all(name.startswith(prefix) for name in names.values()):
        return {number: name.removeprefix(prefix) for number, name in names.items()}
    return names


def _label(label: Any, field: Any) -> Any:
    if field.enum_type and label:
        return None if _NO_CLASS.fullmatch(label) else label
    return None if label == "" else label


def _map_key(key: str | int | bool) -> str:
    return str(key).lower() if type(key) is bool else str(key)


def _same(value: Any) -> Any:
    return value


def _string(value: str | bytes) -> str:
    """proto2 lets a string hold any bytes."""
    return value if isinstance(value, str) else values.text(value)


def _milliseconds(time: Any) -> Any:
    return time.seconds * 1000 + round(time.nanos / 1e6)


def _json(message: Any) -> Any:
    try:
        return json_format.MessageToDict(message)
    except (ValueError, json_format.Error):
        raise InputError("a google.protobuf.Value holds a number that JSON cannot") from None


_SCALARS: dict[int, Convert] = {
    FieldDescriptor.TYPE_STRING: _string,
    FieldDescriptor.TYPE_BYTES: values.text,
    FieldDescriptor.TYPE_FLOAT: values.single,
    FieldDescriptor.TYPE_DOUBLE: values.double,
}
_WELL_KNOWN: dict[str, Convert] = {
    "google.protobuf.Timestamp": _milliseconds,
    "google.protobuf.Duration": _milliseconds,
    "google.protobuf.Struct": _json,
    "google.protobuf.Value": _json,
    "google.protobuf.ListValue": _json,
    "confluent.type.Decimal": lambda number: values.decimal(number.value, number.scale),
}
