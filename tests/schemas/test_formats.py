"""What becomes of the values that confluent-kafka's serializers write."""

import json
import math
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, header_schema_id_serializer
from google.protobuf import struct_pb2, timestamp_pb2, wrappers_pb2
from hypothesis import given
from hypothesis import strategies as st

from streamnb import MixedNB, TextClassifier
from streamnb.engine.records import Message, Reject
from tests.engine.test_decoder import decode, decoded
from tests.registry import LocalRegistry
from tests.schemas.reading import decoder_of, framed, read
from tests.serializers import (
    FORMATS,
    Serializers,
    avro_record,
    proto_enum,
    proto_file,
    proto_message,
)

HERE = "in:2:5"  # the id of a record that has none
NOON = datetime(2024, 1, 1, 12, tzinfo=UTC)
MAIL = "From: a@b.example\nSubject: Hi\nContent-Type: text/plain; charset={}\n\nCafé at noon"

every_format = pytest.mark.parametrize("form", FORMATS)


def proto(write, inner="", **fields):
    return write.protobuf(proto_file(proto_message("Mail", inner, **fields)))


@every_format
@pytest.mark.parametrize(
    ("role", "value"),
    [
        ("message", {"id": 2**63 - 1, "text": "héllo 🎉", "label": False}),
        ("message", {"id": 0, "text": "", "label": None}),
        ("message", {"id": 1, "text": MAIL.format("utf-8")}),
        ("message", {"label": True}),
        ("label", {"id": 7, "label": False}),
        ("label", {"id": 7, "label": None}),
        ("label", {"text": "hi", "label": True}),
    ],
)
def test_a_record_is_read_as_its_json_is(registry, write, form, role, value):
    encoded = write.flat(form, id=int, text=str, label=bool)(value)
    assert read(registry, encoded, role) == decode(role, json.dumps(value).encode())


@every_format
def test_features_that_are_zero_stay_and_those_that_are_missing_go(registry, write, form):
    row = {"n": 0, "x": 0.0, "on": False, "gone": None, "label": "a"}
    encoded = write.flat(form, n=int, x=float, on=bool, gone=float, label=str)(row)
    assert read(registry, encoded, model=MixedNB()) == (HERE, {"n": 0, "x": 0, "on": False}, "a")


def test_avro_types(registry, write):
    def logical(kind, name, **more):
        return {"type": kind, "logicalType": name, **more}

    fields = {
        "id": (logical("bytes", "decimal", precision=30), Decimal(10**25 + 1)),
        "label": ({"type": "enum", "name": "Kind", "symbols": ["A", "B"]}, "B"),
        "again": ("Kind", "A"),
        "either": (["null", "int", avro_record("Inner", n="int")], {"n": 3}),
        "by": ({"type": "map", "values": "double"}, {"a": 1.5, "b": math.nan}),
        "small": ("float", 0.1),
        "raw": ("bytes", "é".encode()),
        "fix": ({"type": "fixed", "name": "Two", "size": 2}, b"\xff\xfe"),
        "price": (logical("bytes", "decimal", precision=9, scale=2), Decimal("-12.34")),
        "at": (logical("long", "timestamp-millis"), NOON),
        "never": (logical("long", "timestamp-micros"), 2**62),
        "day": (logical("int", "date"), date(1970, 1, 3)),
        "uuid": (logical("string", "uuid"), uuid.UUID(int=1)),
    }
    encode = write.avro(avro_record(**{name: kind for name, (kind, _) in fields.items()}))
    encoded = encode({name: value for name, (_, value) in fields.items()})
    x = {"again": "A", "either.n": 3, "by.a": 1.5, "small": 0.1, "raw": "é", "fix": "ÿþ"}
    x |= {"price": -12.34, "at": 1_704_110_400_000, "never": 2**62, "day": 2}
    x |= {"uuid": str(uuid.UUID(int=1))}
    assert read(registry, encoded, model=MixedNB()) == (str(10**25 + 1), x, "B")


def test_protobuf_types(registry, write):
    entry = proto_message("ByEntry", "options { map_entry: true }", key="int32", value="double")
    fields = {
        "id": ("uint64", 2**64 - 1),
        "snake_case": ("float", 0.1),
        "zero": ("int32", 0),
        "nan": ("double", math.nan),
        "size": ("Size", 0),
        "by": ("repeated ByEntry", {4: 1.5}),
        "tags": ("repeated string", []),
        "at": ("google.protobuf.Timestamp", NOON),
        "wrapped": ("google.protobuf.BoolValue", {"value": False}),
        "unset": ("google.protobuf.Int32Value", None),
        "free": ("google.protobuf.Struct", {"a": "b"}),
    }
    inner = f"{proto_enum('Size', 'SMALL', 'LARGE')} nested_type {entry}"
    message = proto_message("Mail", inner, **{name: kind for name, (kind, _) in fields.items()})
    known = [each.DESCRIPTOR for each in (struct_pb2, timestamp_pb2, wrappers_pb2)]
    encode = write.protobuf(proto_file(message, imports=known))
    encoded = encode({name: value for name, (_, value) in fields.items()})
    x = {"snake_case": 0.1, "zero": 0, "size": "SMALL", "by.4": 1.5, "at": 1_704_110_400_000}
    x |= {"wrapped": False, "free.a": "b"}
    assert read(registry, encoded, model=MixedNB()) == (str(2**64 - 1), x, None)


@pytest.mark.parametrize(
    ("kind", "label", "in_message", "in_label"),
    [
        ("string", "", None, None),
        ("optional string", "", None, None),
        ("bool", False, None, "false"),
        ("bool", True, "true", "true"),
        ("optional bool", False, "false", "false"),
        ("optional bool", None, None, None),
        ("int32", 0, None, "0"),
        ("Plain", "HAM", None, "HAM"),
        ("optional Plain", "HAM", "HAM", "HAM"),
        ("MailLabel", "MAIL_LABEL_UNSPECIFIED", None, None),
        ("optional MailLabel", "MAIL_LABEL_UNSPECIFIED", None, None),
        ("MailLabel", "MAIL_LABEL_SPAM", "SPAM", "SPAM"),
    ],
)
def test_a_proto3_default_is_a_class_only_where_it_was_meant(
    registry, write, kind, label, in_message, in_label
):
    enums = proto_enum("Plain", "HAM", "SPAM")
    enums += proto_enum("MailLabel", "MAIL_LABEL_UNSPECIFIED", "MAIL_LABEL_SPAM")
    encoded = proto(write, enums, id="int64", text="string", label=kind)({"label": label})
    assert read(registry, encoded, "message", TextClassifier()) == ("0", "", in_message)
    assert read(registry, encoded, "label", TextClassifier()) == ("0", None, in_label)


def test_a_proto3_label_in_its_message_s_type_carries_no_features(registry, write):
    encoded = proto(write, id="string", age="int32", label="string")({"id": "a", "label": "ill"})
    assert read(registry, encoded, "label", MixedNB()) == ("a", None, "ill")


def test_protobuf_indexes_nested_fields_and_imports(registry, write):
    shared = proto_file(proto_message("Verdict", is_spam="bool"), name="shared/verdict.proto")
    inner = proto_message("Inner", text="string", verdict="Verdict")
    many = [proto_message(f"Other{n}", n="int32") for n in range(70)]  # so an index takes two bytes
    file = proto_file(*many, proto_message("Outer", f"nested_type {inner}"), imports=[shared])
    encode = write.protobuf(file.message_types_by_name["Outer"].nested_types[0])
    values = [encode({"text": "hi", "verdict": {"is_spam": y}}) for y in (True, False)]
    values.append(values[0][:5] + b"\x02\x02\x08\x01")
    values.append(values[0][:5] + b"\x04\x02\x02")
    decoder = decoder_of(registry.url, label_field="verdict.is_spam")
    *found, other, none = decoded(decoder, "message", *values)
    assert [(each.x, each.label) for each in found] == [("hi", True), ("hi", None)]
    assert ("no 'text' field" in other.cause, "name no message" in none.cause) == (True, True)


def test_avro_references_that_share_one(registry, write):
    def refer(name, schema, *references):
        write.client.register_schema(name, Schema(json.dumps(schema), "AVRO", [*references]))
        return SchemaReference(name, name, 1)

    part = refer("post.Part", avro_record("post.Part", text="string"))
    head = refer("post.Head", avro_record("post.Head", subject="Part"), part)
    schema = json.dumps(avro_record("post.Mail", head="Head", body="post.Part"))
    encode = write.avro(Schema(schema, "AVRO", [head, part]))
    encoded = encode({"head": {"subject": {"text": "a"}}, "body": {"text": "b"}})
    fields = "head.subject.text", "body.text"
    assert read(registry, encoded, text_fields=fields) == (HERE, "a\nb", None)
    del registry.subjects["post.Part"]
    assert "refers to 'post.Part', which the registry does not have" in read(registry, encoded)


@pytest.mark.parametrize("charset", ["utf-8", "iso-8859-1", "gb18030"])
def test_a_raw_mail_in_bytes_keeps_its_charset(registry, write, charset):
    raw = MAIL.format(charset).encode(charset)
    in_field = decode("message", json.dumps({"text": raw.decode("latin-1")}).encode())
    for encoded, expected in [
        (write.avro(avro_record(text="bytes"))({"text": raw}), in_field),
        (proto(write, text="bytes")({"text": raw}), in_field),
        (write.avro("bytes")(raw), decode("message", raw)),
        (
            write.protobuf(wrappers_pb2.BytesValue.DESCRIPTOR)({"value": raw}),
            decode("message", raw),
        ),
    ]:
        assert read(registry, encoded) == expected
        assert "Café at noon" in expected[1]


def test_a_framed_string_is_the_whole_value(registry, write):
    encode, layout = write.avro("string"), {"values": "text", "id_from_key": True, "key": b"k"}
    assert read(registry, encode("hi"), **layout) == ("k", "hi", None)
    assert read(registry, encode("spam"), "label", **layout) == ("k", None, True)
    assert "not a JSON object, but a number" in read(registry, write.avro("long")(3))


def test_a_key_says_the_same_in_any_framing(registry, write):
    keys = [write.flat(form, n=int)({"n": 42}) for form in FORMATS]
    keys += [write.avro("string")("42"), write.avro("long")(42), b"42"]
    keys.append(write.json_schema({"type": "string"})("42"))
    ids = {read(registry, b'{"text": ""}', key=key, id_from_key=True)[0] for key in keys}
    assert ids == {"42"}
    keys = [write.flat(form, b=str, a=int)({"a": 1, "b": "x"}) for form in FORMATS]
    ids = {read(registry, b'{"text": ""}', key=key, id_from_key=True)[0] for key in keys}
    assert ids == {'{"a":1,"b":"x"}'}


@pytest.mark.parametrize(
    ("key", "n_questions"),
    [((7).to_bytes(8), 0), (b"\0random 16 bytes", 0), ((2**40).to_bytes(8), 1), (framed(1), 1)],
)
def test_a_key_that_only_looks_framed_stays_as_it_is(registry, key, n_questions):
    registry.add(schema='"string"')
    [message] = decoded(decoder_of(registry.url), "message", b'{"text": "hi"}', key=key)
    assert (message.record.key, message.plain_key, len(registry.asked)) == (key, None, n_questions)


HUGE = b"\xfe\xff\xff\xff\xff\xff\xff\xff\x7f"
CHAIN = avro_record("Link", next=["null", "Link"])
DOUBLING = avro_record("R0", a="null")
for _n in range(1, 50):
    DOUBLING = avro_record(f"R{_n}", a=DOUBLING, b=f"R{_n - 1}")


@pytest.mark.parametrize(
    ("kind", "payload", "cause"),
    [
        ("string", b"\x08hi", "cut short"),
        ("string", HUGE, "cut short"),
        ("string", b"\x01", "cut short"),
        ("string", b"\x04hi!", "left over"),
        ("string", b"\x02\xff", "not UTF-8"),
        (["null", "int"], b"\x08", "does not fit"),
        ({"type": "array", "items": "int"}, HUGE, "cut short"),
        ({"type": "map", "values": "null"}, HUGE, "cut short"),
        ({"type": "array", "items": "null"}, HUGE, "damaged"),
        ({"type": "array", "items": DOUBLING}, b"\xfe\xff\x7f\0", "holds nothing"),
        (CHAIN, b"\x02" * 900_000 + b"\0", "nested deeper than the limit of 64"),
        (CHAIN, b"\x02" * 63 + b"\0", "nested deeper than the limit of 64"),
        (CHAIN, b"\x02" * 62 + b"\0", "no 'text' field"),
        (avro_record("Loop", a="Loop", b="Loop"), b"", "nested deeper"),
        ({"type": "bytes", "logicalType": "decimal", "precision": 9}, b"~" * 64, "150 digits"),
        ("string", b"\0" * 1_000_000, "too large"),
        ("Undefined", b"", "the schema with the id 1 cannot be used"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_avro_that_is_damaged_or_asks_too_much(registry, kind, payload, cause):
    id_ = registry.add(schema=json.dumps(avro_record(x=kind)))
    assert cause in read(registry, framed(id_, payload))


def test_what_only_fastavro_refuses_in_a_schema_is_no_obstacle(registry):
    fields = [{"name": "text", "type": "string", "default": None}]
    fields.append({"name": "id", "type": {"type": "bytes", "logicalType": "decimal"}})
    id_ = registry.add(schema=json.dumps(avro_record() | {"fields": fields}))
    assert read(registry, framed(id_, b"\x04hi\x02\x07")) == ("7", "hi", None)


def test_protobuf_that_is_damaged_or_asks_too_much(registry, write):
    head = proto(write, next="Mail", text="string")({})[:5]
    deep = b""
    for _ in range(200):
        deep = b"\x0a" + bytes([len(deep) % 128 + 128, len(deep) // 128]) + deep
    payloads = [b"", b"\x01", b"\x02\x01", HUGE, b"\xff" * 900_000, b"\0" + deep]
    payloads += [b"\0\x12\x09hi", b"\0\x12" + HUGE, b"\0\x12\x01\xff"]
    found = decoded(decoder_of(registry.url), "message", *(head + each for each in payloads))
    assert [each.cause[:16] for each in found] == ["damaged Protobuf"] * len(payloads)


def test_a_schema_id_in_a_header_is_named_in_the_reject(registry, write):
    encode = write.avro(
        avro_record(text="string"), **{"schema.id.serializer": header_schema_id_serializer}
    )
    assert "not from a header" in read(registry, encode({"text": "hi"}))


def test_without_a_registry_the_reject_names_the_flag(write):
    assert "--schema-registry" in decode("message", write.avro("string")("hi"))


def test_no_damage_raises_or_touches_a_neighbour():
    with LocalRegistry() as registry:
        write, row = Serializers(registry.url), {"id": 1, "text": "hi", "x": 0.5, "label": True}
        good = [write.flat(form, id=int, text=str, x=float, label=bool)(row) for form in FORMATS]
        decoder = decoder_of(registry.url)

        @given(st.integers(5, 25), st.binary(max_size=12), st.integers(0, 3))
        def check(at, inserted, n_cut):
            damaged = [each[:at] + inserted + each[at + n_cut :] for each in good]
            found = decoded(decoder, "message", *damaged, *good, key=damaged[at % 3])
            assert {type(each) for each in found} <= {Message, Reject}
            assert [(each.x, each.label) for each in found[3:]] == [("hi", True)] * 3

        check()
