"""Users' questions to a network, in terms of its counts."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from streamnb.errors import ImpossibleEvidenceError, InputError
from streamnb.network import inference, marginals, nodes, sampling
from streamnb.network.inference import Evidence
from streamnb.network.learning import NetCounts
from streamnb.network.plan import SET, SOFT
from streamnb.utils import checks
from streamnb.utils.kernel import Floats
from streamnb.wording import brief, listing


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
    counts.check_measures(features)
    return counts.evidence(features, counts.tables)


def supposed(counts: NetCounts, evidence: Any, likelihood: Any, do: Any) -> Evidence:
    """Checked evidence, with soft evidence and interventions."""
    seen, tables = given(counts, evidence), counts.tables
    if likelihood is None and do is None:
        return seen
    likelihood, do = _by_variable(counts, "likelihood", likelihood), _by_variable(counts, "do", do)
    named = [*_by_variable(counts, "evidence", evidence), *likelihood, *do]
    if len(set(named)) < len(named):
        raise InputError(
            f"{brief(max(named, key=named.count))} can be in only one of "
            "the evidence, `likelihood` and `do`"
        )
    roles, forced = tables.shape.roles.copy(), given(counts, do)
    for name in do:
        _state(counts, name, do[name])
        roles[tables.index[name]] = SET
    soft = np.ones((len(roles), max(tables.shape.widths))) if likelihood else seen.soft
    for name, weights in likelihood.items():
        scaled = _weights(counts, name, weights)
        roles[tables.index[name]], soft[tables.index[name], : len(scaled)] = SOFT, scaled
    values = np.fmax(seen.values, forced.values)  # each is NaN where the other is not
    return Evidence(values, seen.observed | forced.observed, roles, soft)


def _by_variable(counts: NetCounts, what: str, values: Any) -> dict[str, Any]:
    if not isinstance(values, Mapping | None):
        raise InputError(f"{what} must be a dict by variable, got {brief(values)}")
    named = {nodes.named(counts.nodes, name).name: v for name, v in (values or {}).items()}
    return {name: value for name, value in named.items() if not checks.is_missing(value)}


def _state(counts: NetCounts, name: str, value: Any) -> float:
    """The state's number. Unlike evidence, a state that was never learned is refused."""
    if math.isnan(code := given(counts, {name: value}).values[counts.tables.index[name]]):
        states = listing(map(brief, counts.labels(name))) or "none yet"
        raise InputError(f"{brief(name)} has no state {brief(value)}; it has: {states}")
    return float(code)


def _weights(counts: NetCounts, name: str, weights: Any) -> Floats:
    """A variable's soft evidence by state, scaled so that the greatest is 1."""
    what, labels = f"the likelihood of {brief(name)}", counts.labels(name)
    if counts.nodes[name].gaussian:
        raise InputError(f"{brief(name)} is Gaussian, so it has no states to give a likelihood")
    if not isinstance(weights, Mapping):
        raise InputError(f"{what} must be a dict of weights by state, got {brief(weights)}")
    found = {
        _state(counts, name, state): checks.number(f"each weight in {what}", weight)
        for state, weight in weights.items()
    }
    if not len(found) == len(weights) == len(labels):
        raise InputError(f"{what} needs one weight for each of {brief(labels)}")
    if not (greatest := max(found.values(), default=0)):
        raise InputError(f"{what} needs a weight above 0")
    return np.array([found[code] / greatest for code in sorted(found)])


def told(counts: NetCounts, evidence: Evidence) -> dict[str, str]:
    """For each variable that the question tells of: `observed`, `soft` or `set`."""
    roles = counts.tables.shape.roles if evidence.roles is None else evidence.roles
    return {
        name: {SOFT: "soft", SET: "set"}.get(roles[i], "observed")
        for i, name in enumerate(counts.nodes)
        if roles[i] == SOFT or evidence.observed >> i & 1
    }


def impossible(counts: NetCounts, evidence: Evidence) -> ImpossibleEvidenceError:
    error = counts.impossible(evidence)
    if not (soft := [name for name, how in told(counts, evidence).items() if how == "soft"]):
        return error
    start = f"{error}, with" if evidence.observed else "the evidence is impossible in this network:"
    return ImpossibleEvidenceError(f"{start} the likelihood of {listing(soft)}")


def joint(counts: NetCounts, names: list[str], evidence: Evidence) -> Floats:
    try:
        return counts.joint(names, evidence)
    except ImpossibleEvidenceError:
        raise impossible(counts, evidence) from None


def all_marginals(counts: NetCounts, evidence: Evidence) -> dict[str, dict[Any, float]]:
    tables, answers = counts.tables, {}
    if (found := marginals.posteriors(tables, counts.clock.fade, evidence)) is None:
        raise impossible(counts, evidence)
    (p, mixtures), starts, values = found, tables.shape.starts, evidence.values.tolist()
    for i, node in enumerate(tables.nodes):
        if not math.isnan(values[i]):
            continue
        if node.gaussian:
            parents = (values[tables.index[parent]] for parent in node.parents)
            rows = tuple(slice(None) if math.isnan(value) else int(value) for value in parents)
            normals = tables.normals(node.name, counts.clock.fade)[rows]
            answers[node.name] = _moments(mixtures[i], normals)
        else:
            labels = tables.states[node.name] if node.bins is None else counts.labels(node.name)
            answers[node.name] = dict(zip(labels, p[starts[i] : starts[i + 1]], strict=False))
    return answers


def log_prob(counts: NetCounts, record: Mapping[str, Any]) -> float:
    """A value that was never learned is scored as one more state, even past the cap on states."""
    features = counts.read(record)
    counts.check_names(record)
    tables = counts.tables_for([features])
    evidence = counts.evidence(features, tables)
    if evidence.observed.bit_count() < len(features):
        more = {
            name: [*tables.states[name], state]
            for name, state in counts.bins.binned(features).items()
            if not evidence.observed >> tables.index[name] & 1
        }
        evidence = counts.evidence(features, tables := tables.changed(more))
    return inference.log_probability(tables, counts.clock.fade, evidence)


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
    p = joint(counts, counts.nodes[name].parents, evidence)
    if not math.isnan(value := float(evidence.values[counts.tables.index[name]])):
        return {"mean": value, "sd": 0.0}
    return _moments(p, counts.tables.normals(name, counts.clock.fade))


def _moments(p: Floats, normals: Floats) -> dict[Any, float]:
    means, variances = normals.reshape(-1, 2).T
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


def discrete(counts: NetCounts, names: Iterable[str]) -> list[str]:
    """Refuses names that are not those of distinct variables with states."""
    listed = [nodes.named(counts.nodes, name).name for name in names]
    if len(set(listed)) < len(listed) or any(counts.nodes[name].gaussian for name in listed):
        raise InputError(f"expected distinct variables that have states, got {brief(listed)}")
    return listed


def estimates(
    counts: NetCounts, groups: list[list[str]], evidence: Evidence, n: int, seed: int
) -> list[dict[tuple[Any, ...], float]]:
    """The joint posterior of each group of variables, all from the same n draws."""
    targets = [[counts.tables.index[name] for name in discrete(counts, each)] for each in groups]
    n, seed = checks.whole("n", n, 1, 10**9), checks.seed(seed)
    found = sampling.likelihood_weighting(
        counts.tables, counts.clock.fade, targets, evidence, n, seed
    )
    if not all(found):
        raise ImpossibleEvidenceError(f"none of {n:,} draws could have given the evidence")
    labels = ([counts.labels(name) or [None] for name in names] for names in groups)
    return [
        {tuple(map(list.__getitem__, own, key)): p for key, p in shares.items()}
        for own, shares in zip(labels, found, strict=True)
    ]
