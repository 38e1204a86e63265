"""Records with named features, as cells: a feature's name and value, each as a 64-bit key.

Values that are equal in Python, such as 1, 1.0 and `True`, have equal keys. No key is stored.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from streamnb.errors import InputError
from streamnb.features.batch import Batch
from streamnb.features.hashing import fold, seed
from streamnb.utils import checks, frames, packed
from streamnb.utils.checks import LARGEST, Fields
from streamnb.utils.kernel import Hashes, Ints, inlined, inner, lean
from streamnb.utils.packed import (
    ABSENT,
    BOOLEAN,
    INTEGER,
    OTHER,
    REAL,
    TEXT,
    as_float,
    head,
    pack,
    pack_reals,
)
from streamnb.utils.vectors import Coded, Rows, bounds_of
from streamnb.wording import brief

# A cell's words: the name's key, the kind of value, the key of name and value, a number's bits.
NAME, KIND, VALUE, NUMBER, CELL = range(5)

# `pack` would also take dates and the like, and make text of them.
_NATIVE = frozenset({str, int, float, bool, type(None)})
_PLAIN = _NATIVE | {*np.sctypeDict.values()} - {np.datetime64, np.timedelta64}


class FieldReader:
    """`None` and NaN are missing values: they are skipped, in learning and in predicting."""

    def __init__(self, only_numbers: bool = False) -> None:
        self.settings: object = only_numbers
        self._refused = 1 << OTHER | (1 << TEXT if only_numbers else 0)

    def features(self, x: Any) -> Fields:
        fields = checks.fields(x)
        if self._refused & 1 << TEXT and str in map(type, fields.values()):
            name, value = next(item for item in fields.items() if isinstance(item[1], str))
            raise InputError(
                f"the feature {brief(name)} must be a number, got {brief(value)}; "
                "AdaptiveBayes and MixedNB (--model adaptive, nb) take categories too"
            )
        return fields

    def one(self, x: Any) -> Hashes:
        if type(x) is dict and _PLAIN.issuperset(map(type, [*x, *x.values()])):
            words = np.empty(CELL * len(x), np.uint64)
            if not _read(x, words) & self._refused:
                return words
        return self.one(self.features(x))

    def many(self, data: Any) -> Batch:
        if isinstance(data, Rows) and data and (batch := self._of_arrays(data)):
            return batch
        if columns := frames.columns(data):
            return self._of_columns(columns)
        xs = frames.items(data)
        return self._of_rows(xs, self._refused) or self.many(list(map(self.features, xs)))

    def kept(self, features: list[Any]) -> Batch | None:
        return self._of_rows(features, self._refused | 1 << ABSENT)

    def checked(self, features: list[Fields]) -> Batch:
        """`kept`, for lessons that are known to be sound."""
        bounds = bounds_of(features, CELL)
        words = np.empty(bounds[-1], np.uint64)
        is_plain = not _read(features, words) & self._refused
        return Batch(words, bounds, features.__getitem__) if is_plain else self.many(features)

    def is_sound(self, features: Any) -> bool:
        return bool(self.features(features) == features)

    def term_names(self, xs: Sequence[Any], batch: Batch, records: Ints, places: Ints) -> list[str]:
        """A value that many records share is named once."""
        cells = batch.words.reshape(-1, CELL)
        present = np.flatnonzero(cells[:, KIND] != ABSENT)
        chosen = cells[present[present.searchsorted(batch.bounds[records] // CELL) + places]]
        keys = chosen[:, VALUE] + chosen[:, KIND] + chosen[:, NUMBER]  # 1 and True differ in name
        _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
        items = cache(lambda i: list(batch.features(i).items()))
        pairs = zip(records[first].tolist(), places[first].tolist(), strict=True)
        return Coded([term_name(*items(i)[place]) for i, place in pairs], codes).items()

    def _of_rows(self, xs: list[Any], refused: int) -> Batch | None:
        try:
            xs = list(map(dict.copy, xs))  # lessons are made later, from records that may change
        except TypeError:
            return None
        types = {*map(type, chain.from_iterable(map(dict.values, xs)))}
        types.update(map(type, names := set[Any]().union(*xs)))
        bounds = bounds_of(xs, CELL)
        words = np.empty(bounds[-1], np.uint64)
        if not types <= _PLAIN or (kinds := _read(xs, words)) & refused:
            return None
        copied = dict.copy if types <= _NATIVE and not kinds & 1 << ABSENT else checks.fields
        return Batch(words, bounds, lambda i: copied(xs[i]), names)

    def _of_arrays(self, rows: Rows) -> Batch | None:
        """A value that many rows share is read once."""
        words = np.empty((len(rows), len(rows.columns), CELL), np.uint64)
        for i, (name, column) in enumerate(rows.columns.items()):
            key = key_of(pack([checks.feature_name(name)]))
            if isinstance(column, Coded):
                cells = np.empty((len(column.values), CELL), np.uint64)
                kinds = _read(column.values, cells.ravel(), CELL, key)
                words[:, i] = cells.take(column.codes, axis=0)
            else:
                kinds = _fill(pack_reals(column), words.ravel()[CELL * i :], words[0].size, key)
            if kinds & self._refused:
                return None
        bounds = CELL * len(rows.columns) * np.arange(len(rows) + 1)
        return Batch(words.ravel(), bounds, rows.__getitem__, rows.columns.keys())

    def _of_columns(self, columns: dict[Any, list[Any]]) -> Batch:
        n, step = len(next(iter(columns.values()))), CELL * len(columns)
        words = np.empty(n * step, np.uint64)
        for i, (name, column) in enumerate(columns.items()):
            cells, key = words[CELL * i :], key_of(pack([checks.feature_name(name)]))
            while (
                not _PLAIN.issuperset(map(type, column))
                or _read(column, cells, step, key) & self._refused
            ):
                column[:] = [next(iter(self.features({name: v}).values()), None) for v in column]

        def features(i: int) -> Fields:
            return checks.fields({name: column[i] for name, column in columns.items()})

        return Batch(words, step * np.arange(n + 1), features, columns.keys())


def term_name(name: Any, value: Any) -> str:
    return f"{name} = {checks.spelled(value)}"


def _read(data: Any, words: Hashes, step: int = CELL, name: int = 0) -> int:
    """Fill in the cells of a record, of a list of them, or of the column with this name's key.

    All must be `_PLAIN`. Returns a bit for each kind of value, and `OTHER` if one is bad.
    """
    try:
        return _fill(pack(data), words, step, name)
    except packed.PACKING_ERRORS:
        return 1 << OTHER


@inlined
def number_key(x: float) -> np.uint64:
    return fold(seed(REAL), np.float64(x + 0.0).view(np.uint64))


@inner
def _scalar(data: bytes, at: int) -> tuple[int, np.uint64, float, int]:
    """The kind, the key and any number of the item at `at`, and where it ends."""
    kind, n, at = head(data, at)
    if kind == TEXT:
        key = seed(TEXT)
        for i in range(at, at + n):
            key = fold(key, data[i])
        return kind, key, 0.0, at + n
    x = as_float(kind, n)
    key = number_key(x)
    if kind == INTEGER and not (x < 2.0**63 and np.int64(x) == n):  # no float is equal to it
        key = fold(key, n)
    if math.isnan(x) or kind > REAL or abs(x) > LARGEST:
        kind = ABSENT if math.isnan(x) else OTHER
    return kind, key, x, at


@lean
def key_of(parts: bytes) -> int:
    """The key of a packed list of a name, or of a name and a value."""
    _, n, at = head(parts, 0)
    key = seed(NAME)
    for _ in range(n):
        _, part, _, at = _scalar(parts, at)
        key = fold(key, part)
    return int(np.int64(key))


@lean
def _fill(data: bytes, words: Hashes, step: int, name: int) -> int:
    """`_read`, on packed data. `left` counts the cells that remain in a record or a column."""
    kind, n, at = head(data, 0)
    kinds, left = 0, n if name or kind == packed.MAP else 0
    for cell in range(0, len(words), step):
        while not left and at < len(data):
            _, left, at = head(data, at)
        if not left:
            return 1 << OTHER
        words[cell + NAME], left = name, left - 1
        if not name:
            kind, key, _, at = _scalar(data, at)
            if not BOOLEAN <= kind <= TEXT:
                return 1 << OTHER
            words[cell + NAME] = fold(seed(NAME), key)
        kind, key, x, at = _scalar(data, at)
        if kind == OTHER:
            return 1 << OTHER
        words[cell + KIND], words[cell + VALUE] = kind, fold(words[cell + NAME], key)
        words[cell + NUMBER], kinds = np.float64(x).view(np.uint64), kinds | 1 << kind
    return kinds


@inlined
def cell_at(record: Hashes, at: int) -> tuple[np.uint64, int, np.uint64, float]:
    """The cell that starts at this word: `NAME`, `KIND`, `VALUE` and `NUMBER`."""
    number = np.uint64(record[at + NUMBER]).view(np.float64)
    return record[at + NAME], int(np.int64(record[at + KIND])), record[at + VALUE], number
