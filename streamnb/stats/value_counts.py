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
from streamnb.stats.key_index import KeyIndex
from streamnb.stats.sums import (
    KEPT_SHARE,
    absorbed,
    grown,
    packed,
    plus,
    unpacked,
    with_classes,
    without_class,
)
from streamnb.stats.token_table import Index
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats, Ints, inlined, inner, kernel, lean

# A code's row in `about`: its feature's code, how many lessons hold it (for a feature, how many
# values it has), a hash that is the same in every model, and what evictions have charged it.
FEATURE, HELD, HASH, CHARGED = range(4)


Values = tuple[Ints, Floats]
"""The counts as kernels take them: `about` and `counts`."""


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
        self.index = KeyIndex()
        self._free: list[int] = []

    @property
    def arrays(self) -> Values:
        return self.about, self.counts

    @property
    def sizes(self) -> dict[Any, int]:
        """Each feature's number of values."""
        names = sorted(self.features, key=checks.order)
        return {name: int(self.about[self.features[name], HELD]) for name in names}

    def known(self, x: Fields) -> Index:
        """The codes of the record's values, leaving out those never seen."""
        return np.fromiter(filter(None, map(self.codes.get, x.items())), np.uint32)

    def familiar(self, x: Any) -> Index | None:
        """The codes, if all of an unchecked record's values are known, which makes it sound."""
        try:
            return np.fromiter(map(self.codes.__getitem__, x.items()), np.uint32, len(x))
        except (TypeError, AttributeError, ValueError, KeyError):
            return None

    def values_of(self, name: Any) -> list[Any]:
        return sorted((value for each, value in self.codes if each == name), key=checks.order)

    def admit(self, x: Fields) -> bool:
        """Give codes to the new texts of known features, unless that might call for an eviction."""
        codes, features = self.codes, self.features
        new = [i for i in x.items() if type(i[1]) is str and i not in codes and i[0] in features]
        if self._pairs:
            fits = all(self.about.item(features[name], HELD) < self.cap for name, _ in new)
        else:
            fits = len(codes) + len(new) <= self.cap
        for item in new if fits else ():
            self._code(item)
        return fits and bool(new)

    def count(self, x: Fields, column: int, w: float, sign: int) -> None:
        known, size = list(map(self.codes.get, x.items())), len(self.codes)
        if sign > 0 and None in known:
            known = [code or self._code(item) for code, item in zip(known, x.items(), strict=True)]
        codes = np.fromiter(filter(None, known), np.uint32)
        self.tally(codes, column, w, sign)
        if sign < 0 and (self.about[codes, HELD] <= 0).any():
            self._remove([i for i in x.items() if i in self.codes and self._lessons(i) <= 0])
        elif len(self.codes) > size:
            self._evict()

    def add_class(self, n: int) -> None:
        self.counts = with_classes(self.counts, 2, n)

    def drop_class(self, column: int, n: int) -> None:
        self.counts = without_class(self.counts, 2, column, n)

    def rescale(self, factor: float) -> None:
        self.counts *= factor

    def dump(self, columns: list[int]) -> Dump:
        values = sorted(self.codes, key=_order)
        lessons = self.about[[self.codes[item] for item in values]][:, [HELD, CHARGED]].tolist()
        return Dump(values, lessons, packed(self.counts[self._at(values, columns)]))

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

    def tally(self, codes: Index, column: int, w: float, sign: int) -> None:
        """The counting itself, for values that have their codes."""
        tally((self.about, self.counts), codes, column, w, sign)

    def _lessons(self, item: tuple[Any, Any]) -> int:
        return int(self.about[self.codes[item], HELD])

    def _at(self, values: list[tuple[Any, Any]], columns: list[int]) -> Any:
        features = dict.fromkeys(self.features[name] for name, _ in values)
        codes = [0, *(self.codes[item] for item in values), *features]
        return np.ix_(codes if self._pairs else [0], codes, columns)

    def _code(self, item: tuple[Any, Any]) -> int:
        if code := self.codes.get(item):
            return code
        if item[0] not in self.features:
            self.features[item[0]] = self._new_code(item[:1])
        feature = self.features[item[0]]
        code = self.codes[item] = self._new_code(item, feature)
        self.about[feature, HELD] += 1
        return code

    def _new_code(self, parts: tuple[Any, ...], feature: int = 0) -> int:
        if not self._free:
            size = len(self.about)
            more = 8 + size // 8
            self._grow(more)
            self._free = list(range(size + more - 1, size - 1, -1))
        code = self._free.pop()
        self.about[code, FEATURE], self.about[code, HASH] = feature or code, hash_of(parts)
        self.index.put(parts, code)
        return code

    def _grow(self, more: int) -> None:
        self.about = grown(self.about, more)
        self.counts = grown(self.counts, more * self._pairs, more)

    def _evict(self) -> None:
        """The rarest go, and those that stay are charged as much as the commonest of them had.

        So a value that is no longer seen gives way in time, and a new one can become established.
        """
        if len(self.codes) <= self.cap:
            return
        groups = [list(self.codes)]
        if self._pairs:
            sizes = self.about[list(self.features.values()), HELD].tolist()
            full = [name for name, n in zip(self.features, sizes, strict=True) if n > self.cap]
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
            self.index.put(item, 0)
            self._free.append(code)
            if _clear(self.arrays, code, feature):
                self.index.put(item[:1], 0)
                self._free.append(self.features.pop(item[0]))


class RankedCounts(ValueCounts):
    """Also keeps the features' codes in the order of their names, by which kernels break ties."""

    def clear(self) -> None:
        super().clear()
        self._ranked: Index | None = None

    @property
    def ranked(self) -> Index:
        if self._ranked is None:
            names = sorted(self.features, key=checks.order)
            self._ranked = np.array([self.features[name] for name in names], np.uint32)
        return self._ranked

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_ranked": None}

    def _new_code(self, parts: tuple[Any, ...], feature: int = 0) -> int:
        self._ranked = self._ranked if feature else None
        return super()._new_code(parts, feature)

    def _remove(self, items: list[tuple[Any, Any]]) -> None:
        self._ranked = None
        super()._remove(items)


class WatchedCounts(RankedCounts):
    """Also notes which values have gone, for an owner that has other counts of them."""

    def clear(self) -> None:
        super().clear()
        self.gone: dict[Any, list[int]] = {}  # their hashes by feature, until the owner clears it

    def hashes(self, name: Any) -> list[int]:
        """Those of a feature's values, with the ones that have gone."""
        own = (self.about[:, FEATURE] == self.features.get(name, -1)).nonzero()[0]
        held = self.about[own[own != self.features.get(name)], HASH].tolist()
        return sorted([*held, *self.gone.get(name, ())])

    def _remove(self, items: list[tuple[Any, Any]]) -> None:
        for item in items:
            self.gone.setdefault(item[0], []).append(int(self.about[self.codes[item], HASH]))
        super()._remove(items)


def _order(item: tuple[Any, Any]) -> tuple[Any, Any]:
    return checks.order(item[0]), checks.order(item[1])


def hash_of(parts: tuple[Any, ...]) -> int:
    text = repr([part if isinstance(part, str) else float(part) for part in parts])
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest())


@lean
def _clear(values: Values, code: int, feature: int) -> bool:
    """Take a value out of its feature's totals. Returns whether the feature has gone with it."""
    about, counts = values
    about[feature, HELD] -= 1
    is_last = about[feature, HELD] == 0
    for a in range(len(counts)):
        _clear_cell(counts[a], code, feature, is_last)
    for b in range(counts.shape[1] if len(counts) > 1 else 0):
        _clear_cell(counts[:, b], code, feature, is_last)
    about[code] = 0
    if is_last:
        about[feature] = 0
    return bool(is_last)


@inlined
def _clear_cell(line: Floats, code: int, feature: int, is_last: bool) -> None:
    for c in range(line.shape[1]):
        line[feature, c] = 0.0 if is_last else plus(line[feature, c], -line[code, c])
        line[code, c] = 0.0


@kernel
def with_features(codes: Index, about: Ints) -> Index:
    """The codes that are not 0, each followed by its feature's."""
    cells, n = np.empty(2 * len(codes), np.uint32), 0
    for code in codes:
        cells[n], cells[n + 1] = code, about[code, FEATURE]
        n += 2 * (code != 0)
    return cells[:n]


@kernel
def tally(values: Values, codes: Index, column: int, w: float, sign: int) -> None:
    """Add or subtract a record's values, and with pairs each two of them."""
    _tally(values, with_features(codes, values[0]), np.uint32(column), sign * w, sign)


@inner
def _tally(values: Values, cells: Index, c: np.uint32, w: float, sign: int) -> None:
    about, counts = values
    for b in cells:
        counts[0, b, c] = plus(counts[0, b, c], w)
    for i in range(len(cells) // 2):
        about[cells[2 * i], HELD] += sign
        if len(counts) > 1:
            of_value, of_feature = counts[cells[2 * i]], counts[cells[2 * i + 1]]
            for b in cells:
                if w > 0:  # which spares the test in `plus`
                    of_value[b, c] += w
                    of_feature[b, c] += w
                else:
                    of_value[b, c] = plus(of_value[b, c], w)
                    of_feature[b, c] = plus(of_feature[b, c], w)
