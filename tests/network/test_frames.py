"""A network's records by column, in and out."""

import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from streamnb import BayesNet, BayesNetClassifier, InputError, TooLargeError
from streamnb.network import nodes
from tests.network.test_inference import heart

FORMS = {
    "dicts": list,
    "pandas": pd.DataFrame,
    "categories": lambda records: pd.DataFrame(records).astype({"a": "category"}),
    "nullable": lambda records: pd.DataFrame(records).convert_dtypes(),
    "polars": pl.DataFrame,
    "polars categories": lambda records: pl.DataFrame(records).cast({"a": pl.Categorical}),
    "arrow": pa.Table.from_pylist,
}


def mixed(**settings):
    edges = [("a", "b"), ("a", "n"), ("b", "m"), ("a", "k"), ("a", "absent")]
    return BayesNet(edges, {"b": [True, False]}, gaussian="n", **{"bins": {"m": [0.5]}} | settings)


def records(n, gaps=0.02):
    rng = random.Random(0)
    for i in range(n):
        x = {"a": rng.choice("xyz"[: 2 + (i > n / 2)]), "b": rng.random() < 0.3}
        x |= {"n": rng.gauss(0, 1), "m": rng.random(), "k": rng.choice("pq")}
        yield {"id": i} | {name: None if rng.random() < gaps else v for name, v in x.items()}


def one_at_a_time(net, xs, weights):
    for x, w in zip(xs, weights, strict=True):
        net.learn_one(x, w)
    return net.to_bytes()


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_frame_equals_one_record_at_a_time(form):
    net, xs = mixed(), list(records(300))
    weights = random.Random(0).choices([1, 0.3, 7, 0], k=len(xs))
    net.learn_many(form(xs), np.array(weights))
    assert net.to_bytes() == one_at_a_time(mixed(), xs, weights)


@pytest.mark.parametrize("settings", [{"half_life": 0.5}, {"bins": {"m": 4}}], ids=str)
def test_so_it_does_through_rescales_and_new_bins(settings):
    net, xs = mixed(**settings), list(records(1300, 0))
    net.learn_many(pd.DataFrame(xs), 2)
    assert net.to_bytes() == one_at_a_time(mixed(**settings), xs, [2] * len(xs))


@pytest.mark.parametrize(
    ("bad", "w", "message"),
    [
        ({"b": "maybe"}, None, "record 2: 'b' must be one of"),
        ({"n": float("inf")}, None, "record 2"),
        ({"a": [1]}, None, "record 2"),
        ({"bb": True}, None, "none of the record's fields"),
        ("a", None, "must be a dict"),
        ({"a": "x"}, [1, 1], "3 records and 2 weights"),
        ({"a": "x"}, [1, 1, -1], "weight"),
    ],
)
def test_one_bad_record_stops_them_all(bad, w, message):
    net = mixed()
    with pytest.raises(InputError, match=message):
        net.learn_many([*records(2), bad], w)
    assert net.to_bytes() == mixed().to_bytes()


def test_a_batch_whose_states_do_not_fit_is_undone(monkeypatch):
    monkeypatch.setattr(nodes, "MAX_ENTRIES", 50)
    net = BayesNet([("a", "b")])
    with pytest.raises(TooLargeError):
        net.learn_many(pd.DataFrame({"a": range(20), "b": range(20)}))
    assert net.to_bytes() == BayesNet([("a", "b")]).to_bytes()
    with pytest.raises(InputError, match="none of the record's fields"):
        net.learn_many(pl.DataFrame({"c": [1]}))


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_drawn_frame_has_the_same_records_as_a_list(library):
    (learned := mixed()).learn_many(list(records(50)))
    for net in (heart(), learned):
        frame = net.sample(40, 1, frame=library)
        rows = frame.to_dicts() if library == "polars" else frame.to_dict("records")
        assert rows == net.sample(40, 1)
        assert len(net.sample(0, frame=library)) == 0
        net.learn_many(frame)
    with pytest.raises(InputError, match="frame must be"):
        learned.sample(1, frame="excel")


@pytest.mark.parametrize("n_states", [30, 250], ids=["all fit", "past the cap"])
def test_states_that_a_frame_brings_at_once_give_the_same_counts(n_states):
    rng = random.Random(0)
    xs = [{"a": rng.choice("xyz"), "b": f"s{i % n_states}", "c": None} for i in range(300)]
    frame = pd.DataFrame(xs).astype({"a": pd.CategoricalDtype([*"wxyz"])})
    batch, single = (BayesNet([("a", "b"), ("a", "c")]) for _ in range(2))
    batch.learn_many(frame)
    assert batch.to_bytes() == one_at_a_time(single, xs, [1] * len(xs))


@pytest.mark.parametrize(
    ("form", "target", "bins", "n"),
    [
        (iter, "a", [0.5], 120),
        (pd.DataFrame, "m", [0.5], 120),
        (list, "b", 4, 120),
        (pl.DataFrame, "a", 4, 1700),
    ],
)
def test_a_classifier_learns_a_batch_as_it_does_one_record_at_a_time(form, target, bins, n):
    xs = [x for x in records(n) if x[target] is not None]
    ys, weights = [x[target] for x in xs], random.Random(0).choices([1, 0.3, 0], k=len(xs))
    batch, single = (BayesNetClassifier(mixed(bins={"m": bins}), target) for _ in range(2))
    batch.learn_many(form(xs), ys, weights)
    for x, y, w in zip(xs, ys, weights, strict=True):
        single.learn_one(x, y, w)
    assert batch.to_bytes() == single.to_bytes()
