"""The lesson contract: a model is a sum of lessons.

A lesson is what one record adds to the counts. Whatever it took from the model when it was made
travels inside it, so lessons commute. Undo, merge, label correction, crash recovery and scale-out
all rest on that.
"""

import abc
import copy
import hashlib
import os
from collections.abc import Iterable
from typing import Any, ClassVar, Generic, Self, TypeVar

import msgspec

from streamnb.errors import InputError
from streamnb.persistence import modelfile
from streamnb.persistence.atomic import replacing
from streamnb.stats.clock import Clock
from streamnb.utils import checks
from streamnb.utils.locking import Guarded, all_locked, locked
from streamnb.wording import brief


class Lesson(msgspec.Struct, frozen=True, array_like=True):
    """Plain data: a record as the model reads it, its label, its weight and its clock stamp."""

    features: Any
    label: Any
    weight: float
    stamp: int


L = TypeVar("L", bound=Lesson)


class Learner(Guarded, abc.ABC, Generic[L]):
    """Something whose learning can be undone, merged, saved, and sent to another process."""

    kind: ClassVar[str]
    """The model's name in files and on the command line."""

    features_version: ClassVar[str] = "values-1"
    """Names the way that records become features. Counts made in another way do not fit."""

    lesson_type: type[L]

    def __init__(self, half_life: float | None) -> None:
        self._set_lock()
        self._clock = Clock(half_life)
        self.half_life = self._clock.half_life

    @property
    @abc.abstractmethod
    def n_lessons(self) -> int:
        """How many lessons the model holds: those applied, less those retracted."""

    @property
    @abc.abstractmethod
    def recipe(self) -> modelfile.Recipe:
        """How to make this model again, without its counts."""

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        return cls(**settings)

    @locked
    def apply(self, lesson: L) -> None:
        """Add a lesson: the posterior becomes the next prior."""
        self._check(lesson)
        self._apply(lesson)

    @locked
    def apply_many(self, lessons: Iterable[L]) -> None:
        """`apply` for each lesson, in order. If any is bad, none is applied."""
        lessons = list(lessons)
        for lesson in lessons:
            self._check(lesson)
        for lesson in lessons:
            self._apply(lesson)

    @locked
    def retract(self, lesson: L) -> None:
        """Undo `apply`. Skips what a cap has evicted, and takes no count below zero."""
        self._check(lesson)
        if lesson.weight and self.n_lessons:
            self._subtract(lesson, lesson.weight * self._clock.gain(lesson.stamp))

    def merge(self, other: Self, base: Self | None = None) -> None:
        """Add another model's counts. If both grew from one model, pass that one as `base`."""
        with all_locked(self, other, base):
            self._check_mergeable(other, base)
            self._merge(*(copy.deepcopy(m) if m is self else m for m in (other, base)))  # type: ignore[arg-type]

    @locked
    def to_bytes(self) -> bytes:
        """The bytes of the model's file. Equal counts give equal bytes."""
        clock, counts = self._clock, msgspec.msgpack.encode(self._dump_counts())
        contents = modelfile.Contents(self.recipe, clock.applied, clock.now, counts)
        return modelfile.pack(contents, self._file_version())

    def digest(self) -> str:
        return hashlib.sha256(self.to_bytes()).hexdigest()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file, atomically. `streamnb.load` reads it."""
        with replacing(path) as file:
            file.write(self.to_bytes())

    def _file_version(self) -> int:
        """The oldest that can hold these counts. Journals record digests, which must not change."""
        return 1

    def _restore(self, contents: modelfile.Contents) -> None:
        self._clock = Clock(self.half_life, contents.applied, contents.now)
        self._load_counts(contents.counts)

    def _apply(self, lesson: L) -> None:
        """`apply`, for a lesson that this model has just made."""
        w = lesson.weight
        if w and self.half_life:
            if (factor := self._clock.tick(lesson.stamp)) != 1:
                self._rescale(factor)
            w *= self._clock.gain(lesson.stamp)
        if lesson.weight:
            self._add(lesson, w)

    def _check(self, lesson: L) -> None:
        """A lesson may come from anywhere, and kernels check no bounds."""
        if type(lesson) is not self.lesson_type or not self._is_sound(lesson):
            raise InputError(f"expected a lesson of the {self.kind} model, got {brief(lesson)}")
        checks.weight(lesson.weight)
        if type(lesson.stamp) is not int or not 0 <= lesson.stamp < 2**53:
            raise InputError(f"a lesson's stamp must be a count, got {brief(lesson.stamp)}")

    def _check_mergeable(self, other: Self, base: Self | None) -> None:
        for model in [other] if base is None else [other, base]:
            if not isinstance(model, Learner) or model.recipe != self.recipe:
                found = model.recipe if isinstance(model, Learner) else brief(model)
                raise InputError(f"cannot merge {found} into {self.recipe}: their settings differ")
        if self.half_life:
            raise InputError("cannot merge models with a half_life: their clocks are not the same")
        if base is not None and base.n_lessons > other.n_lessons + self.n_lessons:
            raise InputError("cannot merge: the base holds more lessons than both models together")

    @abc.abstractmethod
    def _is_sound(self, lesson: L) -> bool: ...

    @abc.abstractmethod
    def _add(self, lesson: L, w: float) -> None:
        """Count a lesson. `w` is its weight as stored: times the clock's gain."""

    @abc.abstractmethod
    def _subtract(self, lesson: L, w: float) -> None: ...

    @abc.abstractmethod
    def _rescale(self, factor: float) -> None:
        """Multiply every stored weight by a power of two."""

    @abc.abstractmethod
    def _merge(self, other: Self, base: Self | None) -> None: ...

    @abc.abstractmethod
    def _dump_counts(self) -> msgspec.Struct: ...

    @abc.abstractmethod
    def _load_counts(self, data: bytes) -> None:
        """Fill an empty model from a file's counts, after checking them."""
