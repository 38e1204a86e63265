"""What the label join knows of a message, and how that changes. The journal stores these shapes."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec

from streamnb.engine.records import Label, Message, Record
from streamnb.models.classifier import AnyModel


class Name(NamedTuple):
    """What tells a message from the others in its partition. `key` is empty if it has none."""

    id: str
    key: bytes

    @classmethod
    def of(cls, named: Label | Message) -> "Name":
        return cls(named.id, named.plain_key or named.record.key or b"")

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


class Undo(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A request for the labels that fit every field that is given. Times are in milliseconds."""

    reporter: str | None = None
    key: bytes | None = None
    id: str | None = None
    since: int | None = None
    until: int | None = None
    before: int = 0  # once it is carried out: the offset of the first message after it

    @property
    def erases(self) -> bool:
        """Whether the messages go too."""
        return self.key is not None or self.id is not None

    @property
    def clue(self) -> bytes:
        """Whatever it takes holds these bytes."""
        return self.key or (self.id or self.reporter or "").encode()

    def covers(self, name: Name) -> bool:
        return self.id in (None, name.id) and self.key in (None, name.key)

    def takes(self, name: Name, state: LabelState) -> bool:
        return (
            (self.covers(name) and not state.is_blank if self.erases else state.label is not None)
            and self.reporter in (None, state.reporter)
            and (self.since is None or state.given_at >= self.since)
            and (self.until is None or state.given_at < self.until)
        )


class Entry(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A message's new label state, and the lesson that the model held for it until now."""

    id: str
    state: LabelState
    before: bytes | None
    key: bytes = b""
    undo: Undo | None = None  # one that is now carried out; then the entry has no id

    @property
    def erasure(self) -> Undo | None:
        return self.undo if self.undo and self.undo.erases else None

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
