"""Counts of features' values by class, and if wanted of every pair of values.

Each value has a code. So has each feature, for "any value of it". Code 0 stands for every record.
`counts[a, b, c]` is the weight of class c's records that have both a and b, so one array holds each
count and each total, even where values are missing. Without pairs, it has only the row a = 0.
"""

import hashlib
from typing import Any

import msgspec
import numpy as np

from streamnb.errors import InputError
from streamnb.stats.sums import KEPT_SHARE, absorbed, packed, plus, unpacked
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats, Ints, kernel

# A code's row in `about`: its feature's code, how many lessons hold it (for a feature, how many
# values it has), a hash that is the same in every model, and what evictions have charged it.
FEATURE, HELD, HASH, CHARGED = range(4)


class Dump(msgspec.Struct):
    """`counts` has code 0, then these values, then their features in order of appearance."""

    values: list[tuple[Any, Any]]
    lessons: list[tuple[int, int]]  # held, and charged
    counts: bytes


class ValueCounts:
    """With `pairs`, the cap is on each feature's values. Without, it is on all of them together."""

    def __init__(self, cap: int, pairs: bool = False) -> None:
        self.cap, self._pairs = cap, pairs
        self.counts: Floats = np.zeros((1, 1, 0))
        self.clear()

    def clear(self) -> None:
        self.codes: dict[tuple[Any, Any], int] = {}  # by feature and value
        self.features: dict[Any, int] = {}
        self.about: Ints = np.zeros((1, 4), np.int64)
        self.counts = np.zeros((1, 1, self.counts.shape[2]))
        self._free: list[int] = []

    @property
    def sizes(self) -> dict[Any, int]:
        """Each feature's number of values."""
        names = sorted(self.features, key=checks.order)
        return {name: int(self.about[self.features[name], HELD]) for name in names}

    def known(self, x: Fields) -> Ints:
        """The codes of the record's values, leaving out those never seen."""
        return np.fromiter(filter(None, map(self.codes.get, x.items())), np.int64)

    def familiar(self, x: Any) -> Ints | None:
        """The codes, if all of an unchecked record's values are known, which makes it sound."""
        try:
            return np.fromiter(map(self.codes.__getitem__, x.items()), np.int64, len(x))
        except (TypeError, AttributeError, ValueError, KeyError):
            return None

    def values_of(self, name: Any) -> list[Any]:
        return sorted((value for each, value in self.codes if each == name), key=checks.order)

    def count(self, x: Fields, column: int, w: float, sign: int) -> None:
        codes = self.known(x)
        grows = sign > 0 and len(codes) < len(x)
        if grows:
            codes = np.array([self._code(item) for item in x.items()])
        self.tally(codes, column, w, sign)
        if sign < 0:
            self._remove([i for i in x.items() if i in self.codes and self._lessons(i) <= 0])
        elif grows:
            self._evict()

    def insert_class(self, column: int) -> None:
        self.counts = np.ascontiguousarray(np.insert(self.counts, column, 0, axis=2))

    def delete_class(self, column: int) -> None:
        self.counts = np.ascontiguousarray(np.delete(self.counts, column, axis=2))

    def rescale(self, factor: float) -> None:
        self.counts *= factor

    def dump(self) -> Dump:
        values = sorted(self.codes, key=_order)
        lessons = self.about[[self.codes[item] for item in values]][:, [HELD, CHARGED]].tolist()
        return Dump(values, lessons, packed(self.counts[self._at(values)]))

    def absorb(self, dumped: bytes, columns: list[int], sign: int) -> None:
        dump = msgspec.msgpack.decode(dumped, type=Dump)
        plain = all(isinstance(part, checks.Value) for item in dump.values for part in item)
        if not (plain and len(set(dump.values)) == len(dump.values) == len(dump.lessons)):
            raise InputError("its features' values are not distinct and plain")
        n = 1 + len(dump.values) + len({name for name, _ in dump.values})
        more = unpacked(dump.counts, n if self._pairs else 1, n, len(columns))
        for item, lessons in zip(dump.values, dump.lessons, strict=True):
            code = self._code(item)
            self.about[code, [HELD, CHARGED]] += [sign * min(max(n, 0), 2**53) for n in lessons]
        cells = self._at(dump.values, columns)
        self.counts[cells] = absorbed(self.counts[cells], sign * more)

    def trim(self) -> None:
        self._remove([item for item in self.codes if self._lessons(item) <= 0])
        self._evict()

    def tally(self, codes: Ints, column: int, w: float, sign: int) -> None:
        """The counting itself, for values that have their codes."""
        _count(codes, column, sign * w, sign, self.about, self.counts)

    def _lessons(self, item: tuple[Any, Any]) -> int:
        return int(self.about[self.codes[item], HELD])

    def _at(self, values: list[tuple[Any, Any]], *columns: list[int]) -> Any:
        features = dict.fromkeys(self.features[name] for name, _ in values)
        codes = [0, *(self.codes[item] for item in values), *features]
        return np.ix_(codes if self._pairs else [0], codes, *columns)

    def _code(self, item: tuple[Any, Any]) -> int:
        if item not in self.codes:
            if item[0] not in self.features:
                feature = self.features[item[0]] = self._new_code()
                self.about[feature] = feature, 0, _hash(item[:1]), 0
            feature, code = self.features[item[0]], self._new_code()
            self.about[code] = feature, 0, _hash(item), 0
            self.about[feature, HELD] += 1
            self.codes[item] = code
        return self.codes[item]

    def _new_code(self) -> int:
        if not self._free:
            size = len(self.about)
            more = 8 + size // 8
            self.about = np.pad(self.about, [(0, more), (0, 0)])
            self.counts = np.pad(self.counts, [(0, more * self._pairs), (0, more), (0, 0)])
            self._free = list(range(size + more - 1, size - 1, -1))
        return self._free.pop()

    def _evict(self) -> None:
        """The rarest go, and those that stay are charged as much as the commonest of them had.

        So a value that is no longer seen gives way in time, and a new one can become established.
        """
        if len(self.codes) <= self.cap:
            return
        groups = [list(self.codes)]
        if self._pairs:
            full = [name for name, f in self.features.items() if self.about[f, HELD] > self.cap]
            groups = [[item for item in self.codes if item[0] == name] for name in full]
        for items in groups:
            codes = [self.codes[item] for item in items]
            worth = self.about[codes, HELD] - self.about[codes, CHARGED]
            evicted = np.lexsort((self.about[codes, HASH], -worth))[int(self.cap * KEPT_SHARE) :]
            self.about[codes, CHARGED] += max(worth[evicted[0]], 0)
            self._remove([items[i] for i in evicted])

    def _remove(self, items: list[tuple[Any, Any]]) -> None:
        for item in items:
            code, feature = self.codes.pop(item), self.features[item[0]]
            self.about[feature, HELD] -= 1
            gone = [code] if self.about[feature, HELD] else [code, self.features.pop(item[0])]
            for counts in (self.counts, self.counts.swapaxes(0, 1))[: 1 + self._pairs]:
                counts[:, feature] = absorbed(counts[:, feature], -counts[:, code])
                counts[:, gone] = 0
            self.about[gone] = 0
            self._free += gone


def _order(item: tuple[Any, Any]) -> tuple[Any, Any]:
    return checks.order(item[0]), checks.order(item[1])


def _hash(parts: tuple[Any, ...]) -> int:
    text = repr([part if isinstance(part, str) else float(part) for part in parts])
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest())


@kernel
def _count(codes: Ints, column: int, w: float, sign: int, about: Ints, counts: Floats) -> None:
    def add(a: int) -> None:
        for b in codes:
            counts[a, b, column] = plus(counts[a, b, column], w)
            counts[a, about[b, FEATURE], column] = plus(counts[a, about[b, FEATURE], column], w)

    add(0)
    for code in codes:
        about[code, HELD] += sign
        if len(counts) > 1:
            add(code)
            add(about[code, FEATURE])
