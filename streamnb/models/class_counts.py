"""What a counting model has learned: its classes, and stores with a column for each."""

import abc
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, Self

import msgspec

from streamnb.base import Counts
from streamnb.errors import InputError
from streamnb.features.batch import Batch, Reader
from streamnb.first_lessons import FirstLessons
from streamnb.stats import sums
from streamnb.stats.classes import LESSONS, WEIGHT, Classes, as_label, count_class
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats


class Store(Protocol):
    """Counts with a column for each class."""

    def add_class(self, n: int) -> None:
        """There are now n classes, and the last is new."""

    def drop_class(self, column: int, n: int) -> None:
        """There are now n classes: the last has taken this column."""

    def rescale(self, factor: float) -> None: ...

    def dump(self, columns: list[int]) -> msgspec.Struct:
        """The counts of these classes, in an order that does not depend on the lessons' order."""

    def absorb(self, dumped: bytes, columns: list[int], sign: int) -> None:
        """Check an encoded dump, and add or subtract it. Its classes are these `columns` here."""

    def trim(self) -> None:
        """Evict down to the cap."""


class Dump(msgspec.Struct):
    classes: list[Any]
    lessons: list[int]
    weights: bytes
    stores: list[bytes]


class ClassCounts(Counts[Any]):
    """`settings` are those of the model's parameters that these counts have checked."""

    def __init__(
        self, reader: Reader, stores: list[Store], classes: Classes, half_life: float | None
    ) -> None:
        super().__init__(half_life)
        self.reader, self.stores, self.classes = reader, stores, classes
        self.first: FirstLessons[Any] = FirstLessons()
        self.settings: dict[str, Any] = {"prior": classes.prior, "prior_alpha": classes.alpha}

    @property
    def n_lessons(self) -> int:
        return int(sum(self.classes.rows[:, LESSONS].tolist()))

    @property
    @abc.abstractmethod
    def size(self) -> int:
        """How many tokens, values and numeric features it holds."""

    @property
    @abc.abstractmethod
    def fill(self) -> float: ...

    @property
    def features(self) -> dict[Any, list[Any] | None]:
        return {}

    @property
    def most_parents(self) -> int:
        """Of one feature, besides the class, that an explanation names."""
        return 0

    @abc.abstractmethod
    def contents(self) -> dict[str, Any]: ...

    @abc.abstractmethod
    def knows(self, x: Fields) -> bool: ...

    @abc.abstractmethod
    def count(self, features: Any, column: int, w: float, sign: int) -> None:
        """Add a record to a class's counts, making room; or with a `sign` of −1 take it out."""

    def count_at_once(self, x: Any, column: int, w: float) -> bool | None:
        """`count` an unchecked record that is all familiar, by a shorter way than the loop's.

        Returns whether it was, or `None` if these counts have no such way.
        """
        return None

    def admit(self, features: Any) -> bool:
        """Make room for a record that is counted next, if that is quick. Returns whether it did."""
        return False

    def check_change(self, before: Mapping[str, Any]) -> None:
        if "prior" in before:
            self.classes.check_prior(self.classes.sorted)

    def check_room(self, records: list[Any], n_classes: int) -> None:
        """Refuse records that would take the stores past a limit that eviction cannot keep."""

    def check_batch(self, batch: Batch, steps: Floats, n_classes: int) -> None:
        """`check_room`, for a batch's labelled records."""

    def add(self, lesson: Any, w: float) -> None:
        column = self.classes.columns.get(lesson.label)
        if column is None:
            column = self._add_class(lesson.label)
        count_class(self.classes.rows, column, float(w))
        self.count(lesson.features, column, float(w), 1)

    def subtract(self, lesson: Any, w: float) -> None:
        if (column := self.classes.columns.get(lesson.label)) is not None:
            self.count(lesson.features, column, w, -1)
            row = self.classes.rows[column]
            row[LESSONS], row[WEIGHT] = row[LESSONS] - 1, sums.plain_plus(row.item(WEIGHT), -w)
            if row[LESSONS] <= 0:
                self._drop_class(column)

    def rescale(self, factor: float) -> None:
        self.classes.rows[:, WEIGHT] *= factor
        for store in self.stores:
            store.rescale(factor)

    def merge(self, other: Self, base: Self | None) -> None:
        self._absorb(ClassCounts.dump(other), 1)
        if base is not None:
            self._absorb(ClassCounts.dump(base), -1)
        self._tidy()

    def dump(self) -> Any:
        order = self.classes.order
        stores = [msgspec.msgpack.encode(store.dump(order)) for store in self.stores]
        lessons, weights = self.classes.rows[order][:, [LESSONS, WEIGHT]].T
        return Dump(self.classes.sorted, list(map(int, lessons)), sums.packed(weights), stores)

    def load(self, data: bytes) -> Iterable[Any]:
        dump = msgspec.msgpack.decode(data, type=Dump)
        distinct = len({*map(as_label, dump.classes)}) == len(dump.classes)
        if not distinct or len(dump.lessons) != len(dump.classes):
            raise InputError("its classes are not distinct, each with a count")
        if len(dump.stores) != len(self.stores):
            raise InputError("the counts' parts differ in length")
        self._absorb(dump, 1)
        self._tidy()
        return ()

    def _absorb(self, dump: Dump, sign: int) -> None:
        known = self.classes.columns
        columns = [known[y] if y in known else self._add_class(y) for y in dump.classes]
        rows, weights = self.classes.rows, sign * sums.unpacked(dump.weights, len(columns))
        rows[columns, WEIGHT] = sums.absorbed(rows[columns, WEIGHT], weights)
        rows[columns, LESSONS] += [float(sign * n) for n in dump.lessons]
        for store, dumped in zip(self.stores, dump.stores, strict=True):
            store.absorb(dumped, columns, sign)

    def _tidy(self) -> None:
        for column in reversed(range(len(self.classes))):
            if self.classes.rows[column, LESSONS] <= 0:
                self._drop_class(column)
        for store in self.stores:
            store.trim()

    def _add_class(self, y: Any) -> int:
        column = self.classes.add(y)
        for store in self.stores:
            store.add_class(len(self.classes))
        return column

    def _drop_class(self, column: int) -> None:
        self.classes.drop(column)
        for store in self.stores:
            store.drop_class(column, len(self.classes))
