"""What a network learns. Its lesson laws are checked with every other model's."""

import itertools
import random

import numpy as np
import pytest
from scipy import stats

import streamnb
from benchmarks import data
from benchmarks.networks import shortfall, with_gaps
from streamnb import BayesNet, BayesNetClassifier, ImpossibleEvidenceError
from tests.network.test_inference import enumerated, heart, random_net
from tests.support import require_data


def entries(net):
    return {
        (name, row, state): p
        for name, parents in net.parents.items()
        for row in itertools.product(*(net.states[parent] for parent in parents))
        for state, p in net.cpt(name, row).items()
    }


def test_one_record_moves_one_row():
    net, record = heart(ess=10), {"exercise": "yes", "diet": "healthy", "disease": "yes", "id": 7}
    net.learn_one(record)
    moved = {key[:2] for key, p in entries(net).items() if p != entries(heart(ess=10))[key]}
    assert moved == {("exercise", ()), ("diet", ()), ("disease", ("yes", "healthy"))}
    assert net.cpt("disease", ("yes", "healthy"))["yes"] == pytest.approx(3.5 / 11)
    assert net.interval("disease", ("yes", "healthy"), 0.9)["yes"] == pytest.approx(
        stats.beta.interval(0.9, 3.5, 7.5)
    )


def test_ess_for_one_node():
    net = heart(ess={"diet": 100})
    net.learn_one({"diet": "healthy", "exercise": "no"})
    assert (net.cpt("diet")["healthy"], net.cpt("exercise")["no"]) == pytest.approx(
        (26 / 101, 0.65)
    )


def test_row_by_row_equals_the_batch_formula():
    net, records = heart(ess=5), random.Random(0).choices(heart().sample(50, seed=0), k=200)
    for record in records:
        net.learn_one(record)
    ill = [record["pressure"] == "high" for record in records if record["disease"] == "yes"]
    assert net.cpt("pressure", "yes")["high"] == pytest.approx(
        (5 * 0.85 + sum(ill)) / (5 + len(ill))
    )


@pytest.mark.parametrize("name", ["hepar2", "insurance"])
def test_one_record_barely_moves_a_firm_prior(name):
    require_data()
    net = data.network(name, ess=1e9)
    before = entries(net)
    net.learn_one(net.sample(1, seed=0)[0])
    assert entries(net) == pytest.approx(before, rel=0, abs=1e-8)


@pytest.mark.parametrize("seed", range(10))
def test_a_record_with_gaps_adds_its_expected_counts(seed):
    net = random_net(seed)
    record = dict(random.Random(seed).sample(list(net.sample(1, seed)[0].items()), 3))
    whole, before = list(enumerated(net, record)), entries(net)
    total, expected = sum(p for _, p in whole), random_net(seed)
    for filled, p in whole:
        expected.learn_one(filled, p / total)
    net.learn_one(record)
    assert entries(net) == pytest.approx(entries(expected), abs=1e-12)
    assert entries(net) != before


@pytest.mark.parametrize(("n", "gaps", "most"), [(50_000, 0, 0.01), (2000, 0.3, 0.2)])
def test_alarm_is_learned_from_uniform_tables(n, gaps, most):
    require_data()
    true = data.network("alarm")
    net = BayesNet(true.edges, true.states)
    for record in with_gaps(true.sample(n, seed=0), gaps):
        net.learn_one(record)
    assert shortfall(net, true) < most


@pytest.mark.parametrize("numeric", [False, True])
def test_a_hidden_variable_is_found(numeric):
    rng, leaves = random.Random(0), list("abcd")

    def trained(seed):
        net = BayesNet([("h", v) for v in leaves], {"h": 2}, gaussian=leaves * numeric, seed=seed)
        for kind in rng.choices([0, 1], k=800):
            draw = (
                (lambda k: rng.gauss(4 * k, 1)) if numeric else (lambda k: k ^ (rng.random() < 0.1))
            )
            net.learn_one({leaf: draw(kind) for leaf in leaves})
        return sorted(net.cpt("a", h)["mean" if numeric else 1] for h in (0, 1))

    for seed in range(3):
        assert trained(seed) == pytest.approx(
            [0, 4] if numeric else [0.1, 0.9], abs=0.3 if numeric else 0.05
        )


def test_numbers_in_bins_and_as_gaussian_leaves(tmp_path):
    rng = random.Random(0)
    net = BayesNet([("age", "old"), ("old", "height")], bins={"age": 4}, gaussian="height")
    for age in (rng.uniform(0, 100) for _ in range(1500)):
        net.learn_one({"age": age, "old": age > 50, "height": rng.gauss(150 + 20 * (age > 50), 5)})
    net.save(tmp_path / "net.snb")
    net = streamnb.load(tmp_path / "net.snb")
    assert len(net.states["age"]) == 4
    assert net.query("old", {"age": 90})[True] > 0.99
    assert net.query("old", {"height": 145})[False] > 0.99
    assert net.cpt("height", True) == pytest.approx({"mean": 170, "sd": 5}, abs=0.5)
    assert net.query("height") == pytest.approx({"mean": 160, "sd": 125**0.5}, abs=0.7)
    drawn = net.sample(2000, seed=0)
    assert np.mean([record["height"] for record in drawn]) == pytest.approx(160, abs=1)
    assert net.log_prob(drawn[0]) > -20


def test_states_are_discovered_and_a_node_is_added_without_loss():
    net = BayesNet([("a", "b")])
    lessons = [net.lesson({"a": a, "b": b}) for a, b in ("xp", "yq", "xq")]
    for lesson in lessons:
        net.apply(lesson)
    before = entries(net)
    net.add_node("c", ["a", "b"])
    net.learn_one({"c": 1, "a": "z", "b": "p"}, w=0)
    assert {key: p for key, p in entries(net).items() if key[0] != "c"} == before
    net.retract(lessons[1])
    net.learn_one({"c": 1, "a": "x", "b": "p"})
    assert net.states == {"a": ["x"], "b": ["p", "q"], "c": [1]}


def test_a_classifier_predicts_from_its_prior_and_undoes_an_impossible_batch():
    net = BayesNet(
        [("y", "a")], {"y": 2, "a": 3}, {"y": [0.5, 0.5], "a": [[1, 0, 0], [0.5, 0.5, 0]]}
    )
    model = BayesNetClassifier(net, "y")
    assert model.predict_proba_one({"a": 0, "id": 1}) == pytest.approx({0: 2 / 3, 1: 1 / 3})
    with pytest.raises(ImpossibleEvidenceError, match="a=2"):
        model.predict_learn_many([{"a": 0}, {"a": 2}], [0, 1])
    model.learn_one({"a": 1}, 1)
    assert (model.n_lessons, net.n_lessons, model.clone().n_lessons) == (1, 0, 0)


@pytest.mark.parametrize("states", [{}, {"sex": 2}])
def test_a_parent_that_never_comes_does_not_stop_its_child_from_learning(states):
    model = BayesNetClassifier(BayesNet([("sex", "y")], states), "y")
    model.predict_learn_many([{}] * 100, ["a"] * 90 + ["b"] * 10)
    assert model.class_counts == pytest.approx({"a": 90, "b": 10})
    assert model.predict_proba_one({})["a"] == pytest.approx(0.9, abs=0.02)
