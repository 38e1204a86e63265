"""How much each two features say of each other, given the class.

With f(n) = n·log n, N·I(X; Y | C) = Σf(n_xyc) − Σf(n_xc) − Σf(n_yc) + Σf(n_c), over the N records
that have both features. Those are all cells of the pair counts, and a lesson changes only its own.
"""

import math

import numpy as np

from streamnb.stats.value_counts import FEATURE, ValueCounts
from streamnb.utils import checks
from streamnb.utils.kernel import Floats, Ints, kernel

_RESOLUTION = 1e9  # values that differ only by rounding must tie, so that names decide


def conditional_information(values: ValueCounts, total: float) -> tuple[list[object], Floats]:
    """The features by name, and I(X; Y | C) for each two, times the share of records with both."""
    names = sorted(values.features, key=checks.order)
    codes = np.array([values.features[name] for name in names], np.int64)
    sums = values.sums if isinstance(values, TrackedCounts) else _all_terms(values)
    return list(names), np.rint(sums[codes][:, codes] / (total or 1) * _RESOLUTION) / _RESOLUTION


def class_information(values: ValueCounts, name: object, total: float) -> float:
    """I(X; C), times the share of records that have the feature."""
    n = values.counts[0, [values.codes[name, value] for value in values.values_of(name)]]
    with np.errstate(all="ignore"):
        terms = n * np.log(n / n.sum(axis=0) * (n.sum() / n.sum(axis=1, keepdims=True)))
    return round(float(terms[n > 0].sum()) / (total or 1) * _RESOLUTION) / _RESOLUTION


class TrackedCounts(ValueCounts):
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

    def tally(self, codes: Ints, column: int, w: float, sign: int) -> None:
        if len(self.sums) < len(self.about):
            self.sums = np.pad(self.sums, (0, len(self.about) - len(self.sums)))
        cells = np.concatenate([codes, self.about[codes, FEATURE]])
        _add_terms(cells, column, -1, self.about, self.counts, self.sums)
        super().tally(codes, column, w, sign)
        _add_terms(cells, column, 1, self.about, self.counts, self.sums)

    def _remove(self, items: list[tuple[object, object]]) -> None:
        super()._remove(items)
        if items:
            self.sums = _all_terms(self)


def _all_terms(values: ValueCounts) -> Floats:
    sums, cells = np.zeros((len(values.about),) * 2), np.flatnonzero(values.about[:, FEATURE])
    for column in range(values.counts.shape[2]):
        _add_terms(cells, column, 1, values.about, values.counts, sums)
    return sums


@kernel
def _add_terms(cells: Ints, c: int, sign: int, about: Ints, counts: Floats, sums: Floats) -> None:
    for a in cells:
        for b in cells:
            x, y, n = about[a, FEATURE], about[b, FEATURE], counts[a, b, c]
            if x < y and n > 0:
                sums[x, y] += (sign if (a == x) == (b == y) else -sign) * n * math.log(n)
                sums[y, x] = sums[x, y]
