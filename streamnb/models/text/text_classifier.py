"""Topics from counts."""

import math
from typing import Any

import numpy as np

from streamnb.features import tokens
from streamnb.features.bags import TextReader
from streamnb.models import loop, reasons
from streamnb.models.counting import Counting
from streamnb.models.vocabulary import Vocabulary
from streamnb.stats.bag_counts import FIRST, Bags, Found, look_up, tally
from streamnb.stats.classes import Classes, Prior
from streamnb.stats.sums import plain_log
from streamnb.stats.token_table import SUMS, Index
from streamnb.utils.kernel import Floats, Hashes, inlined, kernel


class TextClassifier(Counting[Vocabulary]):
    """Sorts text, in any language, into any number of classes, by counts alone.

    It is naive Bayes on the spam filter's tokens, with two changes. A token weighs less the more
    evenly it is spread over the classes. And the evidence of n tokens is scaled by 2/√n, since
    they are far from independent: that keeps the probabilities of long texts honest.

    Parameters
    ----------
    prior, prior_alpha, half_life
        These mean the same as in `CategoricalNB`.
    max_tokens
        The most tokens to keep. Past it, the rarest are evicted.

    Examples
    --------
    >>> model = TextClassifier()
    >>> model.learn_one("Late goal wins the cup final", "sport")
    >>> model.learn_one("Shares fall as rates rise", "markets")
    >>> model.predict_one("Who scored the goal?")
    'sport'
    """

    kind = "text"
    reads = "text"
    features_version = tokens.VERSION

    def __init__(
        self,
        prior: Prior = "learned",
        prior_alpha: float = 0.0,
        max_tokens: int = 1_000_000,
        half_life: float | None = None,
    ) -> None:
        classes = Classes(prior, prior_alpha)
        super().__init__(Vocabulary(TextReader(), classes, max_tokens, half_life))

    def _loop(self, job: loop.Job, *why: reasons.Why) -> int:
        return (_explain if why else _loop)(job, self._counts.bags.arrays, None, *why)


@kernel
def _evidence(bags: Bags, rows: Index, n_classes: int, fade: float) -> Floats:
    """For the known tokens: a row of log r[c] for each class, and last one of 1 − H(p)/log classes.

    r[c] = count[c]/π[c] + 1, where π[c] is the class's share of all tokens. H is entropy; p ∝ r.
    """
    (table, totals), known, n = bags, np.empty(len(rows), np.uint32), 0
    for row in rows:
        known[n], n = row, n + (row != 0)
    work, everything = np.zeros((n_classes + 2, n)), fade * totals.sum() + n_classes
    sum_r, focus = work[-2], work[-1]
    for c in range(n_classes):  # gathered first, so that the arithmetic is vectorised
        r, scale = work[c], fade * everything / (fade * totals[c] + 1)
        for i in range(n):
            r[i] = table[SUMS][known[i], FIRST + c] * scale + 1
        for i in range(n):
            log_r = plain_log(r[i])
            sum_r[i], focus[i], r[i] = sum_r[i] + r[i], focus[i] + r[i] * log_r, log_r
    most = math.log(n_classes)
    for i in range(n):
        focus[i] = 1 - (plain_log(sum_r[i]) - focus[i] / sum_r[i]) / most
    return work


@inlined
def _score(bags: Bags, _: None, found: Found, _rows: Floats, fade: float, scores: Floats) -> None:
    """2/√n · Σ (1 − H(p)/log classes)·log r[c], over the n tokens."""
    if len(found[2]) and len(scores) > 1:
        work = _evidence(bags, found[2], len(scores), fade)
        for c in range(len(scores)):
            total = 0.0
            for i in range(work.shape[1]):
                total += work[-1, i] * work[c, i]
            scores[c] += 2 / math.sqrt(len(found[2])) * total


@kernel
def _loop(job: loop.Job, bags: Bags, settings: None) -> int:
    return loop.run(look_up, _score, tally, job, bags, settings)


@inlined
def _terms(
    look_up: Any, _: Any, bags: Bags, settings: None, bag: Hashes, classes: Floats, fade: float
) -> Floats:
    rows, known = look_up(bags, bag)[0][2], 0
    terms, work = reasons.blank(len(rows), len(classes)), _evidence(bags, rows, len(classes), fade)
    for i, row in enumerate(rows):
        for c in range(len(classes) if row else 0):
            terms[i, c] = 2 / math.sqrt(len(rows)) * work[-1, known] * work[c, known]
        known += row != 0
    return terms


@kernel
def _explain(job: loop.Job, bags: Bags, settings: None, why: reasons.Why) -> int:
    return reasons.run(_loop, _terms, look_up, _score, job, bags, settings, why)
