"""What the models share in which one feature at a time is the parent of all the others."""

import math
from typing import Any

import numpy as np

from streamnb.models import reasons
from streamnb.models.semi_naive.pairs import Smoothing, naive, shrunk
from streamnb.stats.token_table import Index
from streamnb.stats.value_counts import FEATURE, Values, with_features
from streamnb.utils.kernel import Floats, Hashes, Ints, inlined, inner, kernel

_LEAST = -1e9  # of a score, since −∞ cannot be subtracted


@inlined
def terms(
    look_up: Any, score: Any, table: Any, settings: Any, record: Hashes, classes: Floats,
    fade: float,
) -> Floats:  # fmt: skip
    """Features interact here, so each one's term is what it adds to those before it by name."""
    codes, n = look_up(table, record)[0], len(classes)
    in_order, found = _by_name(codes, table[0][0], table[2], n)
    for i in range(len(found)):
        score(table, settings, in_order[: i + 1], classes, fade, found[i, :n])
    return found[: _to_steps(found)]


@kernel
def _by_name(codes: Index, about: Ints, ranked: Index, n_classes: int) -> tuple[Index, Floats]:
    """The known values' codes in the order of their features' names, and blank terms for them."""
    places, n = np.zeros(len(about), np.int64), 0
    in_order, found = np.empty(len(codes), np.uint32), reasons.blank(len(codes), n_classes)
    for i, code in enumerate(codes):
        places[about[code, FEATURE]] = i + 1
    for feature in ranked:
        if places[feature]:
            in_order[n], found[n, n_classes] = codes[places[feature] - 1], places[feature] - 1
            n += 1
    return in_order[:n], found[:n]


@inner
def _to_steps(found: Floats) -> int:
    """Take from each row of scores the one before. Returns their number, or 0 if no class fits."""
    is_possible = False
    for c in range(found.shape[1] - 1):
        before = score = 0.0
        for i in range(len(found)):
            score = found[i, c]
            found[i, c], before = max(score, _LEAST) - before, max(score, _LEAST)
        is_possible |= score > -math.inf
    return len(found) * is_possible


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


@inner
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
