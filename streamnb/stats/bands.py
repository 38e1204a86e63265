"""Bands: narrow ranges of a number that a class has to itself, and that wider bins would hide."""

import math
from itertools import pairwise

import numpy as np

from streamnb.utils.kernel import Floats, Ints, inlined, lean

MOST_CUTS = 4  # enough for both tails and a band between them

_LEAST_SHARE = 1 / 8  # of its class, in a band. A class that is spread more widely is not hidden.
_FEWEST_PLACES = 100  # so that a handful of lessons make no band
_TAIL = 200  # with no second class to go by, each tail takes one value in so many
_HALFWAY = 0.4999  # not quite, or on a grid of values rounding would choose a value's side


def cuts(values: Floats, labels: Ints, starts: list[float], most: int) -> list[float]:
    """Up to `most` further starts, for values in order whose classes are numbered from 0."""
    bounds = [0, *np.searchsorted(values, starts[1:]).tolist(), len(values)]
    found = _at_bands(values, labels, bounds, most) if labels.any() else _at_tails(values)
    return [_between(*values[i - 1 : i + 1].tolist()) for i in found if i not in bounds][:most]


def _at_bands(values: Floats, labels: Ints, bounds: list[int], most: int) -> list[int]:
    """The clearest first."""
    found, sizes = list[int](), np.bincount(labels)
    while len(found) < most:
        bins = pairwise(sorted(bounds + found))
        gain, *ends = max(_best_band(values, labels, sizes, *each) for each in bins)
        if gain <= 0:
            break
        new = [i for i in ends if i not in bounds + found]
        if len(found) + len(new) > most:
            break
        found += new
    return found


def _at_tails(values: Floats) -> list[int]:
    """A class that has not come yet may lie beyond all that has."""
    if not (n := len(values) // _TAIL):
        return []
    low, high = np.searchsorted(values, values[n - 1], "right"), np.searchsorted(values, values[-n])
    return sorted({int(low), int(high)})


def _between(low: float, high: float) -> float:
    cut = low + _HALFWAY * (high - low)
    return cut if cut > low else high


@inlined
def _log_likelihood(k: int, n: int) -> float:
    """Of n labels, k of which name one class, at the rate k/n."""
    return k * math.log(k / n) + (n - k) * math.log(1 - k / n) if 0 < k < n else 0.0


@lean
def _best_band(
    values: Floats, labels: Ints, sizes: Ints, start: int, end: int
) -> tuple[float, int, int]:
    """The gain, the start and the end of the best band within one bin. `sizes` is by class.

    The gain is in the labels' log-likelihood, less what it takes to name the cuts: the log of the
    number of places for each. A tail's cut can only be in the outermost bin.
    """
    best, n = (0.0, start, end), end - start
    for c in range(len(sizes)):
        k = 0
        for i in range(start, end):
            k += labels[i] == c
        if 0 < k < n:
            a, b, inside = _richest(values, labels, c, min(2.5 * k, (n + k) / 2) / n, start, end)
            gain = _log_likelihood(inside, b - a) + _log_likelihood(k - inside, n - (b - a))
            places = max(n if a == 0 or b == len(values) else len(values), _FEWEST_PLACES)
            gain -= _log_likelihood(k, n) + ((a > start) + (b < end)) * math.log(places)
            if gain > best[0] and inside >= _LEAST_SHARE * sizes[c]:
                best = gain, a, b
    return best


@inlined
def _richest(
    values: Floats, labels: Ints, c: int, rate: float, start: int, end: int
) -> tuple[int, int, int]:
    """The run in which class c most exceeds a rate, and its count there.

    This is Kadane's search for the largest sum. Equal values stay together.
    """
    best, most, a, k = (start, start, 0), 0.0, start, 0
    for b in range(start + 1, end + 1):
        k += labels[b - 1] == c
        if b == end or values[b] != values[b - 1]:
            excess = k - rate * (b - a)
            if excess > most:
                best, most = (a, b, k), excess
            elif excess <= 0:
                a, k = b, 0
    return best
