"""The classifier for tables that drift."""

from collections.abc import Callable, Iterable
from typing import Any, cast

import numpy as np

from streamnb.features.batch import Batch
from streamnb.features.cells import CELL
from streamnb.models import loop, reasons
from streamnb.models.adaptive import explaining, grids
from streamnb.models.adaptive import layout as at
from streamnb.models.adaptive.batch import IS_NEW, START, STEP, run
from streamnb.models.adaptive.counts import AdaptiveCounts
from streamnb.models.adaptive.lesson import AdaptiveLesson
from streamnb.models.adaptive.scales import HALF_LIVES, MIDDLE
from streamnb.models.counting import Counting, LessonMaker
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats, Hashes, Ints
from streamnb.utils.locking import locked
from streamnb.wording import scale_name

_LONGEST_DRIFTING, _SURE = HALF_LIVES.item(MIDDLE), 0.95


class AdaptiveBayes(Counting[AdaptiveCounts]):
    """A classifier for tables that follows drift, with no setting to tune.

    It counts values, bins and their pairs, and adds a correction learned from its own errors. It
    does so on four time scales at once, with half-lives of 50, 600 and 4,000 lessons and one that
    never forgets, and leans on whichever has lately predicted best.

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
    largest_lesson = 130_000
    _other_terms = explaining.OTHER_TERMS

    def __init__(self, max_bytes: int = 100_000_000) -> None:
        super().__init__(AdaptiveCounts(max_bytes))

    @property
    @locked
    def time_scales(self) -> dict[float, float]:
        """The trust in each scale, by its half-life in lessons. They add up to 1."""
        return dict(zip(HALF_LIVES.tolist(), self._counts.trust.tolist(), strict=True))

    @property
    @locked
    def time_scale(self) -> float:
        """The half-life of the scale that it trusts most. It falls when the stream drifts."""
        return max((trust := self.time_scales), key=trust.__getitem__)

    @property
    @locked
    def is_drifting(self) -> bool:
        """Whether the past has been misleading: the scales of 50 and 600 have 95% of the trust."""
        return (
            sum(trust for scale, trust in self.time_scales.items() if scale <= _LONGEST_DRIFTING)
            > _SURE
        )

    @locked
    def contents(self) -> dict[str, Any]:
        return super().contents() | {"Time scale": scale_name(self.time_scale)}

    def _count_in_loop(self, x: Any, column: int, w: float) -> bool:
        return self._counts.learn(x, column, w)

    def _proba(self, x: Any) -> list[float]:
        return self._counts.proba(x)

    def _loop(self, job: loop.Job, *why: reasons.Why) -> int:
        _, _, _, words, bounds, steps, *_ = job
        longest = int(_lengths(words, bounds).max(initial=0))
        asked, n_classes = explaining.NO_REASONS, len(self._counts.classes)
        if why and n_classes > 1:
            n_terms = longest // CELL + len(self._other_terms)
            asked = *why[0], np.zeros((n_terms, n_classes + 1))
        return run(*job[:7], _notes_of(steps), *self._counts.arrays(longest), asked)

    def _drive(
        self, batch: Batch, steps: Floats, out: Floats, lesson_at: Callable[..., Any],
        notes: Floats | None = None,
    ) -> None:  # fmt: skip
        super()._drive(batch, steps, out, lesson_at, notes)
        for i in steps[:, IS_NEW].nonzero()[0].tolist():
            self._counts.name(batch.features(i))

    def _with_notes(
        self, steps: Floats, words: Hashes, bounds: Ints, lessons: Iterable[AdaptiveLesson] = ()
    ) -> Floats:
        """Notes differ in length, so they follow all the steps, in the same memory."""
        counts, slots, columns = self._counts, self._counts.cells.slots, steps[:, loop.CLASS]
        n_slots = len(slots) + max(int(columns.max(initial=0)) + 1 - len(counts.classes), 0)
        sizes = at.n_notes(_lengths(words, bounds) // CELL, n_slots) * (columns != loop.UNLABELLED)
        memory = np.zeros(STEP * len(steps) + sizes.sum())
        noted = memory[: STEP * len(steps)].reshape(-1, STEP)
        starts = noted.size + sizes.cumsum() - sizes
        noted[:, : loop.NOTES], noted[:, START] = steps, starts
        for start, lesson in zip(starts.tolist(), lessons, strict=False):
            notes = lesson.notes_for(slots)
            memory[start : start + len(notes)] = notes
        return noted

    def _lesson_maker(self) -> LessonMaker:
        """Slots are only added while a batch runs, so those at its end fit all of its steps."""
        slots = list(self._counts.cells.slots)

        def lesson_of(features: Fields, y: Any, step: Floats) -> AdaptiveLesson:
            _, w, stamp, _, n_slots, start = step.tolist()
            classes, notes = slots[: int(n_slots)], _notes_of(step)[int(start) :]
            return AdaptiveLesson.of(features, y, w, int(stamp), classes, notes)

        return lesson_of

    def _is_sound(self, lesson: AdaptiveLesson) -> bool:
        return super()._is_sound(lesson) and lesson.is_sound

    def _apply_by_column(self, lessons: list[Any]) -> bool:
        known, classes = self._counts.cells.slots.keys(), self._counts.classes.columns

        def is_plain(each: Any) -> bool:
            is_shaped = type(each) is AdaptiveLesson and type(each.features) is dict
            is_named = is_shaped and isinstance(each.label, checks.Value) and each.label in classes
            return is_named and each.weight != 0 and each.is_sound and known >= {*each.classes}

        return all(map(is_plain, lessons)) and super()._apply_by_column(lessons)


def _lengths(words: Hashes, bounds: Ints) -> Any:
    return np.diff(np.minimum(bounds, len(words)))


def _notes_of(steps: Floats) -> Floats:
    """The memory that `_with_notes` made them in. Steps that only score need none."""
    return steps.ravel() if steps.base is None else cast(Floats, steps.base)
