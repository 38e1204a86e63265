"""Bernoulli naive Bayes."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from streamnb.features.bags import COUNTS_VERSION, CountReader
from streamnb.models import loop, reasons
from streamnb.models.counting import Counting
from streamnb.models.naive_bayes import views
from streamnb.models.vocabulary import Vocabulary
from streamnb.stats import presences
from streamnb.stats.bag_counts import FIRST
from streamnb.stats.classes import WEIGHT, Classes, Prior
from streamnb.stats.presences import CLASS, COUNT, TOKENS, Presences
from streamnb.stats.sums import plus, times, times_power
from streamnb.stats.token_table import META, SIZE, SUMS
from streamnb.utils import checks
from streamnb.utils.kernel import Floats, Hashes, inlined, kernel
from streamnb.utils.locking import locked

_NEVER = 1e-200  # stands in for a probability of 0, so that its logarithm can be taken out again


class BernoulliNB(Counting[Vocabulary]):
    """Naive Bayes for whether each token is present. A known token's absence is evidence too.

    Parameters
    ----------
    alpha
        This is added to the counts of both presence and absence. 0 is maximum likelihood.
    true_threshold
        A token is present if its amount is above this. An amount may be negative.
    prior, prior_alpha, max_tokens, half_life
        These mean the same as in `MultinomialNB`.

    Examples
    --------
    >>> model = BernoulliNB()
    >>> model.learn_one({"cheap": 2, "pills": 1}, "spam")
    >>> model.learn_one({"minutes": 1, "meeting": 1}, "ham")
    >>> model.predict_one({"cheap": 1, "flights": 1})
    'spam'
    """

    kind = "bernoullinb"
    reads = "either"
    features_version = COUNTS_VERSION
    fixed = Counting.fixed | {"true_threshold"}
    is_in_river = True
    feature_counts = property(views.TokenCounts)
    _other_terms = ("(with no token)",)

    def __init__(
        self,
        alpha: float = 1.0,
        true_threshold: float = 0.0,
        prior: Prior = "learned",
        prior_alpha: float = 0.0,
        max_tokens: int = 1_000_000,
        half_life: float | None = None,
    ) -> None:
        self.true_threshold = checks.number("true_threshold", true_threshold, -checks.LARGEST)
        reader, classes = CountReader(self.true_threshold), Classes(prior, prior_alpha)
        super().__init__(Vocabulary(reader, classes, max_tokens, half_life, Presences))
        self.alpha = checks.number("alpha", alpha)

    @locked
    def p_feature_given_class(self, f: Any, c: Any) -> float:
        """Return the probability that the token `f` is present in a record of the class `c`."""
        return _plain_p(self.feature_counts[f][c], self.class_counts.get(c, 0), self.alpha)

    def _loop(self, job: loop.Job, *why: reasons.Why) -> int:
        return (_explain if why else _loop)(job, self._counts.bags.arrays, self.alpha, *why)


@inlined
def _p(count: float, total: float, alpha: float) -> float:
    """(count + α)/(total + 2α)."""
    return max((count + alpha) / max(total + 2 * alpha, 1e-300), _NEVER)


_plain_p: Callable[..., float] = inspect.unwrap(_p)


@kernel
def _sum_absent(arrays: presences.Arrays, alpha: float, classes: Floats) -> None:
    """Each class's Σ log(1 − p) over all known tokens: a term for each distinct count."""
    (table, _), histogram, absent = arrays
    never_seen, absent[:] = np.full(len(classes), float(table[META][SIZE])), 0.0
    products = np.ones(len(classes))
    for row in range(1, histogram[META][SIZE] + 1):
        c, n = int(histogram[SUMS][row, CLASS]), histogram[SUMS][row, TOKENS]
        others = plus(classes[c, WEIGHT], -histogram[SUMS][row, COUNT])
        p = _p(others, classes[c, WEIGHT], alpha)
        products[c], absent[c] = times_power(products[c], absent[c], p, n)
        never_seen[c] -= n
    for c in range(len(classes)):
        p = _p(classes[c, WEIGHT], classes[c, WEIGHT], alpha)
        absent[c] += math.log(products[c]) + never_seen[c] * math.log(p)


@kernel
def _score(
    arrays: presences.Arrays, alpha: float, found: Any, classes: Floats, fade: float, scores: Floats
) -> None:
    """As if no token were present, and then log p − log(1 − p) for each that is."""
    ((table, _), _, absent), (_, present, rows), alpha = arrays, found, alpha / fade
    if math.isnan(absent[0]):
        _sum_absent(arrays, alpha, classes)
    for c in range(len(scores)):
        product, logs, total = 1.0, absent[c], classes[c, WEIGHT]
        for i, row in enumerate(rows):
            if row and present[i]:
                n = table[SUMS][row, FIRST + c]
                odds = _p(n, total, alpha) / _p(plus(total, -n), total, alpha)
                product, logs = times(product, logs, odds)
        scores[c] += logs + math.log(product)


@kernel
def _loop(job: loop.Job, arrays: presences.Arrays, alpha: float) -> int:
    return loop.run(presences.look_up, _score, presences.tally, job, arrays, alpha)


@inlined
def _terms(
    look_up: Any, score: Any, arrays: Any, alpha: Any, bag: Hashes, classes: Floats, fade: float
) -> Floats:
    """First the score with no token, and then what each token adds to that."""
    alone, n = reasons.by_token(look_up, score, arrays, alpha, bag, classes, fade), len(classes)
    terms = reasons.blank(len(alone) + 1, n)
    score(arrays, alpha, look_up(arrays, bag[:0])[0], classes, fade, terms[0, :n])
    for i in range(len(terms)):
        terms[i, n] -= 1
        for c in range(n if i else 0):
            terms[i, c] = alone[i - 1, c] - terms[0, c]
    return terms


@kernel
def _explain(job: loop.Job, arrays: presences.Arrays, alpha: float, why: reasons.Why) -> int:
    return reasons.run(_loop, _terms, presences.look_up, _score, job, arrays, alpha, why)
