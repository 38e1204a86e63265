"""Multinomial naive Bayes."""

import math
from typing import Any

from streamnb.features.bags import COUNTS_VERSION, CountReader
from streamnb.models import loop, reasons
from streamnb.models.counting import Counting
from streamnb.models.naive_bayes import views
from streamnb.models.vocabulary import Vocabulary
from streamnb.stats.bag_counts import FIRST, Bags, Found, look_up, tally
from streamnb.stats.classes import Classes, Prior
from streamnb.stats.sums import plain_share, share, times_power
from streamnb.stats.token_table import META, SIZE, SUMS
from streamnb.utils import checks
from streamnb.utils.kernel import Floats, inner, kernel
from streamnb.utils.locking import locked


class MultinomialNB(Counting[Vocabulary]):
    """Naive Bayes for counts of tokens. An unknown token gives no evidence.

    Parameters
    ----------
    alpha
        This is added to each token's count in each class. 0 is maximum likelihood.
    prior, prior_alpha, half_life
        These mean the same as in `CategoricalNB`.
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
    reads = "either"
    features_version = COUNTS_VERSION
    is_in_river = True
    feature_counts = property(views.TokenCounts)
    class_totals = property(views.class_totals)
    n_terms = Counting.n_tokens

    def __init__(
        self,
        alpha: float = 1.0,
        prior: Prior = "learned",
        prior_alpha: float = 0.0,
        max_tokens: int = 1_000_000,
        half_life: float | None = None,
    ) -> None:
        classes = Classes(prior, prior_alpha)
        super().__init__(Vocabulary(CountReader(), classes, max_tokens, half_life))
        self.alpha = checks.number("alpha", alpha)

    @locked
    def p_feature_given_class(self, f: Any, c: Any) -> float:
        """Return the smoothed share that the token `f` has of all tokens in the class `c`."""
        n, total, v = self.feature_counts[f][c], self.class_totals[c], max(self.n_tokens, 1)
        return plain_share(n, total, self.alpha, self.alpha * v, v)

    def _loop(self, job: loop.Job, *why: reasons.Why) -> int:
        return (_explain if why else _loop)(job, self._counts.bags.arrays, self.alpha, *why)


@inner
def _score(bags: Bags, alpha: float, found: Found, _: Floats, fade: float, scores: Floats) -> None:
    """Σ x·log((count + α)/(the class's total + α·V)), over V known tokens."""
    (table, totals), (_tokens, x, rows) = bags, found
    sums, v, alpha = table[SUMS], table[META][SIZE], alpha / fade
    for c in range(len(scores)):
        product, logs = 1.0, 0.0
        for i, row in enumerate(rows):
            if row and x[i] > 0:
                theta = share(sums[row, FIRST + c], totals[c], alpha, alpha * v, v)
                product, logs = times_power(product, logs, theta, x[i])
        scores[c] += logs + math.log(product)


@kernel
def _loop(job: loop.Job, bags: Bags, alpha: float) -> int:
    return loop.run(look_up, _score, tally, job, bags, alpha)


@kernel
def _explain(job: loop.Job, bags: Bags, alpha: float, why: reasons.Why) -> int:
    return reasons.run(_loop, reasons.by_token, look_up, _score, job, bags, alpha, why)
