"""Editing edges and tables, and the networks of TAN and KDB."""

import random

import numpy as np
import pytest

import streamnb
from streamnb import BayesNet, InputError, catalog
from tests.support import REPO

STATES = {"a": 2, "b": 2, "c": 3}


def records(n, seed=0):
    rng, found = random.Random(seed), []
    for _ in range(n):
        a, b = int(rng.random() < 0.3), int(rng.random() < 0.5)
        c = a + b if rng.random() < 0.9 else rng.randrange(3)
        found.append({"a": a, "b": b, "c": c, "v": rng.gauss(3 * a + b, 1)})
    return found


def taught(edges, xs, **settings):
    net = BayesNet(edges, **{"states": STATES, "gaussian": "v"} | settings)
    net.learn_many(xs)
    return net


def assert_alike(one, other, tolerance=1e-9):
    assert set(one.edges) == set(other.edges)
    for evidence in ({}, {"a": 1}, {"b": 0, "c": 1}):
        ours, theirs = one.marginals(evidence), other.marginals(evidence)
        assert ours == {name: pytest.approx(p, abs=tolerance) for name, p in theirs.items()}


@pytest.mark.parametrize("edge", [("a", "c"), ("b", "c"), ("a", "v"), ("b", "v")], ids=str)
@pytest.mark.parametrize("settings", [{}, {"states": None}, {"half_life": 200}], ids=str)
def test_removing_an_edge_gives_the_network_that_never_had_it(edge, settings):
    edges, xs = [("a", "c"), ("b", "c"), ("a", "v"), ("b", "v")], records(300)
    net = taught(edges, xs, **settings)
    net.remove_edge(*edge)
    assert_alike(net, taught([each for each in edges if each != edge], xs, **settings))
    assert_alike(net, catalog.from_bytes(net.to_bytes(), "saved"))


@pytest.mark.parametrize("child", ["c", "v"])
@pytest.mark.parametrize("settings", [{}, {"states": None}], ids=str)
def test_a_new_edge_changes_little_at_first_and_is_then_learned(child, settings):
    edges = [("a", "c"), ("a", "v"), ("a", "b")]
    net, before = (taught(edges, records(5000), **settings) for _ in range(2))
    net.add_edge("b", child)
    assert net.cpt("a") == before.cpt("a")
    assert net.query(child, {"a": 1}) == pytest.approx(before.query(child, {"a": 1}), abs=0.06)
    net.learn_many(later := records(3000, seed=1))
    assert_alike(net, taught([*edges, ("b", child)], later, **settings), 0.06)


def test_an_experts_table_follows_the_edits():
    net = BayesNet.read(REPO / "consumers" / "heart_disease.bif")
    disease, pressure = net.query("disease"), net.query("pressure")
    net.remove_edge("diet", "disease")
    assert net.query("disease") == pytest.approx(disease)
    net.add_edge("diet", "pressure")
    assert (net.query("pressure"), net.parents["pressure"][-1]) == (pytest.approx(pressure), "diet")


def test_a_table_that_comes_with_an_edge_replaces_the_counts():
    net = taught([("a", "c"), ("a", "v")], records(500))
    net.add_edge("a", "b", {0: [0.9, 0.1], 1: [0.2, 0.8]})
    assert net.cpt("b", 1) == pytest.approx({0: 0.2, 1: 0.8})
    net.learn_one({"a": 1, "b": 0})
    assert net.cpt("b", 1)[0] == pytest.approx(3 / 11)


def test_a_new_table_is_a_new_prior_for_the_same_counts():
    edges, xs = [("a", "c"), ("a", "v")], records(50)
    net = taught(edges, xs)
    net.set_cpt("a", [0.1, 0.9])
    assert_alike(net, taught(edges, xs, cpts={"a": [0.1, 0.9]}))
    net.set_cpt("a", [0.2, 0.8], ess=500)
    assert_alike(net, taught(edges, xs, cpts={"a": [0.2, 0.8]}, ess={"a": 500}))
    net.set_cpt("a", None, ess=1)
    assert_alike(net, taught(edges, xs))


@pytest.mark.parametrize("edge", [("b", "c"), ("b", "a")], ids=str)
def test_a_new_edge_does_not_bias_what_was_learned_from_gaps(edge):
    xs = [x | {"a": None} if i % 10 and x["c"] == 0 else x for i, x in enumerate(records(3000))]
    net, before = (taught([("a", "c"), ("a", "v")], xs) for _ in range(2))
    net.add_edge(*edge)
    net.refit()
    for name in "ac":
        assert net.query(name) == pytest.approx(before.query(name), abs=0.04)


def test_lessons_from_before_an_edit_are_refused_and_later_ones_are_not():
    net, xs = taught([("a", "c"), ("a", "v")], records(500)), records(20)
    net.apply(early := net.lesson(xs[0]))
    net.add_edge("b", "c")
    for each in (net, catalog.from_bytes(net.to_bytes(), "saved")):
        with pytest.raises(InputError, match="before an edge"):
            each.retract(early)
        model = streamnb.BayesNetClassifier(each, "a")
        for lesson in model.predict_learn(xs, [x["a"] for x in xs])[1]:
            model.retract(lesson)
        assert model.n_lessons == 501


def test_a_table_may_declare_the_states_that_were_discovered_and_may_not_drop_one():
    net = BayesNet([("a", "b"), ("a", "v")], bins={"v": 3})
    for i in range(40):
        net.learn_one({"a": "xy"[i % 2] if i < 20 else None, "b": i % 3, "v": i})
    with pytest.raises(InputError, match="lacks its state 'y'"):
        net.set_cpt("a", {"x": 0.5, "z": 0.5})
    net.set_cpt("a", {"y": 0.5, "x": 0.5})
    assert catalog.from_bytes(net.to_bytes(), "saved").query("a") == net.query("a")
    net.add_node("p")
    with pytest.raises(InputError, match="'p' has no state yet"):
        net.add_edge("p", "b")


def test_an_edit_before_the_bins_have_settled_survives_their_next_fit():
    xs = [x | {"a": None} if i % 3 == 0 else x for i, x in enumerate(records(600))]
    edges, settings = [("a", "c"), ("a", "v")], {"gaussian": (), "bins": {"v": 3}}
    net, straight = taught(edges, xs[:40], **settings), taught([*edges, ("c", "b")], xs, **settings)
    net.remove_edge("a", "c")
    net.add_edge("a", "c")
    net.add_edge("c", "b")
    net.learn_many(xs[40:])
    assert_alike(net, straight, 0.01)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda net: net.add_edge("c", "a"), "cycle"),
        (lambda net: net.add_edge("a", "a"), "cycle"),
        (lambda net: net.add_edge("a", "c"), "already an edge"),
        (lambda net: net.add_edge("z", "c"), "no variable 'z'"),
        (lambda net: net.add_edge("v", "b"), "Gaussian"),
        (lambda net: net.add_edge("a", "b", [0.5, 0.5]), "needs 2 rows"),
        (lambda net: net.add_edge("a", "b", ess=-1), "ess"),
        (lambda net: net.remove_edge("c", "a"), "no edge"),
        (lambda net: net.set_cpt("a", [0.9, 0.9]), "sum to 1"),
        (lambda net: net.set_cpt("v", [0.5, 0.5]), "states of 'v'"),
    ],
)
def test_a_bad_edit_changes_nothing(edit, cause):
    net = taught([("a", "c"), ("a", "v")], records(50))
    before = net.to_bytes()
    with pytest.raises(InputError, match=cause):
        edit(net)
    assert net.to_bytes() == before


@pytest.mark.parametrize("make", [streamnb.TAN, streamnb.KDB])
@pytest.mark.parametrize(
    "settings", [{}, {"shrinkage": 0, "alpha": 0}, {"half_life": 500}], ids=str
)
def test_a_classifiers_network_carries_its_counts(make, settings):
    xs, model = records(1500), make(bins=3, settle_after=1000, **settings)
    ys = [str(x.pop("a")) for x in xs]
    model.learn_many(xs, ys)
    net, more = model.net, records(30, seed=1)
    assert net.n_lessons == 1500
    low, high = net.interval("class")["1"]
    assert high - low < 0.08
    for x in more:
        y = str(x.pop("a"))
        assert net.query("class", x) == pytest.approx(model.predict_proba_one(x), abs=1e-9)
    for each in (net, catalog.from_bytes(net.to_bytes(), "saved")):
        each.learn_one(x | {"class": y})
        ours = [each.query("class", x)["1"] for x in more]
        np.testing.assert_allclose(ours, model.predict_learn_many(more)[:, 1], atol=0.03)
