"""A record's terms, as `models.reasons` has them.

There is one for each feature, one for the bias, and one for what the allowance for wrong labels
leaves.
"""

import numpy as np

from streamnb.models.adaptive import layout as at
from streamnb.models.adaptive import scales, scoring
from streamnb.models.adaptive.layout import CLASSES, EVIDENCE, MIXER, Scratch, Sums
from streamnb.utils.kernel import Floats, Ints, inner
from streamnb.utils.quads import Quad, load

OTHER_TERMS = "(bias)", "(label noise)"

Why = tuple[Floats, Ints, Floats]
"""A `reasons.Why`, and room for the terms of any record."""

NO_REASONS: Why = np.zeros((0, 0, 0)), np.zeros(0, np.int64), np.zeros((0, 0))


@inner
def share_out(sums: Sums, gains: Quad, q: float, m: int, terms: Floats, s: Scratch) -> None:
    """Fill in the terms, of which the last still lacks the record's log-likelihoods.

    A joint cell's evidence is shared equally. This overwrites what `scoring.weigh` has filled in.
    """
    n, n_classes, weights = len(terms) - 2, len(sums[CLASSES]), scales.weights(sums[MIXER], gains)
    for i in range(len(terms)):
        for c in range(n_classes):
            terms[i, c] = 0
        terms[i, n_classes] = i if i < n else ~(i - n)
    for cell in range(m):
        scoring.weigh(sums, gains, q, range(cell, cell + 1), s)
        size = at.SIZES[at.kind_of(s.about[cell])]
        for c in range(n_classes):
            evidence = scales.total(weights * load(s.by_class[c], EVIDENCE))
            terms[n + 1, c] -= evidence
            for k in range(max(size, 1)):
                terms[at.member(s.about[cell], k) if size else n, c] += evidence / max(size, 1)
