"""What a classifier of records with named features has learned."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, Self

import msgspec

from streamnb.base import Lesson
from streamnb.features.cells import FieldReader
from streamnb.first_lessons import FirstLessons, merged_by_lessons
from streamnb.models import loop
from streamnb.models.class_counts import ClassCounts
from streamnb.models.labels import Labels
from streamnb.models.loop import NO_ROWS, NOTHING, Job, Loop
from streamnb.stats import bin_index, bins, value_counts
from streamnb.stats.bin_index import BinIndex
from streamnb.stats.classes import Classes
from streamnb.stats.moments import Moments
from streamnb.stats.token_table import Index
from streamnb.stats.value_counts import ValueCounts
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Hashes, inlined, kernel


class Table(ClassCounts):
    """Counts of categories, moments of numbers, or both. With both, a boolean is a category."""

    reader: FieldReader

    def __init__(
        self,
        values: ValueCounts | None,
        moments: Moments | None,
        classes: Classes,
        half_life: float | None,
    ) -> None:
        stores = [store for store in (values, moments) if store is not None]
        super().__init__(FieldReader(only_numbers=values is None), [*stores], classes, half_life)
        self.values, self.moments = values or ValueCounts(1), moments or Moments(1)
        self._has_values, self._has_numbers = values is not None, moments is not None
        self._use_bins(bins.Bins(None))

    @property
    def arrays(self) -> tuple[Any, ...]:
        """The values' counts, the indexes that lead to them, and whatever a subclass adds."""
        return self.values.arrays, (self.values.index.arrays, self._bin_index.arrays)

    @property
    def size(self) -> int:
        return len(self.values.codes) + len(self.moments.features)

    @property
    def fill(self) -> float:
        values, moments = self.values, self.moments
        return max(len(values.codes) / values.cap, len(moments.features) / moments.cap)

    @property
    def features(self) -> dict[Any, list[Any] | None]:
        found: dict[Any, list[Any]] = defaultdict(list)
        for name, value in self.values.codes:
            found[name].append(value)
        found |= {name: found[name] for name in self.moments.features}
        return {name: None if all(map(checks.is_number, v)) else v for name, v in found.items()}

    def contents(self) -> dict[str, Any]:
        categories = {"Categories": self.values.sizes} if self._has_values else {}
        return categories | ({"Numbers": self.moments.names} if self._has_numbers else {})

    def knows(self, x: Fields) -> bool:
        return any(name in self.values.features or name in self.moments.features for name in x)

    def categories(self, x: Fields) -> Fields:
        """The part of a record that is counted as values, with its bins in place of its numbers."""
        if self._has_numbers:
            wanted = self.bins.wanted
            x = {name: v for name, v in x.items() if not checks.is_number(v) or wanted(name)}
        return self.bins.binned(x) if self.bins.fitted else x

    def count(self, features: Fields, column: int, w: float, sign: int) -> None:
        if self._has_values:
            self.values.count(categories := self.categories(features), column, w, sign)
        if self._has_values and self._has_numbers:
            features = {name: v for name, v in features.items() if name not in categories}
        if self._has_numbers:
            self.moments.count(features, column, w, sign)

    def count_at_once(self, x: Any, column: int, w: float) -> bool | None:
        """For a table of one store, and no bins."""
        store = self.values if self._has_values else self.moments
        if (found := store.familiar(x)) is not None:
            store.tally(found, column, w, 1)  # type: ignore[arg-type]
        return found is not None

    def admit(self, features: Fields) -> bool:
        return self.values.admit(features)

    def _use_bins(self, chosen: bins.Bins) -> None:
        self.bins, self._bin_index = chosen, BinIndex(chosen, apart=self._has_numbers)


class _BinnedDump(msgspec.Struct):
    counts: msgspec.Raw
    bins: list[tuple[Any, bins.Fitted]]
    first: list[bytes] | None


class BinnedTable(Table):
    """One that counts numbers in bins. Until it settles, it refits them and counts again.

    `others` is the number of bins for the features that a dict of `setting` does not name.
    """

    lesson_type: type[Lesson] = Lesson

    def __init__(
        self,
        values: ValueCounts,
        moments: Moments | None,
        classes: Classes,
        half_life: float | None,
        setting: bins.Setting,
        others: int | None,
        settle_after: int,
    ) -> None:
        super().__init__(values, moments, classes, half_life)
        self._use_bins(bins.Bins(bins.checked(setting), others))
        self.first = FirstLessons(settle_after, needed=setting is not None)
        self.settings |= {"bins": self.bins.setting, "settle_after": self.first.limit}

    @property
    def choices(self) -> list[Any]:
        return self.first.with_stage(self.bins.choices) if self.bins.learns else []

    def count_at_once(self, x: Any, column: int, w: float) -> bool | None:
        return None

    def add(self, lesson: Any, w: float) -> None:
        if admitted := self.bins.admit(lesson.features):
            self._bin_index.update(admitted)
        super().add(lesson, w)
        if lessons := self.first.add(lesson):
            self._refit(lessons)
        if admitted and len(self.bins.fitted) > 2 * len(self.values.features) + 1000:
            self.bins.keep(self.values.features)
            self._bin_index.rebuild()

    def subtract(self, lesson: Any, w: float) -> None:
        self.first.remove(lesson)
        super().subtract(lesson, w)
        self._bin_index.update(self.bins.release(lesson.features, self.values.codes))
        if not self.classes:
            self._start_afresh()

    def merge(self, other: Self, base: Self | None) -> None:
        if not merged_by_lessons(self, other, base):
            self._merge_sums(other, base)

    def dump(self) -> Any:
        return _BinnedDump(nested(super().dump()), self.bins.dump(), self.first.dump())

    def load(self, data: bytes) -> Iterable[Any]:
        dump = msgspec.msgpack.decode(data, type=_BinnedDump)
        super().load(bytes(dump.counts))
        self.bins.load(dump.bins)
        self._bin_index.rebuild()
        return self.first.load(dump.first, self.lesson_type)

    def _merge_sums(self, other: Self, base: Self | None) -> None:
        united = self.bins.united(other.bins, base.bins if base else None)
        super().merge(other, base)
        self.bins.fitted, self.first.kept = united, None
        self._bin_index.rebuild()

    def _start_afresh(self) -> None:
        self.bins.keep(())
        self._bin_index.rebuild()
        self.first.reopen()

    def _refit(self, lessons: list[Lesson]) -> bool:
        """Returns whether the bins have changed."""
        records, labels = [e.features for e in lessons], [e.label for e in lessons]
        if not (self.bins.fitted and self.bins.fit(records, labels, self.values.cap)):
            return False
        self._bin_index.rebuild()
        self.values.clear()
        self._count_again(lessons, lambda job: _recount(job, self.arrays[:2]), self.values.count)
        self.values.trim()
        return True

    def _count_again(self, lessons: list[Lesson], run: Loop, count: Callable[..., None]) -> None:
        """Count lessons into one store: by its loop, and by its `count` where that stops."""
        labels = Labels([e.label for e in lessons], {}, [e.weight for e in lessons])
        steps = loop.steps_of(labels, self.classes.columns, [e.stamp for e in lessons])
        batch, i = self.reader.checked([e.features for e in lessons]), -1
        work = batch.words, batch.bounds, steps, NO_ROWS
        spare = self.classes.rows.copy(), self.clock.cells.copy()  # these have counted them once
        while (i := run((i + 1, len(lessons), NOTHING, *work, *spare))) < len(lessons):
            x, y, w, stamp = msgspec.structs.astuple(lessons[i])[:4]
            count(self.categories(x), self.classes.columns[y], w * self.clock.gain(stamp), 1)


def nested(dump: msgspec.Struct) -> msgspec.Raw:
    return msgspec.Raw(msgspec.msgpack.encode(dump))


@inlined
def look_up(table: Any, record: Hashes) -> tuple[Index, bool]:
    codes, lacking, _ = bin_index.look_up(table[1][0], table[1][1], record)
    return codes, lacking == 0


@inlined
def tally(table: Any, codes: Index, column: int, w: float, sign: int) -> None:
    value_counts.tally(table[0], codes, column, w, sign)


@kernel
def _recount(job: Job, table: Any) -> int:
    return loop.run(look_up, loop.no_score, tally, job, table, None)
