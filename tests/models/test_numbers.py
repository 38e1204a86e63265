"""Numbers that neither a normal curve nor bins of equal weight suit."""

import random
from functools import partial

import numpy as np
import pytest

import streamnb
from streamnb import GaussianNB, MixedNB

BINNED = [partial(MixedNB, bins=10), streamnb.SPODE, streamnb.AODE, streamnb.TAN, streamnb.KDB]


def with_rare_flags(ys, off=0, on=1):
    rng = random.Random(0)
    return [
        {"size": rng.gauss(3 * y, 1)} | {j: on if rng.random() < 0.01 else off for j in range(30)}
        for y in ys
    ]


@pytest.mark.parametrize("make", [GaussianNB, MixedNB, partial(GaussianNB, half_life=100)])
@pytest.mark.parametrize("ys", [[0, 1] * 500, [0, 1, 2] * 333, ([0] * 19 + [1]) * 50])
def test_rare_flags_that_mean_nothing_do_no_harm(make, ys):
    xs = with_rare_flags(ys)
    right, without = (
        (make().predict_learn_many(each, ys).argmax(axis=1) == ys).mean()
        for each in (xs, [{"size": x["size"]} for x in xs])
    )
    assert right > without - 0.025


@pytest.mark.parametrize(("off", "on"), [(0, 1e9), (1e9, 1e9 + 1), (0.3, -7.1), (False, True)])
def test_a_flag_may_have_any_two_values(off, on):
    ys = [0, 1] * 200
    expected = GaussianNB().predict_learn_many(with_rare_flags(ys), ys)
    found = GaussianNB().predict_learn_many(with_rare_flags(ys, off, on), ys)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_rare_flag_that_marks_a_rare_class_finds_it():
    model, ys = GaussianNB(), [int(i % 200 == 0) for i in range(1000)]
    model.learn_many([{"x": y} for y in ys], ys)
    assert [model.predict_one({"x": x}) for x in (0, 1)] == [0, 1]


def test_noise_around_a_constant_is_no_flag():
    rng, model = random.Random(0), GaussianNB()
    model.learn_many([{"x": i % 2 * rng.gauss(0, 1)} for i in range(200)], ["idle", "busy"] * 100)
    assert model.predict_proba_one({"x": 0})["idle"] > 0.95
    assert model.predict_one({"x": 1e12}) == "busy"


def uniform(n):
    rng = random.Random(0)
    return [{"amount": rng.random(), "noise": rng.random()} for _ in range(n)]


@pytest.mark.parametrize("make", BINNED)
@pytest.mark.parametrize(
    "ranges", [[(0.99, 1)], [(0, 0.01)], [(0.44, 0.46)], [(0, 0.02), (0.63, 0.65), (0.98, 1)]]
)
def test_bins_show_a_class_in_a_tail_or_a_band(make, ranges):
    model, xs = make(settle_after=1000), uniform(5000)
    ys = np.array([any(low < x["amount"] < high for low, high in ranges) for x in xs])
    found = model.predict_learn_many(xs, ys)[1000:, 1] > 0.5
    assert (found != ys[1000:]).sum() < ys[1000:].sum() / 3
    assert model.n_tokens <= 24


@pytest.mark.parametrize("sign", [1, -1])
def test_a_class_that_comes_late_and_beyond_all_values_is_found(sign):
    model, xs = streamnb.AODE(), uniform(3000)
    ys = [i > 1000 and i % 50 == 0 for i in range(3000)]
    model.learn_many([{"x": sign * (x["amount"] + y)} for x, y in zip(xs, ys, strict=True)], ys)
    assert [model.predict_one({"x": sign * x}) for x in (0.95, 1.5)] == [False, True]


def test_bins_stay_as_many_where_no_class_is_hidden_or_there_is_no_room():
    xs = uniform(1000)
    for settings, ys in [
        ({}, [i % 2 for i in range(1000)]),
        ({"max_values": 10}, [x["amount"] > 0.99 for x in xs]),
    ]:
        model = streamnb.AODE(**settings)
        model.learn_many(xs, ys)
        assert model.contents()["Features"] == {"amount": 10, "noise": 10}


def test_a_networks_bins_have_equal_weight_whatever_the_labels():
    net, xs = streamnb.BayesNet([("y", "amount")], bins={"amount": 5}), uniform(1000)
    model = streamnb.BayesNetClassifier(net, "y")
    model.learn_many(xs, [x["amount"] > 0.99 for x in xs])
    assert list(model.net.query("amount").values()) == pytest.approx([0.2] * 5, abs=0.01)
