"""A capped table from 64-bit token hashes to rows of sums.

It is a hash table with linear probing, at most half full, where the key 0 marks a free slot.
Slots are chosen with a random salt, so no sender can craft tokens that crowd together. Nothing
that a model computes or saves depends on the slots.
"""

import secrets

import msgspec
import numpy as np

from streamnb.core.kernel import Floats, Hashes, Ints, inlined, kernel
from streamnb.core.sums import KEPT_SHARE, absorbed, packed, unpacked
from streamnb.errors import InputError

SIZE, CAP, SALT = range(3)  # the cells of `TokenTable.meta`


class Rows(msgspec.Struct):
    """A table's contents, in the order of the hashes."""

    keys: bytes
    sums: bytes


class TokenTable:
    """Each row has `width` sums. The first `counted` say how rare a token is; at 0, it is gone.

    Only the sum in the column `signed` may be negative.
    """

    def __init__(self, width: int, counted: int, cap: int, signed: int | None = None) -> None:
        self._counted, self._signed = counted, signed
        self.keys: Hashes = np.zeros(0, np.uint64)
        self.sums: Floats = np.zeros((0, width))
        self.meta: Ints = np.array([0, cap, secrets.randbits(63) | 1])
        self.reserve(0)

    def __len__(self) -> int:
        return int(self.meta[SIZE])

    def rows(self) -> tuple[Hashes, Floats]:
        """A copy of the tokens and their sums, in the order of the hashes."""
        slots = np.flatnonzero(self.keys)
        slots = slots[np.argsort(self.keys[slots])]
        return self.keys[slots], self.sums[slots]

    def reserve(self, n: int) -> None:
        """Make sure that `n` new tokens fit."""
        if 2 * (len(self) + n) >= len(self.keys):
            self._rebuild(self.keys, self.sums, len(self) + n)

    def trim(self, rarity: int | None = None) -> None:
        """If the table is past its cap, evict the rarest tokens, or the least in that column."""
        if self.meta[SIZE] > self.meta[CAP]:
            slots = np.flatnonzero(self.keys)
            columns = slice(self._counted) if rarity is None else [rarity]
            counts = self.sums[:, columns].sum(axis=1)[slots]
            kept = slots[_commonest(self.keys[slots], counts, int(self.meta[CAP] * KEPT_SHARE))]
            self._rebuild(self.keys[kept], self.sums[kept], len(kept))

    def dump(self) -> Rows:
        keys, sums = self.rows()
        return Rows(keys.astype("<u8").tobytes(), packed(sums))

    def absorb(self, rows: Rows, columns: list[int], sign: int) -> None:
        """Add or subtract a dump, which may come from anywhere. Its sums go to `columns`."""
        unsigned = [column != self._signed for column in columns]
        more = unpacked(rows.sums, len(rows.keys) // 8, len(columns), signed=True)
        more_keys = np.frombuffer(rows.keys, "<u8", len(more)).astype(np.uint64)
        if not (more_keys.all() and (more_keys[1:] > more_keys[:-1]).all()):
            raise InputError("the token table's hashes are not distinct and in order")
        if len(rows.keys) % 8 or (more[:, unsigned] < 0).any():
            raise InputError("it holds an impossible count")
        own_keys, own = self.rows()
        keys = np.union1d(own_keys, more_keys)
        sums = np.zeros((len(keys), self.sums.shape[1]))
        sums[np.searchsorted(keys, own_keys)] = own
        cells = np.ix_(np.searchsorted(keys, more_keys), np.array(columns))
        more *= sign
        sums[cells] = np.where(unsigned, absorbed(sums[cells], more), sums[cells] + more)
        self.keys, self.sums = keys, sums
        self.sweep()

    def sweep(self) -> None:
        """Remove the tokens whose counts are all 0."""
        kept = self.sums[:, : self._counted].any(axis=1)
        self._rebuild(self.keys[kept], self.sums[kept], int(kept.sum()))

    def _rebuild(self, keys: Hashes, sums: Floats, room: int) -> None:
        slots = max(256, 1 << (2 * room).bit_length())
        new_keys, new_sums = np.zeros(slots, np.uint64), np.zeros((slots, sums.shape[1]))
        self.meta[SIZE] = 0
        _copy_rows(keys, sums, new_keys, new_sums, self.meta)
        self.keys, self.sums = new_keys, new_sums


def _commonest(keys: Hashes, counts: Floats, n: int) -> Ints:
    """The indices of the `n` highest counts.

    Ties go by hash, scrambled by the table's contents, so that equal tables evict alike and yet
    no token loses every time.
    """
    least = np.partition(counts, -n)[-n]
    above, tied = np.flatnonzero(counts > least), np.flatnonzero(counts == least)
    lots = keys[tied] * (np.bitwise_xor.reduce(keys) | np.uint64(1))
    places = n - len(above)
    return np.concatenate([above, tied[np.argpartition(lots, places - 1)[:places]]])


@inlined
def _home(key: np.uint64, slots: int, salt: int) -> int:
    """The slot where the search for a key starts: the high bits of key × salt."""
    return int(np.int64((key * np.uint64(salt)) >> np.uint64(32))) & (slots - 1)


@inlined
def find(keys: Hashes, salt: int, key: np.uint64) -> int:
    """The slot that holds `key`, or else the free one where it would go, whose sums are 0."""
    slot = _home(key, len(keys), salt)
    while keys[slot] != key and keys[slot] != 0:
        slot = (slot + 1) & (len(keys) - 1)
    return slot


@kernel
def has_room(keys: Hashes, meta: Ints, n: int) -> bool:
    """Whether `n` new tokens fit without a call to `reserve` or `trim`."""
    return bool(2 * (meta[SIZE] + n) < len(keys) and meta[SIZE] <= meta[CAP])


@kernel
def remove(keys: Hashes, sums: Floats, meta: Ints, slot: int) -> None:
    """Free a slot, and pull back the rows behind it that a search would no longer reach."""
    mask = len(keys) - 1
    behind = (slot + 1) & mask
    while keys[behind] != 0:
        home = _home(keys[behind], len(keys), meta[SALT])
        if (behind - home) & mask >= (behind - slot) & mask:
            keys[slot] = keys[behind]
            for column in range(sums.shape[1]):
                sums[slot, column] = sums[behind, column]
            slot = behind
        behind = (behind + 1) & mask
    keys[slot] = 0
    sums[slot] = 0.0
    meta[SIZE] -= 1


@kernel
def _copy_rows(keys: Hashes, sums: Floats, to_keys: Hashes, to_sums: Floats, meta: Ints) -> None:
    for row, key in enumerate(keys):
        if key != 0:
            slot = find(to_keys, meta[SALT], key)
            to_keys[slot] = key
            for column in range(sums.shape[1]):
                to_sums[slot, column] = sums[row, column]
            meta[SIZE] += 1
