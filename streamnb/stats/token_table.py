"""A capped table from 64-bit token hashes to rows of sums.

The rows lie side by side, and row 0, which stays empty, stands for every unknown token. An index
finds them: a hash table with linear probing, at most half full. Its slots are chosen with a random
salt, so no sender can craft tokens that crowd together. No result depends on slots or rows' order.
"""

import secrets
from collections.abc import Callable, Container
from functools import reduce
from typing import Final

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.errors import InputError
from streamnb.stats.sums import KEPT_SHARE, absorbed, packed, unpacked
from streamnb.utils.kernel import Floats, Hashes, Ints, Mask, inlined, inner, kernel, lean, prefetch

SIZE, CAP, SALT = range(3)  # the cells of `meta`

_SLACK = 11_000  # rows past the cap, for the lesson that takes the table over it

Index = NDArray[np.uint32]
Arrays = tuple[Index, Hashes, Floats, Ints]
"""A table as kernels take it: the index, each row's token, each row's sums, and `meta`."""

INDEX: Final = 0
KEYS: Final = 1
SUMS: Final = 2
META: Final = 3


class Dump(msgspec.Struct):
    """A table's contents, in the order of the hashes."""

    keys: bytes
    sums: bytes


class TokenTable:
    """Each row has `width` sums. The first `counted` say how rare a token is; at 0, it is gone.

    Only the sums in the columns `signed` may be negative.
    """

    def __init__(self, width: int, counted: int, cap: int, signed: Container[int] = ()) -> None:
        self._counted, self.signed = counted, signed
        self.meta: Ints = np.array([0, cap, secrets.randbits(63) | 1])
        self.fill(np.zeros(0, np.uint64), np.zeros((0, width)))

    def __len__(self) -> int:
        return int(self.meta[SIZE])

    @property
    def cap(self) -> int:
        return int(self.meta[CAP])

    @cap.setter
    def cap(self, cap: int) -> None:
        self.meta[CAP] = cap

    @property
    def keys(self) -> Hashes:
        return self.arrays[KEYS][1 : len(self) + 1]

    @property
    def sums(self) -> Floats:
        """A view of the rows that are in use."""
        return self.arrays[SUMS][1 : len(self) + 1]

    def rows(self) -> tuple[Hashes, Floats]:
        """A copy of the tokens and their sums, in the order of the hashes."""
        order = np.argsort(self.keys)
        return self.keys[order], self.sums.take(order, axis=0)

    def fill(self, keys: Hashes, sums: Floats, more: int = 0) -> None:
        """Replace the contents, and leave room. Rows that are not yet used take no memory."""
        needed = len(keys) + more + 1
        room = self._room(needed)
        blank = np.zeros(room, np.uint64), np.zeros((room, sums.shape[1]))
        self.arrays: Arrays = self._new_index(needed), *blank, self.meta
        self.meta[SIZE] = len(keys)
        self.keys[:], self.sums[:] = keys, sums
        _index_all(self.arrays)

    def reshape(self, change: Callable[[Floats], Floats]) -> None:
        """Change the sums' columns, in place or by giving a new array for the rows in use."""
        if (sums := change(self.sums)).shape != self.sums.shape:
            self.fill(self.keys, sums)

    def reserve(self, n: int) -> None:
        """Make sure that `n` new tokens fit."""
        needed = len(self) + n + 1
        if needed > len(self.arrays[KEYS]):
            self.fill(self.keys, self.sums, n)
        elif 2 * needed > len(self.arrays[INDEX]):
            self.arrays = self._new_index(needed), *self.arrays[KEYS:]
            _index_all(self.arrays)

    def trim(self, rarity: int | None = None) -> None:
        """If the table is past its cap, evict the rarest tokens, or the least in that column."""
        if len(self) > self.cap:
            counts = self._counts() if rarity is None else self.sums[:, rarity]
            _keep(self.arrays, _commonest(self.keys, counts, int(self.cap * KEPT_SHARE)))

    def sweep(self) -> None:
        """Remove the tokens whose counts are all 0."""
        if not (kept := self._counts() > 0).all():
            _keep(self.arrays, kept)

    def dump(self, columns: list[int]) -> Dump:
        keys, sums = self.rows()
        return Dump(keys.astype("<u8").tobytes(), packed(sums[:, columns]))

    def absorb(self, rows: Dump, columns: list[int], sign: int) -> None:
        """Add or subtract a dump, which may come from anywhere. Its sums go to `columns`."""
        unsigned = [column not in self.signed for column in columns]
        more = unpacked(rows.sums, len(rows.keys) // 8, len(columns), signed=True)
        more_keys = np.frombuffer(rows.keys, "<u8", len(more)).astype(np.uint64)
        if not (more_keys.all() and (more_keys[1:] > more_keys[:-1]).all()):
            raise InputError("the token table's hashes are not distinct and in order")
        if len(rows.keys) % 8 or (more[:, unsigned] < 0).any():
            raise InputError("it holds an impossible count")
        if len(self) or sign < 0:
            places = find(self.arrays, more_keys).astype(np.int64) - 1
            keys = np.concatenate([self.keys, more_keys[is_new := places < 0]])
            places[is_new] = np.arange(len(self), len(keys))
            sums = np.zeros((len(keys), self.sums.shape[1]))
            sums[: len(self)] = self.sums
            cells, more = np.ix_(places, np.array(columns)), sign * more
            held = sums[cells]
            sums[cells] = np.where(unsigned, absorbed(held, more), held + more)
        else:  # as in loading, where there is nothing to merge
            keys, sums = more_keys, np.zeros((len(more), self.sums.shape[1]))
            sums[:, columns] = more
        self.fill(keys, sums)
        self.sweep()

    def _room(self, rows: int) -> int:
        """Growing is what slows a young table, so it takes large steps, up to the cap."""
        return max(min(4 * rows, self.cap + _SLACK), rows, 64)

    def _new_index(self, rows: int) -> Index:
        return np.zeros(1 << (2 * self._room(rows)).bit_length(), np.uint32)

    def _counts(self) -> Floats:
        counts: Floats = reduce(np.add, self.sums.T[: self._counted])
        return counts


def _commonest(keys: Hashes, counts: Floats, n: int) -> Mask:
    """Which are the `n` highest counts.

    Ties go by hash, scrambled by the table's contents, so that equal tables evict alike and yet
    no token loses every time.
    """
    least = counts.min()  # as a rule the rarest are enough, and their ties would slow a partition
    if np.count_nonzero(counts > least) >= n:
        least = np.partition(counts, -n)[-n]
    kept: Mask = counts > least
    tied = counts == least
    lots = keys[tied] * (np.bitwise_xor.reduce(keys) | np.uint64(1))
    last = n - np.count_nonzero(kept) - 1
    kept[tied] = lots <= np.partition(lots, last)[last]
    return kept


@inlined
def _home(key: np.uint64, slots: int, salt: int) -> int:
    """The slot where the search for a key starts: the high bits of key × salt."""
    return int(np.int64((key * np.uint64(salt)) >> np.uint64(32))) & (slots - 1)


@inner
def _slot(index: Index, keys: Hashes, salt: int, key: np.uint64) -> int:
    """The slot that leads to `key`, or else the free one where it would go."""
    slot = _home(key, len(index), salt)
    while keys[index[slot]] != key and index[slot] != 0:
        slot = (slot + 1) & (len(index) - 1)
    return slot


@inner
def row_of(table: Arrays, token: np.uint64) -> int:
    """A token's row, which is 0 if it is unknown."""
    index, keys, _, meta = table
    return int(index[_slot(index, keys, meta[SALT], token)])


@kernel
def find(table: Arrays, tokens: Hashes) -> Index:
    """Each token's row, which is 0 if it is unknown."""
    rows = np.empty(2 * len(tokens), np.uint32)
    locate(table, tokens, rows)
    return rows[: len(tokens)]


@inner
def locate(table: Arrays, tokens: Hashes, rows: Index) -> None:
    """`find`, into the start of `rows`, which must be twice as long as the tokens.

    The first two loops have no branch, so their cache misses overlap. They settle every token whose
    home slot is free or its own.
    """
    index, keys, _, meta = table
    salt, crowded, n_crowded = meta[SALT], rows[len(tokens) :], 0
    for i in range(len(tokens)):
        rows[i] = index[_home(tokens[i], len(index), salt)]
    for i in range(len(tokens)):
        crowded[n_crowded] = i
        n_crowded += (keys[rows[i]] != tokens[i]) & (rows[i] != 0)
    for i in crowded[:n_crowded]:
        rows[i] = index[_slot(index, keys, salt, tokens[i])]


@inner
def prefetch_tokens(table: Arrays, soon: Hashes, later: Hashes) -> None:
    """Bring into the cache the rows of tokens that come soon, and the slots of later ones."""
    index, keys, sums, meta = table
    salt = meta[SALT]
    for i in range(len(soon)):
        row = index[_home(soon[i], len(index), salt)]
        prefetch(keys, row)
        prefetch(sums, row)
    for i in range(len(later)):
        prefetch(index, _home(later[i], len(index), salt))


@inner
def admit(table: Arrays, tokens: Hashes, rows: Index) -> None:
    """After `find`, give each unknown token a row. There must be room."""
    for i, token in enumerate(tokens):
        if rows[i] == 0:
            rows[i] = admitted(table, token)


@inner
def admitted(table: Arrays, token: np.uint64) -> int:
    """A token's row, which is new if the token is. There must be room."""
    index, keys, _, meta = table
    slot = _slot(index, keys, meta[SALT], token)
    if index[slot] == 0:
        meta[SIZE] += 1
        index[slot], keys[meta[SIZE]] = meta[SIZE], token
    return int(index[slot])


@inner
def has_room(table: Arrays, n: int) -> bool:
    """Whether `n` new tokens fit without a call to `reserve` or `trim`."""
    index, keys, _, meta = table
    return bool(meta[SIZE] + n < min(len(keys), len(index) // 2) and meta[SIZE] <= meta[CAP])


@inner
def stays_within(table: Arrays, n: int) -> bool:
    """`has_room`, and the tokens would not take the table past its cap."""
    return has_room(table, n) and table[META][SIZE] + n <= table[META][CAP]


@inner
def remove(table: Arrays, key: np.uint64) -> None:
    """Move the last row into this one's place, and pull back slots that a search would miss."""
    index, keys, sums, meta = table
    slot, last, mask = _slot(index, keys, meta[SALT], key), meta[SIZE], len(index) - 1
    row = index[slot]
    if row == 0:
        return
    index[_slot(index, keys, meta[SALT], keys[last])], keys[row] = row, keys[last]
    for column in range(sums.shape[1]):
        sums[row, column] = sums[last, column]
        sums[last, column] = 0.0
    behind = (slot + 1) & mask
    while index[behind] != 0:
        home = _home(keys[index[behind]], len(index), meta[SALT])
        if (behind - home) & mask >= (behind - slot) & mask:
            index[slot], slot = index[behind], behind
        behind = (behind + 1) & mask
    index[slot], keys[last], meta[SIZE] = 0, 0, last - 1


@lean
def _keep(table: Arrays, kept: Mask) -> None:
    """Close up the rows that are kept, in place, and index them afresh."""
    index, keys, sums, meta = table
    size = 0
    for row in range(1, len(kept) + 1):
        keys[size + 1] = keys[row]
        for column in range(sums.shape[1]):
            sums[size + 1, column] = sums[row, column]
        size += kept[row - 1]
    keys[size + 1 : len(kept) + 1], sums[size + 1 : len(kept) + 1] = 0, 0.0
    index[:], meta[SIZE] = 0, size
    _index_all(table)


@lean
def _index_all(table: Arrays) -> None:
    index, keys, _, meta = table
    for row in range(1, meta[SIZE] + 1):
        slot = _home(keys[row], len(index), meta[SALT])
        while index[slot] != 0:
            slot = (slot + 1) & (len(index) - 1)
        index[slot] = row
