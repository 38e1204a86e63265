"""Naive Bayes for categories."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamnb.errors import InputError
from streamnb.models import loop, reasons
from streamnb.models.counting import Counting
from streamnb.models.naive_bayes import views
from streamnb.models.tabular import Table, look_up, tally
from streamnb.stats.classes import Classes, Prior
from streamnb.stats.sums import plain_share, share, times
from streamnb.stats.token_table import Index
from streamnb.stats.value_counts import FEATURE, HELD, ValueCounts, Values
from streamnb.utils import checks
from streamnb.utils.kernel import Floats, inlined, kernel, lean
from streamnb.utils.locking import locked

_UNIFORM = np.zeros(0)

Settings = tuple[float, float, Floats]
"""α, m, and each class's p, which is NaN or left out for one over the number of values."""


class Smoothing:
    """The smoothing of categories, which `MixedNB` shares."""

    def __init__(
        self, alpha: float, m: float | None, p: float | Mapping[Any, float] | None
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

    def of(self, classes: Classes) -> Settings:
        p = _UNIFORM
        if isinstance(self.p, dict):
            p = np.array([self.p.get(y, math.nan) for y in classes.by_column])
        elif self.p is not None:
            p = np.full(len(classes), self.p)
        return (self.alpha, 0.0, p) if self.m is None else (0.0, self.m, p)


class CategoricalNB(Counting[Table]):
    """Naive Bayes in which every value, a number too, is a category.

    A value never seen gives no evidence.

    Parameters
    ----------
    alpha
        This is added to each value's count in each class. 1 gives Laplace's rule, and 0 gives
        maximum likelihood.
    m, p
        The m-estimate (count + m·p)/(total + m), in place of `alpha`. `p` is a number or a dict by
        class, and by default one over the feature's number of values.
    prior
        The classes' prior: `"learned"`, `"uniform"`, or a dict by class.
    prior_alpha
        This is added to each class's count in a learned prior.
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
    reads = "fields"
    is_in_river = True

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
        self._smoothing = smoothing = Smoothing(alpha, m, p)
        self.alpha, self.m, self.p = smoothing.alpha, smoothing.m, smoothing.p
        self.max_values = checks.whole("max_values", max_values, 2)
        classes = Classes(prior, prior_alpha)
        super().__init__(Table(ValueCounts(self.max_values), None, classes, half_life))

    @property
    @locked
    def feature_counts(self) -> dict[Any, dict[Any, Counter[Any]]]:
        """A copy of the counts by feature, value and class."""
        values = self._counts.values
        found: dict[Any, dict[Any, Counter[Any]]] = defaultdict(lambda: defaultdict(Counter))
        for (name, value), code in values.codes.items():
            found[name][value] = views.by_class(self._counts, values.counts[0, code])
        return found

    @locked
    def p_feature_given_class(self, f: Any, v: Any, c: Any) -> float:
        """Return the smoothed probability that feature `f` has the value `v` in class `c`."""
        values = self._counts.values
        if f not in values.features:
            return 1.0
        cells = values.codes.get((f, v), 0), values.features[f]
        n, total = (views.by_class(self._counts, values.counts[0, code])[c] for code in cells)
        k, (alpha, m, ps) = values.sizes[f], self._smoothing.of(self._counts.classes)
        p = dict(zip(self._counts.classes.by_column, ps.tolist(), strict=False)).get(c, math.nan)
        return plain_share(n, total, alpha + m * (1 / k if math.isnan(p) else p), alpha * k + m, k)

    def _loop(self, job: loop.Job, *why: reasons.Why) -> int:
        return (_explain if why else _loop)(
            job, self._counts.arrays, self._smoothing.of(self._counts.classes), *why
        )

    def _proba(self, x: Any) -> list[float]:
        values, classes = self._counts.values, self._counts.classes
        if (codes := values.familiar(x)) is None:
            return super()._proba(x)
        return self._posterior(score, values.arrays, self._smoothing.of(classes), codes)


@lean
def score(
    values: Values, settings: Settings, codes: Index, _: Floats, fade: float, scores: Floats
) -> None:
    """Σ log((n + α + m·p)/(N + α·k + m)), for a feature of k values. One of α and m is 0.

    A class that has never had the feature takes the counts of all classes together.
    """
    about, counts = values[0], values[1][0]
    alpha, m, p = settings[0] / fade, settings[1] / fade, settings[2]
    for c in range(len(scores)):
        product, logs, has_p = 1.0, 0.0, len(p) > 0 and not math.isnan(p[c])
        for code in codes:
            if code:
                feature = about[code, FEATURE]
                n, total, k = counts[code, c], counts[feature, c], about[feature, HELD]
                if total == 0:
                    n, total = counts[code].sum(), counts[feature].sum()
                prior = alpha + (m * p[c] if has_p else m / k if m else 0.0)
                product, logs = times(product, logs, share(n, total, prior, alpha * k + m, k))
        scores[c] += logs + math.log(product)


@inlined
def _score(table: Any, settings: Any, codes: Index, k: Floats, fade: float, scores: Floats) -> None:
    score(table[0], settings, codes, k, fade, scores)


@kernel
def _loop(job: loop.Job, table: Any, settings: Settings) -> int:
    return loop.run(look_up, _score, tally, job, table, settings)


@kernel
def _explain(job: loop.Job, table: Any, settings: Settings, why: reasons.Why) -> int:
    return reasons.run(_loop, reasons.by_value, look_up, _score, job, table, settings, why)
