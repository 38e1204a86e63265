"""What the models share in which one feature at a time is the parent of all the others."""

import math
from collections.abc import Callable, Iterator
from itertools import starmap
from typing import Any

import numpy as np

from streamnb.features.cells import CELL, term_name
from streamnb.models.semi_naive.pairs import Pairs, Smoothing, naive, shrunk
from streamnb.stats.token_table import Index
from streamnb.stats.value_counts import Values, with_features
from streamnb.utils import checks
from streamnb.utils.kernel import Floats, Hashes, kernel, lean


def terms(
    pairs: Pairs, x: Any, score: Callable[[list[Hashes]], Floats]
) -> Iterator[tuple[str, Floats]]:
    """Features interact here, so each one's term is what it adds to those before it by name."""
    items = sorted(pairs.reader.features(x).items(), key=lambda item: checks.order(item[0]))
    words = pairs.reader.one(dict(items))
    for_first = score([words[: CELL * n] for n in range(1, len(items) + 1)])
    steps = np.diff(np.maximum(for_first, -1e9), axis=0, prepend=0)  # −∞ cannot be subtracted
    return zip(starmap(term_name, items), steps, strict=True)


@kernel
def by_parent(
    values: Values, smoothing: Smoothing, codes: Index, parents: Index, fade: float, n_classes: int
) -> tuple[Floats, Floats]:
    """P(parent | c)·Π P(value | c, parent), by class and by parent, as product·exp(logs).

    A parent of 0 is none, which gives naive Bayes.
    """
    products, logs = np.ones((n_classes, len(parents))), np.zeros((n_classes, len(parents)))
    cells, work = with_features(codes, values[0]), np.empty((2, len(parents)))
    alpha, m = smoothing[0] / fade, smoothing[1] / fade
    _multiply(products, logs, values, alpha, m, cells, parents, work[0], work[1])
    return products, logs


@lean
def _multiply(
    products: Floats, logs: Floats, values: Values, alpha: float, m: float,
    cells: Index, parents: Index, n: Floats, totals: Floats,
) -> None:  # fmt: skip
    """Value by value, for all parents at once: the counts are symmetric."""
    about, counts = values
    for j in range(len(cells) // 2):
        b, of_value, of_feature = cells[2 * j], counts[cells[2 * j]], counts[cells[2 * j + 1]]
        for c in range(len(products)):
            alone, product, is_small = naive(b, c, alpha, about, counts), products[c], False
            for i in range(len(parents)):  # gathered first, so that the arithmetic is vectorised
                n[i], totals[i] = of_value[parents[i], c], of_feature[parents[i], c]
            for i in range(len(parents)):
                given = shrunk(n[i], totals[i], m, alone)
                n[i] = given if (parents[i] != 0) & (parents[i] != b) else alone
                totals[i], product[i] = product[i], product[i] * n[i]
                is_small |= product[i] < 1e-280
            for i in range(len(parents) if is_small else 0):
                product[i], logs[c, i] = 1.0, logs[c, i] + math.log(totals[i]) + math.log(n[i])
