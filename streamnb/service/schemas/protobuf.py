"""Protobuf, parsed by Google's library with the descriptors that the registry gives."""

import base64
from collections.abc import Callable, Mapping
from io import BytesIO
from operator import attrgetter
from typing import Any

import confluent_kafka.schema_registry.protobuf  # noqa: F401  it loads the well-known types
from confluent_kafka.schema_registry.serde import SchemaId
from confluent_kafka.serialization import SerializationError
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError

from streamnb.engine.framing import HEAD_BYTES, Role
from streamnb.errors import InputError
from streamnb.service.schemas.protobuf_fields import converter

_MOST_HEAD_BYTES = 100
_NO_SUCH_MESSAGE = "damaged Protobuf: its message indexes name no message of its schema"

_Parser = tuple[Callable[[bytes], Any], Callable[[Any], Any]]


class ProtobufReader:
    """Each schema is a file's descriptor in base64. `references` has those that it imports."""

    def __init__(self, schema: str, references: Mapping[str, str]) -> None:
        self._pool, self._added = descriptor_pool.DescriptorPool(), set[str]()
        self._file = self._add("", {**references, "": schema})
        self._parsers: dict[tuple[bytes, Role], _Parser] = {}

    def __call__(self, framed: bytes, role: Role) -> Any:
        """The id is followed by a count and that many indexes, which as a rule take a byte each."""
        start = HEAD_BYTES + 1 + sum(framed[HEAD_BYTES : HEAD_BYTES + 1]) // 2
        if not (parser := self._parsers.get(usual := (framed[:start], role))):
            descriptor, end = self._message(framed)
            parse = message_factory.GetMessageClass(descriptor).FromString
            is_raw = descriptor.full_name == "google.protobuf.BytesValue"  # it is the whole value
            parser = parse, attrgetter("value") if is_raw else converter(descriptor, role)
            if end == start:
                self._parsers[usual] = parser
            start = end
        try:
            return parser[1](parser[0](framed[start:]))
        except (DecodeError, UnicodeError):
            raise InputError(
                "damaged Protobuf: it is cut short, nested too deep, or does not fit its schema"
            ) from None

    def _message(self, framed: bytes) -> tuple[Any, int]:
        """The descriptor that the indexes lead to, and where they end."""
        head, found = BytesIO(framed[:_MOST_HEAD_BYTES]), SchemaId("PROTOBUF")
        names, inside = [self._file.package], self._file.message_type
        try:
            found.from_bytes(head)
        except (EOFError, SerializationError):
            raise InputError(_NO_SUCH_MESSAGE) from None
        for index in found.message_indexes or ():
            if not 0 <= index < len(inside):
                raise InputError(_NO_SUCH_MESSAGE)
            names.append(inside[index].name)
            inside = inside[index].nested_type
        return self._pool.FindMessageTypeByName(".".join(filter(None, names))), head.tell()

    def _add(self, name: str, schemas: Mapping[str, str]) -> Any:
        """Put a file in the pool, after its imports. Well-known ones are not in the registry."""
        self._added.add(name)
        file = FileDescriptorProto.FromString(
            base64.b64decode(schemas[name])
            if name in schemas
            else descriptor_pool.Default().FindFileByName(name).serialized_pb
        )
        file.name = name or "(the schema)"
        for imported in file.dependency:
            if imported not in self._added:
                self._add(imported, schemas)
        self._pool.Add(file)
        return file
