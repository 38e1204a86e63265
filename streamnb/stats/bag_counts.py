"""Counts of hashed tokens by class, under a cap.

A bag is bytes: the tokens' 64-bit hashes, and then a float amount for each.
"""

import msgspec
import numpy as np

from streamnb.stats.sums import plus
from streamnb.stats.token_table import (
    CAP,
    META,
    SIZE,
    SUMS,
    Arrays,
    Dump,
    TokenTable,
    admit,
    find,
    has_room,
    remove,
)
from streamnb.utils.checks import LARGEST
from streamnb.utils.kernel import Floats, Hashes, inlined, kernel

# A token's row: how many lessons hold it, their weight, and from `FIRST` on each class's amount.
LESSONS, WEIGHT, FIRST = range(3)

_CLASSES_AT_FULL_CAP = 16  # with more, the cap on tokens shrinks, so that the memory stays bounded


class BagCounts:
    def __init__(self, max_tokens: int) -> None:
        self._max_tokens = max_tokens
        self.table = TokenTable(width=FIRST, counted=1, cap=max_tokens)
        self.totals: Floats = np.zeros(0)  # each class's amount, over all tokens

    @property
    def fill(self) -> float:
        return len(self.table) / self.table.cap

    def count(self, bag: bytes, column: int, w: float, sign: int) -> None:
        table = self.table
        while (excess := _count(bag, column, w, sign, table.arrays, self.totals)) < 0:
            table.reserve(len(bag) // 16)
        if excess:
            self.trim()

    def clear(self) -> None:
        self.table.sums[:] = 0
        self.table.sweep()
        self.refresh()

    def rows_of(self, bag: bytes) -> Floats:
        """A copy of each token's row. An unknown token's is all 0."""
        return _rows_of(bag, self.table.arrays)

    def insert_class(self, column: int) -> None:
        self._reshape(np.insert(self.table.sums, FIRST + column, 0, axis=1))

    def delete_class(self, column: int) -> None:
        self._reshape(np.delete(self.table.sums, FIRST + column, axis=1))

    def rescale(self, factor: float) -> None:
        self.table.sums[:, WEIGHT:] *= factor
        self.refresh()

    def dump(self) -> Dump:
        return self.table.dump()

    def absorb(self, dumped: bytes, columns: list[int], sign: int) -> None:
        rows = msgspec.msgpack.decode(dumped, type=Dump)
        self.table.absorb(rows, [LESSONS, WEIGHT, *(FIRST + c for c in columns)], sign)

    def trim(self) -> None:
        self.table.trim(rarity=WEIGHT)
        self.refresh()

    def refresh(self) -> None:
        """Work out again whatever follows from the table, after a change to the whole of it."""
        self._derive(self.table.rows()[1])  # in order, so that not even rounding depends on slots

    def _derive(self, rows: Floats) -> None:
        self.totals = rows[:, FIRST:].sum(axis=0)

    def _reshape(self, sums: Floats) -> None:
        self.table.fill(self.table.keys, sums)
        share = _CLASSES_AT_FULL_CAP / max(sums.shape[1] - FIRST, _CLASSES_AT_FULL_CAP)
        self.table.cap = max(int(self._max_tokens * share), 2)
        self.trim()


def bag_of(tokens: Hashes, amounts: Floats) -> bytes:
    return tokens.tobytes() + amounts.tobytes()


def parts(bag: bytes) -> tuple[Hashes, Floats]:
    n = len(bag) // 16
    return np.frombuffer(bag, np.uint64, n), np.frombuffer(bag, np.float64, n, 8 * n)


def is_bag(bag: object) -> bool:
    if not isinstance(bag, bytes) or len(bag) % 16:
        return False
    tokens, amounts = parts(bag)
    return bool(tokens.all() and ((amounts >= 0) & (amounts <= LARGEST)).all())


@inlined
def opened(bag: bytes | bytearray) -> tuple[Hashes, Floats]:
    """`parts`, for kernels."""
    n = len(bag) // 16
    return np.frombuffer(bag, np.uint64)[:n], np.frombuffer(bag, np.float64)[n:]


@kernel
def _count(bag: bytes, column: int, w: float, sign: int, table: Arrays, totals: Floats) -> int:
    """Add or subtract a bag, and return the tokens past the cap; or −1 if it must grow first."""
    (tokens, amounts), sums = opened(bag), table[SUMS]
    if sign > 0 and not has_room(table, len(tokens)):
        return -1
    rows = find(table, tokens)
    if sign > 0:
        admit(table, tokens, rows)
    for i, row in enumerate(rows):
        if row:
            before = sums[row, FIRST + column]
            sums[row, LESSONS] += sign
            sums[row, WEIGHT] = plus(sums[row, WEIGHT], sign * w)
            sums[row, FIRST + column] = plus(before, sign * w * amounts[i])
            totals[column] = plus(totals[column], sums[row, FIRST + column] - before)
            if sums[row, LESSONS] <= 0 and sums[row, FIRST:].sum() > 1e-6 * w:
                sums[row, LESSONS] = 1  # it was evicted, and these are a later lesson's counts
    if sign < 0:
        gone = [tokens[i] for i, row in enumerate(rows) if sums[row, LESSONS] <= 0]
        for token in gone:  # listed first, since each removal moves a row
            remove(table, token)
    return int(max(table[META][SIZE] - table[META][CAP], 0))


@kernel
def _rows_of(bag: bytes, table: Arrays) -> Floats:
    rows, sums = find(table, opened(bag)[0]), table[SUMS]
    copy = np.empty((len(rows), sums.shape[1]))
    for i, row in enumerate(rows):
        for column in range(sums.shape[1]):
            copy[i, column] = sums[row, column]
    return copy
