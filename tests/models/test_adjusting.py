"""Settings that leave the counts' meaning alone can change on a model that holds lessons."""

import json
import random
import re

import msgspec
import numpy as np
import pytest

import streamnb
from streamnb import InputError, catalog
from tests.models.zoo import CUTS, MIXED, RESTLESS, ZOO, Case, every_setup
from tests.support import REPO, SAMPLE, cli

HEART = REPO / "consumers" / "heart_disease.bif"

_PRIOR = {"prior": {"red": 1, "green": 2, "blue": 5}, "prior_alpha": 2}
_VALUES = {"alpha": 0.5, "m": 4, "p": 0.2, "max_values": 500} | _PRIOR
_PAIRS = {"alpha": 2, "shrinkage": 9, "settle_after": 500, "max_values": 50, "max_bytes": 10**7}
_SPAM = {"label_noise": 0.1, "categories": ("x",), "tenant": "x", "trusted": "boss"}

# A new value for each setting that can change.
CHANGES = {
    "spam": _SPAM | {"max_tokens": 50_000},
    "text": _PRIOR | {"max_tokens": 50_000},
    "cosine": {"sharpness": 5, "max_tokens": 50_000},
    "multinomial": _PRIOR | {"alpha": 3, "max_tokens": 50},
    "bernoulli": _PRIOR | {"alpha": 3, "max_tokens": 50},
    "complement": {"alpha": 3, "max_tokens": 50},
    "categorical": _VALUES,
    "gaussian": _PRIOR | {"ddof": 1, "max_features": 5},
    "mixed": _VALUES | {"ddof": 1, "max_features": 5, "settle_after": 500},
    "spode": _PAIRS | {"parent": "a"},
    "aode": _PAIRS | {"min_support": 12},
    "tan": _PAIRS,
    "kdb": _PAIRS,
    "network": {"ess": {"a": 7}, "seed": 3, "cpts": {"h": [0.3, 0.7]}},
}
FIXED = {
    "half_life": 9,
    "stop_words": "the",
    "true_threshold": 1,
    "bins": 3,
    "k": 3,
    "structure": {},
    "target": "a",
    "nodes": [{"name": name} for name in "yanhbcm"],
}
every_kind = pytest.mark.parametrize("kind", CHANGES)


def _lessons(model, case):
    labels = random.Random(1).choices(case.labels, k=40)
    return list(model.predict_learn(case.records[:40], labels)[1])


@every_kind
@pytest.mark.parametrize("half_life", [None, 20])
def test_an_adjusted_model_is_one_that_had_those_settings_all_along(kind, half_life):
    case, changes = ZOO[kind], CHANGES[kind]
    lessons = _lessons(model := case.make(half_life=half_life), case)
    saved, adjusted = model.to_bytes(), catalog.adjusted(model, changes)
    assert model.adjustable == changes.keys()
    assert all(adjusted.settings[name] != model.settings[name] for name in changes)

    empty = (
        model.emptied(changes) if kind == "network" else case.make(half_life=half_life, **changes)
    )
    if kind in ("spam", "spode", "network"):  # their lessons take numbers from the model
        empty.apply_many(lessons)
    else:
        _lessons(empty, case)
    assert adjusted.to_bytes() == empty.to_bytes()
    case.assert_alike(adjusted, empty)
    assert catalog.adjusted(adjusted, model.settings).to_bytes() == saved
    assert model.to_bytes() == saved


@every_setup
def test_settings_are_plain_data_and_the_same_ones_change_nothing(case):
    model = case.trained()
    settings = msgspec.msgpack.decode(msgspec.msgpack.encode(model.settings))
    assert settings == model.settings
    assert catalog.adjusted(model, settings) is model
    assert model.defaults.keys() == settings.keys() - {"nodes", "cpts", "target"}
    costed = streamnb.MinRisk(model, {"go": {case.labels[0]: 1}, "wait": 0.5})
    assert catalog.adjusted(costed, settings | {"loss": costed.loss}) is costed


def test_settings_are_compared_as_the_model_spells_them():
    model = streamnb.AODE(bins={"a": [1.0, 2.0], "b": 3}, half_life=5.0)
    same = {"bins": {"b": 3, "a": (2, 1)}, "half_life": 5, "alpha": 1}
    assert catalog.adjusted(model, same) is model
    other = catalog.adjusted(model, same | {"alpha": 2})
    assert catalog.adjusted(other, {"alpha": 1}).to_bytes() == model.to_bytes()


def test_defaults_are_the_classs_and_settings_are_a_copy():
    model = streamnb.SpamFilter(99, categories="from")
    model.settings["categories"].append("to")
    assert model.defaults == model.settings | {
        "max_tokens": 2_000_000,
        "categories": [],
    }
    assert model.categories == ["from"]
    net = streamnb.BayesNet.read(HEART, ess=10, half_life=5)
    assert net.defaults == {"ess": 10.0, "half_life": None, "seed": 0}


@every_kind
def test_a_fixed_or_unknown_setting_is_refused_with_those_that_can_change(kind):
    model, free = ZOO[kind].trained(), ", ".join(sorted(CHANGES[kind]))
    for name in [*model.fixed, "depth"]:
        with pytest.raises(InputError, match=rf"\b{name}\b.*these can change: {free}$"):
            catalog.adjusted(model, {name: FIXED.get(name, 1)})


@every_kind
@pytest.mark.parametrize("value", [-1, "", [[]], {"q": "r"}], ids=str)
def test_a_bad_value_is_an_input_error(kind, value):
    model = ZOO[kind].make()
    for name in model.settings.keys() - {"categories", "trusted", "stop_words", "parent"}:
        with pytest.raises(InputError):
            catalog.adjusted(model, {name: value})


@pytest.mark.parametrize("kind", sorted(CHANGES.keys() - {"network"}))
def test_a_lower_cap_evicts_and_old_lessons_still_apply_and_retract(kind):
    case = ZOO[kind]._replace(records=ZOO["bernoulli"].records) if kind == "gaussian" else ZOO[kind]
    lessons = _lessons(model := case.make(), case)
    caps = dict.fromkeys({"max_tokens", "max_values", "max_features"} & model.adjustable, 2)
    small = catalog.adjusted(model, caps)
    assert 0 < small.n_tokens < model.n_tokens
    assert (small.class_counts, small.fill <= 1) == (model.class_counts, True)
    small.apply_many(lessons)
    np.testing.assert_allclose(small.predict_learn_many(case.records).sum(axis=1), 1)
    for lesson in lessons * 2:
        small.retract(lesson)
    assert small.n_lessons == 0


def test_a_higher_cap_makes_room():
    case = RESTLESS["full spam"]
    larger = catalog.adjusted(case.trained(), {"max_tokens": 10_000})
    _lessons(larger, case)
    assert larger.n_tokens == ZOO["spam"].trained().n_tokens > 100


def test_max_bytes_goes_no_lower_than_what_is_held():
    model = ZOO["aode"].trained()
    with pytest.raises(InputError, match=r"max_bytes cannot be 9,000.*lower max_values"):
        catalog.adjusted(model, {"max_bytes": 9000})
    assert catalog.adjusted(model, {"max_bytes": 9000, "max_values": 2}).fill < 1
    tight = streamnb.AODE(bins=CUTS, max_bytes=1000)
    tight.apply_many(_lessons(streamnb.AODE(bins=CUTS), ZOO["aode"]))  # which are never refused
    assert catalog.adjusted(tight, {"max_bytes": 2000}).max_bytes == 2000


def test_a_new_prior_must_name_the_classes_held_but_refuses_no_old_lesson():
    model, x = streamnb.CategoricalNB(), {"a": "x"}
    model.learn_one(x, "red")
    with pytest.raises(InputError, match="'red' is not in the given prior"):
        catalog.adjusted(model, {"prior": {"green": 1}})
    adjusted, old = catalog.adjusted(model, {"prior": {"red": 1}}), model.lesson(x, "blue")
    before = adjusted.to_bytes()
    adjusted.apply_many([old])
    adjusted = catalog.from_bytes(adjusted.to_bytes(), "saved")
    assert adjusted.predict_proba_one(x) == pytest.approx({"blue": 0, "red": 1})
    adjusted.retract(old)
    assert adjusted.to_bytes() == before
    with pytest.raises(InputError, match="not in the given prior"):
        adjusted.learn_one(x, "blue")


def test_a_model_settles_at_its_next_lesson_if_it_is_past_a_new_settle_after():
    case = Case(streamnb.KDB, [x | {"r": i / 7} for i, x in enumerate(MIXED)])
    early, expected = (
        catalog.adjusted(case.trained(20), {"settle_after": 8}),
        case.trained(20, settle_after=21),
    )
    for model in (early, expected):
        _lessons(model, case)
    assert early.decisions == expected.decisions
    case.assert_alike(early, expected)


def test_costs_stay_or_change_with_the_model_that_they_wrap(tmp_path):
    loss = {"go": {"red": 1.0}, "wait": 0.5}
    streamnb.MinRisk(ZOO["tan"].trained(), loss).save(path := tmp_path / "costed.snb")
    expected = streamnb.MinRisk(ZOO["tan"].trained(alpha=2), loss)
    assert streamnb.load(path, alpha=2).to_bytes() == expected.to_bytes()
    assert streamnb.load(path, loss={"go": 1, "wait": 2}).predict_one({}) == "go"


def test_a_saved_network_takes_another_prior(tmp_path):
    def trained(**prior):
        net = streamnb.BayesNet([("a", "b")], {"a": 2, "b": 2}, **prior)
        net.learn_one({"a": 0, "b": 1})
        return net

    first, rows = {"a": [0.1, 0.9]}, {"b": [[0.2, 0.8], [0.6, 0.4]]}
    trained(cpts=first).save(path := tmp_path / "net.snb")
    assert (
        streamnb.load(path, ess=5, cpts=rows).digest() == trained(ess=5, cpts=first | rows).digest()
    )
    assert streamnb.load(path, cpts={"a": None}).digest() == trained().digest()


@pytest.mark.parametrize("kind", catalog.KINDS)
def test_run_adjusts_the_file_that_it_loads(kind, tmp_path):
    saved, again, model = tmp_path / "a.snb", tmp_path / "b.snb", catalog.create(kind, {})
    source = "river:Phishing" if model.reads == "fields" else SAMPLE
    caps = {"max_tokens", "max_values", "max_features"} & model.adjustable
    name, cap = (min(caps), 8) if caps else ("max_bytes", 10**5)
    cli("run", source, "--model", kind, "--save", saved)
    cli("run", source, "--load", saved, "--set", f"{name}={cap}e0", "--save", again)
    found, first = streamnb.load(again), streamnb.load(saved)
    assert (found.settings, found.n_lessons) == (first.settings | {name: cap}, 2 * first.n_lessons)
    refusal = cli("run", source, "--load", saved, "--set", "half_life=9", ok=False).output
    assert (
        "no setting" if kind == "adaptive" else "half_life=None, which cannot change"
    ) in refusal


def test_run_adjusts_a_network(tmp_path):
    records, paths = HEART.with_suffix(".jsonl"), [tmp_path / f"{name}.snb" for name in "ab"]
    cli("run", records, "--model", HEART, "--target", "disease", "--save", paths[0])
    ess = {"diet": 10}
    cli("run", records, "--load", paths[0], "--set", f"ess={json.dumps(ess)}", "--save", paths[1])
    expected = streamnb.BayesNet.read(HEART, ess).settings
    assert streamnb.load(paths[1]).net.settings == expected


def test_the_manual_lists_the_fixed_settings():
    section = (REPO / "docs" / "models.md").read_text("utf-8").split("## Changing settings")[1]
    cells = re.findall(r"^\| (`.*?) \|", section.split("\n## ")[0], re.MULTILINE)
    fixed = {name for case in ZOO.values() for name in case.make().fixed}
    assert set(re.findall(r"`(\w+)`", " ".join(cells))) == fixed
