"""Counts of tokens that also keep, for each class, how many tokens have each count above 0.

A sum over all tokens then has a term for each distinct count, not for each token. Weights and
forgetting make most counts distinct, and so lose that saving.
"""

import math
from typing import Any

import numpy as np

from streamnb.features.hashing import fold, seed
from streamnb.stats import bag_counts, token_table
from streamnb.stats.bag_counts import FIRST, LESSONS, BagCounts, Bags, Found
from streamnb.stats.token_table import SUMS, TokenTable, admitted, has_room, remove
from streamnb.utils.kernel import Floats, Hashes, Ints, inlined, inner, kernel, lean

# A row of the histogram: so many tokens have, in this class's column, this count.
TOKENS, CLASS, COUNT = range(3)

Arrays = tuple[Bags, token_table.Arrays, Floats]
"""The counts, the histogram, and a model's sum over it by class, which a change sets to NaN."""


class Presences(BagCounts):
    @property
    def arrays(self) -> Arrays:
        return (self.table.arrays, self.totals), self._histogram.arrays, self._sums

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_sums": np.full_like(self._sums, math.nan)}

    def add_class(self, n: int) -> None:
        super().add_class(n)
        self._sums: Floats = np.full_like(self.totals, math.nan)

    def _derive(self, rows: Floats) -> None:
        super()._derive(rows)
        self._histogram = TokenTable(width=COUNT + 1, counted=1, cap=2**40)
        self._sums = np.full_like(self.totals, math.nan)
        for column, counts in enumerate(rows[:, FIRST:].T):
            distinct, n_tokens = np.unique(counts[counts > 0], return_counts=True)
            self._histogram.reserve(len(distinct))
            _fill(self._histogram.arrays, column, distinct, n_tokens)

    def _count(self, bag: Hashes, column: int, w: float, sign: int) -> int:
        return _count(self.arrays, bag, column, w, sign)

    def _reserve(self, n: int) -> None:
        super()._reserve(n)
        self._histogram.reserve(n + 1)


@inner
def _note(histogram: token_table.Arrays, column: int, count: float, n_tokens: float) -> None:
    if count > 0:
        key = fold(fold(seed(0), column), np.float64(count).view(np.uint64)) or np.uint64(1)
        row = histogram[SUMS][admitted(histogram, key)]
        row[TOKENS], row[CLASS], row[COUNT] = row[TOKENS] + n_tokens, column, count
        if row[TOKENS] <= 0:
            remove(histogram, key)


@lean
def _fill(histogram: token_table.Arrays, column: int, counts: Floats, n_tokens: Ints) -> None:
    for i, count in enumerate(counts):
        _note(histogram, column, count, float(n_tokens[i]))


@inlined
def look_up(arrays: Arrays, bag: Hashes) -> tuple[Found, bool]:
    found, fits = bag_counts.look_up(arrays[0], bag)
    return found, fits and has_room(arrays[1], len(bag) // 2 + 1)


@lean
def tally(arrays: Arrays, found: Found, column: int, w: float, sign: int) -> None:
    (bags, histogram, model_sums), rows = arrays, found[2]
    sums, model_sums[0] = bags[0][SUMS], math.nan
    for row in rows:
        _note(histogram, column, sums[row, FIRST + column], -1.0)
    bag_counts.tally(bags, found, column, w, sign)
    for row in rows:
        _note(histogram, column, sums[row, FIRST + column], 1.0)
        for c in range(len(model_sums) if sums[row, LESSONS] <= 0 else 0):  # the token is to go
            _note(histogram, c, sums[row, FIRST + c], -1.0)


@kernel
def _count(arrays: Arrays, bag: Hashes, column: int, w: float, sign: int) -> int:
    if not has_room(arrays[1], len(bag) // 2 + 1):
        return -1
    return bag_counts.count(tally, arrays, arrays[0], bag, column, w, sign)
