"""Flags: numeric features that have taken just two values, such as 0 and 1.

A normal curve fits a rare flag so badly that a few of them drown every other feature. A flag shows
in its moments, in any unit. If each value is x or x + h, then in every class the mean d and the
mean square s of the distances from x have s = h·d, and a share d/h of the values is x + h.
"""

import numpy as np

from streamnb.stats.moments import LESSONS, MEAN, MEAN_LOW, NO_WEIGHT, VARIANCE, W
from streamnb.utils.kernel import Floats, inlined, inner

_ROUNDING = 1e-9
_FEWEST = 20  # records. In fewer, a number may have taken just two values by chance.
_LEAST_SHARE = 1e-8  # of x itself. Seen from far enough away, any feature has one other value.


@inlined
def _distance(cells: Floats, c: int, x: float) -> float:
    return float((cells[c, MEAN] - x) + cells[c, MEAN_LOW])


@inlined
def _n_others(cells: Floats, c: int, x: float, h: float, fade: float) -> float:
    return float(cells[c, W] * fade * min(max(_distance(cells, c, x) / h, 0.0), 1.0))


@inlined
def step(cells: Floats, x: float) -> float:
    """The h that suits the cells of all classes, or 0 if there is none."""
    all_d = all_s = 0.0
    for c in range(len(cells)):
        d = _distance(cells, c, x)
        s = cells[c, VARIANCE] + d * d
        if s and cells[c, W] >= NO_WEIGHT:
            slack = _ROUNDING * (all_s + s) * (abs(all_d) + abs(d))
            if abs(s * all_d - all_s * d) >= slack:
                return 0.0
            all_d, all_s = all_d + d, all_s + s
    return all_s / all_d if all_d else 0.0


@inner
def shares(cells: Floats, x: float, h: float, fade: float, out: Floats) -> bool:
    """Write each class's P(x) to the first column of `out`, unless it is no flag after all.

    A class's share is drawn towards that of all classes by one record. All N records together then
    get one more of each value: (N·share + 1)/(N + 2). So a small class is not held to be odd.
    """
    total = at_x = lessons = 0.0
    for c in range(len(cells)):
        n, others = cells[c, W] * fade, _n_others(cells, c, x, h, fade)
        if n == cells[c, LESSONS] and abs(others - np.rint(others)) > _ROUNDING * n:
            return False  # lessons of weight 1 come in whole numbers
        total, at_x, lessons = total + n, at_x + (n - others), lessons + cells[c, LESSONS]
    if at_x <= _LEAST_SHARE * total or max(total * (1 + _ROUNDING), lessons) < _FEWEST:
        return False
    for c in range(len(cells)):
        n = cells[c, W] * fade
        share = (n - _n_others(cells, c, x, h, fade) + at_x / total) / (n + 1)
        out[c, 0] = (total * share + 1) / (total + 2)
    return True
