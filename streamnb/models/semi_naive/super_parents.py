"""Models in which one feature at a time is the parent of all the others."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from streamnb.models.semi_naive.pair_model import PairModel, naive, shrunk
from streamnb.models.tabular import term_name
from streamnb.stats.value_counts import FEATURE
from streamnb.utils import checks
from streamnb.utils.kernel import Floats, Ints, kernel


class SuperParentModel(PairModel):
    def _by_parent(self, codes: Ints) -> Floats:
        """The record's log-likelihoods with each value as the parent, and last with none."""
        return _by_parent(codes, *self._smoothing(), self._values.about, self._values.counts)

    def _terms(self, x: Any) -> Iterator[tuple[str, Floats]]:
        """Features interact here, so each one's term is what it adds to those before it by name."""
        features, so_far, before = self._features(x), {}, np.zeros(len(self._classes))
        for name in sorted(features, key=checks.order):
            so_far[name] = features[name]
            after = np.maximum(self._log_likelihoods(so_far), -1e9)  # −∞ cannot be subtracted
            yield term_name(name, features[name]), after - before
            before = after


@kernel
def _by_parent(codes: Ints, alpha: float, m: float, about: Ints, counts: Floats) -> Floats:
    """log P(parent | c) + Σ log P(value | c, parent)."""
    n, n_classes = len(codes), counts.shape[2]
    scores, alone = np.zeros((n + 1, n_classes)), np.empty((n, n_classes))
    for j in range(n):
        for c in range(n_classes):
            alone[j, c] = naive(codes[j], c, alpha, about, counts)
            scores[n, c] += math.log(alone[j, c])
    product = np.empty(n_classes)
    for i, a in enumerate(codes):
        product[:] = 1.0
        for j, b in enumerate(codes):
            for c in range(n_classes):
                total, p = counts[a, about[b, FEATURE], c], alone[j, c]
                product[c] *= p if i == j else shrunk(counts[a, b, c], total, m, p)
                if product[c] < 1e-100 or j == n - 1:  # a logarithm costs more than the rest
                    scores[i, c], product[c] = scores[i, c] + math.log(product[c]), 1.0
    return scores
