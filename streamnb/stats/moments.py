"""Running moments of numeric features, by class.

A cell keeps Σw, Σwx and Σwx², each in two floats, a high part and a low part: about 32 digits.
Plain sums merge and retract exactly, and the spare digits keep a variance right when the numbers
are large and close together, or when an outlier is retracted.
"""

import struct
from collections.abc import Callable
from functools import lru_cache
from itertools import repeat
from math import hypot
from typing import Any

import msgspec
import numpy as np

from streamnb.errors import InputError
from streamnb.stats.sums import KEPT_SHARE, packed, unpacked
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats, inlined, kernel

# A cell. Each sum's low part follows it. LOST is the Σwx² that was retracted: it leaves noise.
LESSONS, W, WX, WXX, LOST, CELL = 0, 1, 3, 5, 7, 8

_DIGITS = 1e-26  # of Σwx²: a spread below this share is rounding


class Dump(msgspec.Struct):
    names: list[Any]
    cells: bytes


class Moments:
    def __init__(self, cap: int) -> None:
        self.cap = cap
        self.features: dict[Any, int] = {}
        self.cells: Floats = np.zeros((0, 0, CELL))  # by row and class

    @property
    def names(self) -> list[Any]:
        return sorted(self.features, key=checks.order)

    def encoded(self, x: Fields) -> bytes:
        """A record of numbers for a kernel: each feature's row, or −1, and then each value."""
        return _packer(len(x))(*map(self.features.get, x, repeat(-1)), *x.values())

    def familiar(self, x: Any) -> bytes | None:
        """`encoded`, if an unchecked record has only known features and ordinary numbers."""
        try:
            if hypot(*x.values()) <= checks.LARGEST:
                return _packer(len(x))(*map(self.features.__getitem__, x), *x.values())
        except (TypeError, AttributeError, ValueError, KeyError, OverflowError):
            pass
        return None

    def count(self, x: Fields, column: int, w: float, sign: int) -> None:
        grows = sign > 0 and not x.keys() <= self.features.keys()
        if grows:
            self._admit(list(x))
        tally(self.encoded(x), column, w, sign, self.cells)
        if sign < 0 or (grows and len(self.features) > self.cap):
            self.trim()

    def insert_class(self, column: int) -> None:
        self.cells = np.ascontiguousarray(np.insert(self.cells, column, 0, axis=1))

    def delete_class(self, column: int) -> None:
        self.cells = np.ascontiguousarray(np.delete(self.cells, column, axis=1))

    def rescale(self, factor: float) -> None:
        self.cells[:, :, W:] *= factor

    def dump(self) -> Dump:
        names = self.names
        return Dump(names, packed(self.cells[[self.features[name] for name in names]]))

    def absorb(self, dumped: bytes, columns: list[int], sign: int) -> None:
        dump = msgspec.msgpack.decode(dumped, type=Dump)
        if not all(isinstance(name, checks.Value) for name in dump.names):
            raise InputError("its features' names are not plain")
        more = unpacked(dump.cells, len(dump.names), len(columns), CELL, signed=True)
        self._admit(dump.names)
        for name, cells in zip(dump.names, more, strict=True):
            for column, cell in zip(columns, cells, strict=True):
                combine(self.cells[self.features[name], column], cell, sign)

    def trim(self) -> None:
        held = self.cells[:, :, LESSONS].sum(axis=1)
        names = [name for name, row in self.features.items() if held[row]]
        if len(names) > self.cap:
            weights = self.cells[:, :, W].sum(axis=1)
            names.sort(key=lambda name: (-weights[self.features[name]], checks.order(name)))
            del names[int(self.cap * KEPT_SHARE) :]
        if len(names) < len(self.features):
            self.cells = self.cells[[self.features[name] for name in names]]
            self.features = {name: row for row, name in enumerate(names)}

    def _admit(self, names: list[Any]) -> None:
        for name in names:
            self.features.setdefault(name, len(self.features))
        if len(self.features) > len(self.cells):
            more = len(self.features) * 9 // 8 - len(self.cells)
            self.cells = np.pad(self.cells, [(0, more), (0, 0), (0, 0)])


@lru_cache
def _packer(n: int) -> Callable[..., bytes]:
    return struct.Struct(f"{2 * n}d").pack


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


@kernel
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
    """The weight, mean and population variance. Σw(x − m)² = (Σwx² − m·Σwx) − m·(Σwx − m·Σw)."""
    w = cell[W]
    if w < 1e-250:
        return 0.0, 0.0, 0.0
    m = cell[WX] / w
    high, low = _product(w, cell[W + 1], -m)
    off = _sum(cell[WX], cell[WX + 1], high, low)[0]
    high, low = _product(cell[WX], cell[WX + 1], -m)
    high, low = _sum(cell[WXX], cell[WXX + 1], high, low)
    squares = (high - m * off) + low - off * (off / w)
    noise = _DIGITS * (cell[WXX] + cell[LOST] / 1e4)
    return w, m + off / w, squares / w if squares > max(noise, 0.0) else 0.0


@kernel
def normals(cells: Floats, fade: float, ddof: int, out: Floats) -> bool:
    """Write each cell's mean and variance to `out`. False if the feature has never varied.

    A cell with no data takes the moments of all cells together. One whose n values are all alike
    takes that overall variance over n², which is sound in any unit.
    """
    total = mean = squares = lost = 0.0
    for c in range(len(cells)):
        w, out[c, 0], out[c, 1] = summary(cells[c])
        if w:
            total, step = total + w, out[c, 0] - mean
            squares += w * (out[c, 1] + step * step * ((total - w) / total))
            mean, lost = mean + step * (w / total), lost + cells[c, LOST]
    overall = squares / total if total else 0.0
    if overall <= max(_DIGITS * (mean * mean + lost / 1e4 / (total or 1)), 1e-290):
        return False
    for c in range(len(cells)):
        n = cells[c, W] * fade
        if cells[c, W] < 1e-250:
            out[c, 0], out[c, 1] = mean, overall
        elif out[c, 1] <= _DIGITS * overall:
            out[c, 1] = overall / min(max(n, 1.0), 1e9) ** 2
        elif n > ddof:
            out[c, 1] *= n / (n - ddof)
    return True


@inlined
def log_density(x: float, mean: float, variance: float) -> float:
    return float(-0.5 * (np.log(2 * np.pi * variance) + min((x - mean) ** 2 / variance, 1e300)))


@kernel
def tally(record: bytes, column: int, w: float, sign: int, cells: Floats) -> None:
    numbers = np.frombuffer(record, np.float64)
    n = len(numbers) // 2
    for i in range(n):
        if numbers[i] >= 0:
            observe(cells[int(numbers[i]), column], numbers[n + i], w, sign)
