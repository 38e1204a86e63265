"""What `SPODE` has learned: pairs, and how much each feature would have gained as the parent."""

from collections.abc import Iterable, Mapping
from itertools import repeat
from typing import Any, Self

import msgspec
import numpy as np

from streamnb.base import Lesson
from streamnb.errors import InputError
from streamnb.models.semi_naive.information import RESOLUTION
from streamnb.models.semi_naive.pairs import Pairs
from streamnb.models.tabular import nested
from streamnb.stats.sums import grown
from streamnb.stats.token_table import Index
from streamnb.stats.value_counts import FEATURE, RankedCounts
from streamnb.utils import checks
from streamnb.utils.kernel import Floats, inner, lean

WORST = -14.0  # the least log-probability that one record counts for: about one in a million


class SpodeLesson(Lesson, frozen=True):
    """With each feature as the parent, how much likelier the label was than by naive Bayes."""

    gains: dict[Any, float]

    @property
    def has_sound_gains(self) -> bool:
        gains, features = self.gains, self.features
        named = type(gains) is type(features) is dict and gains.keys() <= features.keys()
        numbers = named and {*map(type, gains.values())} <= {float, int}
        return numbers and all(WORST <= gain <= -WORST for gain in gains.values())


class _Dump(msgspec.Struct):
    counts: msgspec.Raw
    gains: list[tuple[Any, float]]


class _CreditedCounts(RankedCounts):
    """Pair counts with a sum of gains by each feature's code."""

    def clear(self) -> None:
        super().clear()
        self.gains: Floats = np.zeros(1)

    @property
    def gains_by_name(self) -> dict[Any, float]:
        return {name: self.gains.item(self.features[name]) for name in self.sizes}

    def credit(self, gains: Mapping[Any, float], w: float) -> None:
        codes = np.fromiter(map(self.features.get, gains, repeat(0)), np.int64, len(gains))
        self.gains[codes] += w * np.fromiter(gains.values(), np.float64, len(gains))
        self.gains[0] = 0.0  # where those of unknown features went

    def rescale(self, factor: float) -> None:
        super().rescale(factor)
        self.gains *= factor

    def _grow(self, more: int) -> None:
        super()._grow(more)
        self.gains = grown(self.gains, more)

    def _remove(self, items: list[tuple[Any, Any]]) -> None:
        super()._remove(items)
        self.gains[self.about[:, FEATURE] == 0] = 0.0


class CreditedPairs(Pairs):
    store = _CreditedCounts
    lesson_type = SpodeLesson
    values: _CreditedCounts

    @property
    def arrays(self) -> tuple[Any, ...]:
        return *super().arrays, self.values.gains

    @property
    def best_feature(self) -> Any:
        code = best(self.values.gains, self.values.ranked, self.classes.total)
        return next((name for name, own in self.values.features.items() if own == code), None)

    def add(self, lesson: SpodeLesson, w: float) -> None:
        super().add(lesson, w)
        self.values.credit(lesson.gains, w)

    def subtract(self, lesson: SpodeLesson, w: float) -> None:
        super().subtract(lesson, w)
        self.values.credit(lesson.gains, -w)

    def dump(self) -> Any:
        return _Dump(nested(super().dump()), list(self.values.gains_by_name.items()))

    def load(self, data: bytes) -> Iterable[Any]:
        dump = msgspec.msgpack.decode(data, type=_Dump)
        if not all(isinstance(n, checks.Value) and np.isfinite(g) for n, g in dump.gains):
            raise InputError("it holds an impossible score")
        lessons = super().load(bytes(dump.counts))
        self.values.credit(dict(dump.gains), 1)
        return lessons

    def _refit(self, lessons: list[Lesson]) -> bool:
        gains = self.values.gains_by_name
        if changed := super()._refit(lessons):
            self.values.credit(gains, 1)
        return changed

    def _merge_sums(self, other: Self, base: Self | None) -> None:
        super()._merge_sums(other, base)
        self.values.credit(other.values.gains_by_name, 1)
        self.values.credit({} if base is None else base.values.gains_by_name, -1)


@lean
def best(gains: Floats, ranked: Index, total: float) -> int:
    """The code of the feature with the most gain. Those that differ only by rounding go by name."""
    chosen, most = 0, -np.inf
    for feature in ranked:
        gain = np.rint(gains[feature] / (total or 1.0) * RESOLUTION)
        if gain > most:
            chosen, most = feature, gain
    return int(chosen)


@inner
def credit(table: Any, codes: Index, w: float, notes: Floats) -> None:
    for i, code in enumerate(codes):
        if not np.isnan(notes[i]):
            table[3][table[0][0][code, FEATURE]] += w * notes[i]
