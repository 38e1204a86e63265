"""A classifier on the lesson contract, with River's verbs for one record and for mini-batches."""

import abc
import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, Self

import numpy as np
from river import base

from streamnb.base import L, Learner
from streamnb.errors import InputError
from streamnb.models.explanation import Explanation, Reason
from streamnb.models.labels import Labels
from streamnb.models.read_ahead import ReadAhead
from streamnb.persistence import modelfile
from streamnb.utils import checks, frames
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats
from streamnb.utils.locking import locked


class Model(Learner[L], base.Classifier):
    """A classifier that learns one record at a time, and whose learning can be undone.

    Its methods share these names for their parameters.

    Parameters
    ----------
    x
        One record: a text, or a dict of features by name, as the model's `reads` says.
    xs, X
        Many records. `X` is a data frame or a series, and `xs` may also be any sequence.
    y, ys
        A record's label, and a label for each of many records.
    w
        How much a record counts. A weight of 2 counts it twice, and one of 0 not at all.
    reporter, reporters
        Who gave a label, and who gave each. Only a model that `has_reporters` heeds them.
    """

    reads: Literal["text", "fields", "either"]
    """What a record is to this model: a message's text, features by name, or either."""

    label_field = "label"
    """Where a stream's records keep the label, unless the user says otherwise."""

    has_reporters = False
    """Whether the model heeds who gave a label. A model that believes every label does not."""

    is_in_river = False
    """Whether River has a class of this name, whose behaviour this one keeps."""

    explains_as_it_learns = False
    """Whether `predict_learn_why` may be given labels on records other than the last."""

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
        """Whether the model has learned enough to give probabilities."""
        return self.n_lessons > 0

    @property
    def variables(self) -> set[str] | None:
        """The names of the only features that the model reads, or `None` if it reads any."""
        return None

    @property
    def features(self) -> dict[Any, list[Any] | None]:
        """The features that the model knows, each with its categories, or `None` if numeric."""
        return {}

    @property
    def n_silent(self) -> int:
        """How many of its lessons were learned from silence, and not from a label."""
        return 0

    def trusts(self, reporter: str | None) -> bool:
        """Say whether the labels of `reporter` outrank those of others."""
        return False

    @property
    def facts(self) -> tuple[str, ...]:
        """The fields that a model of text reads beside the text."""
        return ()

    def knows(self, x: Fields) -> bool:
        """Say whether the model has ever met any of the features of `x`."""
        return False

    def check_teachable(self, xs: Sequence[Any], ys: Sequence[Any]) -> None:
        """Raise `InputError` if the model would pass over one of these labelled records."""

    @property
    def largest_lesson(self) -> int:
        """The most bytes that a lesson takes, for a record within a stream's limits."""
        return 65_000

    @property
    def settings(self) -> dict[str, Any]:
        """A copy of the model's settings, by the names of its constructor's parameters."""
        return copy.deepcopy(self._get_params())

    @property
    def recipe(self) -> modelfile.Recipe:
        return modelfile.Recipe(self.kind, self._get_params(), self.features_version)

    @abc.abstractmethod
    def contents(self) -> dict[str, Any]:
        """Return what the model holds besides its classes, as plain data under headings."""

    @abc.abstractmethod
    def warm_up(self) -> None:
        """Compile or load the model's code now, which can take seconds. It learns nothing."""

    @abc.abstractmethod
    def as_class(self, y: object) -> Any:
        """Return the class that the label `y` stands for, or raise `InputError`."""

    def class_name(self, y: Any) -> str:
        """Return the text that stands for the class `y` in predictions."""
        return checks.spelled(y)

    @property
    @locked
    def class_names(self) -> list[str]:
        """The `class_name` of each of `classes`."""
        return list(map(self.class_name, self.classes))

    @property
    @locked
    def classes_(self) -> list[Any]:
        """River's name for `classes`."""
        return self.classes

    @locked
    def p_class(self, c: Any) -> float:
        """Return the share of the class `c` in `class_counts`."""
        counts = self.class_counts
        return counts.get(c, 0.0) / (sum(counts.values()) or 1)

    @locked
    def p_class_many(self) -> Any:
        """Return a pandas frame of one row, with each class's `p_class`."""
        from river.utils.pandas import import_pandas

        return import_pandas().DataFrame([{y: self.p_class(y) for y in self.class_counts}])

    def read_label(self, label: object) -> Any:
        """Return the class for a `label` from a file or a topic, where 1 and "1" are alike."""
        return self.as_class(label)

    @locked
    def lesson(self, x: Any, y: Any, w: float = 1.0, reporter: Any = None) -> L:
        """Return what this record would add to the counts, without learning it.

        Pass the lesson to `apply` to learn it, and later to `retract` to undo that.
        """
        return self._checked_lesson(x, y, w, reporter)

    @locked
    def relabel(self, lesson: L, y: Any, reporter: Any = None) -> L:
        """Return a new lesson on the same record as `lesson`, with the label `y`.

        The model does not change. To correct a label, retract the old lesson and apply this one.
        """
        self._check(lesson)
        return self._lesson(self._features_in(lesson), self.as_class(y), lesson.weight, reporter)

    @abc.abstractmethod
    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        """Learn one record. This is the same as `apply(lesson(x, y, w))`."""

    @abc.abstractmethod
    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        """Return each class's probability, or `{}` while the model holds no lesson."""

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        """Return the most probable class, or `None` while the model holds no lesson."""
        return super().predict_one(x, **kwargs)

    @abc.abstractmethod
    def joint_log_likelihood(self, x: Any) -> dict[Any, float]:
        """Return each class's score. The probabilities are the softmax of these scores."""

    @abc.abstractmethod
    def debug_one(self, x: Any) -> Explanation:
        """Explain a record's probabilities, as named parts that add up to the log-odds."""

    def predict_learn_many(
        self,
        xs: Iterable[Any],
        ys: Iterable[Any] | None = None,
        reporters: Iterable[Any] | None = None,
    ) -> Floats:
        """Score each record and then learn it, in order. One with no label is only scored.

        It returns an array with a row of probabilities for each record, and a column for each of
        `classes`. A row is uniform if the model held no lesson. If any record is bad, none is
        learned.
        """
        return self.predict_learn(xs, ys, reporters)[0]

    @locked
    def predict_learn(
        self,
        xs: Iterable[Any],
        ys: Iterable[Any] | None = None,
        reporters: Iterable[Any] | None = None,
    ) -> tuple[Floats, Iterator[L]]:
        """Do as `predict_learn_many` does, and also return the lessons that were applied."""
        batch = self._batch(xs)
        return self._run(batch, Labels.of(batch.size, ys, self.as_class, reporters), scored=True)

    @locked
    def predict_learn_why(
        self, xs: Sequence[Any], ys: list[Any] | None, reporters: list[Any] | None, n: int
    ) -> tuple[Floats, Iterator[L], list[list[Reason]]]:
        """Do as `predict_learn` does, and also return each record's `n` strongest reasons.

        The reasons are parts of what `debug_one` would have said just before the record was
        learned.
        """
        xs = frames.sequence(xs)
        reasons = [self.debug_one(x).reasons(n) for x in xs]
        return *self.predict_learn(xs, ys, reporters), reasons

    def read_ahead(self, xs: Sequence[Any]) -> Sequence[Any]:
        """Return the same records, checked and made ready for `predict_learn`.

        It reads no count, so one thread may call it while another learns.
        """
        try:
            return ReadAhead(xs, self._batch(xs), self._reading)
        except InputError:  # `predict_learn` will raise it
            return xs

    @locked
    def learn_many(self, X: Any, y: Any, w: Any = None) -> None:
        """Learn each row of `X`. If any row is bad, none is learned.

        `y` has a label for each row, and `w` is one weight for all rows or a weight for each.
        """
        batch = self._batch(X)
        self._run(batch, Labels.required(batch.size, y, self.as_class, w), scored=False)

    @locked
    def predict_proba_many(self, X: Any) -> Any:
        """Return a frame with each row's probabilities, in the same library as `X`."""
        return self._frame(self.predict_learn_many(X), X)

    @locked
    def predict_many(self, X: Any) -> Any:
        """Return a series with each row's most probable class, in the same library as `X`."""
        rows = self.predict_learn_many(X)
        if not self.can_predict and self.is_in_river:
            return self._frame(rows, X)
        if not self.can_predict:
            return frames.series([None] * len(rows), like=X)
        return frames.series([*map(self.classes.__getitem__, rows.argmax(axis=1).tolist())], like=X)

    @locked
    def joint_log_likelihood_many(self, X: Any) -> Any:
        """Return a frame with each row's `joint_log_likelihood`."""
        return self._frame(self._joint_log_likelihoods(X), X)

    @locked
    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """Return a model that has the same settings, and has learned nothing.

        Parameters
        ----------
        new_params
            Settings to change, by name.
        include_attributes
            Whether to copy what this model has learned as well.
        """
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

    def _joint_log_likelihoods(self, X: Any) -> Floats:
        return np.array([[*self.joint_log_likelihood(x).values()] for x in frames.items(X)])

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


AnyModel = Model[Any]


def label_named(label: object, classes: Iterable[Any]) -> Any:
    """The class that is spelled like the label, or else that spelling."""
    name = checks.as_name(label, "a label")
    return next((y for y in classes if checks.spelled(y) == name), name or None)
