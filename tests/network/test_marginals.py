"""All marginals, soft evidence and interventions, against brute force and pyAgrum."""

import itertools
import json
import math
import random
from collections import defaultdict
from xml.etree import ElementTree

import numpy as np
import pyagrum
import pytest
from click.testing import CliRunner

from benchmarks import data
from streamnb import BayesNet, ImpossibleEvidenceError, InputError
from streamnb.cli.networks import query
from streamnb.network import marginals
from tests.network.test_inference import heart, random_net
from tests.support import REPO, require_data


def weighed(net, evidence, likelihood, do):
    """Every whole record that agrees, with the product of the tables that are not cut."""
    rows = {
        (name, states): net.cpt(name, states)
        for name, parents in net.parents.items()
        for states in itertools.product(*map(net.states.get, parents))
    }
    uncut = {name: parents for name, parents in net.parents.items() if name not in do}
    for states in itertools.product(*net.states.values()):
        x = dict(zip(net.variables, states, strict=True))
        if (evidence | do).items() <= x.items():
            p = math.prod(rows[n, tuple(map(x.get, parents))][x[n]] for n, parents in uncut.items())
            yield x, p * math.prod(weights[x[n]] for n, weights in likelihood.items())


@pytest.mark.parametrize("seed", range(60))
def test_brute_force_agrees(seed, monkeypatch):
    net, rng = random_net(seed, zeros=0.4 * (seed % 2)), random.Random(seed)
    if seed % 3 == 0:  # take a tree for each leaf
        monkeypatch.setattr(marginals, "_SMALL", 0)
        monkeypatch.setattr(marginals, "_PLANNING", -1000)
    case = {"evidence": {}, "likelihood": {}, "do": {}}
    for name in rng.sample(net.variables, rng.randrange(6)):
        kind, state = rng.choice(list(case)), rng.choice(net.states[name])
        weights = {s: rng.choice([0, 0.3, 7]) for s in net.states[name]} | {state: 2}
        case[kind][name] = weights if kind == "likelihood" else state
    for record in net.sample(2, seed):  # the second round runs the first's plans on new counts
        agree(net, case)
        net.learn_one(record)


def agree(net, case):
    whole, expected = list(weighed(net, **case)), defaultdict(lambda: defaultdict(float))
    if not (total := sum(p for _, p in whole)):
        asks = [net.marginals, net.most_probable]
        for ask in asks + [lambda n=n, **case: net.query(n, **case) for n in net.variables]:
            with pytest.raises(ImpossibleEvidenceError):
                ask(**case)
        return
    for record, p in whole:
        for name, state in record.items():
            expected[name][state] += p / total
    found = net.marginals(**case)
    assert list(found) == [n for n in net.variables if n not in case["evidence"] | case["do"]]
    for name, marginal in found.items():
        assert marginal == pytest.approx(expected[name], abs=1e-12)
        assert net.query(name, **case) == pytest.approx(expected[name], abs=1e-12)
    best = net.most_probable(**case).items()
    [p] = [p for record, p in whole if best <= record.items()]
    assert p == pytest.approx(max(p for _, p in whole))


@pytest.mark.parametrize("name", ["alarm", "insurance", "hepar2", "water", "munin1"])
def test_pyagrum_agrees(name):
    require_data()
    ours, theirs = data.network(name), pyagrum.loadBN(str(data.ROOT / "networks" / f"{name}.bif"))
    rng, [record] = random.Random(0), ours.sample(1, seed=0)
    forced, *seen = rng.sample(ours.variables, 4 + len(record) // 4)
    soft = {n: {state: rng.random() for state in ours.states[n]} for n in seen[:3]}
    evidence, do = {n: record[n] for n in seen[3:]}, {forced: record[forced]}
    for parent in ours.parents[forced]:
        theirs.eraseArc(parent, forced)
    theirs.cpt(forced).fillWith(1).normalize()
    engine = pyagrum.LazyPropagation(theirs)
    engine.setEvidence(evidence | do | {n: list(weights.values()) for n, weights in soft.items()})
    found = ours.marginals(evidence, likelihood=soft, do=do)
    assert len(found) == len(record) - len(evidence) - 1
    for n, marginal in found.items():
        assert list(marginal.values()) == pytest.approx(engine.posterior(n).tolist(), abs=1e-5)


def test_evidence_that_pulls_both_ways_does_not_underflow():
    children = [f"c{i}" for i in range(400)]
    cpts = {"root": [0.3, 0.7], "other": [[0.9, 0.1], [0.2, 0.8]]}
    cpts |= {c: [[1e-5, 1 - 1e-5], [1 - 1e-5, 1e-5]] for c in children}
    net = BayesNet([("root", c) for c in ["other", *children]], dict.fromkeys(cpts, 2), cpts)
    found = net.marginals({c: i // 200 for i, c in enumerate(children)})
    assert [found["root"][0], found["other"][0]] == pytest.approx([0.3, 0.41])


def test_gaussians_bins_and_variables_with_no_state_yet():
    edges = [("a", "x"), ("b", "x"), ("a", "y"), ("a", "v"), ("b", "late")]
    net = BayesNet(edges, {"a": 2, "b": 3}, gaussian=["x", "y"], bins={"v": [0.5]})
    rng = np.random.default_rng(0)
    for a, b in rng.integers(0, [2, 3], (60, 2)).tolist():
        x, y, v = rng.normal([3 * a + b, a, a]).tolist()
        net.learn_one({"a": a, "b": b, "x": x, "y": y, "v": v})
    for evidence in ({}, {"y": 0.3}, {"b": 1, "v": 2}, {"a": 0, "b": 2}, {"x": 1e3}):
        found = net.marginals(evidence)
        assert found.keys() == set(net.variables) - set(evidence)
        for name, marginal in found.items():
            assert marginal == pytest.approx(net.query(name, evidence))
    assert net.marginals(do={"x": 9.0})["a"] == pytest.approx(net.query("a"))
    soft = net.query("a", likelihood={"v": {"below_0.5": 0, "from_0.5": 3}})
    assert soft == pytest.approx(net.query("a", {"v": 2}))
    assert BayesNet([]).marginals() == {}


def test_sampling_takes_soft_evidence_and_interventions():
    case = {"likelihood": {"chest_pain": {"yes": 9, "no": 1}}, "do": {"heartburn": "yes"}}
    for name in ("disease", "diet"):
        assert heart().estimate(name, **case) == pytest.approx(
            heart().query(name, **case), abs=0.01
        )


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ({"do": {"lungs": "yes"}}, "no variable 'lungs'"),
        ({"do": {"diet": "vegan"}}, "one of healthy, unhealthy, got 'vegan'"),
        ({"do": ["diet"]}, "do must be a dict by variable"),
        ({"do": {"found": "new"}}, "'found' has no state 'new'"),
        ({"do": {"diet": "healthy"}, "evidence": {"diet": "healthy"}}, "'diet' can be in only one"),
        ({"likelihood": {"diet": 0.5}}, "must be a dict of weights by state"),
        ({"likelihood": {"diet": {"healthy": 1}}}, "one weight for each of"),
        ({"likelihood": {"diet": {"healthy": 1, "unhealthy": -1}}}, "must be a number from 0"),
        ({"likelihood": {"diet": {"healthy": 1, "unhealthy": math.nan}}}, "must be a number"),
        ({"likelihood": {"diet": {"healthy": 0, "unhealthy": 0}}}, "a weight above 0"),
        ({"likelihood": {"pulse": {70: 1}}}, "'pulse' is Gaussian"),
        (
            {"likelihood": {"sure": {0: 0, 1: 1}}},
            "impossible in this network: the likelihood of sure",
        ),
    ],
)
def test_mistakes_are_named(case, cause):
    net = heart()
    net.add_node("pulse", "disease", gaussian=True)
    net.add_node("found", "disease")
    net.add_node("sure", states=2, cpt=[1, 0])
    for ask in (net.marginals, lambda **case: net.query("disease", **case)):
        with pytest.raises(InputError, match=cause):
            ask(**case)


@pytest.mark.parametrize("n", [5, 250])
def test_a_state_that_was_never_seen_is_less_likely_than_one_that_was(n):
    net = BayesNet([("a", "b")])
    for i in range(n):
        net.learn_one({"a": f"s{i}", "b": 0})
    states = net.states
    assert -math.inf < net.log_prob({"a": "new"}) < net.log_prob({"a": "s0"}) < 0
    assert net.log_prob({"a": "new", "b": 0}) < net.log_prob({"a": "s0", "b": 0})
    assert net.states == states


def test_a_notebook_shows_the_marginals():
    def texts(shown):
        return set(ElementTree.fromstring(shown._repr_svg_()).itertext())

    assert {"disease", "49.0%"} <= texts(heart())
    picture = heart().picture({"pressure": "high"}, do={"heartburn": "yes"})
    assert {"80.3%", "do(heartburn)"} <= texts(picture)
    assert BayesNet([], {f"v{i}": 2 for i in range(101)})._repr_svg_() is None


def test_the_command_shows_all_marginals():
    def asked(*words):
        file = str(REPO / "consumers" / "heart_disease.bif")
        return CliRunner().invoke(query, [file, *words, "--json"])

    words = "pressure=high", "--do", "diet=healthy", "--likelihood", "chest_pain=yes:0.8,no:0.2"
    case = {"do": {"diet": "healthy"}, "likelihood": {"chest_pain": {"yes": 0.8, "no": 0.2}}}
    expected = heart().marginals({"pressure": "high"}, **case)
    assert json.loads(asked(*words).output) == expected
    assert json.loads(asked("disease", *words).output)["disease"] == pytest.approx(
        expected["disease"]
    )
    assert "give each state once" in str(asked("--likelihood", "diet=healthy").exception)
    assert "name and =" in str(asked("--do", "diet").exception)
