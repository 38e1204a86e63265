"""Counts of hashed tokens by class, under a cap."""

from functools import partial
from typing import Any

import msgspec

from streamnb.features.bags import opened
from streamnb.stats.sums import plus, with_classes, without_class
from streamnb.stats.token_table import (
    CAP,
    META,
    SIZE,
    SUMS,
    Arrays,
    Dump,
    Index,
    TokenTable,
    admit,
    find,
    has_room,
    remove,
)
from streamnb.utils.kernel import Floats, Hashes, inlined, kernel, lean

# A token's row: how many lessons hold it, their weight, and from `FIRST` on each class's amount.
LESSONS, WEIGHT, FIRST = range(3)

_CLASSES_AT_FULL_CAP = 16  # with more, the cap on tokens shrinks, so that the memory stays bounded

Bags = tuple[Arrays, Floats]
"""The counts as kernels take them: the table, and each class's amount over all tokens."""

Found = tuple[Hashes, Floats, Index]
"""A bag's tokens, their amounts, and their rows: 0 for those that are unknown."""


class BagCounts:
    def __init__(self, max_tokens: int) -> None:
        self._max_tokens = max_tokens
        self.table = TokenTable(width=FIRST, counted=1, cap=max_tokens)
        self.refresh()

    @property
    def arrays(self) -> Any:
        return self.table.arrays, self.totals

    def count(self, bag: Hashes, column: int, w: float, sign: int) -> None:
        while (excess := self._count(bag, column, w, sign)) < 0:
            self._reserve(len(bag) // 2)
        if excess:
            self.trim()

    def clear(self) -> None:
        self.table.sums[:] = 0
        self.table.sweep()
        self.refresh()

    def add_class(self, n: int) -> None:
        self.table.reshape(partial(with_classes, axis=1, n=n, first=FIRST))
        self.totals: Floats = with_classes(self.totals, 0, n)
        self._set_cap(n)
        if len(self.table) > self.table.cap:
            self.trim()

    def drop_class(self, column: int, n: int) -> None:
        self.table.reshape(partial(without_class, axis=1, column=column, n=n, first=FIRST))
        self._set_cap(n)
        self.refresh()

    def rescale(self, factor: float) -> None:
        self.table.sums[:, WEIGHT:] *= factor
        self.refresh()

    def dump(self, columns: list[int]) -> Dump:
        return self.table.dump(_with_classes(columns))

    def absorb(self, dumped: bytes, columns: list[int], sign: int) -> None:
        self.table.absorb(msgspec.msgpack.decode(dumped, type=Dump), _with_classes(columns), sign)

    def trim(self) -> None:
        self.table.trim(rarity=WEIGHT)
        self.refresh()

    def refresh(self) -> None:
        """Work out again whatever follows from the table, after a change to the whole of it."""
        self._derive(self.table.rows()[1])  # in order, so that not even rounding depends on slots

    def _derive(self, rows: Floats) -> None:
        self.totals = rows[:, FIRST:].sum(axis=0)

    def _count(self, bag: Hashes, column: int, w: float, sign: int) -> int:
        return _count((self.table.arrays, self.totals), bag, column, w, sign)

    def _reserve(self, n: int) -> None:
        self.table.reserve(n)

    def _set_cap(self, n_classes: int) -> None:
        share = _CLASSES_AT_FULL_CAP / max(n_classes, _CLASSES_AT_FULL_CAP)
        self.table.cap = max(int(self._max_tokens * share), 2)


def _with_classes(columns: list[int]) -> list[int]:
    return [LESSONS, WEIGHT, *(FIRST + c for c in columns)]


@kernel
def look_up(bags: Bags, bag: Hashes) -> tuple[Found, bool]:
    """Also says whether the bag can be counted with no growth and no eviction."""
    table, (tokens, amounts) = bags[0], opened(bag)
    rows, size = find(table, tokens), table[META][SIZE]
    for row in rows:
        size += row == 0
    return (tokens, amounts, rows), has_room(table, len(rows)) and size <= table[META][CAP]


@lean
def tally(bags: Bags, found: Found, column: int, w: float, sign: int) -> None:
    """Add or subtract a bag. Tokens that no lesson holds any more are left for `count`."""
    (table, totals), (tokens, amounts, rows) = bags, found
    sums = table[SUMS]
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


@inlined
def count(tally: Any, arrays: Any, bags: Bags, bag: Hashes, c: int, w: float, sign: int) -> int:
    """`tally` a bag into `arrays`. Returns the tokens past the cap, or −1 if it needs room."""
    table = bags[0]
    if sign > 0 and not has_room(table, len(bag) // 2):
        return -1
    tokens, amounts = opened(bag)
    rows = find(table, tokens)
    tally(arrays, (tokens, amounts, rows), c, w, sign)
    if sign < 0:
        for i in range(len(rows)):  # marked first, since each removal moves a row
            rows[i] = table[SUMS][rows[i], LESSONS] <= 0
        for i in range(len(rows)):
            if rows[i]:
                remove(table, tokens[i])
    return int(max(table[META][SIZE] - table[META][CAP], 0))


@kernel
def _count(bags: Bags, bag: Hashes, column: int, w: float, sign: int) -> int:
    return count(tally, bags, bags, bag, column, w, sign)
