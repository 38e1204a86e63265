"""What the models share in which each feature has parents of its own.

Where a parent's value is missing or new, a feature takes the row with fewer parents.
"""

import abc
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from streamnb.errors import InputError
from streamnb.models.semi_naive.pairs import Pairs, Smoothing, naive, shrunk
from streamnb.stats.bag_counts import FIRST
from streamnb.stats.classes import WEIGHT
from streamnb.stats.sums import times
from streamnb.stats.token_table import Index
from streamnb.stats.value_counts import FEATURE, Values
from streamnb.utils import checks
from streamnb.utils.kernel import Floats, Ints, inner, kernel

if TYPE_CHECKING:
    from streamnb.network.net import BayesNet

Structure = dict[Any, list[Any]]

Deep = tuple[Floats, Index] | None
"""A table of sums; and by value and by parent after the first, the rows of n and of N in it."""


class StructuredPairs(Pairs):
    @property
    @abc.abstractmethod
    def parents(self) -> Structure: ...

    @property
    def most_parents(self) -> int:
        return 1

    def contents(self) -> dict[str, Any]:
        edges = [(p, name) for name, parents in self.parents.items() for p in parents]
        return super().contents() | {"Edges": edges}

    def to_net(self, target: str) -> "BayesNet":
        from streamnb.network.net import BayesNet

        states = {name: self.values.values_of(name) for name in self.values.features}
        if not self.classes or target in states:
            raise InputError(f"a network needs a lesson, and no feature named {target!r}")
        structure, classes = self.parents, self.classes.sorted
        parents = {name: [p for p in structure.get(name, []) if p in states] for name in states}
        edges = [(parent, name) for name in states for parent in (target, *parents[name])]
        BayesNet(edges, states | {target: classes})  # which refuses tables that are too large
        fade, weights = self.clock.fade, self.classes.rows[self.classes.order, WEIGHT]
        cpts: dict[Any, Any] = {target: np.exp(self.classes.log_prior(fade))}
        counts, ess = {target: weights * fade}, {target: 1.0}
        for name in states:
            ess[name] = (
                self.smoothing[1] if parents[name] else self.smoothing[0] * len(states[name])
            )
            cpts[name], counts[name] = self._table(name, parents[name], states, ess[name])
        cuts = {
            name: values[1:]
            for name, values in states.items()
            if name in self.bins.fitted and all(map(checks.is_number, values))
        }
        declared = {name: values for name, values in states.items() if name not in cuts}
        net = BayesNet(edges, declared | {target: classes}, cpts, ess, bins=cuts)
        for name, table in counts.items():
            net.counts.tables.of(name)[:] = table
        net.counts.tally(self.n_lessons, dict.fromkeys(counts, self.n_lessons), {})
        return net

    def _table(
        self, name: Any, parents: list[Any], states: dict[Any, list[Any]], ess: float
    ) -> tuple[Floats, Floats]:
        """A feature's counts, and first the prior that makes them the model's probabilities."""
        axes = ([self.values.codes[m, state] for state in states[m]] for m in [*parents, name])
        *given, own = np.meshgrid(*axes, indexing="ij")
        family = np.column_stack([axis.ravel() for axis in (own, *given, 0 * own)]).astype(
            np.uint32
        )
        n = self.values.counts[family[:, 1], family[:, 0]]
        if len(parents) > 1 and (deep := self._deep_rows(family)):
            n = deep[0][deep[1].reshape(len(family), -1, 2)[:, len(parents) - 2, 0], FIRST:]
        n = self.clock.fade * n[:, self.classes.order].T.reshape(-1, *own.shape)
        p = _normalised(self._probabilities(family).T.reshape(n.shape))
        return _normalised((p * (n.sum(-1, keepdims=True) + ess) - n).clip(0)) if ess else p, n

    def _probabilities(self, family: Index) -> Floats:
        """By row of `family`, and by class in sorted order."""
        arrays, deep = self.values.arrays, self._deep_rows(family)
        p = _probabilities(arrays, deep, self.smoothing, family, self.clock.fade)
        return p[:, self.classes.order]

    def _deep_rows(self, family: Index) -> Deep:
        return None


def _normalised(table: Floats) -> Floats:
    return np.asarray(table / table.sum(axis=-1, keepdims=True))


@kernel
def by_feature(codes: Index, about: Ints) -> Index:
    """By each feature's code, that of its value in this record, or 0."""
    value_of = np.zeros(len(about), np.uint32)
    for code in codes:
        value_of[about[code, FEATURE]] = code
    return value_of


@inner
def _probability(
    values: Values, deep: Deep, alpha: float, m: float, family: Index, i: int, c: int
) -> float:
    """P(value | class, parents). A row of `family` has the codes of a value and of its parents."""
    (about, counts), b, a = values, family[i, 0], family[i, 1]
    p = naive(b, c, alpha, about, counts)
    if a:
        p = shrunk(counts[a, b, c], counts[a, about[b, FEATURE], c], m, p)
    if deep is not None:
        (sums, rows), levels = deep, family.shape[1] - 2
        for at in range(2 * i * levels, 2 * (i + 1) * levels, 2):
            p = shrunk(sums[rows[at], FIRST + c], sums[rows[at + 1], FIRST + c], m, p)
    return p


@inner
def add_log_likelihoods(
    values: Values, deep: Deep, smoothing: Smoothing, family: Index, fade: float, scores: Floats
) -> None:
    alpha, m = smoothing[0] / fade, smoothing[1] / fade
    for c in range(len(scores)):
        product, logs = 1.0, 0.0
        for i in range(len(family)):
            if family[i, 0]:
                p = _probability(values, deep, alpha, m, family, i, c)
                product, logs = times(product, logs, p)
        scores[c] += logs + math.log(product)


@kernel
def _probabilities(
    values: Values, deep: Deep, smoothing: Smoothing, family: Index, fade: float
) -> Floats:
    alpha, m = smoothing[0] / fade, smoothing[1] / fade
    p = np.empty((len(family), values[1].shape[2]))
    for i in range(len(family)):
        for c in range(p.shape[1]):
            p[i, c] = _probability(values, deep, alpha, m, family, i, c)
    return p


@kernel
def terms(
    values: Values, deep: Deep, smoothing: Smoothing, codes: Index, family: Index, fade: float,
    n_classes: int,
) -> Floats:  # fmt: skip
    """For each known value, log P(value | class, parents), and its place and theirs."""
    places, p = (
        np.full(len(values[0]), np.nan),
        _probabilities(values, deep, smoothing, family, fade),
    )
    for i, code in enumerate(codes):
        places[code] = i if code else np.nan
    found = np.zeros((len(codes), n_classes + family.shape[1]))
    for i in range(len(family)):
        if family[i, 0]:
            row = found[int(places[family[i, 0]])]
            for c in range(n_classes):
                row[c] = math.log(p[i, c])
            for level in range(family.shape[1]):
                row[n_classes + level] = places[family[i, level]]
    return found
