"""Drawing records from a network, parents first."""

import math
from collections.abc import Iterable

import numpy as np

from streamnb.network import graph
from streamnb.network.inference import Evidence
from streamnb.network.plan import SET, SOFT
from streamnb.network.tables import Tables
from streamnb.utils.kernel import Floats, Ints

_CHUNK = 20_000

_States = tuple[int, ...]


def draw(
    tables: Tables, fade: float, n: int, evidence: Evidence, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """A row of n states or numbers for each variable, and each draw's log-likelihood weight."""
    values, weights = np.empty((len(tables.nodes), n)), np.zeros(n)
    for name in graph.parents_first({node.name: node.parents for node in tables.nodes}):
        node, given = tables.nodes[i := tables.index[name]], evidence.values[i]
        row = tuple(values[tables.index[parent]].astype(np.int64) for parent in node.parents)
        role = None if evidence.roles is None else evidence.roles[i]
        if role == SET:
            values[i] = given
            continue
        if node.gaussian:
            mean, variance = tables.normals(name, fade)[row].T
            values[i] = mean + np.sqrt(variance) * random.normal(size=n)
            if not math.isnan(given) and variance.all():
                weights -= (np.log(variance) + (given - mean) ** 2 / variance) / 2
        else:
            p = tables.probabilities(name, fade)
            values[i] = _bisected(p.cumsum(axis=-1), row, random.random(n))
            with np.errstate(divide="ignore"):
                if not math.isnan(given):
                    weights += np.log(p[(*row, int(given))])
                elif role == SOFT:
                    weights += np.log(evidence.soft[i, values[i].astype(np.int64)])
        if not math.isnan(given):
            values[i] = given
    return values, weights


def _bisected(cumulative: Floats, row: tuple[Ints, ...], shares: Floats) -> Ints:
    """For each draw, the first state at which its row's running total passes that share of it."""
    flat, width = cumulative.ravel(), cumulative.shape[-1]
    starts = np.ravel_multi_index((*row, np.zeros(len(shares), np.int64)), cumulative.shape)
    wanted, at = shares * flat[starts + (width - 1)], starts.copy()
    while half := width // 2:
        at += half * (flat[at + (half - 1)] <= wanted)
        width -= half
    return at - starts


def likelihood_weighting(
    tables: Tables, fade: float, groups: list[list[int]], evidence: Evidence, n: int, seed: int
) -> list[dict[_States, float]]:
    """For each group of variables, the weight's share in each drawn combination of their states."""
    random, logs = np.random.default_rng(seed), [dict[_States, float]() for _ in groups]
    for start in range(0, n, _CHUNK):
        values, weights = draw(tables, fade, min(_CHUNK, n - start), evidence, random)
        for group, own in zip(groups, logs, strict=True):
            for states, log_sum in _log_sums(values[group].astype(np.int64), weights):
                if log_sum > -math.inf:
                    own[states] = np.logaddexp(own.get(states, -math.inf), log_sum)
    totals = [np.logaddexp.reduce(list(own.values())) for own in logs]
    return [
        {states: math.exp(own[states] - total) for states in sorted(own)}
        for own, total in zip(logs, totals, strict=True)
    ]


def _log_sums(states: Ints, weights: Floats) -> Iterable[tuple[_States, float]]:
    """Each distinct column of `states`, with the log of its draws' total weight."""
    which = np.zeros(len(weights), np.int64)
    for row in states:
        which = np.unique(which * (row.max() + 1) + row, return_inverse=True)[1]
    sums, examples = np.full(which.max() + 1, -math.inf), np.empty(which.max() + 1, np.int64)
    np.logaddexp.at(sums, which, weights)
    examples[which] = np.arange(len(which))
    return zip(map(tuple, states[:, examples].T.tolist()), sums.tolist(), strict=True)
