import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb import Layout, SpamFilter
from streamnb.engine.decoder import Decoder
from streamnb.engine.records import Label, Message, Record, Reject


def decode(role, value, key=None, **layout):
    decoder = Decoder(Layout(**layout), SpamFilter())
    found = getattr(decoder, role)(Record("in", 2, 5, 0, key, value))
    return found.cause if isinstance(found, Reject) else (found.id, found.x, found.label)


def nested(depth):
    return b'{"id": "a", "text": "", "x": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


@pytest.mark.parametrize(
    ("value", "layout", "expected"),
    [
        (b'{"id": 7, "text": "hi", "label": "ham"}', {}, ("7", "hi", False)),
        (b'\xef\xbb\xbf{"id": 7.0, "text": "", "label": null}', {}, ("7", "", None)),
        (b'{"id": "", "text": "hi"}', {}, ("in:2:5", "hi", None)),
        (b'{"id": 1, "text": "hi"}', {"id_from_key": True}, ("key", "hi", None)),
        (b'{"text": "hi", "label": "?"}', {"inline_labels": False}, ("in:2:5", "hi", None)),
        (b'{"not json', {"values": "text"}, ("in:2:5", '{"not json', None)),
        (
            b'{"m": {"k": 1, "s": "a", "b": "c"}, "v.is": true}',
            {"id_field": "m.k", "text_fields": ("m.s", "m.x", "m.b"), "label_field": "v.is"},
            ("1", "a\nc", True),
        ),
        (nested(64), {}, ("a", "", None)),
    ],
)
def test_messages(value, layout, expected):
    assert decode("message", value, b"key", **layout) == expected


@pytest.mark.parametrize(
    ("value", "layout", "expected"),
    [
        (b'{"id": "7", "label": "spam"}', {}, ("7", None, True)),
        (b'{"id": "7", "label": null}', {}, ("7", None, None)),
        (b'{"text": "hi", "label": 0}', {"inline_labels": False}, ("in:2:5", "hi", False)),
        (b"spam\n", {"values": "text", "id_from_key": True}, ("key", None, True)),
    ],
)
def test_labels(value, layout, expected):
    assert decode("label", value, b"key", **layout) == expected


@pytest.mark.parametrize(
    ("role", "value", "cause"),
    [
        ("message", None, "a tombstone"),
        ("message", b"", "not JSON"),
        ("message", b'{"text": "\xff"}', "UTF-8"),
        ("message", b'"hi"', "not a JSON object, but a string"),
        ("message", b'{"body": "hi"}', "no 'text' field"),
        ("message", b'{"text": ["hi"]}', "'text' holds an array"),
        ("message", b'{"text": "hi", "id": {}}', "an id must be"),
        ("message", b'{"text": "hi", "id": "%b"}' % (b"x" * 1025), "limit of 1,024"),
        ("message", b"\x00\x00\x00\x00\x2a\x04hi", "Avro, Protobuf"),
        ("message", b"Obj\x01\x04", "Avro container"),
        ("message", b" " * 1_000_001, "too large"),
        ("message", nested(65), "nested deeper"),
        ("message", nested(400_000), "nested deeper"),
        ("label", b'{"id": "7", "label": "eggs"}', "got 'eggs'"),
        ("label", b'{"id": "7"}', "no 'label' field"),
        ("label", b'{"label": "spam"}', "no id"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_rejects_name_their_cause(role, value, cause):
    assert cause in decode(role, value)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=4,
)


@given(
    st.dictionaries(st.sampled_from(["id", "text", "label"]), values).map(json.dumps) | st.text()
)
def test_no_record_raises(text):
    decoder = Decoder(Layout(), SpamFilter())
    record = Record("in", 0, 0, 0, None, text.encode())
    assert isinstance(decoder.message(record), Message | Reject)
    assert isinstance(decoder.label(record), Label | Reject)
