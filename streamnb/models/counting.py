"""The family of classifiers that find their classes in the labels, and score prior × likelihood.

An estimator picks its counts, and gives the loop in `loop.py` its kernels. Classes, forgetting,
batches, merging and saving come with that.
"""

import abc
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import count, repeat
from typing import Any, Generic, Self, TypeVar

import numpy as np

from streamnb.base import Lesson
from streamnb.errors import InputError
from streamnb.features.batch import WHOLE, Batch
from streamnb.models import loop, reasons
from streamnb.models.class_counts import ClassCounts
from streamnb.models.classifier import Model, label_named
from streamnb.models.explanation import PRIOR, Explanation, Reason
from streamnb.models.labels import Labels
from streamnb.models.loop import FRESH, NO_ROWS, NOTHING, ONLY_SCORE, PROBABILITIES, Job
from streamnb.models.read_ahead import unread
from streamnb.stats.classes import WEIGHT, as_label, count_class, to_posterior
from streamnb.utils import checks, frames
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats, Hashes, Ints
from streamnb.utils.locking import locked

MAX_CLASSES = 1000

C = TypeVar("C", bound=ClassCounts)

LessonMaker = Callable[[Any, Any, Floats], Any]
"""From a record's features, its class and its step."""


class Counting(Model[Any], Generic[C]):
    lesson_type: type[Any] = Lesson
    explains_as_it_learns = True
    _other_terms: tuple[str, ...] = ()  # the names of those that belong to no token or value
    _counts: C

    def __init__(self, counts: C) -> None:
        super().__init__(counts)
        vars(self).update(counts.settings)  # River reads each parameter from an attribute

    @property
    @locked
    def classes(self) -> list[Any]:
        return self._counts.classes.sorted

    @property
    @locked
    def class_counts(self) -> dict[Any, float]:
        classes, fade = self._counts.classes, self._counts.clock.fade
        return {y: classes.rows.item(column, WEIGHT) * fade for y, column in classes.ranked}

    @property
    @locked
    def n_tokens(self) -> int:
        """How many tokens the model holds, or in a table how many values and numeric features."""
        return self._counts.size

    @property
    @locked
    def fill(self) -> float:
        return self._counts.fill

    @property
    @locked
    def features(self) -> dict[Any, list[Any] | None]:
        return self._counts.features

    @locked
    def knows(self, x: Fields) -> bool:
        return self._counts.knows(x)

    @locked
    def contents(self) -> dict[str, Any]:
        return self._counts.contents()

    def as_class(self, y: object) -> Any:
        with self._lock:
            return self._counts.classes.checked(y)

    @locked
    def read_label(self, label: object) -> Any:
        classes = self._counts.classes
        if type(label) is str and label in classes.columns:
            return label
        known = classes.prior if isinstance(classes.prior, dict) else classes.by_column
        return classes.checked(label_named(label, known))

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        w = w if type(w) is float and w == 1 else checks.weight(w)
        with self._lock:  # a lesson is made only if something must grow, or must keep it
            counts = self._counts
            column = counts.classes.columns.get(y) if type(y) in (str, bool, int) else None
            if column is None or not w or counts.first.kept is not None:
                counts.apply(self._checked_lesson(x, y, w))
            elif done := None if self.half_life else counts.count_at_once(x, column, w):
                count_class(counts.classes.rows, column, w)
            elif done is False or not self._count_in_loop(x, column, w):
                counts.apply(self._checked_lesson(x, y, w))

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        with self._lock:
            p = self._proba(x)
            return {y: p[column] for y, column in self._counts.classes.ranked}

    @locked
    def joint_log_likelihood(self, x: Any) -> dict[Any, float]:
        scores = self._log_likelihoods(self._counts.reader.one(x)) + self._log_prior()
        return dict(zip(self.classes, scores.tolist(), strict=True))

    @locked
    def debug_one(self, x: Any) -> Explanation:
        """Return each feature's share of the log-odds of the likeliest class against the next."""
        if not (proba := self.predict_proba_one(x)):
            return Explanation()
        n = len(self._counts.reader.one(x)) + len(self._other_terms) + 1
        _, _, weights, names = self._explained([x], None, n)
        parts = zip(names, weights[weights != 0].tolist(), strict=True)
        prior, p = [(PRIOR, self._log_prior())], np.array([*proba.values()])
        return Explanation.of(self.class_names, p, prior).with_parts(parts)

    @locked
    def predict_learn_why(
        self, xs: Sequence[Any], ys: list[Any] | None, reporters: list[Any] | None, n: int
    ) -> tuple[Floats, Iterator[Any], list[list[Reason]]]:
        proba, lessons, weights, names = self._explained(xs, ys, n)
        return proba, lessons, reasons.by_record(Reason.many(names, weights[weights != 0]), weights)

    def warm_up(self) -> None:
        scratch, prior = self.clone(), self._counts.classes.prior
        xs = [{"a": i} if self.reads == "fields" else "a" for i in range(8)]  # enough for a refit
        y = next(iter(prior)) if isinstance(prior, dict) else "a"
        scratch.predict_learn_many([{"a": 1} if self.reads == "either" else xs[0]])
        scratch.apply_many(lessons := list(scratch.predict_learn(xs, [y] * len(xs))[1]))
        scratch.relabel(lessons[0], y)
        for lesson in [*lessons, *lessons]:
            scratch.retract(lesson)

    @abc.abstractmethod
    def _loop(self, job: Job, *why: reasons.Why) -> int:
        """Call the estimator's compiled loop, with its counts' arrays and its settings.

        With `why`, it is the loop that also notes reasons.
        """

    def _explained(
        self, xs: Sequence[Any], ys: list[Any] | None, n: int
    ) -> tuple[Floats, Iterator[Any], Floats, list[str]]:
        """`predict_learn`, n weights for each record, and a name for each that is not 0."""
        batch, counts = self._batch(xs := frames.sequence(xs)), self._counts
        width = reasons.PARENTS + counts.most_parents
        notes = np.zeros((batch.size, checks.whole("n", n, 1), width))
        proba, lessons = self._run(batch, Labels.of(batch.size, ys, self.as_class), True, notes)
        names_at = partial(counts.reader.term_names, unread(xs), batch)
        names = reasons.named(notes, names_at, self._other_terms)
        return proba, lessons, notes[:, :, reasons.WEIGHT], names

    def _with_notes(
        self, steps: Floats, words: Hashes, bounds: Ints, lessons: Iterable[Any] = ()
    ) -> Floats:
        """The steps with room for what a lesson takes from the model, filled from any `lessons`."""
        return steps

    def _lesson_maker(self) -> LessonMaker:
        """What makes lessons of the steps run so far, however the model changes afterwards."""
        return lambda x, y, step: Lesson(x, y, step.item(loop.WEIGHT), int(step.item(loop.STAMP)))

    def _lesson_from_loop(self, features: Any, y: Any, w: float) -> Any:
        """A lesson with notes. The loop makes it, and may count none."""
        counts = self._counts
        words, rows, clock = counts.reader.one(features), counts.classes.rows, counts.clock.cells
        step = np.array([[counts.classes.columns.get(y, len(rows)), w, FRESH]])
        step = self._with_notes(step, words, WHOLE)
        self._loop((0, 0, NOTHING, words, WHOLE, step, NO_ROWS, rows, clock))
        return self._lesson_maker()(features, y, step[0])

    def _count_in_loop(self, x: Any, column: int, w: float) -> bool:
        words, counts = self._counts.reader.one(x), self._counts
        step = self._with_notes(np.array([(column, w, FRESH)]), words, WHOLE)
        job = 0, 1, NOTHING, words, WHOLE, step, NO_ROWS, counts.classes.rows, counts.clock.cells
        return self._loop(job) == 1

    def _proba(self, x: Any) -> list[float]:
        """By column. An estimator may have a shorter way for a record that is all familiar."""
        listed: list[float] = self._scores(self._counts.reader.one(x), PROBABILITIES).tolist()[0]
        return listed

    def _posterior(self, score: Any, arrays: Any, settings: Any, found: Any) -> list[float]:
        """`_proba`, by a model's `score` kernel, for a record that has been looked up."""
        rows, fade = self._counts.classes.rows, self._counts.clock.fade
        score(arrays, settings, found, rows, fade, p := np.zeros(len(rows)))
        to_posterior(p, rows, fade)
        listed: list[float] = p.tolist()
        return listed

    def _scores(self, words: Hashes, wanted: int, bounds: Ints = WHOLE) -> Floats:
        rows, clock = self._counts.classes.rows, self._counts.clock.cells
        steps = ONLY_SCORE if bounds is WHOLE else ONLY_SCORE.repeat(len(bounds) - 1, axis=0)
        out = np.zeros((len(steps), len(rows)))
        self._loop((0, 0, wanted, words, bounds, steps, out, rows, clock))
        return out

    def _log_likelihoods(self, words: Hashes) -> Floats:
        """By class, in sorted order."""
        scores = self._scores(words, loop.LOG_LIKELIHOODS)
        return scores.take(self._counts.classes.order)

    def _joint_log_likelihoods(self, X: Any) -> Floats:
        batch, order = self._batch(X), self._counts.classes.order
        scores = self._scores(batch.words, loop.LOG_LIKELIHOODS, batch.bounds)
        return scores.take(order, axis=1) + self._log_prior()

    def _log_prior(self) -> Floats:
        return self._counts.classes.log_prior(self._counts.clock.fade)

    def _features(self, x: Any) -> Any:
        return self._counts.reader.features(x)

    def _lesson(self, features: Any, y: Any, w: float, reporter: Any) -> Any:
        known = self._counts.classes.columns
        self._counts.check_room([features], len(known) if y in known else self._n_classes_with([y]))
        if self.lesson_type is not Lesson:
            return self._lesson_from_loop(features, y, w)
        return Lesson(features, y, w, self._counts.clock.applied)

    def _is_sound(self, lesson: Any) -> bool:
        label, counts = lesson.label, self._counts
        named = isinstance(label, checks.Value) and as_label(label) is not None
        return named and counts.reader.is_sound(lesson.features)

    def _check_mergeable(self, other: Self, base: Self | None) -> None:
        super()._check_mergeable(other, base)
        self._counts.check_room([], self._n_classes_with(other.classes))

    def _n_classes_with(self, labels: Iterable[Any]) -> int:
        """Raises `InputError` if that is too many."""
        known = self._counts.classes.columns
        n = len(known) + len({y for y in labels if y not in known})
        if n > max(MAX_CLASSES, len(known)):
            raise InputError(f"there are more than {MAX_CLASSES:,} classes: is the label an id?")
        return n

    @property
    def _reading(self) -> object:
        return self.kind, self._counts.reader.settings

    def _read(self, data: Any) -> Batch:
        return self._counts.reader.many(data)

    def _run(
        self, batch: Batch, labels: Labels, scored: bool, notes: Floats | None = None
    ) -> tuple[Floats, Iterator[Any]]:
        counts, n_classes = self._counts, self._n_classes_with(labels.classes.values())
        steps = self._with_notes(self._steps(labels, FRESH), batch.words, batch.bounds)
        counts.check_batch(batch, steps, n_classes)
        out = np.zeros((batch.size, n_classes)) if scored else NO_ROWS

        def lesson_at(i: int, make: LessonMaker | None = None) -> Any:
            y = labels.classes[labels.given[i]]
            return (make or self._lesson_maker())(batch.features(i), y, steps[i])

        self._drive(batch, steps, out, lesson_at, notes)
        lessons = map(lesson_at, loop.labelled(steps), repeat(self._lesson_maker()))
        return out.take(counts.classes.order, axis=1) if scored else out, lessons

    def _apply_by_column(self, lessons: list[Any]) -> bool:
        labels = Labels.of_lessons(lessons, self.lesson_type, self.as_class)
        if not labels or not (batch := self._counts.reader.kept([e.features for e in lessons])):
            return False
        steps = self._steps(labels, [lesson.stamp for lesson in lessons])
        steps = self._with_notes(steps, batch.words, batch.bounds, lessons)
        self._drive(batch, steps, NO_ROWS, lessons.__getitem__)
        return True

    def _steps(self, labels: Labels, stamps: Any) -> Floats:
        """A new class has the column that it will get when its first lesson comes."""
        known = self._counts.classes.columns
        new = dict.fromkeys(y for y in labels.classes.values() if y not in known)
        columns = dict(zip(new, count(len(known))))
        by_label = {label: known.get(y, columns.get(y)) for label, y in labels.classes.items()}
        return loop.steps_of(labels, by_label, stamps)

    def _drive(
        self, batch: Batch, steps: Floats, out: Floats, lesson_at: Callable[..., Any],
        notes: Floats | None = None,
    ) -> None:  # fmt: skip
        """Run the loop over a whole batch, and apply each lesson that it stops at."""
        counts, start, wanted = self._counts, 0, NOTHING if out is NO_ROWS else PROBABILITIES
        work, admitted = (batch.words, batch.bounds, steps, out), None
        while start < len(steps):
            state = counts.classes.rows, counts.clock.cells
            why = [] if notes is None else [(notes, np.array(counts.classes.order, np.int64))]
            stop = self._loop((start, counts.first.room, wanted, *work, *state), *why)
            if counts.first.kept is not None:
                counts.first.kept += map(lesson_at, loop.labelled(steps[:stop], start))
            if stop == len(steps):
                break
            if stop != admitted and counts.admit(batch.features(stop)):
                start = admitted = stop
            else:
                counts.apply(lesson_at(stop))
                start = stop + 1

    @property
    def _multiclass(self) -> bool:
        return True
