"""Complement naive Bayes."""

import math

import numpy as np

from streamnb.features.bags import COUNTS_VERSION, CountReader
from streamnb.models import loop, reasons
from streamnb.models.counting import Counting
from streamnb.models.naive_bayes import views
from streamnb.models.vocabulary import Vocabulary
from streamnb.stats.bag_counts import FIRST, Bags, Found, look_up, tally
from streamnb.stats.classes import Classes
from streamnb.stats.sums import plus, share, times_power
from streamnb.stats.token_table import META, SIZE, SUMS
from streamnb.utils import checks
from streamnb.utils.kernel import Floats, kernel


class ComplementNB(Counting[Vocabulary]):
    """Scores a class by how badly all the other classes fit, which suits classes of unequal size.

    It has no class prior; a tie goes to the commoner class.

    Parameters
    ----------
    alpha, max_tokens, half_life
        These mean the same as in `MultinomialNB`.

    Examples
    --------
    >>> model = ComplementNB()
    >>> model.learn_one({"cheap": 2, "pills": 1}, "spam")
    >>> model.learn_one({"minutes": 1, "meeting": 1}, "ham")
    >>> model.predict_one({"cheap": 1, "flights": 1})
    'spam'
    """

    kind = "complementnb"
    reads = "either"
    features_version = COUNTS_VERSION
    is_in_river = True
    feature_counts = property(views.TokenCounts)
    class_totals = property(views.class_totals)

    def __init__(
        self, alpha: float = 1.0, max_tokens: int = 1_000_000, half_life: float | None = None
    ) -> None:
        super().__init__(Vocabulary(CountReader(), Classes.without_prior(), max_tokens, half_life))
        self.alpha = checks.number("alpha", alpha)

    def _loop(self, job: loop.Job, *why: reasons.Why) -> int:
        return (_explain if why else _loop)(job, self._counts.bags.arrays, self.alpha, *why)

    def _log_prior(self) -> Floats:
        """Next to 0, so that a joint log-likelihood has no term for it."""
        return super()._log_prior() + math.log(len(self.classes) or 1)


@kernel
def _score(bags: Bags, alpha: float, found: Found, _: Floats, fade: float, scores: Floats) -> None:
    """−Σ x·log θ, where θ = (count elsewhere + α)/(total elsewhere + α·V), and is never quite 0."""
    (table, totals), (_tokens, x, rows) = bags, found
    sums, v, alpha, everything = table[SUMS], table[META][SIZE], alpha / fade, totals.sum()
    everywhere = np.zeros(len(rows))
    for i, row in enumerate(rows):
        for c in range(len(scores)):
            everywhere[i] += sums[row, FIRST + c]
    for c in range(len(scores)):
        product, logs = 1.0, 0.0
        for i, row in enumerate(rows):
            if row:
                elsewhere = plus(everywhere[i], -sums[row, FIRST + c])
                theta = share(elsewhere, plus(everything, -totals[c]), alpha, alpha * v, v)
                product, logs = times_power(product, logs, max(theta, 1e-300), x[i])
        scores[c] -= logs + math.log(product)


@kernel
def _loop(job: loop.Job, bags: Bags, alpha: float) -> int:
    return loop.run(look_up, _score, tally, job, bags, alpha)


@kernel
def _explain(job: loop.Job, bags: Bags, alpha: float, why: reasons.Why) -> int:
    return reasons.run(_loop, reasons.by_token, look_up, _score, job, bags, alpha, why)
