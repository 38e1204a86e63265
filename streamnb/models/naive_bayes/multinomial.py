"""Multinomial naive Bayes."""

import math

import numpy as np

from streamnb.models.counting import Prior
from streamnb.models.naive_bayes.count_model import CountModel
from streamnb.stats.bag_counts import FIRST, opened
from streamnb.stats.sums import share
from streamnb.stats.token_table import META, SIZE, SUMS, Arrays, find
from streamnb.utils import checks
from streamnb.utils.kernel import Floats, kernel


class MultinomialNB(CountModel):
    """Naive Bayes for counts of tokens. An unknown token gives no evidence.

    Parameters
    ----------
    alpha
        Added to each token's count in each class. 0 is maximum likelihood.
    prior, prior_alpha, half_life
        As for `CategoricalNB`.
    max_tokens
        The most tokens to keep. Past it, the rarest are evicted.

    Examples
    --------
    >>> from river.feature_extraction import BagOfWords
    >>> model = BagOfWords() | MultinomialNB()
    >>> model.learn_one("cheap pills, cheap watches", "spam")
    >>> model.learn_one("minutes of the meeting", "ham")
    >>> model.predict_one("cheap flights")
    'spam'
    """

    kind = "multinomialnb"

    def __init__(
        self,
        alpha: float = 1.0,
        prior: Prior = "learned",
        prior_alpha: float = 0.0,
        max_tokens: int = 1_000_000,
        half_life: float | None = None,
    ) -> None:
        super().__init__(max_tokens, half_life, prior, prior_alpha)
        self.alpha = checks.number("alpha", alpha)

    def _log_likelihoods(self, features: bytes) -> Floats:
        table, alpha = self._bags.table, self.alpha / self._clock.fade
        return _scores(features, alpha, table.arrays, self._bags.totals)


@kernel
def _scores(bag: bytes, alpha: float, table: Arrays, totals: Floats) -> Floats:
    """Σ x·log((count + α)/(the class's total + α·V)), over V known tokens."""
    (tokens, x), sums = opened(bag), table[SUMS]
    scores, v = np.zeros(len(totals)), table[META][SIZE]
    for i, row in enumerate(find(table, tokens)):
        if row and x[i] > 0:
            for c, total in enumerate(totals):
                theta = share(sums[row, FIRST + c], total, alpha, alpha * v, v)
                scores[c] += x[i] * math.log(theta)
    return scores
