"""Forgetting by forward decay: nothing old is touched, and each new lesson weighs more.

A lesson's stamp is the number of lessons that its maker had ever applied, and "now" is the largest
stamp seen. Lessons are stored times `gain(stamp)`, and counts are read times `fade`, so a lesson
of now has its own weight. Priors are added after that, and never fade.
"""

import math

import numpy as np

from streamnb.utils import checks
from streamnb.utils.kernel import Floats, inlined, lean

# A clock's cells. `ORIGIN` is the start of the epoch, in half-lives.
APPLIED, NOW, HALF_LIFE, ORIGIN, FADE = range(5)

_EPOCH = 200  # half-lives from one rescale of the stored counts to the next
_LEAST_GAIN = 1e-300


class Clock:
    """Without a half-life it stands still."""

    def __init__(self, half_life: float | None, applied: int = 0, now: int = 0) -> None:
        self.half_life = None if half_life is None else checks.number("half_life", half_life, 0.01)
        self.cells: Floats = np.array([applied, now, self.half_life or 0.0, 0.0, 1.0])
        if self.half_life:
            self.tick(now)
            self.cells[APPLIED] = applied

    @property
    def applied(self) -> int:
        return int(self.cells.item(APPLIED))

    @property
    def now(self) -> int:
        return int(self.cells.item(NOW))

    @property
    def fade(self) -> float:
        return self.cells.item(FADE)

    def gain(self, stamp: int) -> float:
        return _gain(self.cells, float(stamp)) if self.half_life else 1.0

    def tick(self, stamp: int) -> tuple[float, float]:
        """Count one more lesson. Returns its gain, and a factor for the stored counts: mostly 1."""
        return tick(self.cells, float(stamp))


@inlined
def _origin(clock: Floats, stamp: float) -> float:
    return float(np.floor(max(clock[NOW], stamp) / clock[HALF_LIFE] / _EPOCH) * _EPOCH)


@lean
def _gain(clock: Floats, stamp: float) -> float:
    """2^(stamp/half-life − origin)."""
    return max(math.exp2(min(stamp, clock[NOW]) / clock[HALF_LIFE] - clock[ORIGIN]), _LEAST_GAIN)


@inlined
def ends_epoch(clock: Floats, stamp: float) -> bool:
    """Whether the counts must be rescaled before a lesson with this stamp is counted."""
    return bool(clock[HALF_LIFE] > 0 and _origin(clock, stamp) != clock[ORIGIN])


@lean
def tick(clock: Floats, stamp: float) -> tuple[float, float]:
    """`Clock.tick`, for kernels."""
    if not clock[HALF_LIFE]:
        return 1.0, 1.0
    before, clock[ORIGIN] = clock[ORIGIN], _origin(clock, stamp)
    clock[APPLIED], clock[NOW] = clock[APPLIED] + 1, max(clock[NOW], stamp)
    clock[FADE] = 1 / _gain(clock, clock[NOW])
    return _gain(clock, stamp), math.exp2(before - clock[ORIGIN])
