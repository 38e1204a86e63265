"""Tree-augmented naive Bayes."""

import numpy as np

from streamnb.models.semi_naive.information import TrackedCounts, conditional_information
from streamnb.models.semi_naive.structured import Structure, StructuredModel
from streamnb.stats import bins
from streamnb.utils.kernel import Floats, Ints, kernel
from streamnb.utils.locking import locked


class TAN(StructuredModel):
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
    _store_type = TrackedCounts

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
        super().__init__(alpha, shrinkage, bins, settle_after, max_values, max_bytes, half_life)

    @property
    @locked
    def parents(self) -> Structure:
        names, information = conditional_information(self._values, self._weights.sum())
        tree = _spanning_tree(np.ascontiguousarray(information)).tolist()
        return {name: [names[p]] if p >= 0 else [] for name, p in zip(names, tree, strict=True)}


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
