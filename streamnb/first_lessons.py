"""A model's first lessons, kept so that it can choose its bins or structure and count again."""

import copy
import sys
from typing import Any, Generic

import msgspec

from streamnb.base import L, Lesson
from streamnb.utils import checks

_FIRST_FIT = 8


class FirstLessons(Generic[L]):
    """A fit is due each time that their number doubles, and a last time at `limit`."""

    def __init__(self, limit: int = _FIRST_FIT, needed: bool = False) -> None:
        self.limit = checks.whole("settle_after", limit, _FIRST_FIT, 10**6)
        self._needed = needed
        self.reopen()

    def reopen(self) -> None:
        """Start again with none. If they are not needed, none is kept."""
        self.kept: list[L] | None = [] if self._needed else None  # `None` once it has settled

    @property
    def room(self) -> int:
        """How many lessons can join `kept` before the one that brings a fit."""
        if self.kept is None:
            return sys.maxsize
        n = len(self.kept)
        return max(min(max(1 << n.bit_length(), _FIRST_FIT), self.limit) - n - 1, 0)

    def with_stage(self, chosen: list[Any]) -> list[Any]:
        """What a model has chosen, after a number that marks its next fit, or `None` if settled.

        So a fit shows even where it changes nothing: in another order, it might have.
        """
        if self.kept is None:
            return [None, *chosen]
        return [len(self.kept) + self.room, *chosen] if chosen else []

    def add(self, lesson: L) -> list[L] | None:
        """Returns all the lessons, if a fit is due."""
        kept, is_due = self.kept, not self.room
        if kept is not None:
            kept.append(lesson)
            self.kept = kept if len(kept) < self.limit else None
        return kept if is_due else None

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
        return None if self.kept is None else sorted(map(_encoded, self.kept))

    def load(self, dumped: list[bytes] | None, shape: type[L]) -> list[L]:
        """Returns the lessons, which the caller must check."""
        decode = msgspec.msgpack.Decoder(shape).decode
        self.kept = None if dumped is None else list(map(decode, dumped))
        return self.kept or []


def _encoded(lesson: Lesson) -> bytes:
    """Without the last fields that have their defaults: a new one must change no file's digest."""
    values = list(msgspec.structs.astuple(lesson))
    for default in reversed(lesson.__struct_defaults__):
        if values[-1] != default:
            break
        values.pop()
    return msgspec.msgpack.encode(values)


def merged_by_lessons(counts: Any, other: Any, base: Any) -> bool:
    """If either of two counts has all its lessons in `first`, teach them to the other.

    Returns whether so.
    """
    shared = base.first if base else None
    lessons = other.first.beyond(shared)
    if lessons is None and (lessons := counts.first.beyond(shared)) is not None:
        vars(counts).update(vars(copy.deepcopy(other)))
    for lesson in lessons or ():
        counts.apply(lesson)
    return lessons is not None
