"""Tree-augmented naive Bayes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from streamnb.models import loop
from streamnb.models.counting import Counting
from streamnb.models.semi_naive import information
from streamnb.models.semi_naive.information import TrackedCounts
from streamnb.models.semi_naive.pairs import Smoothing
from streamnb.models.semi_naive.structured import (
    Structure,
    StructuredPairs,
    add_log_likelihoods,
    by_feature,
)
from streamnb.models.tabular import look_up
from streamnb.stats import bins
from streamnb.stats import classes as cl
from streamnb.stats.token_table import Index
from streamnb.utils.kernel import Floats, Ints, inlined, kernel
from streamnb.utils.locking import locked

if TYPE_CHECKING:
    from streamnb.network.net import BayesNet


class _Tree(StructuredPairs):
    store = TrackedCounts
    values: TrackedCounts

    @property
    def arrays(self) -> tuple[Any, ...]:
        return *super().arrays, self.values.sums, self.values.ranked

    @property
    def parents(self) -> Structure:
        names, between = information.conditional(self.values, self.classes.total)
        tree = _spanning_tree(between).tolist()
        return {name: [names[p]] if p >= 0 else [] for name, p in zip(names, tree, strict=True)}


class TAN(Counting[_Tree]):
    """Naive Bayes in which the features also form a tree.

    The tree is the maximum spanning tree of the features' mutual information given the class,
    rooted at the first by name. It follows every lesson, and no count is lost when it changes.
    `parents` shows it, and `net` is the model as a `BayesNet`.

    Parameters
    ----------
    alpha, shrinkage, bins, settle_after, max_values, max_bytes, half_life
        As for `AODE`.

    Examples
    --------
    >>> model = TAN()
    >>> for a, b in ["00", "01", "10", "11"] * 5:
    ...     model.learn_one({"a": a, "b": b}, "same" if a == b else "different")
    >>> model.parents, model.predict_one({"a": "1", "b": "0"})
    ({'a': [], 'b': ['a']}, 'different')
    """

    kind = "tan"
    reads = "fields"
    fixed = Counting.fixed | {"bins"}

    def __init__(
        self,
        alpha: float = 1.0,
        shrinkage: float = 3.0,
        bins: bins.Setting = 10,
        settle_after: int = 1000,
        max_values: int = 100,
        max_bytes: int = 250_000_000,
        half_life: float | None = None,
    ) -> None:
        tree = _Tree(alpha, shrinkage, bins, settle_after, max_values, max_bytes, half_life)
        super().__init__(tree)

    @property
    @locked
    def parents(self) -> Structure:
        """Each feature's parent besides the class, as it stands."""
        return self._counts.parents

    @property
    def net(self) -> "BayesNet":
        """The model as it stands, as a network. The class is the variable `class`."""
        return self.to_net()

    @locked
    def to_net(self, target: str = "class") -> "BayesNet":
        """The network has the model's counts, and its smoothing as the prior."""
        return self._counts.to_net(target)

    def _terms(self, x: Any) -> Iterator[tuple[str, Floats]]:
        return self._counts.terms(x)

    def _loop(self, job: loop.Job) -> int:
        return _loop(job, self._counts.arrays, self._counts.smoothing)


@kernel
def _spanning_tree(weights: Floats) -> Ints:
    """Prim's algorithm from node 0: each node's parent. A tie goes to the earlier node."""
    n = len(weights)
    parents, best, outside = np.full(n, -1), np.full(n, -np.inf), np.ones(n, np.bool_)
    newest = 0
    for _ in range(n - 1):
        outside[newest], nearest = False, -1
        for node in range(n):
            if outside[node]:
                if weights[newest, node] > best[node]:
                    parents[node], best[node] = newest, weights[newest, node]
                if nearest < 0 or best[node] > best[nearest]:
                    nearest = node
        newest = nearest
    return parents


@kernel
def _score(
    table: Any, smoothing: Smoothing, codes: Index, classes: Floats, fade: float, scores: Floats
) -> None:
    values, _, sums, ranked = table
    tree = _spanning_tree(information.rounded(sums, ranked, classes[:, cl.WEIGHT].sum()))
    value_of, family = by_feature(codes, values[0]), np.zeros((len(ranked), 2), np.uint32)
    for i, feature in enumerate(ranked):
        family[i, 0] = value_of[feature]
        family[i, 1] = value_of[ranked[tree[i]]] if tree[i] >= 0 else 0
    add_log_likelihoods(values, None, smoothing, family, fade, scores)


@inlined
def _tally(table: Any, codes: Index, column: int, w: float, sign: int) -> None:
    information.tally(table[0], table[2], codes, column, w, sign)


@kernel
def _loop(job: loop.Job, table: Any, smoothing: Smoothing) -> int:
    return loop.run(look_up, _score, _tally, job, table, smoothing)
