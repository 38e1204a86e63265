import json
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamnb import Layout, MixedNB, MultinomialNB, SpamFilter
from streamnb.engine.decoder import Decoder
from streamnb.engine.records import Label, Message, Record, Records, Reject


def decoded(decoder, role, *values, key=None):
    """For each value: its message, label or reject."""
    records = Records.of([Record("in", 2, 5 + i, 0, key, v) for i, v in enumerate(values)])
    found, rejects = getattr(decoder, f"{role}s")(records)
    return sorted([*found, *rejects], key=lambda each: each.record.offset)


def decode(role, value, key=None, **layout):
    [found] = decoded(Decoder(Layout(**layout), SpamFilter()), role, value, key=key)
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


documents = st.dictionaries(st.sampled_from(["id", "text", "label", "reporter", "to"]), values)
usual = st.fixed_dictionaries(
    {"id": st.sampled_from(["a", 1, 1.0]), "text": st.sampled_from(["hi", "a\nb"])},
    optional={"label": st.sampled_from(["spam", 1, True, 1.0, None]), "reporter": st.just("me")},
)
odd = st.sampled_from([None, b'{"text":', b'"hi"}', b"{}{}", b"From: a@b.example\nTo: c\n\nhi"])


@settings(max_examples=300)
@given(
    st.lists((usual | documents).map(json.dumps).map(str.encode) | st.binary() | odd, max_size=6),
    st.sampled_from([SpamFilter, partial(SpamFilter, tenant="to"), MixedNB, MultinomialNB]),
    st.sampled_from(["message", "label"]),
)
def test_no_record_raises_or_depends_on_its_neighbours(values, make, role):
    decoder = Decoder(Layout(), make())
    alone = [decoded(decoder, role, *[None] * i, value)[-1] for i, value in enumerate(values)]
    assert decoded(decoder, role, *values) == alone
    assert all(isinstance(each, Message | Label | Reject) for each in alone)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"a": None, "b": "绿", "c": 2e18, "d": True}, {"b": "绿", "c": 2e18, "d": True}),
        ({"a\n": 2**63, "b": 0}, {"a\n": float(2**63), "b": 0}),
        ({"a": 1e99}, "is beyond"),
        ({"a": [1]}, "must be text, a number or a boolean"),
        ({"a": "x" * 1001}, "over 1,000 characters"),
        ({"x" * 1001: 1}, "over 1,000 characters"),
        (dict.fromkeys(map(str, range(2001)), 1), "too large: 2,001 features"),
    ],
    ids=range(7),
)
def test_features_are_checked_however_plain_they_look(fields, expected):
    [found] = decoded(Decoder(Layout(), MixedNB()), "message", json.dumps(fields).encode())
    assert expected in found.cause if isinstance(expected, str) else found.x == expected
