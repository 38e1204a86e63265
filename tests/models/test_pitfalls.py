"""Small inputs on which naive Bayes tools go wrong."""

import math
import random
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from river import preprocessing

import streamnb
from streamnb import (
    AdaptiveBayes,
    BernoulliNB,
    CategoricalNB,
    GaussianNB,
    InputError,
    MixedNB,
    MultinomialNB,
    catalog,
)
from tests.models.zoo import ZOO, every_model
from tests.support import IS_SPAM, TEXTS

LOSS = {"pass": {"junk": 10}, "block": {"ham": 1}}


def fit(model, *rows):
    for x, y in rows:
        model.learn_one(x if isinstance(x, dict) else {"x": x}, y)
    return model


@every_model
def test_before_any_label_there_is_no_verdict(case):
    model, x = case.make(), case.records[0]
    assert (model.predict_proba_one(x), model.predict_one(x)) == ({}, None)
    assert (model.joint_log_likelihood(x), model.debug_one(x).parts) == ({}, ())


@every_model
def test_bad_input_changes_nothing(case):
    model, x, y = case.trained(), case.records[0], case.labels[0]
    before = model.to_bytes()
    bad_records = [{"n": value} for value in (math.inf, -1e200, 10**400, [1], b"x")] + [None, 5]
    bad_records += [{"n": np.float32("inf")}]
    bad_records += [{"n": "1"}] if model.reads == "either" else []
    bad_records += [{"n": -1}] if model.kind in ("multinomialnb", "complementnb") else []
    for bad in bad_records:
        for call in (model.predict_proba_one, partial(model.learn_one, y=y)):
            with pytest.raises(InputError):
                call(bad)
        for call in (model.predict_learn_many, model.learn_many):
            with pytest.raises(InputError):
                call([x, bad], [y, y])
    for label, w in [(None, 1), (math.nan, 1), ([], 1), (y, -1), (y, math.inf), (y, 1e200)]:
        with pytest.raises(InputError):
            model.learn_one(x, label, w)
    with pytest.raises(InputError, match="expected a lesson"):
        model.apply("a lesson")
    assert model.to_bytes() == before


@every_model
def test_none_and_nan_are_missing(case):
    x = {"t": case.records[3]} if isinstance(case.records[3], str) else case.records[3]
    gappy = {"a": None, "n": math.nan, "m": np.nan, "z": None} | x
    one, other = case.trained(), case.trained()
    assert one.predict_proba_one(gappy) == pytest.approx(one.predict_proba_one(x))
    one.learn_one(gappy, case.labels[0])
    other.learn_one(x, case.labels[0])
    case.assert_alike(one, other)


@every_model
def test_huge_tied_counts_give_even_odds(case):
    model = case.make()
    x = {"m": 1, "a": "x"} if case is ZOO["network"] else case.records[0]
    for lesson in [model.lesson(x, y, 1e17) for y in case.labels[:2]]:
        model.apply(lesson)
    assert list(model.predict_proba_one(x).values()) == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("name", ["text", "cosine", "multinomial", "bernoulli", "complement"])
def test_a_late_class_has_its_own_counts_and_does_not_win_unknown_words(name):
    model = ZOO[name].make()
    model.predict_learn_many(TEXTS, ["spam" if spam else "ham" for spam in IS_SPAM])
    model.learn_one("quarterly ledger", "audit")
    assert model.class_counts["audit"] == 1
    assert model.predict_one("zzyzx qwfpgj xkcdq") != "audit"
    proba = model.predict_proba_one
    assert (
        proba("quarterly ledger")["audit"] > proba("zzyzx qwfpgj")["audit"] or name == "bernoulli"
    )


@pytest.mark.parametrize(
    "name",
    [
        "multinomial",
        "bernoulli",
        "complement",
        "categorical",
        "mixed",
        "spode",
        "aode",
        "tan",
        "kdb",
    ],
)
def test_alpha_0_is_never_nan_and_a_negative_one_is_refused(name):
    case = ZOO[name]
    for n in (1, 2, 6):
        np.testing.assert_allclose(
            case.trained(n, alpha=0).predict_learn_many(case.records).sum(axis=1), 1
        )
    with pytest.raises(InputError, match="alpha"):
        case.make(alpha=-1)


@pytest.mark.parametrize("make", [GaussianNB, MixedNB, partial(GaussianNB, ddof=1)])
@pytest.mark.parametrize("unit", [1, 1e-9, 1e9])
def test_constant_features_and_far_values_in_any_unit(make, unit):
    def verdict(rows, x):
        return fit(make(), *((v * unit, y) for v, y in rows)).predict_one({"x": x * unit})

    assert verdict([(0, "ham")] * 20 + [(n, "spam") for n in range(1, 6)], 0) == "ham"
    assert verdict([(0, "a")] * 5 + [(1, "b")] * 4, 1) == "b"
    assert verdict([(-1, "a"), (1, "a"), (3, "b"), (5, "b")], 30) == "b"
    assert verdict([(0, "a"), (1, "b")], 0.9) == "b"
    assert verdict([(0.1, "a")] * 3 + [(0.1, "b")] * 4, 1e30) == "b"


@pytest.mark.parametrize(
    "make", [GaussianNB, partial(MixedNB, bins=4), streamnb.AODE, AdaptiveBayes]
)
@pytest.mark.parametrize("change", [lambda v: v * 1e9, lambda v: v + 1e9, lambda v: v / 1e9])
def test_a_scaled_or_shifted_column_gives_the_same_probabilities(make, change):
    rng = random.Random(0)
    ys = rng.choices([0, 1], k=200)
    xs = [{"a": round(rng.gauss(y, 1) * 64) / 64, "b": rng.gauss(y, 2)} for y in ys]
    changed = [x | {"a": change(x["a"])} for x in xs]
    np.testing.assert_allclose(
        *(make().predict_learn_many(x, ys) for x in (xs, changed)), atol=1e-4
    )


def test_a_retracted_outlier_leaves_no_trace():
    rows = [(0.1 * i, i % 2) for i in range(20)]
    model = fit(GaussianNB(), *rows)
    model.apply(outlier := model.lesson({"x": 1e9 + 0.1}, 0, 0.3))
    model.retract(outlier)
    expected = fit(GaussianNB(), *rows).predict_proba_one({"x": 2})
    assert model.predict_proba_one({"x": 2}) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("make", [GaussianNB, CategoricalNB])
def test_a_feature_seen_in_one_class_cannot_overrule_a_clear_one(make):
    rows = [({"clear": i % 2, "odd": i % 50 == 0}, "a") for i in range(100)]
    model = fit(make(), *rows, *(({"clear": 10 + i % 2}, "b") for i in range(100)))
    for clear, odd in [(0, True), (0, 1e6), (10, False)]:
        assert model.predict_proba_one({"clear": clear, "odd": odd}) == pytest.approx(
            model.predict_proba_one({"clear": clear})
        )


@pytest.mark.parametrize(
    "make", [CategoricalNB, MixedNB, streamnb.AODE, streamnb.TAN, AdaptiveBayes]
)
def test_an_unseen_category_leaves_the_prior(make):
    model = fit(make(), ("rare", "a"), *[("common", "b")] * 99)
    assert model.predict_proba_one({"x": "new"})["a"] == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("model", "noise"),
    [
        (MultinomialNB(max_tokens=50), lambda i: {f"once{i}": 1}),
        (BernoulliNB(max_tokens=50), lambda i: {f"once{i}": 1}),
        (CategoricalNB(max_values=50), lambda i: {"id": i, f"once{i}": "x"}),
        (GaussianNB(max_features=50), lambda i: {f"once{i}": 1}),
        (MixedNB(bins=4, max_values=50), lambda i: {f"once{i}": i}),
        (AdaptiveBayes(max_bytes=10**5), lambda i: {"id": str(i), f"once{i}": i}),
        (streamnb.TAN(max_values=10, max_bytes=10**5), lambda i: {"id": str(i)}),
        (streamnb.KDB(max_values=10, max_bytes=10**5), lambda i: {"id": str(i)}),
    ],
)
def test_caps_hold_and_what_is_frequent_survives(model, noise):
    first = model.lesson(noise(-1), 0)
    model.apply(first)
    for i in range(2000):
        model.learn_one({"even": 1 - i % 2, "odd": i % 2} | noise(i), i % 2)
        assert model.fill <= 1
    model.retract(first)
    assert model.n_lessons == 2000
    assert model.predict_proba_one({"even": 0, "odd": 1})[1] > 0.9
    assert len(model.to_bytes()) < 100_000


def test_a_label_that_is_an_id_is_refused():
    model = CategoricalNB()
    with pytest.raises(InputError, match="more than 1,000 classes"):
        model.predict_learn_many([{}] * 1001, range(1001))
    assert model.classes == []


def test_learned_bins_keep_a_spike_apart_and_say_why_they_cannot_merge():
    rng = random.Random(0)
    one, other = MixedNB(bins=4, settle_after=200), MixedNB(bins=4, settle_after=200)
    for model in (one, other):
        fit(
            model,
            *[(0, "none") if rng.random() < 0.9 else (rng.random(), "some") for _ in range(900)],
        )
    assert one.predict_proba_one({"x": 0})["none"] > 0.98
    assert one.predict_one({"x": 0.2}) == "some"
    with pytest.raises(InputError, match="different bins for 'x'"):
        one.merge(other)


def test_zeros_in_a_sparse_frame_are_values():
    model = preprocessing.OneHotEncoder() | GaussianNB()
    model.learn_many(pd.DataFrame({"c": list("xyyx")}), pd.Series(list("pqqp")))
    assert model.predict_proba_one({"c": "x"})["p"] > 0.99
    assert CategoricalNB().predict_learn_many([{}] * 3, pd.Series(["a", None, "b"])).shape == (3, 2)


def test_a_retracted_value_takes_its_bin_with_it_and_an_emptied_model_is_new():
    model = streamnb.AODE(settle_after=50)
    lessons = list(
        model.predict_learn([{"k": i % 4} for i in range(80)], [i % 4 == 3 for i in range(80)])[1]
    )
    before = model.to_bytes()
    model.apply(odd := model.lesson({"k": 9}, False))
    model.retract(odd)
    assert model.to_bytes() == before
    for lesson in lessons:
        model.retract(lesson)
    assert model.to_bytes() == model.clone().to_bytes()


def test_a_model_that_has_not_settled_merges_either_way():
    rng = random.Random(0)
    big, small, other = (streamnb.KDB(settle_after=100) for _ in range(3))
    fit(big, *((rng.random(), i % 2) for i in range(150)))
    for model in (small, other):
        fit(model, *((i / 20, i % 2) for i in range(20)))
    small.merge(big)
    big.merge(other)
    assert small.to_bytes() == big.to_bytes()


def test_new_values_take_the_place_of_those_that_are_no_longer_seen():
    rng, model = random.Random(0), streamnb.AODE()
    fit(model, *((f"old{i % 100}", i % 3 == 0) for i in range(3000)))
    values = rng.choices(range(30), k=3000)
    rows = model.predict_learn_many([{"x": f"new{v}"} for v in values], [v < 15 for v in values])
    assert ((rows[:, 1] > 0.5) == (np.array(values) < 15))[-500:].all()


def test_a_retraction_after_an_eviction_leaves_a_model_that_saves_as_it_is():
    model = MultinomialNB(max_tokens=2)
    model.apply(first := model.lesson({"b": 1, "a": 2}, "p"))
    fit(model, ({"c": 1}, "p"), ({"b": 1}, "p"), ({"a": 2, "b": 1}, "q")).retract(first)
    loaded, x = catalog.from_bytes(model.to_bytes(), "saved"), dict.fromkeys("abc", 1)
    assert loaded.predict_proba_one(x) == pytest.approx(model.predict_proba_one(x))


def test_where_every_class_is_ruled_out_the_prior_explains_it():
    model = fit(CategoricalNB(alpha=0), ({"a": 0, "b": 0}, "p"), *[({"a": 1, "b": 1}, "q")] * 3)
    assert model.debug_one({"a": 0, "b": 1}).log_odds == pytest.approx(math.log(3))


def test_costs_may_spell_a_class_as_text():
    model = streamnb.MinRisk(fit(CategoricalNB(), (0, 1)), {"go": {"1": 100}, "stop": {"0": 1}})
    assert model.risks({}) == {"go": 100, "stop": 0}


@pytest.mark.parametrize("wrapped", [False, True])
def test_saving_a_subclass_warns_that_it_will_not_come_back(wrapped, tmp_path):
    mine = type("Mine", (BernoulliNB,), {})()
    with pytest.warns(UserWarning, match="subclass Mine.*only BernoulliNB"):
        (streamnb.MinRisk(mine, LOSS) if wrapped else mine).save(tmp_path / "mine.snb")
    with warnings.catch_warnings(action="error"):
        streamnb.load(tmp_path / "mine.snb").save(tmp_path / "ours.snb")


def test_a_cost_for_a_misspelt_class_is_named():
    model = streamnb.MinRisk(fit(CategoricalNB(), (0, "spam"), (1, "ham")), LOSS)
    frame = pd.DataFrame({"x": [0]})
    for call, x in [(model.predict_one, {}), (model.risks, {}), (model.predict_many, frame)]:
        with pytest.warns(UserWarning, match="a cost for 'junk'"):
            call(x)


def test_a_class_with_a_cost_has_time_to_come():
    model = streamnb.MinRisk(fit(CategoricalNB(), *[(1, "ham")] * 999), LOSS)
    with warnings.catch_warnings(action="error"):
        assert model.predict_one({}) == "pass"
    with pytest.warns(UserWarning, match="a cost for 'junk'"):
        fit(model, (1, "ham")).predict_one({})
    with warnings.catch_warnings(action="error"):
        assert fit(model, (0, "junk"), (2, "other")).predict_one({"x": 1}) == "pass"


@pytest.mark.parametrize(
    "structure",
    [{"c": ["id", "a"]}, {"c": ["a", "id", "b"]}, {"c": ["a", "b", "id"]}, {"id": ["a", "b"]}],
)
def test_kdb_keeps_no_row_of_a_value_that_has_gone(structure):
    """It is left as if the evicted ids had been missing, wherever they stand in a family."""
    make, rng = partial(streamnb.KDB, 3, structure, bins=None), random.Random(0)
    xs = [{name: rng.choice("pq") for name in "abc"} | {"id": str(i)} for i in range(60)]
    ys, capped, whole = rng.choices([0, 1], k=60), make(max_values=8), make()
    for model in (capped, whole):
        model.learn_many(xs, ys)
    halves = make(max_values=8), make(max_values=8)
    halves[0].learn_many(xs[:30], ys[:30])
    halves[1].learn_many(xs[30:], ys[30:])
    halves[0].merge(halves[1])
    for model in (capped, halves[0], catalog.adjusted(whole, {"max_values": 8})):
        kept, expected = model.features["id"], make(max_values=8)
        expected.learn_many([x if x["id"] in kept else x | {"id": None} for x in xs], ys)
        assert len(model.to_bytes()) == len(expected.to_bytes())
        np.testing.assert_allclose(model.predict_learn_many(xs), expected.predict_learn_many(xs))
