"""Users' questions to a network, in terms of its counts."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from streamnb.errors import InputError
from streamnb.network import inference, nodes, sampling
from streamnb.network.inference import Evidence
from streamnb.network.learning import NetCounts
from streamnb.wording import brief


def given(counts: NetCounts, evidence: Mapping[str, Any] | None) -> Evidence:
    """Checked evidence, from what a user gave."""
    tables, evidence = counts.tables, {} if evidence is None else evidence
    if not counts.bins.fitted:
        with suppress(KeyError, TypeError, AttributeError):  # a shortcut for plain states
            return inference.evidence(tables, map(tables.codes.__getitem__, evidence.items()))
    features = counts.read(evidence)
    if len(features) < len(evidence):
        for name in evidence:
            nodes.named(counts.nodes, name)  # which refuses one that is no variable
    return counts.evidence(features, counts.tables)


def row(counts: NetCounts, variable: str, parents: Any) -> tuple[int, ...]:
    """The place of a row in a variable's table, from its parents' values."""
    names = nodes.named(counts.nodes, variable).parents
    if not isinstance(parents, Mapping | None):
        values = parents if isinstance(parents, tuple | list) else [parents]
        parents = dict(zip(names, values, strict=True)) if len(values) == len(names) else None
    row = given(counts, parents).values[[counts.tables.index[name] for name in names]]
    if np.isnan(row).any():
        raise InputError(f"a row of {brief(variable)} needs a known state for each of {names}")
    return tuple(row.astype(np.int64))


def mixture(counts: NetCounts, name: str, evidence: Evidence) -> dict[Any, float]:
    """A Gaussian's posterior mean and standard deviation."""
    p = counts.joint(counts.nodes[name].parents, evidence)
    if not math.isnan(value := float(evidence.values[counts.tables.index[name]])):
        return {"mean": value, "sd": 0.0}
    means, variances = counts.tables.normals(name, counts.clock.fade).reshape(-1, 2).T
    if math.isnan(mean := float(p @ means)):
        return {}  # it has had no value yet
    return {"mean": mean, "sd": math.sqrt(p @ (variances + (means - mean) ** 2))}


def cpt(counts: NetCounts, variable: str, at: tuple[int, ...]) -> dict[Any, float]:
    if counts.nodes[variable].gaussian:
        mean, variance = counts.tables.normals(variable, counts.clock.fade)[at].tolist()
        return {} if math.isnan(mean) else {"mean": mean, "sd": math.sqrt(variance)}
    p = counts.tables.probabilities(variable, counts.clock.fade)[at].tolist()
    return dict(zip(counts.labels(variable), p, strict=False))


def intervals(
    counts: NetCounts, variable: str, at: tuple[int, ...], level: float
) -> dict[Any, tuple[float, float]]:
    from scipy.special import betaincinv

    alphas, tail = (
        counts.tables.dirichlet(variable, counts.clock.fade)[at].tolist(),
        (1 - level) / 2,
    )
    found = {}
    for label, a in zip(counts.labels(variable), alphas, strict=False):
        b = sum(alphas) - a
        ends = betaincinv(a, b, [tail, 1 - tail]) if a and b else [a > b, a >= b]
        found[label] = float(ends[0]), float(ends[1])
    return found


def sample(counts: NetCounts, n: int, random: np.random.Generator) -> list[dict[str, Any]]:
    values = sampling.draw(counts.tables, counts.clock.fade, n, given(counts, {}), random)[0]
    columns = {}
    for (name, node), drawn in zip(counts.nodes.items(), values.tolist(), strict=True):
        if labels := counts.labels(name):
            columns[name] = [labels[int(state)] for state in drawn]
        elif node.gaussian and counts.seen[name]:
            columns[name] = drawn
    return [{name: column[i] for name, column in columns.items()} for i in range(n)]
