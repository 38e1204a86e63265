"""Avro, Protobuf and JSON Schema, by the schemas of a registry. It needs the schemas extra."""
