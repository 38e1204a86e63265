"""Forgetting by forward decay: nothing old is touched, and each new lesson weighs more.

A lesson's stamp is the number of lessons that its maker had ever applied, and "now" is the largest
stamp seen. Lessons are stored times `gain(stamp)`, and counts are read times `fade`, so a lesson
of now has its own weight. Priors are added after that, and never fade.
"""

from streamnb.utils import checks

_EPOCH = 200  # half-lives from one rescale of the stored counts to the next
_LEAST_GAIN = 1e-300


class Clock:
    """Without a half-life it stands still."""

    def __init__(self, half_life: float | None, applied: int = 0, now: int = 0) -> None:
        self.half_life = None if half_life is None else checks.number("half_life", half_life, 0.01)
        self.applied, self.now = applied, now
        self._origin = self._epoch_start()
        self.fade = 1 / self.gain(now)

    def gain(self, stamp: int) -> float:
        if self.half_life is None:
            return 1.0
        return max(float(2 ** (min(stamp, self.now) / self.half_life - self._origin)), _LEAST_GAIN)

    def tick(self, stamp: int) -> float:
        """Count one more lesson. Returns the factor for the stored counts, which is mostly 1."""
        self.applied, self.now = self.applied + 1, max(self.now, stamp)
        before, self._origin = self._origin, self._epoch_start()
        self.fade = 1 / self.gain(self.now)
        return float(2.0 ** (before - self._origin))

    def _epoch_start(self) -> int:
        return 0 if self.half_life is None else int(self.now / self.half_life / _EPOCH) * _EPOCH
