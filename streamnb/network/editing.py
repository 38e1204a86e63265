"""Changing a network's edges and tables. Every other table keeps its counts."""

from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from streamnb.errors import InputError
from streamnb.network import inference, nodes
from streamnb.network.gaps import Gaps
from streamnb.network.learning import NetCounts
from streamnb.network.nodes import Node
from streamnb.network.tables import Tables
from streamnb.stats import moments
from streamnb.utils.kernel import Floats
from streamnb.wording import brief

_CARRIED = 10  # times the `ess`: the most that a row is worth in each row that it is split into


def set_cpt(counts: NetCounts, name: str, cpt: Any, ess: float | None) -> None:
    by_name = _copied(counts)
    _set_prior(counts, by_name, nodes.named(by_name, name), cpt, ess)
    counts.revise(list(by_name.values()))


def add_edge(counts: NetCounts, parent: str, child: str, cpt: Any, ess: float | None) -> None:
    """The child's counts do not say how they split, so each new row starts as a light copy."""
    by_name, tables = _copied(counts), counts.tables
    above, node = nodes.named(by_name, parent), nodes.named(by_name, child)
    if parent in node.parents:
        raise InputError(f"there is already an edge from {brief(parent)} to {brief(child)}")
    node.parents = nodes.node(child, [*node.parents, parent]).parents
    nodes.checked(list(by_name.values()))
    if not tables.states[parent] and tables.of(child).any():
        raise InputError(f"{brief(parent)} has no state yet: declare them, or learn one first")
    table = cpt
    if cpt is None and node.table is not None:
        table = tables.of(child, tables.prior)[..., None, :].repeat(len(above.states or [0]), -2)
    _set_prior(counts, by_name, node, table, ess)
    first = moments.W if node.gaussian else 0
    weights = tables.of(child)[..., first : first + 1 if node.gaussian else None].sum(
        -1, keepdims=True
    )
    most = _CARRIED * max(node.ess, 1) / counts.clock.fade
    shares = most / np.maximum(weights, most)

    def split(old: Floats) -> Floats:
        lighter = np.concatenate([old[..., :first], old[..., first:] * shares], axis=-1)
        return lighter[..., None, :] * (cpt is None)

    _redefine(counts, list(by_name.values()), child, split)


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
        _set_prior(counts, by_name, node, table, None)

    def summed(old: Floats) -> Floats:
        if not node.gaussian:
            return np.asarray(old.sum(axis))
        total = np.zeros(np.delete(old.shape, axis))
        for more in np.moveaxis(old, axis, 0):
            for row in np.ndindex(total.shape[:-1]):
                moments.combine(total[row], more[row], 1)
        return total

    _redefine(counts, list(by_name.values()), child, summed)


def _redefine(
    counts: NetCounts, listed: list[Node], name: str, carry: Callable[[Floats], Floats]
) -> None:
    """Give a variable other parents. `carry` makes its table's counts from the old ones.

    With a further parent those lose weight. The kept records would then outweigh the whole
    ones, of which they are no fair sample, so their guesses become final.
    """
    old = counts.tables
    new = Tables(listed, old.states, counts.seed)  # which refuses tables that are too large
    if len(listed[old.index[name]].parents) > len(counts.nodes[name].parents):
        counts.gaps = Gaps(old)
    share, others = counts.gaps.share, [each for each in counts.nodes if each != name]
    rest, guessed = new, new.holding(np.zeros_like(new.counts))
    for part, before in (rest, old.holding(old.plus(share.counts, -1))), (guessed, share):
        part.absorb(before, 1, others)
        part.of(name)[:] = carry(before.of(name))
    counts.gaps.lift(old)
    counts.tables, counts.gaps.share = new.holding(rest.plus(guessed.counts, 1)), guessed
    counts.edits += counts.n_lessons > 0
    counts.revise(listed)


def _copied(counts: NetCounts) -> dict[str, Node]:
    """So that an edit which is refused changes nothing."""
    return {name: msgspec.structs.replace(node) for name, node in counts.nodes.items()}


def _set_prior(
    counts: NetCounts, by_name: dict[str, Node], node: Node, table: Any, ess: float | None
) -> None:
    """An `ess` that is the default stays so, as a table comes or goes."""
    is_default, node.table = nodes.default_ess([node]) == {node.name: node.ess}, None
    nodes.set_tables(by_name, {} if table is None else {node.name: table})
    if lost := [s for s in counts.tables.states[node.name] if s not in (node.states or [s])]:
        raise InputError(f"the table of {brief(node.name)} lacks its state {brief(lost[0])}")
    if ess is not None or is_default:
        nodes.set_ess({node.name: node}, ess)
