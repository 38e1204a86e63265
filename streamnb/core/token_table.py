"""A capped table from 64-bit token hashes to rows of sums.

It is a hash table with linear probing, at most half full, where the key 0 marks a free slot.
Slots are chosen with a random salt, so no sender can craft tokens that crowd together. Nothing
that a model computes or saves depends on the slots.
"""

import secrets

import numpy as np

from streamnb.core.kernel import Floats, Hashes, Ints, inlined, kernel
from streamnb.errors import InputError

SIZE, CAP, SALT = range(3)  # the cells of `TokenTable.meta`

# Eviction rebuilds the table, so it frees an eighth of the cap at once to stay rare.
_KEPT_SHARE = 7 / 8


class TokenTable:
    """Each row has `width` sums. The first `counted` are counts: they say how rare a token is."""

    def __init__(self, width: int, counted: int, cap: int) -> None:
        self.counted = counted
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

    def trim(self) -> None:
        """If the table is past its cap, evict the rarest tokens."""
        if self.meta[SIZE] > self.meta[CAP]:
            slots = np.flatnonzero(self.keys)
            self.fill(self.keys[slots], self.sums[slots])

    def fill(self, keys: Hashes, sums: Floats) -> None:
        """Replace the contents with these distinct tokens, or the commonest, if too many."""
        cap = int(self.meta[CAP])
        if len(keys) > cap:
            kept = _commonest(keys, sums[:, : self.counted].sum(axis=1), int(cap * _KEPT_SHARE))
            keys, sums = keys[kept], sums[kept]
        self._rebuild(keys, sums, len(keys))

    def dump(self) -> tuple[bytes, bytes]:
        keys, sums = self.rows()
        return keys.astype("<u8").tobytes(), sums.astype("<f8").tobytes()

    def load(self, key_bytes: bytes, sum_bytes: bytes) -> None:
        """Fill the table from `dump`'s bytes, which may come from anywhere."""
        width = self.sums.shape[1]
        if len(key_bytes) % 8 or len(sum_bytes) != len(key_bytes) * width:
            raise InputError("the token table's parts differ in length")
        keys = np.frombuffer(key_bytes, "<u8").astype(np.uint64)
        sums = np.frombuffer(sum_bytes, "<f8").astype(np.float64).reshape(-1, width)
        if not (keys.all() and (keys[1:] > keys[:-1]).all()):
            raise InputError("the token table's hashes are not distinct and in order")
        if not np.isfinite(sums).all() or (sums[:, : self.counted] < 0).any():
            raise InputError("the token table holds an impossible count")
        self.fill(keys, sums)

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
