"""Avro, read by fastavro under the writer's schema.

fastavro recurses without a limit, and makes millions of items that take no bytes if a few bytes ask
for them. So it is given a copy of the schema under which neither can happen. That copy also has
logical types of our own, whose readers give values as JSON has them.
"""

import json
import uuid
from collections.abc import Callable, Mapping
from io import BytesIO
from typing import Any

import fastavro
from fastavro.read import LOGICAL_READERS

from streamnb.engine.documents import MAX_DEPTH
from streamnb.engine.framing import HEAD_BYTES, Role
from streamnb.errors import InputError
from streamnb.service.schemas import values

_OURS = "streamnb"  # a logical type, whose schema holds the function that reads it
_DECIMAL = "unchecked-decimal"


def _converted(data: Any, schema: Any, _: object) -> Any:
    return schema[_OURS](data)


for _type in ("null", "bytes", "fixed", "float", "double"):
    LOGICAL_READERS[f"{_type}-{_OURS}"] = _converted


class AvroReader:
    """`references` are the schemas that it names, each after those that it names itself."""

    def __init__(self, schema: str, references: Mapping[str, str]) -> None:
        self._named: dict[str, Any] = {}
        self._copies: dict[tuple[str, int], Any] = {}
        for text in dict.fromkeys([*references.values(), schema]):
            parsed = fastavro.parse_schema(json.loads(text, object_hook=_plain), self._named)
        is_raw = parsed in ("bytes", {"type": "bytes"})  # serializers give that no length
        self._schema = None if is_raw else fastavro.parse_schema(self._safe(parsed, 0))

    def __call__(self, framed: bytes, _: Role) -> Any:
        if self._schema is None:
            return framed[HEAD_BYTES:]
        stream = BytesIO(framed)
        stream.seek(HEAD_BYTES)
        try:
            value = fastavro.schemaless_reader(stream, self._schema)
        except InputError:
            raise
        except UnicodeError:
            raise InputError("damaged Avro: a string is not UTF-8") from None
        except (EOFError, ValueError, IndexError, OverflowError):
            raise InputError("damaged Avro: it is cut short, or does not fit its schema") from None
        if stream.tell() < len(framed):
            raise InputError("damaged Avro: bytes are left over after its schema's last field")
        return value

    def _safe(self, schema: Any, depth: int) -> Any:
        """The copy, for a value that lies inside `depth` others."""
        if isinstance(schema, list):
            return [self._safe(branch, depth) for branch in schema]
        if isinstance(schema, str):
            schema = self._named.get(schema, {"type": schema})
        kind = schema["type"]
        if kind in ("record", "error", "array", "map") and depth >= MAX_DEPTH:
            return _refused(f"the Avro is nested deeper than the limit of {MAX_DEPTH}")
        if kind == "map":
            return {"type": kind, "values": self._safe(schema["values"], depth + 1)}
        if kind == "array":
            items = self._safe(schema["items"], depth + 1)
            empty = _refused("an Avro array has items of a type that holds nothing")
            return {"type": kind, "items": empty if items == "null" else items}
        if kind in ("record", "error", "enum", "fixed"):
            return self._safe_named(schema, depth)
        return _scalar(schema) if kind in ("bytes", "float", "double") else kind

    def _safe_named(self, schema: dict[str, Any], depth: int) -> Any:
        """A type has a copy for each depth at which it occurs, so none contains itself.

        One that takes no bytes becomes null.
        """
        if (place := (schema["name"], depth)) in self._copies:
            return self._copies[place]
        name = self._copies[place] = f"T{len(self._copies)}"
        if schema["type"] == "enum":
            return {"type": "enum", "name": name, "symbols": schema["symbols"]}
        if schema["type"] == "fixed":
            if schema["size"] > 0:
                return _scalar(schema) | {"name": name, "size": schema["size"]}
        else:
            fields = [
                {"name": field["name"], "type": self._safe(field["type"], depth + 1)}
                for field in schema["fields"]
            ]
            if any(field["type"] != "null" for field in fields):
                return {"type": "record", "name": name, "fields": fields}
        self._copies[place] = "null"
        return "null"


def _plain(part: dict[str, Any]) -> dict[str, Any]:
    """Registries take defaults and precisions that fastavro refuses, and reading needs neither."""
    part.pop("default", None)
    if part.get("logicalType") == "decimal":
        part["logicalType"] = _DECIMAL
    return part


def _scalar(schema: dict[str, Any]) -> dict[str, Any]:
    kind, logical = schema["type"], schema.get("logicalType")
    if kind in ("float", "double"):
        return _read_by(values.single if kind == "float" else values.double, kind)
    if logical == _DECIMAL:
        scale = int(schema.get("scale", 0))
        return _read_by(lambda data: values.decimal(data, scale), kind)
    if logical == "uuid" and schema.get("size") == 16:
        return _read_by(lambda data: str(uuid.UUID(bytes=data)), kind)
    return _read_by(values.text, kind)


def _read_by(convert: Callable[[Any], Any], kind: str) -> dict[str, Any]:
    return {"type": kind, "logicalType": _OURS, _OURS: convert}


def _refused(cause: str) -> dict[str, Any]:
    def refuse(_: None) -> None:
        raise InputError(cause)

    return _read_by(refuse, "null")
