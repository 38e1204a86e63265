"""Arithmetic that every store of counts shares."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.errors import InputError
from streamnb.utils.kernel import Floats, inlined

# Weights such as 0.1 do not cancel exactly. What is left below this share of one is rounding.
ROUNDING = 1e-12

# Eviction frees an eighth of a cap at once, to stay rare.
KEPT_SHARE = 7 / 8

_BITS_OF_ROOT_HALF = 0x3FE6A09E667F3BCD


@inlined
def plus(count: float, w: float) -> float:
    """count + w, where w may be negative. The result never is."""
    return count + w if count + w > -w * ROUNDING else 0.0


plain_plus = inspect.unwrap(plus)
"""`plus`, for Python to call. An inlined kernel is not cached, so each process would compile it."""


def absorbed(counts: Floats, more: Floats) -> Floats:
    """`plus`, for arrays."""
    total = counts + more
    return np.where(total > -more * ROUNDING, total, 0.0)


@inlined
def share(count: float, total: float, prior: float, prior_total: float, size: float) -> float:
    """(count + prior)/(total + prior total). With neither data nor prior, all `size` are alike."""
    return (count + prior) / (total + prior_total) if total + prior_total > 0 else 1 / size


plain_share: Callable[..., float] = inspect.unwrap(share)


@inlined
def plain_log(x: float) -> float:
    """log x for a normal x > 0, to 2 ulp. Unlike a call to libm, a loop of these is vectorised.

    With x = m·2^k, m near 1, and z = (m − 1)/(m + 1), it is k·log 2 + 2(z + z³/3 + z⁵/5 + …).
    """
    bits = np.float64(x).view(np.int64)
    k = (bits - _BITS_OF_ROOT_HALF) >> 52
    m = np.int64(bits - (k << 52)).view(np.float64)
    z = (m - 1) / (m + 1)
    series = 0.0
    for n in range(9, -1, -1):
        series = series * (z * z) + 2 / (2 * n + 1)
    return float(k * math.log(2) + z * series)


@inlined
def times(product: float, logs: float, factor: float) -> tuple[float, float]:
    """One more factor of product·exp(logs). A logarithm is dear, so it waits until it is needed."""
    if 1e-100 < product < 1e100 and 1e-200 < factor < 1e200:
        return product * factor, logs
    return 1.0, logs + math.log(product) + math.log(factor)


@inlined
def times_power(product: float, logs: float, factor: float, x: float) -> tuple[float, float]:
    """`times` factor^x."""
    return times(product, logs, factor) if x == 1 else (product, logs + x * math.log(factor))


def grown(array: NDArray[Any], *more: int) -> NDArray[Any]:
    """A copy with this many zeros after each of the first axes. `np.pad` takes far longer."""
    first = [n + extra for n, extra in zip(array.shape, more, strict=False)]
    larger = np.zeros((*first, *array.shape[len(more) :]), array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger


def with_classes(counts: Floats, axis: int, n: int, first: int = 0) -> Floats:
    """The array, or if need be a copy, with columns for n classes from `first` on along an axis.

    Columns to spare are 0. They grow with n, so that a new class costs the same at any n.
    """
    room = counts.shape[axis] - first
    if n <= room <= 2 * n:
        return counts
    shape = list(counts.shape)
    shape[axis] = first + n + n // 4
    resized, kept = np.zeros(shape), (slice(None),) * axis + (slice(first + min(n, room)),)
    resized[kept] = counts[kept]
    return resized


def without_class(counts: Floats, axis: int, column: int, n: int, first: int = 0) -> Floats:
    """`with_classes`, once the class after the first n has moved to this column."""
    by_class = np.moveaxis(counts, axis, 0)[first:]
    by_class[column] = by_class[n]
    by_class[n] = 0
    return with_classes(counts, axis, n, first)


def packed(array: Floats) -> bytes:
    return array.astype("<f8", copy=False).tobytes()


def unpacked(data: bytes, *shape: int, signed: bool = False) -> Floats:
    """The inverse of `packed`, for bytes that may come from anywhere."""
    if len(data) != 8 * math.prod(shape):
        raise InputError("the counts' parts differ in length")
    array = np.frombuffer(data, "<f8").astype(np.float64).reshape(shape)
    if not np.isfinite(array).all() or (not signed and (array < 0).any()):
        raise InputError("it holds an impossible count")
    return array
