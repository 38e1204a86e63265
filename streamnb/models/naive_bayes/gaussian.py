"""Naive Bayes for numbers."""

import math
from typing import Any

import numpy as np

from streamnb.models import loop
from streamnb.models.counting import Counting
from streamnb.models.tabular import Table
from streamnb.stats import moments
from streamnb.stats.classes import Classes, Prior
from streamnb.stats.moments import Found, Moments, normals
from streamnb.stats.sums import times
from streamnb.utils import checks
from streamnb.utils.kernel import Floats, Hashes, inlined, kernel


class GaussianNB(Counting[Table]):
    """Naive Bayes in which each feature is normal within each class.

    Its answers do not depend on a feature's unit. A class whose n values of a feature are all alike
    takes that feature's overall variance over n², and a feature that never varies is skipped.

    Parameters
    ----------
    ddof
        0 for the population variance, as in River and scikit-learn; 1 for the sample variance.
    prior, prior_alpha, half_life
        As for `CategoricalNB`.
    max_features
        The most features to keep. Past it, the rarest are evicted.

    Examples
    --------
    >>> model = GaussianNB()
    >>> for links, label in [(0, "ham"), (0, "ham"), (2, "spam"), (5, "spam")]:
    ...     model.learn_one({"links": links}, label)
    >>> model.predict_one({"links": 0}), model.predict_one({"links": 30})
    ('ham', 'spam')
    """

    kind = "gaussiannb"
    reads = "fields"

    def __init__(
        self,
        ddof: int = 0,
        prior: Prior = "learned",
        prior_alpha: float = 0.0,
        max_features: int = 10_000,
        half_life: float | None = None,
    ) -> None:
        self.ddof = checks.whole("ddof", ddof, 0, 1)
        self.max_features = checks.whole("max_features", max_features, 2)
        classes = Classes(prior, prior_alpha)
        super().__init__(Table(None, Moments(self.max_features), classes, half_life))

    def _loop(self, job: loop.Job) -> int:
        store = self._counts.moments
        return _loop(job, (store.cells, store.index.arrays), self.ddof)

    def _proba(self, x: Any) -> list[float]:
        store = self._counts.moments
        if (found := store.familiar(x)) is None:
            return super()._proba(x)
        return self._posterior(score, store.cells, self.ddof, found)


@kernel
def score(cells: Floats, ddof: int, found: Found, _: Floats, fade: float, scores: Floats) -> None:
    """−½·Σ (log(2π·variance) + (x − mean)²/variance)."""
    n, n_classes = len(found) // 2, len(scores)
    normal, products = np.empty((n_classes, 2)), np.ones(n_classes)
    for i in range(n):
        if normals(cells[int(found[i]), :n_classes], fade, ddof, normal):
            for c in range(n_classes):
                mean, variance = normal[c, 0], normal[c, 1]
                square = min((found[n + i] - mean) ** 2 / variance, 1e300)
                products[c], logs = times(products[c], square, 2 * np.pi * variance)
                scores[c] -= logs / 2
    for c in range(n_classes):
        scores[c] -= math.log(products[c]) / 2


@inlined
def _look_up(arrays: Any, record: Hashes) -> tuple[Found, bool]:
    found, left_out = moments.look_up(arrays[1], record, True)
    return found, left_out == 0


@inlined
def _score(arrays: Any, ddof: int, found: Found, k: Floats, fade: float, scores: Floats) -> None:
    score(arrays[0], ddof, found, k, fade, scores)


@inlined
def _tally(arrays: Any, found: Found, column: int, w: float, sign: int) -> None:
    moments.tally(arrays[0], found, column, w, sign)


@kernel
def _loop(job: loop.Job, arrays: Any, ddof: int) -> int:
    return loop.run(_look_up, _score, _tally, job, arrays, ddof)
