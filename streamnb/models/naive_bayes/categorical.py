"""Naive Bayes for categories."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamnb.errors import InputError
from streamnb.models.counting import Counting, Prior
from streamnb.models.tabular import Tabular
from streamnb.stats.sums import share
from streamnb.stats.value_counts import FEATURE, HELD, ValueCounts
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats, Ints, kernel
from streamnb.utils.locking import locked

_UNIFORM = np.zeros(0)


class Categories(Counting):
    """The counting and smoothing of categories, which `MixedNB` shares."""

    def _use_categories(
        self, alpha: float, m: float | None, p: float | Mapping[Any, float] | None, max_values: int
    ) -> None:
        self.alpha = checks.number("alpha", alpha)
        self.m = None if m is None else checks.number("m", m)
        self.p: float | dict[Any, float] | None = None
        if p is not None and m is None:
            raise InputError("p is the prior of the m-estimate, so it needs m")
        if isinstance(p, Mapping):
            self.p = {y: checks.number("p", each, 0, 1) for y, each in checks.fields(p).items()}
        elif p is not None:
            self.p = checks.number("p", p, 0, 1)
        self.max_values = checks.whole("max_values", max_values, 2)
        self._values = ValueCounts(self.max_values)

    def _category_scores(self, codes: Ints) -> Floats:
        values, fade, p = self._values, self._clock.fade, _UNIFORM
        if isinstance(self.p, dict):
            p = np.array([self.p.get(y, math.nan) for y in self._classes])
        elif self.p is not None:
            p = np.full(len(self._classes), self.p)
        alpha, m = (self.alpha, 0.0) if self.m is None else (0.0, self.m)
        return _scores(codes, alpha / fade, m / fade, p, values.about, values.counts)


class CategoricalNB(Categories, Tabular):
    """Naive Bayes in which every value, a number too, is a category.

    A value never seen gives no evidence.

    Parameters
    ----------
    alpha
        Added to each value's count in each class: 1 is Laplace's rule, 0 maximum likelihood.
    m, p
        The m-estimate (count + m·p)/(total + m), in place of `alpha`. `p` is a number or a dict by
        class, and by default one over the feature's number of values.
    prior
        The classes' prior: `"learned"`, `"uniform"`, or a dict by class.
    prior_alpha
        Added to each class's count in a learned prior.
    max_values
        The most values to keep, of all features together. Past it, the rarest are evicted.
    half_life
        After this many more lessons, a lesson counts half. By default nothing is forgotten.

    Examples
    --------
    >>> model = CategoricalNB()
    >>> model.learn_one({"outlook": "sunny", "windy": False}, "play")
    >>> model.learn_one({"outlook": "rain", "windy": True}, "stay")
    >>> round(model.predict_proba_one({"outlook": "sunny", "windy": False})["play"], 2)
    0.8
    """

    kind = "categoricalnb"

    def __init__(
        self,
        alpha: float = 1.0,
        m: float | None = None,
        p: float | Mapping[Any, float] | None = None,
        prior: Prior = "learned",
        prior_alpha: float = 0.0,
        max_values: int = 100_000,
        half_life: float | None = None,
    ) -> None:
        super().__init__(half_life, prior, prior_alpha)
        self._use_categories(alpha, m, p, max_values)
        self._stores = [self._values]

    @property
    @locked
    def fill(self) -> float:
        return len(self._values.codes) / self.max_values

    @locked
    def contents(self) -> dict[str, Any]:
        return {"Categories": self._values.sizes}

    def _count(self, features: Fields, column: int, w: float, sign: int) -> None:
        self._values.count(features, column, w, sign)

    def _log_likelihoods(self, features: Fields) -> Floats:
        return self._category_scores(self._values.known(features))

    def _count_at_once(self, x: Any, column: int, w: float) -> bool:
        if (codes := self._values.familiar(x)) is not None:
            self._values.tally(codes, column, w, 1)
        return codes is not None

    def _score_at_once(self, x: Any) -> Floats:
        codes = self._values.familiar(x)
        return super()._score_at_once(x) if codes is None else self._category_scores(codes)


@kernel
def _scores(codes: Ints, alpha: float, m: float, p: Floats, about: Ints, counts: Floats) -> Floats:
    """Σ log((n + α + m·p)/(N + α·k + m)), for a feature of k values. One of α and m is 0.

    A class that has never had the feature takes the counts of all classes together.
    """
    scores = np.zeros(counts.shape[2])
    for code in codes:
        feature = about[code, FEATURE]
        k = about[feature, HELD]
        for c in range(len(scores)):
            n, total = counts[0, code, c], counts[0, feature, c]
            if total == 0:
                n, total = counts[0, code].sum(), counts[0, feature].sum()
            p_c = p[c] if len(p) and not math.isnan(p[c]) else 1 / k
            scores[c] += math.log(share(n, total, alpha + m * p_c, alpha * k + m, k))
    return scores
