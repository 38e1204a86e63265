"""A batch's labels, weights and reporters, checked by column."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from streamnb.errors import InputError
from streamnb.utils import checks, frames

AsClass = Callable[[Any], Any]


class Labels(NamedTuple):
    given: list[Any]
    classes: dict[Any, Any]  # by each given label that teaches, in order of appearance
    weights: float | list[float] = 1.0
    reporters: list[Any] | None = None

    @classmethod
    def of(cls, n: int, ys: Any, as_class: AsClass, reporters: Any = None) -> Self:
        """For n records. A missing label teaches nothing."""
        given = [None] * n if ys is None else _one_each(n, ys, "labels")
        present = (y for y in _distinct(given) if checks.scalar(y, "a label") is not None)
        by = None if reporters is None else _one_each(n, reporters, "reporters")
        return cls(given, {y: as_class(y) for y in present}, 1.0, by)

    @classmethod
    def required(cls, n: int, ys: Any, as_class: AsClass, w: Any) -> Self:
        """For n records that each have a label. A weight of 0 teaches nothing."""
        given = _one_each(n, ys, "labels")
        classes = {y: as_class(y) for y in _distinct(given)}
        if w is None or np.isscalar(w):
            w = [1.0 if w is None else w] * n
        weights = list(map(checks.weight, _one_each(n, w, "weights")))
        if not all(weights):
            given = [y if weight else None for y, weight in zip(given, weights, strict=True)]
            classes = {y: classes[y] for y in _distinct(given) if y is not None}
        return cls(given, classes, weights)

    @classmethod
    def of_lessons(cls, lessons: list[Any], shape: type, as_class: AsClass) -> Self | None:
        """`None` unless the lessons' types, labels, weights and stamps are all plain and sound."""
        if {*map(type, lessons)} != {shape}:
            return None
        ys, stamps = [each.label for each in lessons], [each.stamp for each in lessons]
        if {*map(type, ys)} - {str, int, float, bool} or {*map(type, stamps)} != {int}:
            return None
        try:
            checks.stamp(min(stamps))
            checks.stamp(max(stamps))
            return cls.required(len(ys), ys, as_class, [each.weight for each in lessons])
        except InputError:
            return None


def _distinct(labels: list[Any]) -> dict[Any, None]:
    try:
        return dict.fromkeys(labels)
    except TypeError:
        raise InputError("a label must be text, a number or a boolean") from None


def _one_each(n: int, values: Any, what: str) -> list[Any]:
    listed = frames.items(values)
    if len(listed) != n:
        raise InputError(f"got {n} records but {len(listed)} {what}")
    return listed.copy()  # lessons are made later
