"""The loop of `batch`, with each record's reasons noted as `models.reasons` has them."""

from typing import Any

import numpy as np

from streamnb.features.cells import CELL
from streamnb.models import loop, reasons
from streamnb.models.adaptive import batch, scoring
from streamnb.models.adaptive.layout import Space, Sums
from streamnb.utils.kernel import Floats, Hashes, inlined, kernel

State = tuple[Floats, Sums, Space]
"""The lessons' notes, the sums and the scratch space."""


@inlined
def _loop(job: Any, state: State, _: None) -> int:
    start, most, wanted, words, bounds, steps, out = job[:7]
    return batch.run(start, most, wanted, words, bounds, steps, out, state[0], state[1], state[2])


@inlined
def _terms(
    _look_up: Any, _score: Any, state: State, _: None, record: Hashes, classes: Floats, fade: float
) -> Floats:
    """Each feature's share, then the bias's, and what the allowance for wrong labels leaves."""
    n_classes = len(classes)
    terms, scores = reasons.blank(len(record) // CELL + 2, n_classes), np.zeros((1, n_classes))
    bounds, steps = np.zeros(2, np.int64), np.zeros((1, loop.NOTES))
    bounds[1], steps[0, loop.CLASS] = len(record), loop.UNLABELLED
    job = 0, 0, loop.LOG_LIKELIHOODS, record, bounds, steps, scores
    _loop(job, state, None)
    n = scoring.add_shares(record, terms, state[1], state[2])
    for c in range(n_classes):
        shared = 0.0
        for i in range(n + 1):
            shared += terms[i, c]
        terms[n + 1, c] = scores[0, c] - shared
    terms[n, n_classes], terms[n + 1, n_classes] = ~0, ~1
    return terms


@kernel
def run(job: loop.Job, state: State, why: reasons.Why) -> int:
    return reasons.run(_loop, _terms, None, None, job, state, None, why)
