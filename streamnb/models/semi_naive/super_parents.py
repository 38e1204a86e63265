"""What the models share in which one feature at a time is the parent of all the others."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from streamnb.features.cells import CELL, term_name
from streamnb.models.semi_naive.pairs import Pairs, Smoothing, naive, shrunk
from streamnb.stats.sums import times
from streamnb.stats.token_table import Index
from streamnb.stats.value_counts import Values, with_features
from streamnb.utils import checks
from streamnb.utils.kernel import Floats, Hashes, inlined, kernel, lean


def terms(pairs: Pairs, x: Any, score: Callable[[Hashes], Floats]) -> Iterator[tuple[str, Floats]]:
    """Features interact here, so each one's term is what it adds to those before it by name."""
    items = sorted(pairs.reader.features(x).items(), key=lambda item: checks.order(item[0]))
    words, before = pairs.reader.one(dict(items)), np.zeros(len(pairs.classes))
    for n, item in enumerate(items, 1):
        after = np.maximum(score(words[: CELL * n]), -1e9)  # −∞ cannot be subtracted
        yield term_name(*item), after - before
        before = after


@kernel
def by_parent(
    values: Values, smoothing: Smoothing, codes: Index, parents: Index, fade: float, n_classes: int
) -> Floats:
    """P(parent | c)·Π P(value | c, parent), by each of `parents` and by class, as `times` keeps it.

    A parent of 0 is none, which gives naive Bayes.
    """
    about, counts = values
    cells, alpha, m = with_features(codes, about), smoothing[0] / fade, smoothing[1] / fade
    scores, alone = np.empty((len(parents), n_classes, 2)), np.empty((n_classes, len(cells) // 2))
    for c in range(n_classes):
        for j in range(len(cells) // 2):
            alone[c, j] = naive(cells[2 * j], c, alpha, about, counts)
    _fill(scores, counts, parents, cells, m, alone)
    return scores


@inlined
def _factor(row: Floats, a: int, cells: Index, j: int, c: int, m: float, alone: Floats) -> float:
    """P(value j | c, parent a), or P(a | c) for the parent itself. `row` has the parent's pairs."""
    b, feature, p = cells[2 * j], cells[2 * j + 1], alone[c, j]
    given = shrunk(row[b, c], row[feature, c], m, p)
    return given if a and a != b else float(p)


@lean
def _fill(
    scores: Floats, counts: Floats, parents: Index, cells: Index, m: float, alone: Floats
) -> None:
    """It guards a product against underflow only once that has happened, which is much quicker."""
    for i, a in enumerate(parents):
        for c in range(len(alone)):
            row, product, logs = counts[a], 1.0, 0.0
            for j in range(alone.shape[1]):
                product *= _factor(row, a, cells, j, c, m, alone)
            if product < 1e-280:
                product = 1.0
                for j in range(alone.shape[1]):
                    product, logs = times(product, logs, _factor(row, a, cells, j, c, m, alone))
            scores[i, c, 0], scores[i, c, 1] = product, logs
