"""What the label join knows of a message, and how that changes. The journal stores these shapes."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec

from streamnb.engine.records import Label, Record
from streamnb.models.classifier import AnyModel


class Name(NamedTuple):
    """What tells a message from the others in its partition. `key` is empty if it has none."""

    id: str
    key: bytes

    @classmethod
    def of(cls, label: Label) -> "Name":
        return cls(label.id, label.record.key or b"")

    def matches(self, key: bytes) -> bool:
        """Whether it matches the name that has its id and this key."""
        return key == self.key or not key or not self.key


class LabelState(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Where a message's label stands, since `time`.

    The model holds `lesson` exactly when there is both a lesson and a label. A withdrawn label
    keeps its lesson, from which a later label makes a new one.
    """

    time: int
    label: Any = None
    from_topic: bool = False  # then no label inside a message overrules it
    lesson: bytes | None = None
    verdict: str | None = None  # the first prediction: empty if there was none, None if not known
    waiting: Record | None = None  # the label's record, until its message comes
    reporter: str | None = None
    silent: bool = False  # nobody gave this label: the message was passed, and never reported
    given: int = 0  # the time of the label's own record, if it had one
    alone: bool = False  # the lesson is of the label's own text, for want of its message

    @property
    def given_at(self) -> int:
        return self.given or self.time

    @property
    def taught(self) -> bytes | None:
        """The lesson that the model holds for this message, if any."""
        return None if self.label is None else self.lesson

    @property
    def is_blank(self) -> bool:
        """Whether it says nothing, which is how the journal says that a label state is gone."""
        return self.label is None and not self.from_topic


class Erasure(msgspec.Struct, array_like=True, frozen=True):
    """The messages with this id and key, before this offset, must go. `None` stands for any."""

    id: str | None
    key: bytes | None
    before: int

    def covers(self, name: Name) -> bool:
        return self.id in (None, name.id) and self.key in (None, name.key)

    @property
    def clue(self) -> bytes:
        """Whatever holds a name that it covers, holds this."""
        return self.key or (self.id or "").encode()


class Entry(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A message's new label state, and the lesson that the model held for it until now."""

    id: str
    state: LabelState
    before: bytes | None
    key: bytes = b""
    erasure: Erasure | None = None  # then it has no id, and a blank state

    @property
    def name(self) -> Name:
        return Name(self.id, self.key)


def follow(model: AnyModel, entries: Iterable[Entry]) -> None:
    """Change a model as the join that made these entries changed its own."""
    decode = msgspec.msgpack.Decoder(model.lesson_type).decode
    due: list[bytes] = []  # lessons are applied by batch, up to the next that must be retracted
    for entry in entries:
        before, after = entry.before, entry.state.taught
        if before and before != after:
            model.apply_many(list(map(decode, due)))
            model.retract(decode(before))
            due.clear()
        if after and before != after:
            due.append(after)
    model.apply_many(list(map(decode, due)))
