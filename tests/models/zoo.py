"""Every estimator, with records that suit it."""

import random
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest

import streamnb
from tests.support import TEXTS

_random = random.Random(0)


def _some(values):
    return {name: _random.choice(each) for name, each in values.items() if _random.random() < 0.8}


WORDS = [*TEXTS[:40], "", "the", "免费 free FREE"]
COUNTS = [_some({token: [0, 1, 2, 0.5] for token in "abcdefg"}) for _ in range(40)]
CATEGORIES = [_some({"a": "xyz", "b": [True, False], "c": "pq", "d": "uvw"}) for _ in range(40)]
NUMBERS = [_some({"n": [0, 0, 0.1, 3, -7.5], "m": [1000, 1001, 1002.5]}) for _ in range(40)]
MIXED = [a | b for a, b in zip(CATEGORIES, NUMBERS, strict=True)]
ADDRESSED = [
    {"text": text} | _some({"from": "abc", "to": [1, 2, 3]})
    for text in [
        "c l a i m y o u r p r i z e",
        "claim your prize",
        " ".join(TEXTS[:9]),
        *WORDS[:20] * 2,
    ]
]
CUTS = {"n": [0.05, 1], "m": [1001]}


def network(half_life=None):
    """The parent `a` is declared: counts made before a parent's first state go when that comes."""
    edges = [("y", "a"), ("y", "n"), ("a", "n"), ("h", "b"), ("y", "b"), ("h", "c"), ("y", "m")]
    net = streamnb.BayesNet(
        edges, {"h": 2, "a": list("xyz")}, gaussian="n", bins={"m": [1001]}, half_life=half_life
    )
    return streamnb.BayesNetClassifier(net, "y")


def whole_network(half_life=None, bins=(1001,)):
    """No variable is hidden, unless a record lacks `a`."""
    edges = [("y", "a"), ("y", "n"), ("a", "b"), ("y", "b"), ("y", "c"), ("y", "m")]
    net = streamnb.BayesNet(edges, gaussian="n", bins={"m": bins}, half_life=half_life)
    return streamnb.BayesNetClassifier(net, "y")


def adaptive(half_life=None, **settings):
    """It keeps its own time scales, so the laws that vary the half-life hold it to the same."""
    return streamnb.AdaptiveBayes(**settings)


class Case(NamedTuple):
    make: Callable
    records: list
    labels: tuple = ("red", "green", "blue")

    def trained(self, n=40, **settings):
        model, labels = self.make(**settings), random.Random(1).choices(self.labels, k=n)
        model.predict_learn_many(self.records[:n], labels)
        return model

    def assert_alike(self, one, other, tolerance=1e-7):
        assert (one.n_lessons, one.classes) == (other.n_lessons, other.classes)
        assert one.class_counts == pytest.approx(other.class_counts)
        ours, theirs = (model.predict_learn_many(self.records[:15]) for model in (one, other))
        np.testing.assert_allclose(ours, theirs, atol=tolerance)


# Learned bins and KDB's learned structure depend on the lessons' order, so here they are given.
ZOO = {
    "spam": Case(streamnb.SpamFilter, WORDS, (True, False)),
    "tenants": Case(
        partial(streamnb.SpamFilter, categories=["from"], tenant="to"), ADDRESSED, (True, False)
    ),
    "text": Case(streamnb.TextClassifier, WORDS),
    "cosine": Case(streamnb.CosineClassifier, WORDS),
    "multinomial": Case(streamnb.MultinomialNB, COUNTS),
    "bernoulli": Case(streamnb.BernoulliNB, COUNTS),
    "complement": Case(streamnb.ComplementNB, COUNTS),
    "categorical": Case(streamnb.CategoricalNB, MIXED),
    "gaussian": Case(streamnb.GaussianNB, NUMBERS),
    "mixed": Case(partial(streamnb.MixedNB, bins={"m": [1001]}), MIXED),
    "spode": Case(partial(streamnb.SPODE, bins=CUTS), MIXED),
    "aode": Case(partial(streamnb.AODE, bins=CUTS), MIXED),
    "tan": Case(partial(streamnb.TAN, bins=CUTS), MIXED),
    "kdb": Case(partial(streamnb.KDB, bins=CUTS, structure={"a": ["b", "n"], "c": ["a"]}), MIXED),
    "network": Case(network, MIXED),
    "adaptive": Case(adaptive, MIXED),
}

every_model = pytest.mark.parametrize("case", ZOO.values(), ids=ZOO)

_FADING = {name: case for name, case in ZOO.items() if name != "adaptive"}
every_model_with_a_half_life = pytest.mark.parametrize("case", _FADING.values(), ids=_FADING)


def without_samples(case):
    """`AdaptiveBayes` samples a number whatever its lesson's weight, and a full sample keeps it."""
    return case._replace(records=CATEGORIES) if case is ZOO["adaptive"] else case


# These evict, refit or choose a structure, so their counts depend on the lessons' order.
RESTLESS = {
    "full spam": Case(partial(streamnb.SpamFilter, 100), WORDS, (True, False)),
    "full text": Case(partial(streamnb.TextClassifier, max_tokens=100), WORDS),
    "full cosine": Case(partial(streamnb.CosineClassifier, max_tokens=100), WORDS),
    "full bernoulli": Case(partial(streamnb.BernoulliNB, max_tokens=60), WORDS),
    "full categorical": Case(partial(streamnb.CategoricalNB, max_values=8), MIXED),
    "full gaussian": Case(partial(streamnb.GaussianNB, max_features=4), COUNTS),
    "full adaptive": Case(partial(adaptive, max_bytes=100_000), MIXED),
    "whole network": Case(whole_network, MIXED),
    "network of whole records": Case(whole_network, [dict.fromkeys("abcnm", 1) | x for x in MIXED]),
    "settling network": Case(partial(whole_network, bins=2), MIXED),
    "settling mixed": Case(partial(streamnb.MixedNB, bins=2, settle_after=12), MIXED),
    **{
        f"settling {make.kind}": Case(partial(make, bins=2, settle_after=12, max_values=3), MIXED)
        for make in (streamnb.SPODE, streamnb.AODE, streamnb.TAN, streamnb.KDB)
    },
}

every_setup = pytest.mark.parametrize("case", (ZOO | RESTLESS).values(), ids=ZOO | RESTLESS)
