"""Records as confluent-kafka's serializers write them."""

import json

from confluent_kafka.schema_registry import SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, message_factory, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto

FORMATS = "Avro", "Protobuf", "JSON Schema"

_TYPES = {  # in Avro, in Protobuf and in JSON Schema
    str: ("string", "string", "string"),
    int: ("long", "int64", "integer"),
    float: ("double", "double", "number"),
    bool: ("boolean", "bool", "boolean"),
}
_SCALARS = "string", "bytes", "bool", "int32", "int64", "uint64", "float", "double"


def avro_record(name="Mail", /, **fields):
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


def proto_message(name="Mail", inner="", /, **fields):
    """A message's descriptor as text. A field's type may follow `optional` or `repeated`."""
    parts, n_optional = [f'name: "{name}"', inner], 0
    for number, (field, declared) in enumerate(fields.items(), 1):
        rule, _, kind = declared.rpartition(" ")
        more = f"type: TYPE_{kind.upper()}" if kind in _SCALARS else f'type_name: "{kind}"'
        if rule == "optional":
            more += f" proto3_optional: true oneof_index: {n_optional}"
            parts.append(f'oneof_decl {{ name: "_{field}" }}')
            n_optional += 1
        label = "LABEL_REPEATED" if rule == "repeated" else "LABEL_OPTIONAL"
        parts.append(f'field {{ name: "{field}" number: {number} label: {label} {more} }}')
    return f"{{ {' '.join(parts)} }}"


def proto_enum(name, *symbols):
    values = " ".join(f'value {{ name: "{s}" number: {n} }}' for n, s in enumerate(symbols))
    return f'enum_type {{ name: "{name}" {values} }}'


def proto_file(*messages, name="mail.proto", imports=()):
    """A proto3 file's descriptor, which protoc would make. `imports` are others."""
    pool = descriptor_pool.DescriptorPool()
    text = f'name: "{name}" package: "post" syntax: "proto3" '
    for each in imports:
        pool.AddSerializedFile(each.serialized_pb)
        text += f'dependency: "{each.name}" '
    text += " ".join(f"message_type {message}" for message in messages)
    return pool.AddSerializedFile(
        text_format.Parse(text, FileDescriptorProto()).SerializeToString()
    )


class Serializers:
    """Each method gives a function from a value to its framed bytes."""

    def __init__(self, url, **settings):
        self.client, self._n = SchemaRegistryClient({"url": url} | settings), 0

    def avro(self, schema, **settings):
        given = json.dumps(schema) if isinstance(schema, dict | list | str) else schema
        return self._bound(AvroSerializer(self.client, given, conf=_conf(settings)))

    def protobuf(self, descriptor):
        """For a message's descriptor, or for the first message of a file's."""
        first = next(iter(getattr(descriptor, "message_types_by_name", {}).values()), descriptor)
        message = message_factory.GetMessageClass(first)
        write = self._bound(ProtobufSerializer(message, self.client, _conf({})))
        return lambda value: write(message(**value))

    def json_schema(self, schema):
        return self._bound(JSONSerializer(json.dumps(schema), self.client, conf=_conf({})))

    def flat(self, form, **fields):
        """For objects whose fields have these Python types, and may each be missing."""
        types = {name: _TYPES[kind][FORMATS.index(form)] for name, kind in fields.items()}
        if form == "Avro":
            return self.avro(avro_record(**{n: ["null", kind] for n, kind in types.items()}))
        if form == "Protobuf":
            optional = {name: f"optional {kind}" for name, kind in types.items()}
            return self.protobuf(proto_file(proto_message(**optional)))
        properties = {name: {"type": [kind, "null"]} for name, kind in types.items()}
        return self.json_schema({"type": "object", "title": "Mail", "properties": properties})

    def _bound(self, serializer):
        self._n += 1
        context = SerializationContext(f"topic-{id(self)}-{self._n}", MessageField.VALUE, [])
        return lambda value: serializer(value, context)


def _conf(settings):
    return {"subject.name.strategy": topic_subject_name_strategy} | settings
