"""Running moments of numeric features, by class.

A cell keeps Σw, Σwx and Σwx², each in two floats, a high part and a low part: about 32 digits.
Plain sums merge and retract exactly, and the spare digits keep a variance right when the numbers
are large and close together, or when an outlier is retracted.
"""

import struct
from collections.abc import Callable
from functools import lru_cache
from math import hypot
from typing import Any

import msgspec
import numpy as np

from streamnb.errors import InputError
from streamnb.features.cells import CELL as CELL_WORDS
from streamnb.features.cells import cell_at
from streamnb.stats.key_index import KeyIndex, number_at
from streamnb.stats.sums import KEPT_SHARE, grown, packed, unpacked, with_classes, without_class
from streamnb.stats.token_table import Arrays
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats, Hashes, inlined, kernel, lean
from streamnb.utils.packed import ABSENT, BOOLEAN, INTEGER, REAL

# A cell. Each sum's low part follows it. LOST is the Σwx² that was retracted: it leaves noise.
LESSONS, W, WX, WXX, LOST, CELL = 0, 1, 3, 5, 7, 8

# After each of its cells, `Moments` keeps what follows from it. The mean, too, has a low part.
MEAN, VARIANCE, MEAN_LOW, _WIDTH = range(CELL, CELL + 4)

NO_WEIGHT = 1e-250  # a cell with less has no data

_DIGITS = 1e-26  # of Σwx²: a spread below this share is rounding


Found = Floats
"""The rows of the features of a record's known numbers, and then those numbers."""


class Dump(msgspec.Struct):
    names: list[Any]
    cells: bytes


class Moments:
    def __init__(self, cap: int) -> None:
        self.cap = cap
        self.cells: Floats = np.zeros((0, 0, _WIDTH))  # by row and class
        self._name_rows([])

    @property
    def names(self) -> list[Any]:
        return sorted(self.features, key=checks.order)

    def familiar(self, x: Any) -> Found | None:
        """If an unchecked record has only known features and ordinary numbers."""
        try:
            if hypot(*x.values()) <= checks.LARGEST:
                found = np.empty(2 * len(x))
                _packer(len(x))(found, 0, *map(self.features.__getitem__, x), *x.values())
                return found
        except (TypeError, AttributeError, ValueError, KeyError, OverflowError):
            pass
        return None

    def tally(self, found: Found, column: int, w: float, sign: int) -> None:
        tally(self.cells, found, column, w, sign)

    def count(self, x: Fields, column: int, w: float, sign: int) -> None:
        if grows := not x.keys() <= self.features.keys():
            x = x if sign > 0 else {name: x[name] for name in x.keys() & self.features.keys()}
            self._admit(list(x))
        found = np.array([*map(self.features.__getitem__, x), *x.values()], np.float64)
        tally(self.cells, found, column, w, sign)
        if sign < 0 or (grows and len(self.features) > self.cap):
            self.trim()

    def add_class(self, n: int) -> None:
        self.cells = with_classes(self.cells, 1, n)

    def drop_class(self, column: int, n: int) -> None:
        self.cells = without_class(self.cells, 1, column, n)

    def rescale(self, factor: float) -> None:
        self.cells[:, :, W:CELL] *= factor
        _summarise_all(self.cells.reshape(-1, _WIDTH))

    def dump(self, columns: list[int]) -> Dump:
        names = self.names
        cells = self.cells[[self.features[name] for name in names]]
        return Dump(names, packed(cells[:, columns, :CELL]))

    def absorb(self, dumped: bytes, columns: list[int], sign: int) -> None:
        dump = msgspec.msgpack.decode(dumped, type=Dump)
        if not all(isinstance(name, checks.Value) for name in dump.names):
            raise InputError("its features' names are not plain")
        more = unpacked(dump.cells, len(dump.names), len(columns), CELL, signed=True)
        self._admit(dump.names)
        for name, cells in zip(dump.names, more, strict=True):
            for column, cell in zip(columns, cells, strict=True):
                combine(self.cells[self.features[name], column], cell, sign)
        _summarise_all(self.cells.reshape(-1, _WIDTH))

    def trim(self) -> None:
        held = self.cells[:, :, LESSONS].sum(axis=1)
        names = [name for name, row in self.features.items() if held[row]]
        if len(names) > self.cap:
            weights = self.cells[:, :, W].sum(axis=1)
            names.sort(key=lambda name: (-weights[self.features[name]], checks.order(name)))
            del names[int(self.cap * KEPT_SHARE) :]
        if len(names) < len(self.features):
            self.cells = self.cells[[self.features[name] for name in names]]
            self._name_rows(names)

    def _name_rows(self, names: list[Any]) -> None:
        self.features: dict[Any, int] = {}
        self.index = KeyIndex()  # of each feature's row, plus 1
        self._admit(names)

    def _admit(self, names: list[Any]) -> None:
        for name in names:
            if name not in self.features:
                self.features[name] = len(self.features)
                self.index.put((name,), len(self.features))
        if len(self.features) > len(self.cells):
            more = len(self.features) * 9 // 8 - len(self.cells)
            self.cells = grown(self.cells, more)


@lru_cache
def _packer(n: int) -> Callable[..., None]:
    return struct.Struct(f"{2 * n}d").pack_into


@inlined
def _sum(a: float, a_low: float, b: float, b_low: float) -> tuple[float, float]:
    """Knuth's sum, which keeps its rounding error as the low part."""
    rough = a + b
    low = (a - (rough - (rough - a))) + (b - (rough - a)) + a_low + b_low
    high = rough + low
    return high, low - (high - rough)


@inlined
def _product(a: float, a_low: float, b: float) -> tuple[float, float]:
    """Dekker's product: halves of 26 bits multiply exactly."""
    a1, b1 = a * (2**27 + 1), b * (2**27 + 1)
    a1, b1 = a1 - (a1 - a), b1 - (b1 - b)
    a2, b2, high = a - a1, b - b1, a * b
    return high, (((a1 * b1 - high) + a1 * b2 + a2 * b1) + a2 * b2) + a_low * b


@lean
def observe(cell: Floats, x: float, w: float, sign: int) -> None:
    """Add a number to a cell, or with a `sign` of −1 take it out."""
    high, low = sign * w, 0.0
    for at in (W, WX, WXX):
        cell[at], cell[at + 1] = _sum(cell[at], cell[at + 1], high, low)
        if at != WXX:
            high, low = _product(high, low, x)
    _book(cell, sign, max(-high, 0.0))


@kernel
def combine(cell: Floats, other: Floats, sign: int) -> None:
    for at in (W, WX, WXX):
        high, low = sign * other[at], sign * other[at + 1]
        cell[at], cell[at + 1] = _sum(cell[at], cell[at + 1], high, low)
    _book(cell, sign * other[LESSONS], other[LOST] + (other[WXX] if sign < 0 else 0.0))


@inlined
def _book(cell: Floats, lessons: float, lost: float) -> None:
    cell[LESSONS] += lessons
    cell[LOST] += lost
    if cell[LESSONS] <= 0 or cell[W] < 0:
        cell[:] = 0.0


@inlined
def summary(cell: Floats) -> tuple[float, float, float]:
    """The mean, the population variance, and the mean's low part.

    Σw(x − m)² = (Σwx² − m·Σwx) − m·(Σwx − m·Σw).
    """
    w = cell[W]
    if w < NO_WEIGHT:
        return 0.0, 0.0, 0.0
    m = cell[WX] / w
    high, low = _product(w, cell[W + 1], -m)
    off = _sum(cell[WX], cell[WX + 1], high, low)[0]
    high, low = _product(cell[WX], cell[WX + 1], -m)
    high, low = _sum(cell[WXX], cell[WXX + 1], high, low)
    squares = (high - m * off) + low - off * (off / w)
    noise = _DIGITS * (cell[WXX] + cell[LOST] / 1e4)
    mean = m + off / w
    return mean, squares / w if squares > max(noise, 0.0) else 0.0, off / w - (mean - m)


@lean
def _summarise_all(cells: Floats) -> None:
    for i in range(len(cells)):
        cells[i, MEAN], cells[i, VARIANCE], cells[i, MEAN_LOW] = summary(cells[i])


@lean
def normals(cells: Floats, fade: float, ddof: int, out: Floats) -> bool:
    """Write each cell's mean and variance to `out`. False if the feature has never varied.

    A cell with no data takes the moments of all cells together. One whose n values are all alike
    takes that overall variance over n², which is sound in any unit.
    """
    total = mean = squares = lost = 0.0
    is_kept = cells.shape[1] > CELL
    for c in range(len(cells)):
        out[c, 0], out[c, 1] = (
            (cells[c, MEAN], cells[c, VARIANCE]) if is_kept else summary(cells[c])[:2]
        )
        w = cells[c, W]
        if w >= NO_WEIGHT:
            total, step = total + w, out[c, 0] - mean
            squares += w * (out[c, 1] + step * step * ((total - w) / total))
            mean, lost = mean + step * (w / total), lost + cells[c, LOST]
    overall = squares / total if total else 0.0
    if overall <= max(_DIGITS * (mean * mean + lost / 1e4 / (total or 1)), 1e-290):
        return False
    for c in range(len(cells)):
        n = cells[c, W] * fade
        if cells[c, W] < NO_WEIGHT:
            out[c, 0], out[c, 1] = mean, overall
        elif out[c, 1] <= _DIGITS * overall:
            out[c, 1] = overall / min(max(n, 1.0), 1e9) ** 2
        elif ddof and n > ddof:
            out[c, 1] *= n / (n - ddof)
    return True


@inlined
def log_density(x: float, mean: float, variance: float) -> float:
    return float(-0.5 * (np.log(2 * np.pi * variance) + min((x - mean) ** 2 / variance, 1e300)))


@kernel
def look_up(index: Arrays, record: Hashes, booleans: bool) -> tuple[Found, int]:
    """Also gives how many values it leaves out. With `booleans`, those are numbers too."""
    most, n, left_out = len(record) // CELL_WORDS, 0, 0
    found = np.empty(2 * most)
    for at in range(0, len(record), CELL_WORDS):
        name, kind, _, x = cell_at(record, at)
        is_number = kind in (INTEGER, REAL) or (booleans and kind == BOOLEAN)
        row = number_at(index, name) if is_number else 0
        found[n], found[most + n] = row - 1, x
        n, left_out = n + (row > 0), left_out + (row == 0 and kind != ABSENT)
    for i in range(n):
        found[n + i] = found[most + i]
    return found[: 2 * n], left_out


@lean
def tally(cells: Floats, found: Found, column: int, w: float, sign: int) -> None:
    n = len(found) // 2
    for i in range(n):
        cell = cells[int(found[i]), column]
        observe(cell, found[n + i], w, sign)
        cell[MEAN], cell[VARIANCE], cell[MEAN_LOW] = summary(cell)
