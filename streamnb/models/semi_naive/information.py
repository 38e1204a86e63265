"""How much each two features say of each other, given the class.

With f(n) = n·log n, N·I(X; Y | C) = Σf(n_xyc) − Σf(n_xc) − Σf(n_yc) + Σf(n_c), over the N records
that have both features. Those are all cells of the pair counts, and a lesson changes only its own.
"""

from typing import Any

import numpy as np

from streamnb.stats import value_counts
from streamnb.stats.sums import grown, plain_log, plus
from streamnb.stats.token_table import Index
from streamnb.stats.value_counts import FEATURE, RankedCounts, ValueCounts, Values, with_features
from streamnb.utils import checks
from streamnb.utils.kernel import Floats, Ints, fused, inlined, kernel

RESOLUTION = 1e9  # values that differ only by rounding must tie, so that names decide


def conditional(values: ValueCounts, total: float) -> tuple[list[Any], Floats]:
    """The features by name, and I(X; Y | C) for each two, times the share of records with both."""
    names = sorted(values.features, key=checks.order)
    codes = np.array([values.features[name] for name in names], np.uint32)
    sums = values.sums if isinstance(values, TrackedCounts) else _all_terms(values)
    return names, rounded(sums, codes, total)


def of_class(values: ValueCounts, names: list[Any], total: float) -> list[float]:
    """Each feature's I(X; C), times the share of records that have it."""
    codes = np.array(list(values.codes.values()), np.int64)
    features = values.about[codes, FEATURE]
    n, totals = values.counts[0, codes], values.counts[0, features]
    with np.errstate(all="ignore"):
        terms = n * np.log(n / totals * (totals.sum(axis=1) / n.sum(axis=1))[:, None])
    sums = np.bincount(features, np.where(n > 0, terms, 0).sum(axis=1), len(values.about))
    return [round(sums[values.features[name]] / (total or 1) * RESOLUTION) for name in names]


class TrackedCounts(RankedCounts):
    """Pair counts that keep N·I up to date, for each two features' codes."""

    def clear(self) -> None:
        super().clear()
        self.sums: Floats = np.zeros((1, 1))

    def rescale(self, factor: float) -> None:
        super().rescale(factor)
        self.sums = _all_terms(self)

    def trim(self) -> None:
        super().trim()
        self.sums = _all_terms(self)

    def tally(self, codes: Index, column: int, w: float, sign: int) -> None:
        tally(self.arrays, self.sums, codes, column, w, sign)

    def _grow(self, more: int) -> None:
        super()._grow(more)
        self.sums = grown(self.sums, more, more)

    def _remove(self, items: list[tuple[Any, Any]]) -> None:
        super()._remove(items)
        if items:
            self.sums = _all_terms(self)


def _all_terms(values: ValueCounts) -> Floats:
    return _terms(np.flatnonzero(values.about[:, FEATURE]), values.about, values.counts)


@inlined
def _f(n: float) -> float:
    """n·log n."""
    return n * plain_log(max(n, 1e-300))


@kernel
def _terms(cells: Ints, about: Ints, counts: Floats) -> Floats:
    sums = np.zeros((len(about), len(about)))
    for a in cells:
        for b in cells:
            x, y = about[a, FEATURE], about[b, FEATURE]
            for c in range(counts.shape[2] if x < y else 0):
                sums[x, y] += (1 if (a == x) == (b == y) else -1) * _f(counts[a, b, c])
    return sums


@fused
def _to_changes(counts: Floats, w: float) -> None:
    """Replace each n by f(n + w) − f(n)."""
    for i in range(len(counts)):
        counts[i] = _f(plus(counts[i], w)) - _f(counts[i])


@kernel
def tally(values: Values, sums: Floats, codes: Index, column: int, w: float, sign: int) -> None:
    """Count a record. `sums[x, y]` holds the terms of the features with the codes x < y."""
    cells, c, at = with_features(codes, values[0]), np.uint32(column), 0
    n = len(cells) // 2
    terms = np.empty((n * (n - 1) // 2, 4))
    for i in range(n):  # gathered first, so that the logarithms are vectorised
        a, x = values[1][cells[2 * i]], values[1][cells[2 * i + 1]]
        for j in range(i):
            b, y, own = cells[2 * j], cells[2 * j + 1], terms[at + j]
            own[0], own[1], own[2], own[3] = a[b, c], a[y, c], x[b, c], x[y, c]
        at += i
    value_counts.tally(values, codes, column, w, sign)
    _to_changes(terms.reshape(-1), sign * w)
    at = 0
    for i in range(n):
        for j in range(i):
            x, y, own = cells[2 * i + 1], cells[2 * j + 1], terms[at + j]
            sums[min(x, y), max(x, y)] += own[0] - own[1] - own[2] + own[3]
        at += i


@kernel
def rounded(sums: Floats, features: Index, total: float) -> Floats:
    """The information between each two of these features, in units of the resolution."""
    between, scale = np.zeros((len(features), len(features))), RESOLUTION / (total or 1.0)
    for i, x in enumerate(features):
        for j in range(i):
            y = features[j]
            between[i, j] = between[j, i] = np.rint(sums[min(x, y), max(x, y)] * scale)
    return between
