"""Answers against textbook values, brute force and pyAgrum."""

import itertools
import math
import random
from collections import defaultdict

import numpy as np
import pyagrum
import pytest

from benchmarks import data
from streamnb import BayesNet, ImpossibleEvidenceError, InputError, TooLargeError
from tests.support import REPO, require_data


def heart(**settings):
    return BayesNet.read(REPO / "consumers" / "heart_disease.bif", **settings)


def random_net(seed, zeros=0.0):
    rng, names = np.random.default_rng(seed), list("fbadec")
    states = {name: int(rng.integers(2, 4)) for name in names}
    edges = [edge for edge in itertools.combinations(names, 2) if rng.random() < 0.4]
    cpts = {}
    for name in names:
        shape = [states[parent] for parent, child in edges if child == name] + [states[name]]
        table = rng.random(shape) * (rng.random(shape) > zeros)
        table[..., 0] += table.sum(axis=-1) == 0
        cpts[name] = table / table.sum(axis=-1, keepdims=True)
    return BayesNet(edges, states, cpts)


def enumerated(net, evidence):
    """Every whole record that agrees with the evidence, with its probability."""
    for states in itertools.product(*net.states.values()):
        record = dict(zip(net.states, states, strict=True))
        if evidence.items() <= record.items():
            rows = {n: net.cpt(n, [record[p] for p in ps]) for n, ps in net.parents.items()}
            yield record, math.prod(row[record[name]] for name, row in rows.items())


def test_football_and_factories():
    cpts = {"wins": {1: 0.35, 0: 0.65}, "hosts": {1: {1: 0.75, 0: 0.25}, 0: {1: 0.3, 0: 0.7}}}
    assert BayesNet([("wins", "hosts")], cpts=cpts).query("wins", {"hosts": 1})[1] == pytest.approx(
        0.5737705
    )
    cpts = {"source": [0.15, 0.8, 0.05], "faulty": [[1 - p, p] for p in (0.02, 0.01, 0.03)]}
    net = BayesNet([("source", "faulty")], {"source": 3, "faulty": [False, True]}, cpts)
    assert net.query("faulty")[True] == pytest.approx(0.0125)
    assert net.query("source", {"faulty": True}) == pytest.approx({0: 0.24, 1: 0.64, 2: 0.12})


@pytest.mark.parametrize(
    ("evidence", "p"),
    [
        ({}, 0.49),
        ({"pressure": "high"}, 0.8032787),
        ({"pressure": "high", "exercise": "yes", "diet": "healthy"}, 0.5862069),
        ({"chest_pain": "yes", "diet": None}, 0.7109925),
        ({"chest_pain": "yes", "heartburn": "YES"}, 0.6889154),
    ],
)
def test_heart_disease(evidence, p):
    assert heart().query("disease", evidence)["yes"] == pytest.approx(p)
    assert heart().estimate("disease", evidence, seed=1)["yes"] == pytest.approx(p, abs=0.01)
    assert heart().log_prob({"pressure": "high", "id": 7}) == pytest.approx(math.log(0.5185))


def test_card_fraud():
    net = BayesNet([("fraud", "gas"), *((cause, "jewelry") for cause in ("fraud", "age", "sex"))])
    assert [net.d_separated("fraud", "age", given) for given in ([], "jewelry")] == [True, False]
    assert [net.d_separated("gas", "jewelry", given) for given in ("fraud", [])] == [True, False]
    assert net.d_separated({"age", "sex"}, {"fraud", "gas"})
    assert net.markov_blanket("age") == {"fraud", "sex", "jewelry"}
    net = BayesNet([("C", "E"), ("D", "E"), ("E", "F")])
    assert [net.d_separated("C", "D", given) for given in ([], "E", "F")] == [True, False, False]


@pytest.mark.parametrize("seed", range(40))
def test_brute_force_agrees(seed):
    net, rng = random_net(seed, zeros=0.4 * (seed % 2)), random.Random(seed)
    for record in net.sample(5, seed):
        net.learn_one(record)
    evidence = {n: rng.choice(net.states[n]) for n in rng.sample(net.variables, rng.randrange(5))}
    asked, whole = rng.sample(net.variables, 2), list(enumerated(net, evidence))
    total, joint = sum(p for _, p in whole), defaultdict(float)
    if not total:
        assert net.log_prob(evidence) == -math.inf
        for name in net.variables:
            with pytest.raises(ImpossibleEvidenceError):
                net.query(name, evidence)
        with pytest.raises(ImpossibleEvidenceError):
            net.most_probable(evidence)
        return
    for record, p in whole:
        joint[tuple(record[name] for name in asked)] += p / total
    for states, p in net.query(asked, evidence).items():
        assert p == pytest.approx(joint[states], abs=1e-9)
    assert net.log_prob(evidence) == pytest.approx(math.log(total), abs=1e-9)
    best = net.log_prob(net.most_probable(evidence) | evidence)
    assert best == pytest.approx(math.log(max(p for _, p in whole)), abs=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_d_separation_agrees_with_the_numbers(seed):
    net = random_net(seed)
    for a, b, *rest in itertools.permutations(net.variables, 3):
        for given in ([], rest):
            fixed = dict.fromkeys(given, 0)
            answers = [list(net.query(a, fixed | {b: state}).values()) for state in net.states[b]]
            assert net.d_separated(a, b, given) == (np.ptp(answers, axis=0).max() < 1e-12)


@pytest.mark.parametrize(
    "name", ["asia", "sachs", "alarm", "insurance", "hepar2", "water", "munin1"]
)
def test_pyagrum_agrees(name):
    require_data()
    ours, theirs = data.network(name), pyagrum.loadBN(str(data.ROOT / "networks" / f"{name}.bif"))
    rng = random.Random(0)
    for record in ours.sample(3 if name == "munin1" else 10, seed=0):
        target, *seen = rng.sample(ours.variables, 1 + len(record) // 3)
        evidence, engine = {n: record[n] for n in seen}, pyagrum.LazyPropagation(theirs)
        engine.setEvidence(evidence)
        engine.addTarget(target)
        expected = engine.posterior(target).tolist()
        assert list(ours.query(target, evidence).values()) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("n", [130, 2000])
def test_nothing_underflows(n):
    children = [f"c{i}" for i in range(n)]
    cpts = {"root": [0.5, 0.5]} | {c: [[0.001, 0.999], [0.002, 0.998]] for c in children}
    net = BayesNet([("root", c) for c in children], dict.fromkeys(cpts, 2), cpts)
    evidence = dict.fromkeys(children, 0)
    assert net.query("root", evidence)[0] == pytest.approx(2.0**-n, rel=1e-9, abs=0)
    assert net.marginals(evidence)["root"][0] == pytest.approx(2.0**-n, rel=1e-9, abs=0)
    assert net.log_prob(evidence | {"root": 0}) == pytest.approx(
        math.log(0.5) + n * math.log(0.001)
    )


def test_what_is_too_large_is_refused_and_sampling_answers_it():
    flat = BayesNet([], {f"v{i}": 5 for i in range(20)})
    with pytest.raises(TooLargeError, match="estimate"):
        flat.query(flat.variables)
    pairs = list(itertools.combinations(flat.variables, 2))
    evidence = {a + b: 0 for a, b in pairs}
    dense = BayesNet(
        [(p, a + b) for a, b in pairs for p in (a, b)], flat.states | dict.fromkeys(evidence, 2)
    )
    with pytest.raises(TooLargeError, match="seeded likelihood weighting"):
        dense.query("v0", evidence)
    with pytest.raises(TooLargeError, match="seeded likelihood weighting"):
        dense.marginals(evidence)
    # With no evidence, one tree for all is as large, but each leaf's own is small.
    assert dense.marginals()["v0v1"] == pytest.approx({0: 0.5, 1: 0.5})
    answer = dense.estimate("v0", evidence, n=5000, seed=1)
    assert answer == dense.estimate("v0", evidence, n=5000, seed=1)
    assert list(answer.values()) == pytest.approx([0.2] * 5, abs=0.03)
    dense.learn_one(evidence)
    assert dense.n_lessons == 1


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda: BayesNet([("a", "b"), ("b", "c"), ("c", "a")]), "cycle: a → b → c → a"),
        (lambda: BayesNet([], bins=5), "bins must be a dict"),
        (lambda: BayesNet(["ab"]), "pair of names"),
        (lambda: BayesNet([("a", "b")], {"a": 2}, {"a": [0.9, 0.9]}), "of 'a'.*sums to 1.8"),
        (
            lambda: BayesNet([("a", "b")], {"a": 2, "b": 2}, {"b": {0: [1, 0]}}),
            r"\(1\) of 'b' is missing",
        ),
        (lambda: BayesNet([("a", "b")], {"b": 2}, {"b": [[1, 0]]}), "needs the states of 'a'"),
        (lambda: BayesNet([("a", "b")], cpts={"z": [1]}), "no variable 'z'"),
        (lambda: BayesNet([("a", "b")], ess={"z": 1}), "no variable 'z'"),
        (lambda: BayesNet([("a", "b")], gaussian="a"), "can have no children"),
        (
            lambda: BayesNet([(p, "z") for p in "abcdefgh"], dict.fromkeys("abcdefgh", 10)),
            "100,000,000 entries",
        ),
        (lambda: heart().query("lungs"), "no variable 'lungs'"),
        (lambda: heart().query("disease", {"lungs": "yes"}), "no variable 'lungs'"),
        (lambda: heart().learn_one({"diet": "vegan"}), "one of healthy, unhealthy, got 'vegan'"),
        (lambda: heart().cpt("disease", {"diet": "healthy"}), "exercise"),
    ],
)
def test_mistakes_are_named(ask, cause):
    with pytest.raises(InputError, match=cause):
        ask()
