"""Withdrawing labels in bulk, and erasing messages.

A request is a record in each partition of the labels topic. So it has its place among the labels,
and it counts once, as they do.
"""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from streamnb.engine.entries import LabelState, Undo
from streamnb.engine.join import Join
from streamnb.engine.output import Output
from streamnb.engine.records import Records

KEY = b"streamnb.undo"

_SKEW_MS = 600_000  # by which a producer's clock may be ahead of the operator's


def first_request(labels: Records) -> tuple[int, Undo] | None:
    """With its place. A record that only has a request's key is left to be read as a label."""
    for i, key in enumerate(labels.keys if KEY in labels.keys else ()):
        try:
            request = (
                msgspec.json.decode(labels.values[i] or b"", type=Undo) if key == KEY else None
            )
        except (msgspec.DecodeError, UnicodeError):
            continue
        if request and request != Undo(before=request.before):
            return i, request
    return None


def carry_out(request: Undo, join: Join, time: int, next_message: int) -> Iterator[Output]:
    """In parts that each fit a transaction. If it is begun again, it does only what is left.

    A label from the labels topic gives way to a withdrawal. Any other leaves no trace, so that its
    message can be sent again with the right label.
    """
    # Offsets that were reset can bring an old request again.
    request = replace(request, until=request.until or time + _SKEW_MS, before=next_message)
    withdrawal = LabelState(max(time, join.clock), from_topic=True, given=time)
    for states in join.store.states.select(request.takes, request.clue):
        for name, old in states.items():
            if old.taught and old.from_topic and not request.erases:
                join.relabel(name, old, withdrawal)
            else:
                join.forget(name, old)
        yield join.flush()
    join.note(request, time)
    yield join.flush()
