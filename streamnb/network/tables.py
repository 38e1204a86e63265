"""A network's tables, end to end in flat arrays, for one set of states.

A table has an axis for each parent and then one for its variable. A row's probabilities are
(ess·prior + counts)/(ess + the row's total). A Gaussian leaf has a cell of moments for each row.
"""

import copy
import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from streamnb.errors import InputError
from streamnb.network.nodes import Node, check_size
from streamnb.network.plan import Shape
from streamnb.stats import moments, sums
from streamnb.stats.moments import CELL, LESSONS, observe
from streamnb.stats.sums import plus
from streamnb.utils.kernel import Floats, Ints, inlined, kernel

# A variable's row in `layout`. From `MEMBERS` on, each parent and then itself, with its stride.
START, SIZE, WIDTH, GAUSSIAN, N_MEMBERS, MEMBERS = range(6)

States = Mapping[str, list[Any]]


class Tables:
    def __init__(self, nodes: Iterable[Node], states: States, seed: int) -> None:
        self.nodes, self.seed = list(nodes), seed
        self.index = {node.name: i for i, node in enumerate(self.nodes)}
        self.states = {n.name: n.states or states.get(n.name, []) for n in self.nodes}
        check_size(self.nodes, {name: len(listed) for name, listed in self.states.items()})
        self.codes = {
            (name, state): (self.index[name], code)
            for name, listed in self.states.items()
            for code, state in enumerate(listed)
        }
        # A variable that has no state yet is laid out with one.
        widths = [CELL if n.gaussian else len(self.states[n.name]) or 1 for n in self.nodes]
        families = [[self.index[m] for m in (*n.parents, n.name)] for n in self.nodes]
        self._shapes = [[widths[member] for member in family] for family in families]
        self.layout = _layout(self.nodes, families, self._shapes)
        bounds = accumulate(map(math.prod, self._shapes), initial=0)
        self._spans = [slice(*each) for each in pairwise(bounds)]
        self.counts: Floats = np.zeros(self.layout[:, SIZE].sum())
        self.is_discrete = np.repeat(self.layout[:, GAUSSIAN] == 0, self.layout[:, SIZE])
        self.ess: Floats = np.array([node.ess for node in self.nodes])
        self.prior = self.is_discrete / np.repeat(self.layout[:, WIDTH], self.layout[:, SIZE])
        for node, span in zip(self.nodes, self._spans, strict=True):
            if node.table is not None:
                self.prior[span] = sums.unpacked(node.table, span.stop - span.start)
        self.shape = Shape(
            [f[:-1] if n.gaussian else f for n, f in zip(self.nodes, families, strict=True)],
            widths,
            [not (n.gaussian or (n.ess and self.of(n.name, self.prior).all())) for n in self.nodes],
        )

    def __getstate__(self) -> dict[str, Any]:
        """A copy makes its own `tilted`, if it needs that."""
        return {name: value for name, value in vars(self).items() if name != "tilted"}

    @cached_property
    def tilted(self) -> Floats:
        """The prior for EM alone: where no expert spoke, it breaks the symmetry."""
        tilted: Floats = self.prior.copy()
        for i, node in enumerate(self.nodes):
            if node.table is None:
                random, own = np.random.default_rng([self.seed, i]), self.of(node.name, tilted)
                if node.gaussian:
                    own[..., 0] = random.normal(size=own.shape[:-1])  # a shift of the mean
                else:
                    own[:] = (own + random.dirichlet(np.ones(own.shape[-1]), own.shape[:-1])) / 2
        return tilted

    def of(self, name: str, flat: Floats | None = None) -> Floats:
        """A view of a variable's part of `counts`, or of another such array."""
        i = self.index[name]
        whole: Floats = self.counts if flat is None else flat
        return whole[self._spans[i]].reshape(self._shapes[i])

    def dirichlet(self, name: str, fade: float) -> Floats:
        """The posterior's parameters."""
        return float(self.ess[self.index[name]]) * self.of(name, self.prior) + fade * self.of(name)

    def probabilities(self, name: str, fade: float) -> Floats:
        alphas = self.dirichlet(name, fade)
        totals = alphas.sum(axis=-1, keepdims=True)
        return np.where(totals > 0, alphas / np.where(totals, totals, 1), self.of(name, self.prior))

    def normals(self, name: str, fade: float) -> Floats:
        """A Gaussian leaf's mean and variance, along the last axis."""
        cells = self.of(name)
        out = np.zeros((*cells.shape[:-1], 2))
        if not moments.normals(cells.reshape(-1, CELL), fade, 0, out.reshape(-1, 2)):
            seen = cells[..., moments.W] > 0
            out[..., 0], out[..., 1] = out[seen][0, 0] if seen.any() else math.nan, 0
        return out

    def changed(self, states: States, nodes: Iterable[Node] | None = None) -> "Tables":
        """Tables with other states or more nodes, and the counts that still have a place."""
        tables = Tables(nodes or self.nodes, {**self.states, **states}, self.seed)
        tables.absorb(self, 1)
        return tables

    def holding(self, counts: Floats) -> "Tables":
        """The same tables with other counts. All else is shared."""
        tables = copy.copy(self)
        tables.counts = counts
        return tables

    def plus(self, more: Floats, sign: int) -> Floats:
        """The counts, with others of the same layout added or subtracted."""
        total = np.where(self.is_discrete, sums.absorbed(self.counts, sign * more), self.counts)
        for at in np.flatnonzero(~self.is_discrete)[::CELL]:
            moments.combine(total[at : at + CELL], more[at : at + CELL], sign)
        return total

    def unpacked(self, data: bytes) -> Floats:
        """Counts of this layout, from bytes that may come from anywhere."""
        counts = sums.unpacked(data, len(self.counts), signed=True)
        if (counts[self.is_discrete] < 0).any():
            raise InputError("it holds an impossible count")
        return counts

    def absorb(self, other: "Tables", sign: int, names: Iterable[str] | None = None) -> None:
        """Add or subtract the other's tables, or those named, wherever the states are shared."""
        for node in other.nodes if names is None else [other.nodes[other.index[n]] for n in names]:
            axes = node.parents if node.gaussian else [*node.parents, node.name]
            ours, theirs = self._shared(other, axes)
            table, more = self.of(node.name), other.of(node.name)[theirs]
            part = np.ascontiguousarray(table[ours])
            if node.gaussian:
                for cell, added in zip(part.reshape(-1, CELL), more.reshape(-1, CELL), strict=True):
                    moments.combine(cell, added, sign)
            table[ours] = part if node.gaussian else sums.absorbed(part, sign * more)

    def rescale(self, factor: float) -> None:
        for node in self.nodes:
            self.of(node.name)[..., LESSONS + 1 if node.gaussian else 0 :] *= factor

    def _shared(self, other: "Tables", names: list[str]) -> tuple[Any, Any]:
        """Indices into our table of these variables, and into the other's, for the same states."""
        if all(self.states[name] == other.states[name] for name in names):
            return ..., ...
        ours, theirs = [], []
        for name in names:
            shared = [(name, s) for s in other.states[name] if (name, s) in self.codes]
            stand_in = [] if self.states[name] or other.states[name] else [0]
            ours.append([self.codes[item][1] for item in shared] or stand_in)
            theirs.append([other.codes[item][1] for item in shared] or stand_in)
        return np.ix_(*ours), np.ix_(*theirs)


def _layout(nodes: list[Node], families: list[list[int]], shapes: list[list[int]]) -> Ints:
    layout = np.zeros((len(nodes), MEMBERS + 2 * max(map(len, families), default=0)), np.int64)
    start = 0
    for row, node, family, shape in zip(layout, nodes, families, shapes, strict=True):
        n_discrete = len(family) - node.gaussian
        row[:MEMBERS] = start, math.prod(shape), shape[-1], node.gaussian, n_discrete
        for k, member in enumerate(family):
            row[MEMBERS + 2 * k : MEMBERS + 2 * k + 2] = member, math.prod(shape[k + 1 :])
        start += math.prod(shape)
    return layout


@inlined
def member(layout: Ints, node: int, k: int) -> tuple[int, int]:
    """The k-th variable of a node's table, and its stride there."""
    return layout[node, MEMBERS + 2 * k], layout[node, MEMBERS + 2 * k + 1]


@kernel
def family_sizes(n_choices: Ints, layout: Ints) -> Ints:
    """For each table, in how many ways its variables can be filled from their choices."""
    sizes = np.empty(len(layout), np.int64)
    for node in range(len(layout)):
        sizes[node] = min(n_choices[node], 1)
        for k in range(layout[node, N_MEMBERS]):
            sizes[node] *= n_choices[member(layout, node, k)[0]]
    return sizes


@kernel
def count(
    choices: Floats, n_choices: Ints, expected: Floats, w: float, sign: int,
    layout: Ints, counts: Floats,
) -> None:  # fmt: skip
    """Add or subtract a record.

    `choices` lists each variable's possible states in turn: one if it was observed, none if it is
    left out; −1 is a state that is not here, and a Gaussian's choice is its value. A table with
    several ways to be filled takes the next numbers of `expected` as their shares.
    """
    firsts, sizes, used = np.empty(len(layout), np.int64), family_sizes(n_choices, layout), 0
    for node in range(len(layout)):
        firsts[node] = firsts[node - 1] + n_choices[node - 1] if node else 0
    for node, size in enumerate(sizes):
        for way in range(size):
            at, rest, share = layout[node, START], way, expected[used + way] if size > 1 else 1.0
            for k in range(layout[node, N_MEMBERS] - 1, -1, -1):
                variable, stride = member(layout, node, k)
                state = int(choices[firsts[variable] + rest % n_choices[variable]])
                at, rest = at + stride * state, rest // n_choices[variable]
                share = share if state >= 0 else 0.0
            if share and layout[node, GAUSSIAN]:
                observe(counts[at : at + CELL], choices[firsts[node]], w * share, sign)
            elif share:
                counts[at] = plus(counts[at], sign * w * share)
        used += size if size > 1 else 0
