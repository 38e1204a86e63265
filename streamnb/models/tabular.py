"""Classifiers of records that have named features."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Self

import msgspec

from streamnb.base import Lesson
from streamnb.first_lessons import FirstLessons, merged_by_lessons
from streamnb.models.counting import Counting, Counts
from streamnb.stats import bins
from streamnb.stats.moments import Moments
from streamnb.stats.value_counts import ValueCounts
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats
from streamnb.utils.locking import locked


class Tabular(Counting):
    """`None` and NaN are missing values: they are skipped, in learning and in predicting."""

    reads = "fields"

    @property
    @locked
    def features(self) -> dict[Any, list[Any] | None]:
        found: dict[Any, list[Any]] = defaultdict(list)
        for store in self._stores:
            if isinstance(store, Moments):
                found |= {name: found[name] for name in store.features}
            elif isinstance(store, ValueCounts):
                for name, value in store.codes:
                    found[name].append(value)
        return {name: None if all(map(checks.is_number, v)) else v for name, v in found.items()}

    @locked
    def knows(self, x: Fields) -> bool:
        stores = (s for s in self._stores if isinstance(s, ValueCounts | Moments))
        return any(name in store.features for store in stores for name in x)

    def _features(self, x: Any) -> Fields:
        return checks.fields(x)

    def _is_sound(self, lesson: Any) -> bool:
        return super()._is_sound(lesson) and self._features(lesson.features) == lesson.features

    def _terms(self, x: Any) -> Iterator[tuple[str, Floats]]:
        """This suits a model in which each feature adds a term of its own."""
        for name, value in self._features(x).items():
            yield term_name(name, value), self._log_likelihoods({name: value})


class _BinnedCounts(msgspec.Struct):
    counts: msgspec.Raw
    bins: list[tuple[Any, bins.Fitted]]
    first: list[bytes] | None


class Binned(Tabular):
    """One that counts numbers in bins. Until it settles, it refits them and counts again."""

    _values: ValueCounts

    def _use_bins(self, setting: bins.Setting, others: int | None, settle_after: int) -> None:
        self.bins = bins.checked(setting)
        self._bins = bins.Bins(self.bins, others)
        self._first: FirstLessons[Lesson] = FirstLessons(settle_after)
        self.settle_after = self._first.limit
        self._first.reopen(needed=self.bins is not None)

    def _add(self, lesson: Any, w: float) -> None:
        self._bins.admit(lesson.features)
        super()._add(lesson, w)
        if lessons := self._first.add(lesson):
            self._refit(lessons)
        if len(self._bins.fitted) > 2 * len(self._values.features) + 1000:
            self._bins.keep(self._values.features)

    def _subtract(self, lesson: Any, w: float) -> None:
        self._first.remove(lesson)
        super()._subtract(lesson, w)
        self._bins.release(lesson.features, self._values.codes)
        if not self._classes:
            self._start_afresh()

    def _start_afresh(self) -> None:
        self._bins.keep(())
        self._first.reopen()

    def _refit(self, lessons: list[Lesson]) -> None:
        if self._bins.fit(lesson.features for lesson in lessons):
            self._values.clear()
            for x, column, w in self._again(lessons):
                self._values.count(x, column, w, 1)

    def _again(self, lessons: list[Lesson]) -> Iterator[tuple[Fields, int, float]]:
        for lesson in lessons:
            if (column := self._columns.get(lesson.label)) is not None:
                w = lesson.weight * self._clock.gain(lesson.stamp)
                yield self._categories(lesson.features), column, w

    def _categories(self, x: Fields) -> Fields:
        return self._bins.binned(x)

    def _merge(self, other: Self, base: Self | None) -> None:
        self._check_room([], other.classes)  # before either way of merging changes anything
        if not merged_by_lessons(self, other, base):
            self._merge_counts(other, base)

    def _merge_counts(self, other: Self, base: Self | None) -> None:
        united = self._bins.united(other._bins, base._bins if base else None)
        super()._merge(other, base)
        self._bins.fitted, self._first.kept = united, None

    def _dump_counts(self) -> Any:
        counts: Counts = super()._dump_counts()
        raw = msgspec.Raw(msgspec.msgpack.encode(counts))
        return _BinnedCounts(raw, self._bins.dump(), self._first.dump())

    def _load_counts(self, data: bytes) -> None:
        counts = msgspec.msgpack.decode(data, type=_BinnedCounts)
        super()._load_counts(bytes(counts.counts))
        self._bins.load(counts.bins)
        for lesson in self._first.load(counts.first, self.lesson_type):
            self._check(lesson)


def term_name(name: Any, value: Any) -> str:
    return f"{name} = {checks.spelled(value)}"
