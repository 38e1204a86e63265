"""Kernels must find a record's values just where Python's dicts would."""

import datetime
import enum
import uuid
from collections import OrderedDict
from decimal import Decimal
from types import MappingProxyType

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb import CategoricalNB, InputError, MixedNB
from streamnb.features.cells import CELL, NUMBER, VALUE, FieldReader

EDGES = [
    sign * 2**n + d
    for n in (0, 5, 7, 8, 15, 16, 31, 32, 53, 62)
    for sign in (1, -1)
    for d in (-1, 0, 1)
]
numbers = st.sampled_from([*EDGES, 2**63 - 1, -(2**63), -0.0, 2.0**53]) | st.floats(-1e75, 1e75)
texts = st.text(max_size=40) | st.sampled_from(["1", "a" * 255, "a" * 256, "a" * 70_000])
scalars = numbers | texts | st.booleans()
Colour = enum.Enum("Colour", {"RED": 1, "BLUE": "x"})


@given(st.lists(st.tuples(scalars, scalars), min_size=1, max_size=30))
def test_keys_are_equal_exactly_where_names_and_values_are(items):
    items += [(value, name) for name, value in items] + [(items[0][0], v) for _, v in items]
    words = FieldReader().many([dict([item]) for item in items]).words
    keys = words[VALUE::CELL].tolist()
    assert len(set(keys)) == len(set(items)) == len(set(zip(keys, items, strict=True)))


@given(st.lists(st.dictionaries(texts, numbers, max_size=20), max_size=20))
def test_numbers_come_through_whole(records):
    found = FieldReader().many(records).words[NUMBER::CELL].view(np.float64)
    assert found.tolist() == [float(value) for x in records for value in x.values()]


@pytest.mark.parametrize(
    ("odd", "plain"),
    [
        ({np.str_("a"): np.float32(0.5), np.int8(3): np.True_}, {"a": 0.5, 3: True}),
        ({"a": Decimal("0.5"), "b": 2**63, "c": np.nan}, {"a": 0.5, "b": 2.0**63}),
        (MappingProxyType({"a": "x"}), {"a": "x"}),
        (OrderedDict(a="x", b=None), {"a": "x"}),
    ],
)
@pytest.mark.parametrize("make", [CategoricalNB, MixedNB])
def test_other_types_of_record_and_value_count_as_the_plain_ones(make, odd, plain):
    models, ys = (make(), make()), ["p", "q", "p", "p"]
    ours, theirs = (
        m.predict_learn([x, {}, x, x], ys) for m, x in zip(models, (odd, plain), strict=True)
    )
    assert (ours[0] == theirs[0]).all()
    assert msgspec.msgpack.encode(list(ours[1])) == msgspec.msgpack.encode(list(theirs[1]))
    assert models[0].predict_proba_one(odd) == models[1].predict_proba_one(plain)


@pytest.mark.parametrize(
    "odd",
    [datetime.date(2020, 1, 1), uuid.UUID(int=0), *Colour, "\ud800", np.datetime64(1, "D")],
    ids=ascii,
)
def test_what_messagepack_would_take_and_a_model_does_not_is_refused(odd):
    model = MixedNB()
    for x in ({"a": odd}, {odd: 1}):
        with pytest.raises(InputError):
            model.predict_proba_one(x)
        with pytest.raises(InputError):
            model.learn_many([{"a": 1}, x], ["p", "q"])
    assert model.n_lessons == 0
