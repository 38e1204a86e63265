"""The super-parent one-dependence estimator."""

from typing import Any, Self

import msgspec
import numpy as np

from streamnb.base import Lesson
from streamnb.errors import InputError
from streamnb.models.semi_naive.super_parents import SuperParentModel
from streamnb.stats import bins
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats
from streamnb.utils.locking import locked

_WORST = -14.0  # the least log-probability that one record counts for: about one in a million


class SpodeLesson(Lesson, frozen=True):
    """With each feature as the parent, how much likelier the label was than by naive Bayes."""

    gains: dict[Any, float]


class _Counts(msgspec.Struct):
    counts: msgspec.Raw
    gains: list[tuple[Any, float]]


class SPODE(SuperParentModel):
    """Naive Bayes in which one feature, the super-parent, is also a parent of all the others.

    A record that lacks it, or has a new value of it, is scored by naive Bayes.

    Parameters
    ----------
    parent
        The super-parent's name. By default it is the feature with the least test-then-train log
        loss so far, which `super_parent` shows.
    alpha, shrinkage, bins, settle_after, max_values, max_bytes, half_life
        As for `AODE`.

    Examples
    --------
    >>> model = SPODE(parent="a")
    >>> for a, b in ["00", "01", "10", "11"] * 5:
    ...     model.learn_one({"a": a, "b": b}, "same" if a == b else "different")
    >>> model.predict_one({"a": "1", "b": "0"})
    'different'
    """

    kind = "spode"
    lesson_type = SpodeLesson

    def __init__(
        self,
        parent: Any = None,
        alpha: float = 1.0,
        shrinkage: float = 3.0,
        bins: bins.Setting = 10,
        settle_after: int = 1000,
        max_values: int = 100,
        max_bytes: int = 250_000_000,
        half_life: float | None = None,
    ) -> None:
        super().__init__(alpha, shrinkage, bins, settle_after, max_values, max_bytes, half_life)
        self.parent = checks.scalar(parent, "parent")
        self._gains: dict[Any, float] = {}

    @property
    @locked
    def super_parent(self) -> Any:
        if self.parent is not None:
            return self.parent
        total = self._weights.sum() or 1.0  # gains that differ only by rounding tie, and go by name
        return min(
            self._values.features,
            key=lambda name: (-round(self._gains.get(name, 0.0) / total * 1e9), checks.order(name)),
            default=None,
        )

    @locked
    def contents(self) -> dict[str, Any]:
        return super().contents() | {"Super-parent": self.super_parent}

    def _log_likelihoods(self, features: Fields) -> Floats:
        (names, codes), parent = self._known(features), self.super_parent
        scores: Floats = self._by_parent(codes)[names.index(parent) if parent in names else -1]
        return scores

    def _lesson(self, features: Fields, y: Any, w: float) -> SpodeLesson:
        gains = {}
        if self.parent is None and y in self._columns:
            names, codes = self._known(features)
            joint = np.maximum(self._by_parent(codes) + self._log_prior(), -1e9)
            log_p = joint[:, self._columns[y]] - np.logaddexp.reduce(joint, axis=1)
            log_p = log_p.clip(_WORST, 0)
            gains = dict(zip(names, (log_p[:-1] - log_p[-1]).tolist(), strict=True))
        return SpodeLesson(features, y, w, self._clock.applied, gains)

    def _is_sound(self, lesson: SpodeLesson) -> bool:
        gains = lesson.gains.items()
        return super()._is_sound(lesson) and all(
            name in lesson.features and abs(gain) <= -_WORST for name, gain in gains
        )

    def _add(self, lesson: SpodeLesson, w: float) -> None:
        super()._add(lesson, w)
        self._credit(lesson.gains, w)

    def _subtract(self, lesson: SpodeLesson, w: float) -> None:
        super()._subtract(lesson, w)
        self._credit(lesson.gains, -w)

    def _credit(self, gains: dict[Any, float], w: float) -> None:
        self._gains = {
            name: self._gains.get(name, 0.0) + w * gains.get(name, 0.0)
            for name in self._values.features
        }

    def _rescale(self, factor: float) -> None:
        super()._rescale(factor)
        self._gains = {name: gain * factor for name, gain in self._gains.items()}

    def _merge_counts(self, other: Self, base: Self | None) -> None:
        super()._merge_counts(other, base)
        self._credit(other._gains, 1)
        self._credit({} if base is None else base._gains, -1)

    def _dump_counts(self) -> _Counts:
        gains = sorted(self._gains.items(), key=lambda item: checks.order(item[0]))
        return _Counts(msgspec.Raw(msgspec.msgpack.encode(super()._dump_counts())), gains)

    def _load_counts(self, data: bytes) -> None:
        counts = msgspec.msgpack.decode(data, type=_Counts)
        super()._load_counts(bytes(counts.counts))
        if not all(isinstance(n, checks.Value) and np.isfinite(g) for n, g in counts.gains):
            raise InputError("it holds an impossible score")
        self._credit(dict(counts.gains), 1)
