"""Changing a network's edges and tables. Every other table keeps its counts."""

from typing import Any

import msgspec
import numpy as np

from streamnb.errors import InputError
from streamnb.network import inference, nodes
from streamnb.network.learning import NetCounts
from streamnb.network.nodes import Node
from streamnb.stats import moments
from streamnb.utils.kernel import Floats
from streamnb.wording import brief

_CARRIED = 10  # times the `ess`: the most that a row is worth in each row that it is split into


def set_cpt(counts: NetCounts, name: str, cpt: Any, ess: float | None) -> None:
    by_name = _copied(counts)
    _set_prior(by_name, nodes.named(by_name, name), cpt, ess)
    counts.define(list(by_name.values()))
    counts.refit(None)


def add_edge(counts: NetCounts, parent: str, child: str, cpt: Any, ess: float | None) -> None:
    """The child's counts do not say how they split, so each new row starts as a light copy."""
    by_name, tables = _copied(counts), counts.tables
    above, node = nodes.named(by_name, parent), nodes.named(by_name, child)
    if parent in node.parents:
        raise InputError(f"there is already an edge from {brief(parent)} to {brief(child)}")
    node.parents = nodes.node(child, [*node.parents, parent]).parents
    nodes.checked(list(by_name.values()))
    table = cpt
    if cpt is None and node.table is not None:
        table = tables.of(child, tables.prior)[..., None, :].repeat(len(above.states or [0]), -2)
    _set_prior(by_name, node, table, ess)
    first = moments.W if node.gaussian else 0
    weights = tables.of(child)[..., first : first + 1 if node.gaussian else None].sum(
        -1, keepdims=True
    )
    most = _CARRIED * max(node.ess, 1) / counts.clock.fade
    shares = most / np.maximum(weights, most)

    def split(old: Floats) -> Floats:
        lighter = np.concatenate([old[..., :first], old[..., first:] * shares], axis=-1)
        return lighter[..., None, :] * (cpt is None)

    counts.redefine(list(by_name.values()), child, split)


def remove_edge(counts: NetCounts, parent: str, child: str) -> None:
    """The child's counts are summed over the parent, and an expert's rows are averaged."""
    by_name, tables = _copied(counts), counts.tables
    node = nodes.named(by_name, child)
    if nodes.named(by_name, parent).name not in node.parents:
        raise InputError(f"there is no edge from {brief(parent)} to {brief(child)}")
    axis = node.parents.index(parent)
    node.parents = [each for each in node.parents if each != parent]
    if node.table is not None:
        marginal = counts.joint([parent], inference.evidence(tables, ()))
        table = np.average(tables.of(child, tables.prior), axis, marginal)
        _set_prior(by_name, node, table, None)

    def summed(old: Floats) -> Floats:
        if not node.gaussian:
            return np.asarray(old.sum(axis))
        total = np.zeros(np.delete(old.shape, axis))
        for more in np.moveaxis(old, axis, 0):
            for row in np.ndindex(total.shape[:-1]):
                moments.combine(total[row], more[row], 1)
        return total

    counts.redefine(list(by_name.values()), child, summed)


def _copied(counts: NetCounts) -> dict[str, Node]:
    """So that an edit which is refused changes nothing."""
    return {name: msgspec.structs.replace(node) for name, node in counts.nodes.items()}


def _set_prior(by_name: dict[str, Node], node: Node, table: Any, ess: float | None) -> None:
    """An `ess` that is the default stays so, as a table comes or goes."""
    is_default, node.table = nodes.default_ess([node]) == {node.name: node.ess}, None
    nodes.set_tables(by_name, {} if table is None else {node.name: table})
    if ess is not None or is_default:
        nodes.set_ess({node.name: node}, ess)
