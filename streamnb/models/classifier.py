"""A classifier on the lesson contract, with River's verbs for one record and for mini-batches."""

import abc
import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from river import base

from streamnb.base import L, Learner
from streamnb.errors import InputError
from streamnb.models.explanation import Explanation, Reason
from streamnb.models.labels import Labels
from streamnb.persistence import modelfile
from streamnb.utils import checks, frames
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats
from streamnb.utils.locking import locked


class Model(Learner[L], base.Classifier):
    reads: Literal["text", "fields", "either"]
    """What a record is to this model: a message's text, or features by name."""

    label_field = "label"
    """Where a stream's records keep the label, unless the user says otherwise."""

    has_reporters = False
    """Whether it heeds who gave a label. A model that believes every label does not."""

    is_in_river = False
    """Whether River has a class of this name, whose ways it keeps."""

    explains_as_it_learns = False
    """Whether `predict_learn_why` takes labels before the last record's."""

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
    def fill(self) -> float:
        """How near the model is to its memory cap, from 0 to 1."""

    @property
    def can_predict(self) -> bool:
        return self.n_lessons > 0

    @property
    def variables(self) -> set[str] | None:
        """The features' names, if the model reads no others."""
        return None

    @property
    def features(self) -> dict[Any, list[Any] | None]:
        """The features that it knows by name: each one's categories, or `None` if numeric."""
        return {}

    @property
    def n_silent(self) -> int:
        """How many of its lessons were learned from silence, and not from a label."""
        return 0

    def trusts(self, reporter: str | None) -> bool:
        """Whether this reporter's labels outrank those of others."""
        return False

    @property
    def facts(self) -> tuple[str, ...]:
        """The fields that a model of text reads beside the text."""
        return ()

    def knows(self, x: Fields) -> bool:
        """Whether the model has ever met any of these features."""
        return False

    def check_teachable(self, xs: Sequence[Any], ys: Sequence[Any]) -> None:
        """For a stream: raise `InputError` for a labelled record that the model would pass over."""

    @property
    def largest_lesson(self) -> int:
        """In bytes, for a record within a stream's limits."""
        return 65_000

    @property
    def settings(self) -> dict[str, Any]:
        return copy.deepcopy(self._get_params())

    @property
    def recipe(self) -> modelfile.Recipe:
        return modelfile.Recipe(self.kind, self._get_params(), self.features_version)

    @abc.abstractmethod
    def contents(self) -> dict[str, Any]:
        """What the model holds besides its classes, as plain data under headings."""

    @abc.abstractmethod
    def warm_up(self) -> None:
        """Compile or load the kernels now, which can take seconds. Changes nothing."""

    @abc.abstractmethod
    def as_class(self, y: object) -> Any:
        """The class that the label `y` stands for. Raises `InputError` if there is none."""

    def class_name(self, y: Any) -> str:
        """How a class is written in predictions."""
        return checks.spelled(y)

    @property
    @locked
    def class_names(self) -> list[str]:
        return list(map(self.class_name, self.classes))

    @property
    @locked
    def classes_(self) -> list[Any]:
        """River's name for `classes`."""
        return self.classes

    @locked
    def p_class(self, c: Any) -> float:
        """The class's share of `class_counts`."""
        counts = self.class_counts
        return counts.get(c, 0.0) / (sum(counts.values()) or 1)

    @locked
    def p_class_many(self) -> Any:
        """A pandas frame of one row, with each class's `p_class`."""
        from river.utils.pandas import import_pandas

        return import_pandas().DataFrame([{y: self.p_class(y) for y in self.class_counts}])

    def read_label(self, label: object) -> Any:
        """The class for a label from a file or a topic, where 1 and "1" are one label."""
        return self.as_class(label)

    @locked
    def lesson(self, x: Any, y: Any, w: float = 1.0, reporter: Any = None) -> L:
        """What this record would add to the counts. Changes nothing."""
        return self._checked_lesson(x, y, w, reporter)

    @locked
    def relabel(self, lesson: L, y: Any, reporter: Any = None) -> L:
        """A fresh lesson on the same record as `lesson`, with another label. Changes nothing."""
        self._check(lesson)
        return self._lesson(self._features_in(lesson), self.as_class(y), lesson.weight, reporter)

    @abc.abstractmethod
    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        """The same as `apply(lesson(x, y, w))`."""

    @abc.abstractmethod
    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        """Each class's probability, or `{}` while the model holds no lesson."""

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        """The most probable class, or `None` while the model holds no lesson."""
        return super().predict_one(x, **kwargs)

    @abc.abstractmethod
    def joint_log_likelihood(self, x: Any) -> dict[Any, float]:
        """Each class's score, of which the probabilities are the softmax."""

    @abc.abstractmethod
    def debug_one(self, x: Any) -> Explanation:
        """Why this record gets its probabilities: named parts that add up to the log-odds."""

    def predict_learn_many(
        self,
        xs: Iterable[Any],
        ys: Iterable[Any] | None = None,
        reporters: Iterable[Any] | None = None,
    ) -> Floats:
        """Score each record and then learn it, in order. A missing label only scores.

        Returns a row of probabilities for each record, with a column for each of `classes`. A row
        is uniform if the model held no lesson. If any record is bad, none is learned.
        """
        return self.predict_learn(xs, ys, reporters)[0]

    @locked
    def predict_learn(
        self,
        xs: Iterable[Any],
        ys: Iterable[Any] | None = None,
        reporters: Iterable[Any] | None = None,
    ) -> tuple[Floats, Iterator[L]]:
        """`predict_learn_many`, which also hands out the lessons that it applied."""
        batch = self._batch(xs)
        return self._run(batch, Labels.of(batch.size, ys, self.as_class, reporters), scored=True)

    @locked
    def predict_learn_why(
        self, xs: Sequence[Any], ys: list[Any] | None, reporters: list[Any] | None, n: int
    ) -> tuple[Floats, Iterator[L], list[list[Reason]]]:
        """`predict_learn`, and each record's n strongest reasons as the model stood before it."""
        reasons = [self.debug_one(x).reasons(n) for x in xs]
        return *self.predict_learn(xs, ys, reporters), reasons

    def read_ahead(self, xs: Sequence[Any]) -> Sequence[Any]:
        """The same records, readied for `predict_learn`. It reads no count, and needs no lock."""
        try:
            return ReadAhead(xs, self._batch(xs), self._reading)
        except InputError:  # `predict_learn` will raise it
            return xs

    @locked
    def learn_many(self, X: Any, y: Any, w: Any = None) -> None:
        """`learn_one` for each row of a frame. If any row is bad, none is learned."""
        batch = self._batch(X)
        self._run(batch, Labels.required(batch.size, y, self.as_class, w), scored=False)

    @locked
    def predict_proba_many(self, X: Any) -> Any:
        return self._frame(self.predict_learn_many(X), X)

    @locked
    def predict_many(self, X: Any) -> Any:
        rows = self.predict_learn_many(X)
        if not self.can_predict and self.is_in_river:
            return self._frame(rows, X)
        if not self.can_predict:
            return frames.series([None] * len(rows), like=X)
        return frames.series([*map(self.classes.__getitem__, rows.argmax(axis=1).tolist())], like=X)

    @locked
    def joint_log_likelihood_many(self, X: Any) -> Any:
        rows = [list(self.joint_log_likelihood(x).values()) for x in frames.items(X)]
        return self._frame(np.array(rows), X)

    @locked
    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """A model with the same settings. With `include_attributes`, River copies the counts."""
        return super().clone(new_params, include_attributes)

    def _checked_lesson(self, x: Any, y: Any, w: float, reporter: Any = None) -> L:
        return self._lesson(self._features(x), self.as_class(y), checks.weight(w), reporter)

    def _batch(self, data: Any) -> Any:
        if not isinstance(data, ReadAhead):
            return self._read(data)
        return data.batch if data.reading == self._reading else self._read(data.xs)

    @property
    def _reading(self) -> object:
        """Equal for models that make the same batch of the same records."""
        return self.kind

    def _frame(self, rows: Floats, like: Any) -> Any:
        classes = self.classes if self.can_predict else []
        shape = len(rows), len(classes)
        return frames.frame(rows if all(shape) else np.empty(shape), classes, like)

    def _features_in(self, lesson: L) -> Any:
        return lesson.features

    @abc.abstractmethod
    def _features(self, x: Any) -> Any:
        """Check a record, and return the plain data that a lesson keeps of it."""

    @abc.abstractmethod
    def _lesson(self, features: Any, y: Any, w: float, reporter: Any) -> L:
        """Raises `InputError` if it would pass a limit that eviction cannot keep."""

    @abc.abstractmethod
    def _read(self, data: Any) -> Any:
        """Check a sequence or a frame, and return a batch, with a `size`. It reads no count."""

    @abc.abstractmethod
    def _run(self, batch: Any, labels: Labels, scored: bool) -> tuple[Floats, Iterator[L]]:
        """`predict_learn`, on checked input. Unless `scored`, the rows may be left out."""

    def _more_tags(self) -> set[str]:
        tags = {"text": {base.tags.TEXT_INPUT}, "either": {base.tags.POSITIVE_INPUT}}
        return tags.get(self.reads, set())


@dataclass(frozen=True)
class ReadAhead(Sequence[Any]):
    """Records, with the batch that a model has made of them."""

    xs: Sequence[Any]
    batch: Any
    reading: object

    def __len__(self) -> int:
        return int(self.batch.size)

    def __getitem__(self, place: Any) -> Any:
        return self.xs[place]


AnyModel = Model[Any]


def unread(xs: Sequence[Any]) -> Sequence[Any]:
    """The records as they were given to `read_ahead`, if they were."""
    return xs.xs if isinstance(xs, ReadAhead) else xs


def label_named(label: object, classes: Iterable[Any]) -> Any:
    """The class that is spelled like the label, or else that spelling."""
    name = checks.as_name(label, "a label")
    return next((y for y in classes if checks.spelled(y) == name), name or None)
