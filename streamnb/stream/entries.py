"""What the label join knows of an id, and how that changes. The journal stores these shapes."""

from collections.abc import Iterable
from typing import Any

import msgspec

from streamnb.core.model import AnyModel
from streamnb.stream.records import Record


class Standing(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Where an id's label stands, since `time`.

    The model holds `lesson` exactly when there is both a lesson and a label. A withdrawn label
    keeps its lesson, from which a later label makes a new one.
    """

    time: int
    label: Any = None
    firm: bool = False  # it came by the labels topic, so no label inside a message overrules it
    lesson: bytes | None = None
    verdict: str | None = None  # the first prediction: empty if there was none, None if not known
    waiting: Record | None = None  # the label's record, until its message comes

    @property
    def taught(self) -> bytes | None:
        """The lesson that the model holds for this id, if any."""
        return None if self.label is None else self.lesson


class Entry(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """An id's new standing, and the lesson that the model held for it until now."""

    id: str
    standing: Standing
    before: bytes | None


def follow(model: AnyModel, entries: Iterable[Entry]) -> None:
    """Change a model as the join that made these entries changed its own."""
    decode = msgspec.msgpack.Decoder(model.lesson_type).decode
    for entry in entries:
        after = entry.standing.taught
        if entry.before != after:
            if entry.before:
                model.retract(decode(entry.before))
            if after:
                model.apply(decode(after))
