"""The super-parent one-dependence estimator."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from streamnb.features.cells import CELL
from streamnb.models import loop, reasons
from streamnb.models.counting import Counting, LessonMaker
from streamnb.models.loop import NOTES
from streamnb.models.semi_naive import gains, super_parents
from streamnb.models.semi_naive.gains import WORST, CreditedPairs, SpodeLesson
from streamnb.models.semi_naive.super_parents import by_parent
from streamnb.models.tabular import look_up, tally
from streamnb.stats import bins
from streamnb.stats import classes as cl
from streamnb.stats.token_table import Index
from streamnb.stats.value_counts import FEATURE
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats, Hashes, Ints, kernel
from streamnb.utils.locking import locked

_LEARNED = -1  # as the code of the super-parent: it is the feature with the most gain


class SPODE(Counting[CreditedPairs]):
    """Naive Bayes in which one feature, the super-parent, is also a parent of all the others.

    A record that lacks it, or has a new value of it, is scored by naive Bayes.

    Parameters
    ----------
    parent
        The super-parent's name. By default it is the feature with the least test-then-train log
        loss so far, which `super_parent` shows.
    alpha, shrinkage, bins, settle_after, max_values, max_bytes, half_life
        These mean the same as in `AODE`.

    Examples
    --------
    >>> model = SPODE(parent="a")
    >>> for a, b in ["00", "01", "10", "11"] * 5:
    ...     model.learn_one({"a": a, "b": b}, "same" if a == b else "different")
    >>> model.predict_one({"a": "1", "b": "0"})
    'different'
    """

    kind = "spode"
    reads = "fields"
    fixed = Counting.fixed | {"bins"}
    lesson_type = SpodeLesson

    def __init__(
        self,
        parent: Any = None,
        alpha: float = 1.0,
        shrinkage: float = 3.0,
        bins: bins.Setting = 10,
        settle_after: int = 1000,
        max_values: int = 100,
        max_bytes: int = 250_000_000,
        half_life: float | None = None,
    ) -> None:
        pairs = CreditedPairs(
            alpha, shrinkage, bins, settle_after, max_values, max_bytes, half_life
        )
        super().__init__(pairs)
        self.parent = checks.scalar(parent, "parent")

    @property
    @locked
    def super_parent(self) -> Any:
        """The name of the feature that is now the parent of all the others."""
        return self._counts.best_feature if self.parent is None else self.parent

    @locked
    def contents(self) -> dict[str, Any]:
        return super().contents() | {"Super-parent": self.super_parent}

    def _loop(self, job: loop.Job, *why: reasons.Why) -> int:
        pairs = self._counts
        parent = _LEARNED if self.parent is None else pairs.values.features.get(self.parent, 0)
        return (_explain if why else _loop)(job, pairs.arrays, (pairs.smoothing, parent), *why)

    def _with_notes(
        self, steps: Floats, words: Hashes, bounds: Ints, lessons: Iterable[SpodeLesson] = ()
    ) -> Floats:
        """The gain of each of a record's features, which is NaN if it has none."""
        longest = len(words) if len(steps) < 2 else np.diff(bounds).max()
        noted = np.full((len(steps), NOTES + longest // CELL), np.nan)
        noted[:, :NOTES] = steps
        for row, lesson in zip(noted[:, NOTES:], lessons, strict=False):
            row[: len(lesson.features)] = [lesson.gains.get(n, np.nan) for n in lesson.features]
        return noted

    def _lesson_maker(self) -> LessonMaker:
        return _lesson_of

    def _is_sound(self, lesson: SpodeLesson) -> bool:
        return super()._is_sound(lesson) and lesson.has_sound_gains

    def _apply_by_column(self, lessons: list[Any]) -> bool:
        sound = all(type(each) is SpodeLesson and each.has_sound_gains for each in lessons)
        return sound and super()._apply_by_column(lessons)


def _lesson_of(features: Fields, y: Any, step: Floats) -> SpodeLesson:
    _, w, stamp, *gains = step.tolist()
    noted = {name: g for name, g in zip(features, gains, strict=False) if g == g}
    return SpodeLesson(features, y, w, int(stamp), noted)


@kernel
def _score(
    table: Any, settings: Any, codes: Index, classes: Floats, fade: float, scores: Floats
) -> None:
    feature, parent = settings[1], np.zeros(1, np.uint32)
    if feature == _LEARNED:
        feature = gains.best(table[3], table[2], classes[:, cl.WEIGHT].sum())
    for code in codes:
        if code and table[0][0][code, FEATURE] == feature:
            parent[0] = code
    products, logs = by_parent(table[0], settings[0], codes, parent, fade, len(scores))
    for c in range(len(scores)):
        scores[c] += math.log(products[c, 0]) + logs[c, 0]


@kernel
def _judge(
    table: Any, settings: Any, codes: Index, classes: Floats, fade: float, column: int,
    notes: Floats,
) -> None:  # fmt: skip
    """Each known value's gain: log P(label) with it as the parent, less that with none."""
    if settings[1] != _LEARNED or column >= len(classes):
        return
    parents = np.zeros(len(codes) + 1, np.uint32)
    for i, code in enumerate(codes):
        parents[i] = code
    products, logs = by_parent(table[0], settings[0], codes, parents, fade, len(classes))
    p, log_p = np.empty(len(classes)), np.empty(len(parents))
    for i in range(len(parents)):
        for c in range(len(p)):
            p[c] = max(math.log(products[c, i]) + logs[c, i], -1e9)
        cl.to_posterior(p, classes, fade)
        log_p[i] = max(math.log(p[column]), WORST)
    for i, code in enumerate(codes):
        notes[i] = log_p[i] - log_p[-1] if code else np.nan


@kernel
def _loop(job: loop.Job, table: Any, settings: Any) -> int:
    return loop.run_with_notes(look_up, _score, _judge, tally, gains.credit, job, table, settings)


@kernel
def _explain(job: loop.Job, table: Any, settings: Any, why: reasons.Why) -> int:
    return reasons.run(_loop, super_parents.terms, look_up, _score, job, table, settings, why)
