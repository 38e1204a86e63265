"""The lesson of `AdaptiveBayes`, which journals store."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.base import Lesson
from streamnb.features.cells import key_of
from streamnb.models.adaptive import layout as at
from streamnb.models.adaptive.grids import MOST_SCORE
from streamnb.models.adaptive.layout import PLACE, PLACES
from streamnb.models.adaptive.learning import MOST_INFLUENCE, MOST_NOTED
from streamnb.models.adaptive.scales import N_SCALES
from streamnb.utils.kernel import Floats, lean
from streamnb.utils.packed import pack

Singles = NDArray[np.float32]

_LEAST = np.array([at.NEW, -MOST_SCORE, 0, 0, -MOST_NOTED])
_MOST = np.array([1, MOST_SCORE, 2**24, at.LEADER, MOST_NOTED])


@lru_cache(4096)
def class_key(y: Any) -> int:
    return key_of(pack([y]))


class AdaptiveLesson(Lesson, frozen=True):
    """`notes` are 32-bit floats, as `layout` has them. Their errors are those of `classes`.

    Those are given by `class_key`, so that long names do not make a long lesson.
    """

    classes: list[int]
    notes: bytes

    @classmethod
    def of(
        cls, features: Any, y: Any, w: float, stamp: int, classes: list[int], notes: Floats
    ) -> "AdaptiveLesson":
        """Classes whose errors are NaN are left out. A new class's first lesson has no error."""
        first = at.errors_at(len(features))
        notes = notes[: at.n_notes(len(features), len(classes))].astype("<f4")
        marks = notes[first::N_SCALES].tolist()
        named = [each for each, mark in zip(classes, marks, strict=True) if mark == mark]
        if len(named) < len(classes):
            notes = notes[~np.isnan(notes)]
        data = notes.tobytes() + (b"" if named else bytes(4 * N_SCALES))
        return cls(features, y, w, stamp, named or [class_key(y)], data)

    @property
    def is_sound(self) -> bool:
        """Given that its features and its label are."""
        classes, notes = self.classes, self.notes
        if type(classes) is not list or type(notes) is not bytes:
            return False
        first = at.errors_at(len(self.features))
        return (
            all(type(key) is int and -(2**63) <= key < 2**63 for key in classes)
            and class_key(self.label) in classes
            and len(classes) == len({*classes})
            and len(notes) == 4 * at.n_notes(len(self.features), len(classes))
            and _are_in_range(np.frombuffer(notes, "<f4"), first)
        )

    def notes_for(self, slots: dict[int, int]) -> Singles:
        """With errors for all of these slots: NaN where it has none."""
        notes = np.frombuffer(self.notes, "<f4")
        if self.classes == list(slots):
            return notes
        first, errors = at.errors_at(len(self.features)), np.full((len(slots), N_SCALES), np.nan)
        for key, row in zip(self.classes, notes[first:].reshape(-1, N_SCALES), strict=True):
            if key in slots:
                errors[slots[key]] = row
        return np.frombuffer(notes[:first].tobytes() + errors.astype("<f4").tobytes(), "<f4")


@lean
def _are_in_range(notes: Singles, first: int) -> bool:
    for k in range(len(notes)):
        least, most = (-MOST_NOTED, MOST_NOTED) if k < PLACES else (-1.0, 1.0)
        if PLACES <= k < first:
            least, most = _LEAST[(k - PLACES) % PLACE], _MOST[(k - PLACES) % PLACE]
        if not least <= notes[k] <= most:
            return False
    return bool(0 <= notes[at.INFLUENCE] <= MOST_INFLUENCE)
