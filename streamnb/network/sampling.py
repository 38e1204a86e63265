"""Drawing records from a network, parents first."""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from streamnb.network import graph
from streamnb.network.inference import Evidence
from streamnb.network.plan import SET, SOFT
from streamnb.network.tables import Tables
from streamnb.utils.kernel import Floats

_CHUNK = 20_000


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
            p = tables.probabilities(name, fade)[row]
            cumulative = p.cumsum(axis=-1)
            values[i] = (cumulative <= random.random((n, 1)) * cumulative[..., -1:]).sum(axis=1)
            with np.errstate(divide="ignore"):
                if not math.isnan(given):
                    weights += np.log(p[..., int(given)])
                elif role == SOFT:
                    weights += np.log(evidence.soft[i, values[i].astype(np.int64)])
        if not math.isnan(given):
            values[i] = given
    return values, weights


def likelihood_weighting(
    tables: Tables, fade: float, targets: Iterable[int], evidence: Evidence, n: int, seed: int
) -> dict[tuple[int, ...], float]:
    """The share of the weight that each drawn combination of the targets' states has."""
    random, rows = np.random.default_rng(seed), list(targets)
    logs: dict[tuple[int, ...], float] = defaultdict(lambda: -math.inf)
    for start in range(0, n, _CHUNK):
        values, weights = draw(tables, fade, min(_CHUNK, n - start), evidence, random)
        drawn, which = np.unique(values[rows].T.astype(np.int64), axis=0, return_inverse=True)
        sums = np.full(len(drawn), -math.inf)
        np.logaddexp.at(sums, which.ravel(), weights)
        for states, log_sum in zip(map(tuple, drawn.tolist()), sums.tolist(), strict=True):
            if log_sum > -math.inf:
                logs[states] = np.logaddexp(logs[states], log_sum)
    total = np.logaddexp.reduce(list(logs.values()))
    return {states: math.exp(logs[states] - total) for states in sorted(logs)}
