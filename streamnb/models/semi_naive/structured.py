"""Models in which each feature has parents of its own."""

import abc
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from streamnb.errors import InputError
from streamnb.models.semi_naive.pair_model import PairModel, naive, shrunk
from streamnb.models.tabular import term_name
from streamnb.stats.value_counts import FEATURE
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats, Ints, kernel
from streamnb.utils.locking import locked

if TYPE_CHECKING:
    from streamnb.network.net import BayesNet

Structure = dict[Any, list[Any]]


class StructuredModel(PairModel):
    """Where a parent's value is missing or new, a feature takes the row with fewer parents."""

    @property
    @abc.abstractmethod
    def parents(self) -> Structure:
        """Each feature's parents besides the class, as they stand, the strongest first."""

    @property
    def net(self) -> "BayesNet":
        """The model as it stands, as a network. The class is the variable `class`."""
        return self.to_net()

    @locked
    def to_net(self, target: str = "class") -> "BayesNet":
        """The model's probabilities are the network's tables, each row with an `ess` of 1."""
        from streamnb.network.net import BayesNet

        states = {name: self._values.values_of(name) for name in self._values.features}
        if not self._classes or target in states:
            raise InputError(f"a network needs a lesson, and no feature named {target!r}")
        structure = self.parents
        parents = {name: [p for p in structure.get(name, []) if p in states] for name in states}
        edges = [(parent, name) for name in states for parent in (target, *parents[name])]
        BayesNet(edges, states | {target: self.classes})  # which refuses tables that are too large
        cpts: dict[Any, Any] = {target: np.exp(self._log_prior())}
        cpts |= {name: self._table(name, parents[name], states) for name in states}
        cuts = {
            name: values[1:]
            for name, values in states.items()
            if name in self._bins.fitted and all(map(checks.is_number, values))
        }
        declared = {name: values for name, values in states.items() if name not in cuts}
        return BayesNet(edges, declared | {target: self.classes}, cpts, bins=cuts)

    @locked
    def contents(self) -> dict[str, Any]:
        edges = [(p, name) for name, parents in self.parents.items() for p in parents]
        return super().contents() | {"Edges": edges}

    def _table(self, name: Any, parents: list[Any], states: dict[Any, list[Any]]) -> Floats:
        values, family = self._values, [*parents, name]
        axes = ([values.codes[member, state] for state in states[member]] for member in family)
        grid = np.meshgrid(*axes, indexing="ij")
        codes = grid[-1].ravel()
        given = np.column_stack([axis.ravel() for axis in grid[:-1]] or [0 * codes])
        deep = self._deep_rows(codes, given)
        terms = _terms(codes, given, deep, *self._smoothing(), values.about, values.counts)
        table = np.exp(terms).T.reshape(-1, *grid[0].shape)
        normalised: Floats = table / table.sum(axis=-1, keepdims=True)
        return normalised

    def _log_likelihoods(self, features: Fields) -> Floats:
        scores: Floats = self._by_feature(features, self.parents)[1].sum(axis=0)
        return scores

    def _terms(self, x: Any) -> Iterator[tuple[str, Floats]]:
        features, parents = self._features(x), self.parents
        names, terms = self._by_feature(features, parents)
        for name, term in zip(names, terms, strict=True):
            given = [term_name(p, features[p]) for p in parents.get(name, []) if p in names]
            condition = f" | {', '.join(given)}" if given else ""
            yield term_name(name, features[name]) + condition, term

    def _by_feature(self, x: Fields, structure: Structure) -> tuple[list[Any], Floats]:
        """The known features, and for each one log P(value | class, parents)."""
        names, codes = self._known(x)
        parents = parent_codes(names, codes, structure)
        values, deep = self._values, self._deep_rows(codes, parents)
        return names, _terms(codes, parents, deep, *self._smoothing(), values.about, values.counts)

    def _deep_rows(self, codes: Ints, parents: Ints) -> Floats:
        """By feature, by parent after the first, and by class: the count n, then the total N."""
        return np.empty((len(codes), 0, 2, len(self._classes)))


def parent_codes(names: list[Any], codes: Ints, structure: Structure) -> Ints:
    """For each value, the codes of its parents' values. A missing one is 0."""
    code = dict(zip(names, codes.tolist(), strict=True))
    rows = [[code.get(parent, 0) for parent in structure.get(name, ())] for name in names]
    width = max([1, *map(len, rows)])
    return np.array([row + [0] * (width - len(row)) for row in rows], np.int64).reshape(-1, width)


@kernel
def _terms(
    codes: Ints, parents: Ints, deep: Floats, alpha: float, m: float, about: Ints, counts: Floats
) -> Floats:
    terms = np.empty((len(codes), counts.shape[2]))
    for i, b in enumerate(codes):
        a = parents[i, 0]
        for c in range(counts.shape[2]):
            p = naive(b, c, alpha, about, counts)
            if a:
                p = shrunk(counts[a, b, c], counts[a, about[b, FEATURE], c], m, p)
            for level in range(deep.shape[1]):
                p = shrunk(deep[i, level, 0, c], deep[i, level, 1, c], m, p)
            terms[i, c] = math.log(p)
    return terms
