"""A model's first lessons, kept so that it can choose its bins or structure and count again."""

import copy
from typing import Any, Generic

import msgspec

from streamnb.base import L
from streamnb.utils import checks

_FIRST_FIT = 8


class FirstLessons(Generic[L]):
    """A fit is due each time that their number doubles, and a last time at `limit`."""

    def __init__(self, limit: int) -> None:
        self.limit = checks.whole("settle_after", limit, _FIRST_FIT, 10**6)
        self.kept: list[L] | None = []  # `None` once the model has settled
        self._needed = True

    def reopen(self, needed: bool | None = None) -> None:
        """Start again with none. If they are not `needed`, now or later, none is kept."""
        self._needed = self._needed if needed is None else needed
        self.kept = [] if self._needed else None

    def add(self, lesson: L) -> list[L] | None:
        """Returns all the lessons, if a fit is due."""
        kept = self.kept
        if kept is None:
            return None
        kept.append(lesson)
        if len(kept) >= self.limit:
            self.kept = None
            return kept
        return kept if len(kept) >= _FIRST_FIT and len(kept).bit_count() == 1 else None

    def remove(self, lesson: L) -> None:
        if self.kept and lesson in self.kept:
            self.kept.remove(lesson)

    def beyond(self, base: "FirstLessons[L] | None") -> list[L] | None:
        """These lessons without the base's, if all of both are still at hand."""
        shared = [] if base is None else base.kept
        if self.kept is None or shared is None:
            return None
        rest = self.kept.copy()
        for lesson in shared:
            if lesson not in rest:
                return None
            rest.remove(lesson)
        return rest

    def dump(self) -> list[bytes] | None:
        return None if self.kept is None else sorted(map(msgspec.msgpack.encode, self.kept))

    def load(self, dumped: list[bytes] | None, shape: type[L]) -> list[L]:
        """Returns the lessons, which the caller must check."""
        decode = msgspec.msgpack.Decoder(shape).decode
        self.kept = None if dumped is None else list(map(decode, dumped))
        return self.kept or []


def merged_by_lessons(model: Any, other: Any, base: Any) -> bool:
    """If either model still has all its lessons, teach them to the other. Returns whether so."""
    shared = base._first if base else None
    lessons = other._first.beyond(shared)
    if lessons is None and (lessons := model._first.beyond(shared)) is not None:
        vars(model).update(vars(copy.deepcopy(other)))
    for lesson in lessons or ():
        model._apply(lesson)
    return lessons is not None
