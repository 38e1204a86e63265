"""A classifier that finds its classes in the labels, and scores prior × likelihood.

A subclass keeps its counts in stores, and says how to count a record and how likely one is.
"""

import abc
import bisect
from collections.abc import Iterator, Mapping
from typing import Any, Protocol, Self

import msgspec
import numpy as np

from streamnb.base import Lesson
from streamnb.errors import InputError
from streamnb.models.classifier import Model, label_named
from streamnb.models.explanation import Explanation
from streamnb.stats import sums
from streamnb.utils import checks
from streamnb.utils.kernel import Floats
from streamnb.utils.locking import locked
from streamnb.wording import brief

MAX_CLASSES = 1000

Prior = str | Mapping[Any, float]


class Store(Protocol):
    """Counts with a column for each class."""

    def insert_class(self, column: int) -> None: ...

    def delete_class(self, column: int) -> None: ...

    def rescale(self, factor: float) -> None: ...

    def dump(self) -> msgspec.Struct:
        """The counts, in an order that does not depend on the lessons' order."""

    def absorb(self, dumped: bytes, columns: list[int], sign: int) -> None:
        """Check an encoded dump, and add or subtract it. Its classes are these `columns` here."""

    def trim(self) -> None:
        """Evict down to the cap."""


class Counts(msgspec.Struct):
    classes: list[Any]
    lessons: list[int]
    weights: bytes
    stores: list[bytes]


class Counting(Model[Any]):
    lesson_type: type[Any] = Lesson
    _stores: list[Store]

    def __init__(
        self, half_life: float | None, prior: Prior = "learned", prior_alpha: float = 0.0
    ) -> None:
        super().__init__(half_life)
        self.prior = _checked_prior(prior)
        self.prior_alpha = checks.number("prior_alpha", prior_alpha)
        self._classes: list[Any] = []  # sorted, so that columns do not depend on the lessons' order
        self._columns: dict[Any, int] = {}
        self._lessons: list[int] = []
        self._weights: Floats = np.zeros(0)

    @property
    @locked
    def classes(self) -> list[Any]:
        return self._classes.copy()

    @property
    @locked
    def class_counts(self) -> dict[Any, float]:
        return dict(zip(self._classes, (self._weights * self._clock.fade).tolist(), strict=True))

    @property
    @locked
    def n_lessons(self) -> int:
        return sum(self._lessons)

    @locked
    def as_class(self, y: object) -> Any:
        if type(y) in (str, bool, int) and y in self._columns:
            return self._classes[self._columns[y]]
        label = checks.scalar(y, "a label")
        if label is None or label == "" or len(str(label)) > 200:
            raise InputError(f"a label must name a class in 1 to 200 characters, got {brief(y)}")
        if isinstance(self.prior, dict) and label not in self.prior:
            raise InputError(f"the class {brief(label)} is not in the given prior")
        return label

    @locked
    def read_label(self, label: object) -> Any:
        if type(label) is str and label in self._columns:
            return label
        known = self.prior if isinstance(self.prior, dict) else self._classes
        return self.as_class(label_named(label, known))

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        w = checks.weight(w)
        at_once = w and not self.half_life and type(y) in (str, bool, int)
        with self._lock:
            column = self._columns.get(y) if at_once else None
            if column is not None and self._count_at_once(x, column, w):
                self._lessons[column] += 1
                self._weights[column] += w
            else:
                self._apply(self._checked_lesson(x, y, w))

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        with self._lock:
            if not self._classes:
                return super().predict_proba_one(x)
            sums.to_posterior(p := self._score_at_once(x), self._prior())
            return dict(zip(self._classes, p.tolist()))  # noqa: B905 (it is slower)

    @locked
    def debug_one(self, x: Any) -> Explanation:
        """Each feature's share of the log-odds of the likeliest class against the next."""
        features = self._features(x)
        if not self._classes:
            return Explanation()
        possible = np.isfinite(self._log_joint(features)).any()  # else the prior stands
        terms = [("(prior)", self._log_prior()), *(self._terms(x) if possible else ())]
        return Explanation.of(self.class_names, self._proba(features), terms)

    def warm_up(self) -> None:
        scratch = self.clone()
        x = {"a": 1.0} if self.reads == "fields" else "a"
        y = next(iter(self.prior)) if isinstance(self.prior, dict) else "a"
        for lesson in list(scratch.predict_learn([x, x], [y, y])[1]):
            scratch.retract(lesson)

    def _count_at_once(self, x: Any, column: int, w: float) -> bool:
        """A shortcut for a record that needs no lesson made of it. Returns whether it took it."""
        return False

    def _score_at_once(self, x: Any) -> Floats:
        """A subclass may skip the checks on a record that it knows to be sound."""
        return self._log_likelihoods(self._features(x))

    @abc.abstractmethod
    def _count(self, features: Any, column: int, w: float, sign: int) -> None:
        """Add a record to a class's counts, or with a `sign` of −1 take it out."""

    @abc.abstractmethod
    def _log_likelihoods(self, features: Any) -> Floats:
        """A new array, which the caller may change."""

    @abc.abstractmethod
    def _terms(self, x: Any) -> Iterator[tuple[str, Floats]]:
        """Named terms that add up to the record's `_log_likelihoods`."""

    def _prior(self) -> Floats:
        """The classes' prior, up to a factor."""
        if self.prior == "learned":
            if self.prior_alpha:
                return self._weights * self._clock.fade + self.prior_alpha
            return self._weights
        if isinstance(self.prior, dict):
            return np.array([self.prior[y] for y in self._classes])
        return np.ones(len(self._classes))

    def _tie_breaker(self) -> Floats:
        """For a model that has no prior: one so faint that it only gives ties to the commoner."""
        faint: Floats = (self._weights * self._clock.fade + 1) ** 1e-11
        return faint

    def _log_prior(self) -> Floats:
        sums.to_posterior(p := np.zeros(len(self._classes)), self._prior())
        with np.errstate(divide="ignore"):
            return np.log(p, out=p)

    def _log_joint(self, features: Any) -> Floats:
        return self._log_prior() + self._log_likelihoods(features)

    def _proba(self, features: Any) -> Floats:
        sums.to_posterior(p := self._log_likelihoods(features), self._prior())
        return p

    def _lesson(self, features: Any, y: Any, w: float) -> Any:
        return Lesson(features, y, w, self._clock.applied)

    def _is_sound(self, lesson: Any) -> bool:
        return isinstance(lesson.label, checks.Value) and self.as_class(lesson.label) is not None

    def _classes_after(self, labels: list[Any]) -> list[Any]:
        return sorted(dict.fromkeys(self._classes + labels), key=checks.order)

    def _check_room(self, records: list[Any], labels: list[Any]) -> None:
        known = len(self._classes)
        limit = max(MAX_CLASSES, known)
        if known + len(labels) > MAX_CLASSES and len(self._classes_after(labels)) > limit:
            raise InputError(f"there are more than {MAX_CLASSES:,} classes: is the label an id?")

    def _add(self, lesson: Any, w: float) -> None:
        column = self._columns.get(lesson.label)
        if column is None:
            column = self._insert_class(lesson.label)
        self._lessons[column] += 1
        self._weights[column] += w
        self._count(lesson.features, column, w, 1)

    def _subtract(self, lesson: Any, w: float) -> None:
        if (column := self._columns.get(lesson.label)) is not None:
            self._count(lesson.features, column, w, -1)
            self._lessons[column] -= 1
            self._weights[column] = sums.absorbed(self._weights[column], np.array(-w))
            self._delete_empty_classes()

    def _rescale(self, factor: float) -> None:
        self._weights *= factor
        for store in self._stores:
            store.rescale(factor)

    def _merge(self, other: Self, base: Self | None) -> None:
        self._check_room([], other.classes)
        self._absorb(Counting._dump_counts(other), 1)
        if base is not None:
            self._absorb(Counting._dump_counts(base), -1)
        self._tidy()

    def _dump_counts(self) -> Any:
        stores = [msgspec.msgpack.encode(store.dump()) for store in self._stores]
        return Counts(self._classes, self._lessons, sums.packed(self._weights), stores)

    def _load_counts(self, data: bytes) -> None:
        counts = msgspec.msgpack.decode(data, type=Counts)
        classes = [self.as_class(y) for y in counts.classes]
        distinct = len(set(classes)) == len(classes) == len(counts.lessons)
        if not distinct or len(counts.stores) != len(self._stores):
            raise InputError("the counts' parts differ in length")
        self._absorb(counts, 1)
        self._tidy()

    def _absorb(self, counts: Counts, sign: int) -> None:
        for y in counts.classes:
            if y not in self._columns:
                self._insert_class(y)
        columns = [self._columns[y] for y in counts.classes]
        weights = sign * sums.unpacked(counts.weights, len(columns))
        self._weights[columns] = sums.absorbed(self._weights[columns], weights)
        for column, n in zip(columns, counts.lessons, strict=True):
            self._lessons[column] += sign * n
        for store, dumped in zip(self._stores, counts.stores, strict=True):
            store.absorb(dumped, columns, sign)

    def _tidy(self) -> None:
        self._delete_empty_classes()
        for store in self._stores:
            store.trim()

    def _insert_class(self, y: Any) -> int:
        column = bisect.bisect(self._classes, checks.order(y), key=checks.order)
        self._classes.insert(column, y)
        self._lessons.insert(column, 0)
        self._weights = np.insert(self._weights, column, 0)
        self._columns = {y: i for i, y in enumerate(self._classes)}
        for store in self._stores:
            store.insert_class(column)
        return column

    def _delete_empty_classes(self) -> None:
        for column in reversed([i for i, n in enumerate(self._lessons) if n <= 0]):
            del self._classes[column], self._lessons[column]
            self._weights = np.delete(self._weights, column)
            self._columns = {y: i for i, y in enumerate(self._classes)}
            for store in self._stores:
                store.delete_class(column)

    @property
    def _multiclass(self) -> bool:
        return True


def _checked_prior(prior: Prior) -> str | dict[Any, float]:
    if isinstance(prior, Mapping) and prior:
        given = checks.fields(prior).items()
        return {y: checks.number(f"the prior of {brief(y)}", p, 1e-300) for y, p in given}
    if isinstance(prior, str) and prior in ("learned", "uniform"):
        return prior
    raise InputError(f"prior must be 'learned', 'uniform' or a dict by class, got {brief(prior)}")
