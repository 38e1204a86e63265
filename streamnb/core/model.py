"""The lesson contract: a model is a sum of lessons.

A lesson is what one labelled record adds to the counts. Whatever it took from the model when it
was made travels inside it, so lessons commute. Undo, merge, label correction, crash recovery and
scale-out all rest on that.
"""

import abc
import hashlib
import os
from collections.abc import Iterable, Iterator
from numbers import Real
from typing import Any, ClassVar, Generic, Self, TypeVar

import msgspec
from river import base

from streamnb.core import modelfile
from streamnb.core.atomic import replacing
from streamnb.core.kernel import Floats
from streamnb.errors import InputError, brief

MAX_WEIGHT = 1e100  # products and sums of such weights stay far inside a float's range


class Lesson(msgspec.Struct, frozen=True, array_like=True):
    """Plain data: a record as the model reads it, its label and its weight."""

    features: Any
    label: Any
    weight: float


L = TypeVar("L", bound=Lesson)


class Model(base.Classifier, Generic[L]):
    """A River classifier whose learning can be undone, merged, and sent to another process."""

    kind: ClassVar[str]
    """The model's name in files and on the command line."""

    features_version: ClassVar[str]
    """Names the way that records become features. Counts made in another way do not fit."""

    lesson_type: type[L]

    @property
    @abc.abstractmethod
    def classes(self) -> list[Any]:
        """The classes, in the order of the columns of `predict_learn_many`."""

    @property
    @abc.abstractmethod
    def class_counts(self) -> dict[Any, float]:
        """The weight of the lessons held for each class that has any."""

    @property
    @abc.abstractmethod
    def n_lessons(self) -> int:
        """How many lessons the model holds: those applied, less those retracted."""

    @property
    @abc.abstractmethod
    def fill(self) -> float:
        """How near the model is to its memory cap, from 0 to 1."""

    @abc.abstractmethod
    def warm_up(self) -> None:
        """Compile or load the kernels now, which can take seconds. Changes nothing."""

    @abc.abstractmethod
    def as_class(self, y: object) -> Any:
        """The class that the label `y` stands for. Raises `InputError` if there is none."""

    def class_name(self, y: Any) -> str:
        """How a class is written in predictions."""
        return str(y)

    @abc.abstractmethod
    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        """The same as `apply(lesson(x, y, w))`."""

    @abc.abstractmethod
    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        """Each class's probability, or `{}` while the model holds no lesson."""

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        """The most probable class, or `None` while the model holds no lesson."""
        return super().predict_one(x, **kwargs)

    def lesson(self, x: Any, y: Any, w: float = 1.0) -> L:
        """What this record would add to the counts. Changes nothing."""
        return self._lesson(self._features(x), self.as_class(y), checked_weight(w))

    def relabel(self, lesson: L, y: Any) -> L:
        """A fresh lesson on the same record as `lesson`, with another label. Changes nothing."""
        return self._lesson(lesson.features, self.as_class(y), lesson.weight)

    @abc.abstractmethod
    def apply(self, lesson: L) -> None:
        """Add a lesson: the posterior becomes the next prior."""

    @abc.abstractmethod
    def retract(self, lesson: L) -> None:
        """Undo `apply`. Skips what a cap has evicted, and takes no count below zero."""

    def merge(self, other: Self, base: Self | None = None) -> None:
        """Add another model's counts. If both grew from one model, pass that one as `base`."""
        for model in [other] if base is None else [other, base]:
            if not isinstance(model, Model) or model.recipe != self.recipe:
                found = model.recipe if isinstance(model, Model) else brief(model)
                raise InputError(f"cannot merge {found} into {self.recipe}")
        self._merge(other, base)

    def predict_learn_many(self, xs: Iterable[Any], ys: Iterable[Any] | None = None) -> Floats:
        """Score each record and then learn it, in order. A label of `None` only scores.

        Returns a row of probabilities for each record, with a column for each of `classes`.
        A row is uniform if the model held no lesson. If any record is bad, none is learned.
        """
        return self.study(xs, ys)[0]

    def study(
        self, xs: Iterable[Any], ys: Iterable[Any] | None = None
    ) -> tuple[Floats, Iterator[L]]:
        """`predict_learn_many`, which also hands out the lessons that it applied."""
        if isinstance(xs, str | dict):
            raise InputError("expected a sequence of records, got a single record")
        records = list(xs)
        labels = [None] * len(records) if ys is None else list(ys)
        if len(records) != len(labels):
            raise InputError(f"got {len(records)} records but {len(labels)} labels")
        return self._study(records, [None if y is None else self.as_class(y) for y in labels])

    @property
    def recipe(self) -> modelfile.Recipe:
        return modelfile.Recipe(self.kind, self._get_params(), self.features_version)

    def to_bytes(self) -> bytes:
        """The bytes of the model's file. Equal counts give equal bytes."""
        counts = msgspec.msgpack.encode(self._dump_counts())
        return modelfile.pack(modelfile.Contents(self.recipe, counts))

    def digest(self) -> str:
        """A SHA-256 of the counts."""
        return hashlib.sha256(msgspec.msgpack.encode(self._dump_counts())).hexdigest()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file, atomically. `streamnb.load` reads it."""
        with replacing(path) as file:
            file.write(self.to_bytes())

    @abc.abstractmethod
    def _features(self, x: Any) -> Any:
        """Check a record, and return the plain data that a lesson keeps of it."""

    @abc.abstractmethod
    def _lesson(self, features: Any, y: Any, w: float) -> L: ...

    @abc.abstractmethod
    def _study(self, xs: list[Any], ys: list[Any]) -> tuple[Floats, Iterator[L]]: ...

    @abc.abstractmethod
    def _merge(self, other: Self, base: Self | None) -> None: ...

    @abc.abstractmethod
    def _dump_counts(self) -> msgspec.Struct: ...

    @abc.abstractmethod
    def _load_counts(self, data: bytes) -> None:
        """Fill an empty model from a file's counts, after checking them."""


AnyModel = Model[Any]


def checked_weight(w: object) -> float:
    if isinstance(w, float | Real) and 0 <= w <= MAX_WEIGHT:  # type: ignore[operator]
        return float(w)
    raise InputError(f"a weight must be a number from 0 to {MAX_WEIGHT:g}, got {brief(w)}")
