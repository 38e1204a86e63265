"""The classifier for tables that drift."""

from collections.abc import Callable, Iterable, Iterator
from itertools import starmap
from typing import Any

import numpy as np

from streamnb.features.batch import Batch
from streamnb.features.cells import term_name
from streamnb.models import loop
from streamnb.models.adaptive import batch, grids, scoring
from streamnb.models.adaptive.batch import IS_NEW, NOTES
from streamnb.models.adaptive.counts import AdaptiveCounts
from streamnb.models.adaptive.lesson import AdaptiveLesson
from streamnb.models.adaptive.scales import HALF_LIVES, MIDDLE
from streamnb.models.counting import Counting, LessonMaker
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats, Hashes, Ints
from streamnb.utils.locking import locked

_SHORT, _SURE = HALF_LIVES[MIDDLE], 0.99


class AdaptiveBayes(Counting[AdaptiveCounts]):
    """A classifier for tables that follows drift, with no setting to tune.

    It counts values, bins and their pairs, and adds a correction learned from its own errors. It
    does so on four time scales at once, and leans on whichever has lately predicted best.
    Features may be numbers, categories or missing, and new ones may come at any time.

    Parameters
    ----------
    max_bytes
        The most memory that its sums may take. Past it, what was seen least of late is evicted.

    Examples
    --------
    >>> model = AdaptiveBayes()
    >>> for i in range(1000):
    ...     model.learn_one({"size": i % 50}, "large" if i % 50 > 30 else "small")
    >>> model.predict_one({"size": 20})
    'small'
    >>> for i in range(100):  # the meaning of the labels changes
    ...     model.learn_one({"size": i % 50}, "large" if i % 50 > 10 else "small")
    >>> model.predict_one({"size": 20}), model.time_scale
    ('large', 50.0)
    """

    kind = "adaptive"
    reads = "fields"
    features_version = grids.VERSION
    lesson_type = AdaptiveLesson

    def __init__(self, max_bytes: int = 100_000_000) -> None:
        super().__init__(AdaptiveCounts(max_bytes))

    @property
    @locked
    def time_scales(self) -> dict[float, float]:
        """The trust in each scale, by its half-life in lessons. They add up to 1."""
        return dict(zip(HALF_LIVES, self._counts.trust.tolist(), strict=True))

    @property
    def time_scale(self) -> float:
        """The half-life of the scale that it trusts most. It falls when the stream drifts."""
        return max((trust := self.time_scales), key=trust.__getitem__)

    @property
    def is_drifting(self) -> bool:
        """Whether the two short scales have nearly all the trust: the past has been misleading."""
        return sum(trust for scale, trust in self.time_scales.items() if scale <= _SHORT) > _SURE

    @property
    def largest_lesson(self) -> int:
        return 200_000

    @locked
    def contents(self) -> dict[str, Any]:
        return super().contents() | {"Time scale": self.time_scale}

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        w = w if type(w) is float and w == 1 else checks.weight(w)
        with self._lock:
            counts, done = self._counts, batch.REFUSED
            column = counts.classes.columns.get(y) if type(y) in (str, bool, int) else None
            if column is not None and w:
                words = counts.reader.one(x)
                done = batch.learn_one(counts.arrays, counts.classes.rows, words, column, w)
            if done == batch.REFUSED:
                counts.apply(self._checked_lesson(x, y, w))
            elif done == batch.BROUGHT_NAMES:
                counts.name(self._features(x))

    def _proba(self, x: Any) -> list[float]:
        counts = self._counts
        words, rows = counts.reader.one(x), counts.classes.rows
        batch.predict_one(counts.arrays, rows, words, p := np.empty(len(rows)))
        listed: list[float] = p.tolist()
        return listed

    def _loop(self, job: loop.Job) -> int:
        return batch.run(job, self._counts.arrays)

    def _drive(
        self, batch: Batch, steps: Floats, out: Floats, lesson_at: Callable[..., Any]
    ) -> None:
        super()._drive(batch, steps, out, lesson_at)
        for i in steps[:, IS_NEW].nonzero()[0].tolist():
            self._counts.name(batch.features(i))

    def _terms(self, x: Any) -> Iterator[tuple[str, Floats]]:
        counts, fields = self._counts, self._features(x)
        shares = scoring.shares(counts.arrays, counts.classes.rows, counts.reader.one(fields))
        names = [*starmap(term_name, fields.items()), "(bias)"]
        return zip(names, shares.take(counts.classes.order, axis=1), strict=True)

    def _with_notes(
        self, steps: Floats, words: Hashes, bounds: Ints, lessons: Iterable[AdaptiveLesson] = ()
    ) -> Floats:
        counts, slots = self._counts, self._counts.cells.slots
        longest = len(words) if len(steps) < 2 else np.diff(bounds).max()
        new_classes = max(int(steps[:, loop.CLASS].max(initial=0)) + 1 - len(counts.classes), 0)
        noted = np.zeros((len(steps), batch.step_width(longest, len(slots) + new_classes)))
        noted[:, : loop.NOTES] = steps
        for row, lesson in zip(noted[:, NOTES:], lessons, strict=False):
            notes = lesson.notes_for(slots)
            row[: len(notes)] = notes
        return noted

    def _lesson_maker(self) -> LessonMaker:
        """Slots are only added while a batch runs, so those at its end fit all of its steps."""
        slots = list(self._counts.cells.slots)

        def lesson_of(features: Fields, y: Any, step: Floats) -> AdaptiveLesson:
            _, w, stamp, _, n_slots = step[:NOTES].tolist()
            return AdaptiveLesson.of(
                features, y, w, int(stamp), slots[: int(n_slots)], step[NOTES:]
            )

        return lesson_of

    def _lesson(self, features: Fields, y: Any, w: float, reporter: Any) -> Any:
        super()._lesson(features, y, w, reporter)
        return self._lesson_from_loop(features, y, w)

    def _is_sound(self, lesson: AdaptiveLesson) -> bool:
        return super()._is_sound(lesson) and lesson.is_sound

    def _apply_by_column(self, lessons: list[Any]) -> bool:
        known = self._counts.cells.slots.keys()
        sound = all(
            type(each) is AdaptiveLesson and type(each.features) is dict and each.is_sound
            and known >= {*each.classes}
            for each in lessons
        )  # fmt: skip
        return sound and super()._apply_by_column(lessons)
