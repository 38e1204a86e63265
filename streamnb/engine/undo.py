"""Withdrawing labels in bulk, and erasing messages.

A request is a record in each partition of the labels topic. So it has its place among the labels,
and it counts once, as they do.
"""

from collections.abc import Iterator

import msgspec

from streamnb.engine.entries import Erasure, LabelState, Name
from streamnb.engine.join import Join
from streamnb.engine.output import Output
from streamnb.engine.records import Records

KEY = b"streamnb.undo"


class Undo(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The labels that fit every field that is given. Times are in milliseconds."""

    reporter: str | None = None
    key: bytes | None = None
    id: str | None = None
    since: int | None = None
    until: int | None = None

    @property
    def erases(self) -> bool:
        """Whether the messages go too."""
        return self.key is not None or self.id is not None

    def erasure(self, before: int = 0) -> Erasure:
        return Erasure(self.id, self.key, before)

    def takes(self, name: Name, state: LabelState) -> bool:
        return (
            (self.erasure().covers(name) if self.erases else state.label is not None)
            and not state.is_blank
            and self.reporter in (None, state.reporter)
            and (self.since is None or state.given_at >= self.since)
            and (self.until is None or state.given_at < self.until)
        )

    def encoded(self) -> bytes:
        return msgspec.json.encode(self)


def first_request(labels: Records) -> tuple[int, Undo] | None:
    """With its place. A record that only has a request's key is left to be read as a label."""
    for i, key in enumerate(labels.keys if KEY in labels.keys else ()):
        try:
            request = (
                msgspec.json.decode(labels.values[i] or b"", type=Undo) if key == KEY else None
            )
        except (msgspec.DecodeError, UnicodeError):
            continue
        if request and request != Undo():
            return i, request
    return None


def carry_out(request: Undo, join: Join, time: int, next_message: int) -> Iterator[Output]:
    """In parts that each fit a transaction. If it is begun again, it does only what is left.

    A label from the labels topic gives way to a withdrawal. Any other leaves no trace, so that its
    message can be sent again with the right label.
    """
    clue = request.erasure().clue or (request.reporter or "").encode()
    withdrawal = LabelState(max(time, join.clock), from_topic=True, given=time)
    for states in join.store.states.select(request.takes, clue):
        for name, old in states.items():
            if old.taught and old.from_topic and not request.erases:
                join.relabel(name, old, withdrawal)
            else:
                join.forget(name, old)
        yield join.flush()
    if request.erases:
        join.erase(request.erasure(next_message))
        yield join.flush()
