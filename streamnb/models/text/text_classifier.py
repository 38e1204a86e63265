"""Topics from counts."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from streamnb.features import tokens
from streamnb.features.bags import bag_of_text, names_in_text
from streamnb.models.bag_model import BagModel
from streamnb.models.counting import Prior
from streamnb.stats.bag_counts import FIRST, opened
from streamnb.stats.token_table import SUMS, Arrays, find
from streamnb.utils.kernel import Floats, kernel


class TextClassifier(BagModel):
    """Sorts text, in any language, into any number of classes, by counts alone.

    It is naive Bayes on the spam filter's tokens, with two changes. A token weighs less the more
    evenly it is spread over the classes. And the evidence of n tokens is scaled by 2/√n, since
    they are far from independent: that keeps the probabilities of long texts honest.

    Parameters
    ----------
    prior, prior_alpha, half_life
        As for `CategoricalNB`.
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
        super().__init__(max_tokens, half_life, prior, prior_alpha)

    def _features(self, x: Any) -> bytes:
        return bag_of_text(x)

    def _names(self, x: Any) -> list[str]:
        return names_in_text(x)

    def _log_likelihoods(self, features: bytes) -> Floats:
        table, totals = self._bags.table, self._bags.totals
        return _evidence(features, self._clock.fade, table.arrays, totals)

    def _terms(self, x: Any) -> Iterator[tuple[str, Floats]]:
        terms = list(super()._terms(x))
        return ((name, term / math.sqrt(len(terms))) for name, term in terms)


@kernel
def _evidence(bag: bytes, fade: float, table: Arrays, totals: Floats) -> Floats:
    """2/√n · Σ (1 − H(p)/log classes)·log r[c] over the tokens, where H is entropy and p ∝ r.

    r[c] = count[c]/π[c] + 1, and π[c] is the class's share of all tokens.
    """
    message, sums, n_classes = opened(bag)[0], table[SUMS], len(totals)
    scores, log_r = np.zeros(n_classes), np.empty(n_classes)
    everything = fade * totals.sum() + n_classes
    for row in find(table, message):
        if row == 0 or n_classes == 1:
            continue
        sum_r = sum_r_log_r = 0.0
        for c in range(n_classes):
            r = fade * sums[row, FIRST + c] * everything / (fade * totals[c] + 1) + 1
            log_r[c] = math.log(r) if r > 1 else 0.0
            sum_r, sum_r_log_r = sum_r + r, sum_r_log_r + r * log_r[c]
        focus = 1 - (math.log(sum_r) - sum_r_log_r / sum_r) / math.log(n_classes)
        for c in range(n_classes):
            scores[c] += 2 / math.sqrt(len(message)) * focus * log_r[c]
    return scores
