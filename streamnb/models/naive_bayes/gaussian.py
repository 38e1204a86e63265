"""Naive Bayes for numbers."""

import math
from typing import Any, NamedTuple

import numpy as np

from streamnb.models import loop, reasons
from streamnb.models.counting import Counting
from streamnb.models.naive_bayes import views
from streamnb.models.tabular import Table
from streamnb.stats import flags, moments
from streamnb.stats.classes import Classes, Prior
from streamnb.stats.moments import MEAN, VARIANCE, Found, Moments, W, normals
from streamnb.stats.sums import times
from streamnb.utils import checks
from streamnb.utils.kernel import Floats, Hashes, inlined, kernel
from streamnb.utils.locking import locked


class Normal(NamedTuple):
    n_samples: float
    mu: float
    sigma: float


class GaussianNB(Counting[Table]):
    """Naive Bayes in which each feature is normal within each class.

    Its answers do not depend on a feature's unit. A class whose n values of a feature are all alike
    takes that feature's overall variance over n², and a feature that never varies is skipped. One
    that has taken just two values, such as 0 and 1, is scored by how often each came.

    Parameters
    ----------
    ddof
        0 for the population variance, as in River and scikit-learn; 1 for the sample variance.
    prior, prior_alpha, half_life
        These mean the same as in `CategoricalNB`.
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
    is_in_river = True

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

    @property
    @locked
    def gaussians(self) -> dict[Any, dict[Any, Normal]]:
        """The weight, mean and standard deviation of each feature in each class, by class."""
        store, columns = self._counts.moments, self._counts.classes.columns
        found: dict[Any, dict[Any, Normal]] = {y: {} for y in self.classes}
        for name, row in store.features.items():
            for y, n in views.by_class(self._counts, store.cells[row, :, W]).items():
                mean, variance = store.cells[row, columns[y], [MEAN, VARIANCE]].tolist()
                variance *= n / (n - self.ddof) if n > self.ddof else 1
                found[y][name] = Normal(n, mean, math.sqrt(variance))
        return found

    def _loop(self, job: loop.Job, *why: reasons.Why) -> int:
        store = self._counts.moments
        return (_explain if why else _loop)(job, (store.cells, store.index.arrays), self.ddof, *why)

    def _proba(self, x: Any) -> list[float]:
        store = self._counts.moments
        if (found := store.familiar(x)) is None:
            return super()._proba(x)
        return self._posterior(score, store.cells, self.ddof, found)


@kernel
def score(cells: Floats, ddof: int, found: Found, _: Floats, fade: float, scores: Floats) -> None:
    """−½·Σ (log(2π·variance) + (x − mean)²/variance), or log P(x) for a flag."""
    n, n_classes = len(found) // 2, len(scores)
    normal, products = np.empty((n_classes, 2)), np.ones(n_classes)
    for i in range(n):
        feature, x = cells[int(found[i]), :n_classes], found[n + i]
        if not normals(feature, fade, ddof, normal):
            continue
        step = flags.step(feature, x)
        if step and flags.shares(feature, x, step, fade, normal):
            for c in range(n_classes):
                products[c], logs = times(products[c], 0.0, normal[c, 0] ** -2)
                scores[c] -= logs / 2
        else:
            for c in range(n_classes):
                mean, variance = normal[c, 0], normal[c, 1]
                square = min((x - mean) ** 2 / variance, 1e300)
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


@kernel
def _explain(job: loop.Job, arrays: Any, ddof: int, why: reasons.Why) -> int:
    return reasons.run(_loop, reasons.by_value, _look_up, _score, job, arrays, ddof, why)
