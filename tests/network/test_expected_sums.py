"""EM's expectation step over a batch, against brute force."""

import math
import random

import numpy as np
import pytest

from streamnb import BayesNet
from streamnb.network import queries
from streamnb.network.expectation import Expectation
from streamnb.stats.moments import WX, W
from tests.network.test_inference import enumerated, random_net


def sums_of(net, records, weights):
    tables = net.counts.tables
    values = [queries.given(net.counts, x).values for x in records]
    return Expectation(tables, values, weights).under(tables, 1.0)


@pytest.mark.parametrize("seed", range(8))
def test_brute_force_agrees(seed):
    net, rng = random_net(seed, zeros=0.4 * (seed % 2)), random.Random(seed)
    records = [
        {n: rng.choice(net.states[n]) for n in rng.sample(net.variables, k)} for k in (0, 2, 4, 5)
    ]
    tables, weights, log_likelihood = net.counts.tables, [1, 0.5, 2, 3], 0
    expected = 0 * tables.counts
    for x, w in zip(records, weights, strict=True):
        whole, taught = list(enumerated(net, x)), set(x)
        if total := sum(p for _, p in whole):
            log_likelihood += w * math.log(total)
            for _ in net.variables:
                taught |= {parent for name in taught for parent in net.parents[name]}
        else:
            whole, total = [(x, 1)], 1
            taught = {name for name in x if set(net.parents[name]) <= set(x)}
        for name in taught:
            table, family = tables.of(name, expected), [*net.parents[name], name]
            for record, p in whole:
                table[tuple(record[m] for m in family)] += w * p / total
    into, found = sums_of(net, records, weights)
    assert into == pytest.approx(expected, abs=1e-12)
    assert found == pytest.approx(log_likelihood)


def test_a_gaussian_is_shared_among_its_rows():
    net = BayesNet([("a", "x")], {"a": 2}, gaussian="x")
    for a, x in [(0, -1), (0, 1), (1, 1), (1, 3)]:
        net.learn_one({"a": a, "x": x})
    into, found = sums_of(net, [{"x": 2.0}], [3.0])
    densities = np.exp([-2, 0]) / math.sqrt(2 * math.pi)
    cells = net.counts.tables.of("x", into)
    assert cells[:, W] == pytest.approx(3 * densities / densities.sum())
    assert cells[:, WX] == pytest.approx(2 * cells[:, W])
    assert found == pytest.approx(3 * math.log(densities.mean()))
