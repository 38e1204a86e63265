"""Bernoulli naive Bayes."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from streamnb.models.counting import Prior
from streamnb.models.naive_bayes.count_model import CountModel
from streamnb.stats.bag_counts import FIRST, LESSONS, BagCounts, bag_of, parts
from streamnb.stats.sums import absorbed
from streamnb.utils import checks
from streamnb.utils.kernel import Floats

_NEVER = 1e-200  # stands in for a probability of 0, so that its logarithm can be taken out again


class _Presences(BagCounts):
    """Also keeps, for each class, how many tokens have each count above 0.

    The sum over absent tokens then has a term for each distinct count, not for each token. Weights
    and forgetting make most counts distinct, and so lose that saving.
    """

    histograms: list[Counter[float]]

    def count(self, bag: bytes, column: int, w: float, sign: int) -> None:
        histogram, before = self.histograms[column], self.rows_of(bag)[:, FIRST + column]
        super().count(bag, column, w, sign)
        if self.histograms[column] is histogram:  # else an eviction has made it afresh
            histogram.update(filter(None, self.rows_of(bag)[:, FIRST + column].tolist()))
            for count in filter(None, before.tolist()):
                histogram[count] -= 1
                if histogram[count] <= 0:
                    del histogram[count]

    def _derive(self, rows: Floats) -> None:
        super()._derive(rows)
        self.histograms = [Counter(n[n > 0].tolist()) for n in rows[:, FIRST:].T]


class BernoulliNB(CountModel):
    """Naive Bayes for whether each token is present. A known token's absence is evidence too.

    Parameters
    ----------
    alpha
        Added to the counts of both presence and absence. 0 is maximum likelihood.
    true_threshold
        A token is present if its amount is above this.
    prior, prior_alpha, max_tokens, half_life
        As for `MultinomialNB`.

    Examples
    --------
    >>> model = BernoulliNB()
    >>> model.learn_one({"cheap": 2, "pills": 1}, "spam")
    >>> model.learn_one({"minutes": 1, "meeting": 1}, "ham")
    >>> model.predict_one({"cheap": 1, "flights": 1})
    'spam'
    """

    kind = "bernoullinb"
    _store_type = _Presences
    _bags: _Presences

    def __init__(
        self,
        alpha: float = 1.0,
        true_threshold: float = 0.0,
        prior: Prior = "learned",
        prior_alpha: float = 0.0,
        max_tokens: int = 1_000_000,
        half_life: float | None = None,
    ) -> None:
        super().__init__(max_tokens, half_life, prior, prior_alpha)
        self.alpha = checks.number("alpha", alpha)
        self.true_threshold = checks.number("true_threshold", true_threshold)
        self._absent: Floats | None = None  # the log-likelihoods of an empty record, once needed

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_absent": None}

    def _features(self, x: Any) -> bytes:
        tokens, amounts = parts(super()._features(x))
        return bag_of(tokens, (amounts > self.true_threshold).astype(np.float64))

    def _count(self, features: bytes, column: int, w: float, sign: int) -> None:
        self._absent = None
        super()._count(features, column, w, sign)

    def _tidy(self) -> None:
        self._absent = None
        super()._tidy()

    def _log_likelihoods(self, features: bytes) -> Floats:
        switched: Floats = self._switches(features).sum(axis=0)
        return self._all_absent() + switched

    def _terms(self, x: Any) -> Iterator[tuple[str, Floats]]:
        yield "(with no token)", self._all_absent()
        yield from zip(self._names(x), self._switches(self._features(x)), strict=True)

    def _switches(self, features: bytes) -> Floats:
        """log p − log(1 − p) for each token that is present and known, and 0 for the others."""
        rows = self._bags.rows_of(features)
        counts, present = rows[:, FIRST:], parts(features)[1] * (rows[:, LESSONS] > 0)
        others = absorbed(self._weights, -counts)
        odds = self._log_share(counts, self._weights) - self._log_share(others, self._weights)
        return present[:, None] * odds

    def _all_absent(self) -> Floats:
        """Σ log(1 − p) over all known tokens."""
        if self._absent is None:
            scores = []
            for total, histogram in zip(self._weights, self._bags.histograms, strict=True):
                counts = np.array([0, *histogram])
                tokens = np.array([self.n_tokens - histogram.total(), *histogram.values()])
                scores.append(tokens @ self._log_share(absorbed(total, -counts), total))
            self._absent = np.array(scores)
        return self._absent

    def _log_share(self, counts: Floats, total: Floats) -> Floats:
        alpha = self.alpha / self._clock.fade
        return np.log(np.maximum((counts + alpha) / np.maximum(total + 2 * alpha, 1e-300), _NEVER))
