"""The lesson contract: a model is a sum of lessons.

A lesson is what one record adds to the counts. Whatever it took from the model when it was made
travels inside it, so lessons commute. Undo, merge, label correction, crash recovery and scale-out
all rest on that.

A `Learner` checks what users give it and holds the lock. Its `Counts` do the arithmetic.
"""

import abc
import copy
import hashlib
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Generic, Self, TypeVar

import msgspec

from streamnb.errors import InputError
from streamnb.persistence import modelfile
from streamnb.persistence.atomic import replacing
from streamnb.stats.clock import Clock
from streamnb.utils import checks
from streamnb.utils.locking import Guarded, all_locked, locked
from streamnb.wording import brief


class Lesson(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Plain data: a record as the model reads it, its label, its weight and its clock stamp."""

    features: Any
    label: Any
    weight: float
    stamp: int


L = TypeVar("L", bound=Lesson)


class Counts(abc.ABC, Generic[L]):
    """All that a model has learned. It takes no lock, and expects lessons that are sound."""

    def __init__(self, half_life: float | None) -> None:
        self.clock = Clock(half_life)

    @property
    @abc.abstractmethod
    def n_lessons(self) -> int: ...

    @property
    def file_version(self) -> int:
        """The oldest that can hold these counts. Journals record digests, which must not change."""
        return 1

    @property
    def choices(self) -> list[Any]:
        """What was chosen by the lessons' order, as plain data in an order of its own."""
        return []

    def check_change(self, before: Mapping[str, Any]) -> None:
        """Refuse new settings that these counts cannot be made to fit, given their old values."""

    def apply(self, lesson: L) -> None:
        w = lesson.weight
        if w and self.clock.half_life:
            gain, factor = self.clock.tick(lesson.stamp)
            if factor != 1:
                self.rescale(factor)
            w *= gain
        if lesson.weight:
            self.add(lesson, w)

    @abc.abstractmethod
    def add(self, lesson: L, w: float) -> None:
        """Count a lesson. `w` is its weight as stored: times the clock's gain."""

    @abc.abstractmethod
    def subtract(self, lesson: L, w: float) -> None: ...

    @abc.abstractmethod
    def rescale(self, factor: float) -> None:
        """Multiply every stored weight by a power of two."""

    @abc.abstractmethod
    def merge(self, other: Self, base: Self | None) -> None: ...

    @abc.abstractmethod
    def dump(self) -> msgspec.Struct:
        """The counts, in an order that does not depend on the lessons' order."""

    @abc.abstractmethod
    def load(self, data: bytes) -> Iterable[L]:
        """Fill empty counts from an encoded dump, after checking it.

        Returns any lessons that it holds whole, which the caller must check.
        """


class Learner(Guarded, abc.ABC, Generic[L]):
    """Something whose learning can be undone, merged, saved, and sent to another process."""

    kind: ClassVar[str]
    """The model's name in files and on the command line."""

    features_version: ClassVar[str] = "values-1"
    """Names the way that records become features. Counts made in another way do not fit."""

    fixed: ClassVar[frozenset[str]] = frozenset({"half_life"})
    """The settings that say what the counts mean. The others may change at any time."""

    lesson_type: type[L]
    _counts: Counts[L]

    def __init__(self, counts: Counts[L]) -> None:
        self._set_lock()
        self._counts, self.half_life = counts, counts.clock.half_life

    @property
    def counts(self) -> Counts[L]:
        """The model's counts, for other models to work with. Hold `lock` while using them."""
        return self._counts

    @property
    @locked
    def n_lessons(self) -> int:
        """How many lessons the model holds: those applied, less those retracted."""
        return self._counts.n_lessons

    @property
    @locked
    def decisions(self) -> bytes:
        """A digest of the bins and structure that the lessons' order chose, or `b""` if none.

        Models with equal decisions and the same lessons are alike, but for what a cap evicted.
        """
        choices = self._counts.choices
        return hashlib.sha256(msgspec.msgpack.encode(choices)).digest()[:16] if choices else b""

    @property
    @abc.abstractmethod
    def recipe(self) -> modelfile.Recipe:
        """What it takes to make this model again, without its counts."""

    @property
    @abc.abstractmethod
    def settings(self) -> dict[str, Any]:
        """Every setting, as plain data, whether or not the recipe names it."""

    @property
    def defaults(self) -> dict[str, Any]:
        """The default value of each of `settings` that has one."""
        return self.from_settings({}).settings

    @property
    def adjustable(self) -> frozenset[str]:
        """The settings that may change on a model that holds lessons."""
        return frozenset(self.settings) - self.fixed

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        """Return a model that has learned nothing, from a dict of `settings` by name."""
        return cls(**settings)

    def emptied(self, changes: Mapping[str, Any]) -> Self:
        """Return a model that has learned nothing, with a dict of `changes` to its settings."""
        return self.from_settings({**self.settings, **changes})

    @locked
    def apply(self, lesson: L) -> None:
        """Learn a `lesson` that this model, or one with the same settings, has made."""
        self._check(lesson)
        self._counts.apply(lesson)

    @locked
    def apply_many(self, lessons: Iterable[L]) -> None:
        """Apply each of `lessons`, in order. If any is bad, none is applied."""
        lessons = list(lessons)
        if not self._apply_by_column(lessons):
            for lesson in lessons:
                self._check(lesson)
            for lesson in lessons:
                self._counts.apply(lesson)

    @locked
    def retract(self, lesson: L) -> None:
        """Undo `apply` for this `lesson`.

        Whatever a cap has evicted since is skipped, and no count goes below zero.
        """
        self._check(lesson)
        counts = self._counts
        if lesson.weight and counts.n_lessons:
            counts.subtract(lesson, lesson.weight * counts.clock.gain(lesson.stamp))

    def merge(self, other: Self, base: Self | None = None) -> None:
        """Add what another model has learned to this one.

        Parameters
        ----------
        other
            A model with the same settings. It does not change.
        base
            If both grew from one model, pass that one, so that its lessons count only once.
        """
        with all_locked(self, other, base):
            self._check_mergeable(other, base)
            other = copy.deepcopy(self) if other is self else other
            base = copy.deepcopy(self) if base is self else base
            self._counts.merge(other.counts, base.counts if base else None)

    @locked
    def to_bytes(self) -> bytes:
        """Return the bytes of the model's file. Equal counts give equal bytes."""
        clock, counts = self._counts.clock, msgspec.msgpack.encode(self._counts.dump())
        contents = modelfile.Contents(self.recipe, clock.applied, clock.now, counts)
        return modelfile.pack(contents, self._counts.file_version)

    @locked
    def restore(self, contents: modelfile.Contents) -> None:
        """Fill a model that has learned nothing from the `contents` of a file."""
        self._counts.clock = Clock(self.half_life, contents.applied, contents.now)
        for lesson in self._counts.load(contents.counts):
            self._check(lesson)

    def digest(self) -> str:
        """Return the SHA-256 of `to_bytes`, in hexadecimal."""
        return hashlib.sha256(self.to_bytes()).hexdigest()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to the file at `path`, which `streamnb.load` can read.

        A reader sees either the old file or the whole of the new one.
        """
        with replacing(path) as file:
            file.write(self.to_bytes())
            warn_of_subclasses(self)

    def _check(self, lesson: L) -> None:
        """A lesson may come from anywhere, and kernels check no bounds."""
        if type(lesson) is not self.lesson_type or not self._is_sound(lesson):
            raise InputError(f"expected a lesson of the {self.kind} model, got {brief(lesson)}")
        checks.weight(lesson.weight)
        checks.stamp(lesson.stamp)

    def _check_mergeable(self, other: Self, base: Self | None) -> None:
        for model in [other] if base is None else [other, base]:
            if not isinstance(model, Learner) or model.recipe != self.recipe:
                found = model.recipe if isinstance(model, Learner) else brief(model)
                raise InputError(f"cannot merge {found} into {self.recipe}: their settings differ")
        if self.half_life:
            raise InputError("cannot merge models with a half_life: their clocks are not the same")
        if base is not None and base.n_lessons > other.n_lessons + self.n_lessons:
            raise InputError("cannot merge: the base holds more lessons than both models together")

    def _apply_by_column(self, lessons: list[L]) -> bool:
        """Check and apply them all in kernels. If any is odd, change nothing and return false."""
        return False

    @abc.abstractmethod
    def _is_sound(self, lesson: L) -> bool: ...


def warn_of_subclasses(*models: object) -> None:
    """For `save`. A file names only streamnb's own classes, since opening one runs no code."""
    for saved in map(type, models):
        ours = next(each for each in saved.__mro__ if each.__module__.startswith("streamnb."))
        if ours is not saved:
            warnings.warn(
                f"a model file cannot hold the subclass {saved.__name__}: streamnb.load knows only "
                f"{ours.__name__} and its settings. To keep the subclass, use pickle",
                stacklevel=3,
            )
