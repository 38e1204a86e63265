"""Complement naive Bayes."""

import math

import numpy as np

from streamnb.models.naive_bayes.count_model import CountModel
from streamnb.stats.bag_counts import FIRST, opened
from streamnb.stats.sums import plus, share
from streamnb.stats.token_table import META, SIZE, SUMS, Arrays, find
from streamnb.utils import checks
from streamnb.utils.kernel import Floats, kernel


class ComplementNB(CountModel):
    """Scores a class by how badly all the other classes fit, which suits classes of unequal size.

    It has no class prior; a tie goes to the commoner class.

    Parameters
    ----------
    alpha, max_tokens, half_life
        As for `MultinomialNB`.

    Examples
    --------
    >>> model = ComplementNB()
    >>> model.learn_one({"cheap": 2, "pills": 1}, "spam")
    >>> model.learn_one({"minutes": 1, "meeting": 1}, "ham")
    >>> model.predict_one({"cheap": 1, "flights": 1})
    'spam'
    """

    kind = "complementnb"

    def __init__(
        self, alpha: float = 1.0, max_tokens: int = 1_000_000, half_life: float | None = None
    ) -> None:
        super().__init__(max_tokens, half_life)
        self.alpha = checks.number("alpha", alpha)

    def _log_likelihoods(self, features: bytes) -> Floats:
        table, alpha = self._bags.table, self.alpha / self._clock.fade
        return _scores(features, alpha, table.arrays, self._bags.totals)

    def _prior(self) -> Floats:
        return self._tie_breaker()


@kernel
def _scores(bag: bytes, alpha: float, table: Arrays, totals: Floats) -> Floats:
    """−Σ x·log θ, where θ = (count elsewhere + α)/(total elsewhere + α·V), and is never quite 0."""
    (tokens, x), sums = opened(bag), table[SUMS]
    scores, v, everything = np.zeros(len(totals)), table[META][SIZE], totals.sum()
    for i, row in enumerate(find(table, tokens)):
        if row:
            everywhere = sums[row, FIRST:].sum()
            for c, total in enumerate(totals):
                elsewhere = plus(everywhere, -sums[row, FIRST + c])
                theta = share(elsewhere, plus(everything, -total), alpha, alpha * v, v)
                scores[c] -= x[i] * math.log(max(theta, 1e-300))
    return scores
