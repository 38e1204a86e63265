"""Arithmetic that every store of counts shares."""

import math

import numpy as np

from streamnb.errors import InputError
from streamnb.utils.kernel import Floats, inlined, kernel

# Weights such as 0.1 do not cancel exactly. What is left below this share of one is rounding.
ROUNDING = 1e-12

# Eviction frees an eighth of a cap at once, to stay rare.
KEPT_SHARE = 7 / 8

_BITS_OF_ROOT_HALF = 0x3FE6A09E667F3BCD


@inlined
def plus(count: float, w: float) -> float:
    """count + w, where w may be negative. The result never is."""
    return count + w if count + w > -w * ROUNDING else 0.0


def absorbed(counts: Floats, more: Floats) -> Floats:
    """`plus`, for arrays."""
    total = counts + more
    return np.where(total > -more * ROUNDING, total, 0.0)


@inlined
def share(count: float, total: float, prior: float, prior_total: float, size: float) -> float:
    """(count + prior)/(total + prior total). With neither data nor prior, all `size` are alike."""
    return (count + prior) / (total + prior_total) if total + prior_total > 0 else 1 / size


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


@kernel
def to_posterior(p: Floats, prior: Floats) -> None:
    """Turn log-likelihoods into prior × likelihood, normalised. If all are 0, the prior stands."""
    best = -math.inf
    for c in range(len(p)):
        p[c] += math.log(prior[c])
        best = max(best, p[c])
    total = 0.0
    for c in range(len(p)):
        p[c] = math.exp(p[c] - best) if best > -math.inf else max(prior[c], 1e-300)
        total += p[c]
    for c in range(len(p)):
        p[c] /= total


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
