"""Averaged one-dependence estimators."""

import math
from typing import Any

import numpy as np

from streamnb.models.semi_naive.super_parents import SuperParentModel
from streamnb.stats import bins
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats, Ints, kernel


class AODE(SuperParentModel):
    """The average of the models in which each feature in turn is the parent of all the others.

    It has no structure to choose, which makes it the steadiest of the four.

    Parameters
    ----------
    min_support
        A value is a parent only if it was seen this often. With none, the model is naive Bayes.
    alpha
        Added to each value's count in each class, in the rows that have no parent.
    shrinkage
        The virtual records that pull each row towards the row with one parent fewer.
    bins
        About how many bins each numeric feature gets; or by name, a number or cut points. With
        `None`, each number is a category.
    settle_after
        Bins are fitted to this many first lessons, which the model holds whole until then.
    max_values
        The most values to keep of each feature. Past it, the rarest are evicted.
    max_bytes
        A record that would take the counts of pairs past this size is refused.
    half_life
        After this many more lessons, a lesson counts half. By default nothing is forgotten.

    Examples
    --------
    >>> model = AODE()
    >>> for a, b in ["00", "01", "10", "11"] * 5:
    ...     model.learn_one({"a": a, "b": b}, "same" if a == b else "different")
    >>> model.predict_one({"a": "1", "b": "0"})
    'different'
    """

    kind = "aode"

    def __init__(
        self,
        min_support: float = 1.0,
        alpha: float = 1.0,
        shrinkage: float = 3.0,
        bins: bins.Setting = 10,
        settle_after: int = 1000,
        max_values: int = 100,
        max_bytes: int = 250_000_000,
        half_life: float | None = None,
    ) -> None:
        super().__init__(alpha, shrinkage, bins, settle_after, max_values, max_bytes, half_life)
        self.min_support = checks.number("min_support", min_support)

    def _log_likelihoods(self, features: Fields) -> Floats:
        return self._scores(self._values.known(self._bins.binned(features)))

    def _score_at_once(self, x: Any) -> Floats:
        codes = None if self._bins.fitted else self._values.familiar(x)
        return super()._score_at_once(x) if codes is None else self._scores(codes)

    def _count_at_once(self, x: Any, column: int, w: float) -> bool:
        settled = self._first.kept is None and not self._bins.fitted
        if (codes := self._values.familiar(x) if settled else None) is not None:
            self._values.tally(codes, column, w, 1)
        return codes is not None

    def _scores(self, codes: Ints) -> Floats:
        least = self.min_support / self._clock.fade * (1 - 1e-9)  # weights may round down
        return _average(self._by_parent(codes), codes, least, self._values.counts)


@kernel
def _average(by_parent: Floats, codes: Ints, least: float, counts: Floats) -> Floats:
    """The log of the mean likelihood over the parents that have enough support."""
    parents = [i for i, code in enumerate(codes) if counts[0, code].sum() >= least]
    if not parents:
        parents.append(len(codes))
    scores = np.empty(by_parent.shape[1])
    for c in range(len(scores)):
        best, total = -1e300, 0.0
        for i in parents:
            best = max(best, by_parent[i, c])
        for i in parents:
            total += math.exp(by_parent[i, c] - best)
        scores[c] = best + math.log(total / len(parents))
    return scores
