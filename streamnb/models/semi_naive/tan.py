"""Tree-augmented naive Bayes."""

from typing import Any

import numpy as np

from streamnb.models import loop, reasons
from streamnb.models.counting import Counting
from streamnb.models.semi_naive import information, views
from streamnb.models.semi_naive.information import TrackedCounts
from streamnb.models.semi_naive.pairs import Smoothing
from streamnb.models.semi_naive.structured import (
    Structure,
    StructuredPairs,
    add_log_likelihoods,
    by_feature,
    terms,
)
from streamnb.models.tabular import look_up
from streamnb.stats import bins
from streamnb.stats import classes as cl
from streamnb.stats.token_table import Index
from streamnb.utils.kernel import Floats, Hashes, Ints, inlined, kernel


class _Tree(StructuredPairs):
    store = TrackedCounts
    values: TrackedCounts

    @property
    def arrays(self) -> tuple[Any, ...]:
        return *super().arrays, self.values.sums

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
        These mean the same as in `AODE`.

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
    parents = property(views.parents)
    net = property(views.net)
    to_net = views.to_net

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

    def _loop(self, job: loop.Job, *why: reasons.Why) -> int:
        return (_explain if why else _loop)(job, self._counts.arrays, self._counts.smoothing, *why)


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
def _family(table: Any, codes: Index, classes: Floats) -> Index:
    """A row for each feature: the codes of its value and of its parent's, or 0."""
    values, _, ranked, sums = table
    tree = _spanning_tree(information.rounded(sums, ranked, classes[:, cl.WEIGHT].sum()))
    value_of, family = by_feature(codes, values[0]), np.zeros((len(ranked), 2), np.uint32)
    for i, feature in enumerate(ranked):
        family[i, 0] = value_of[feature]
        family[i, 1] = value_of[ranked[tree[i]]] if tree[i] >= 0 else 0
    return family


@inlined
def _score(
    table: Any, smoothing: Smoothing, codes: Index, classes: Floats, fade: float, scores: Floats
) -> None:
    add_log_likelihoods(table[0], None, smoothing, _family(table, codes, classes), fade, scores)


@inlined
def _tally(table: Any, codes: Index, column: int, w: float, sign: int) -> None:
    information.tally(table[0], table[3], codes, column, w, sign)


@kernel
def _loop(job: loop.Job, table: Any, smoothing: Smoothing) -> int:
    return loop.run(look_up, _score, _tally, job, table, smoothing)


@inlined
def _terms(
    look_up: Any, _: Any, table: Any, smoothing: Any, record: Hashes, classes: Floats, fade: float
) -> Floats:
    codes = look_up(table, record)[0]
    family = _family(table, codes, classes)
    return terms(table[0], None, smoothing, codes, family, fade, len(classes))


@kernel
def _explain(job: loop.Job, table: Any, smoothing: Smoothing, why: reasons.Why) -> int:
    return reasons.run(_loop, _terms, look_up, _score, job, table, smoothing, why)
