"""Bins as kernels take them, and the way from a record's cells to the codes of its values."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from streamnb.features.cells import CELL, cell_at, number_key
from streamnb.features.hashing import fold
from streamnb.stats.bins import Bins, Fitted
from streamnb.stats.key_index import KeyIndex, number_at
from streamnb.stats.sums import grown
from streamnb.stats.token_table import Arrays, Index
from streamnb.utils.kernel import Floats, Hashes, inlined, kernel
from streamnb.utils.packed import ABSENT, INTEGER, REAL

# A feature's entry in the pool: how many bins it has, its room for more, and from `_STARTS` on the
# bins' starts. The first entry stands for all features that have none of their own.
_N_BINS, _ROOM, _STARTS = range(3)
_APART = -1  # as the room: these numbers are not counted as values at all

Pool = tuple[Arrays, Floats]
"""The index of the features' entries, and the entries end to end."""


class BinIndex:
    """Numbers that have no bins are categories, unless they are kept `apart` for another store."""

    def __init__(self, bins: Bins, apart: bool) -> None:
        self._bins, self._apart = bins, apart
        self.rebuild()

    @property
    def arrays(self) -> Pool:
        return self._index.arrays, self._pool

    def rebuild(self) -> None:
        self._index, self._used = KeyIndex(), _STARTS
        self._pool: Floats = np.array([0.0, self._bins.others or _APART * self._apart])
        self._append(self._bins.named.keys() | self._bins.fitted.keys())
        self._needed = self._used

    def update(self, names: Iterable[Any]) -> None:
        """After these features' bins have changed. Their old entries stay until a rebuild."""
        self._append(names)
        if self._used > 2 * self._needed + 10_000:
            self.rebuild()

    def _append(self, names: Iterable[Any]) -> None:
        for name in names:
            fitted = self._bins.fitted.get(name) or Fitted([], 1)
            entry = len(fitted.starts), fitted.room, *fitted.starts
            start, self._used = self._used, self._used + len(entry)
            if self._used > len(self._pool):
                self._pool = grown(self._pool, self._used)
            self._pool[start : self._used] = entry
            self._index.put((name,), start)


@inlined
def _bin_of(starts: Floats, x: float) -> float:
    """The last start that is at most x, or else the first."""
    low, n = 0, len(starts)
    while n > 1:
        low, n = low + (n // 2) * (starts[low + n // 2] <= x), n - n // 2
    return float(starts[low])


@kernel
def look_up(values: Arrays, bins: Pool, record: Hashes) -> tuple[Index, int, int]:
    """The code in the index `values` of each value that is not missing, or 0 if it is unknown.

    Also gives how many of them need a new code or a new bin, and how many are kept apart.
    """
    index, pool = bins
    codes, n, lacking, apart = np.empty(len(record) // CELL, np.uint32), 0, 0, 0
    for at in range(0, len(record), CELL):
        name, kind, key, x = cell_at(record, at)
        is_new = is_apart = False
        if INTEGER <= kind <= REAL:
            entry = number_at(index, name)
            is_new, is_apart = pool[entry + _ROOM] > 0, pool[entry + _ROOM] == _APART
            if pool[entry + _N_BINS]:
                first = entry + _STARTS
                start = _bin_of(pool[first : first + int(pool[entry + _N_BINS])], x)
                key, is_new = fold(name, number_key(start)), is_new and start != x
        if kind != ABSENT:
            codes[n] = 0 if is_apart else number_at(values, key)
            lacking += is_new or not (codes[n] or is_apart)
            n, apart = n + 1, apart + is_apart
    return codes[:n], lacking, apart
