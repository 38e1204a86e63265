"""Test-then-train without a broker, on the same code that a worker runs."""

import math
import sqlite3
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import count

from msgspec.structs import replace

from streamnb.engine.batch import Batch
from streamnb.engine.inline_labels import refusal
from streamnb.engine.join import ORPHANED, Join, Tally
from streamnb.engine.join_store import JoinStore
from streamnb.engine.records import Label, Message, Record, Reject
from streamnb.engine.scoring import Scored, score
from streamnb.engine.silence import REACH, Silence
from streamnb.engine.silent_rows import run_with_silence
from streamnb.models.classifier import AnyModel
from streamnb.models.risk import Costs
from streamnb.models.spam.spam_filter import SpamFilter

Batches = Iterable[Batch]


def delay_labels(
    batches: Iterable[Iterable[Message]], delay: int
) -> Iterator[list[Message | Label]]:
    """Take each label out of its message, and send it `delay` messages later."""
    due: deque[tuple[int, Label]] = deque()
    numbers = count()
    for batch in batches:
        events: list[Message | Label] = []
        for message, i in zip(batch, numbers, strict=False):
            events.append(replace(message, label=None, reporter=None))
            if message.label is not None:
                due.append(
                    (
                        i + delay,
                        Label(message.id, None, message.label, message.record, message.reporter),
                    )
                )
            if due and due[0][0] == i:
                events.append(due.popleft()[1])
        yield events
    yield [label for _, label in due]


def run(
    model: AnyModel, costs: Costs | None, batches: Batches,
    label_delay: int | None = None, silence: bool = True,
) -> Generator[Scored | Reject, None, None]:  # fmt: skip
    """Every labelled message teaches. A batch is finished before the next is asked for."""
    if label_delay is not None:
        yield from _run_joined(model, costs, batches, label_delay, Silence() if silence else None)
    elif silence and isinstance(model, SpamFilter):
        yield from run_with_silence(model, costs, batches)
    else:
        for batch in batches:
            yield from score(model, costs, batch, batch.labels)


def _run_joined(
    model: AnyModel, costs: Costs | None, batches: Batches, delay: int, silence: Silence | None
) -> Iterator[Scored | Reject]:
    """Through a worker's join, which sees each message's number as its key, offset and time.

    A label comes `delay` messages after its own, so the window need be no longer, but for silence.
    A label is an orphan only if the model refused its message, which has been reported already.
    Scored messages are held back until their labels have come, since the model may refuse those.
    """
    originals: dict[int, Message] = {}
    held: deque[Scored] = deque()
    answered: set[int] = set()
    numbers = count()

    def numbered(message: Message) -> Message:
        originals[i := next(numbers)] = message
        return replace(message, record=Record("", 0, i, i, str(i).encode(), None))

    def released(before: float) -> Iterator[Scored]:
        while held and held[0].batch.message(len(held[0].batch) - 1).record.offset < before:
            scored = held.popleft()
            places = [record.offset for record in scored.batch.records]
            answered.difference_update(places)
            scored.batch = Batch.of([originals.pop(i) for i in places])
            yield scored

    with closing(sqlite3.connect("")) as db:  # a temporary database, which spills to disk
        store = JoinStore(db, 0, max_bytes=2**62)
        window = 3 * delay + REACH if silence and isinstance(model, SpamFilter) else delay + 1
        join = Join(model, costs, store, window, 0, Tally(), silence)
        renumbered = (list(map(numbered, batch)) for batch in batches)
        for events in filter(None, delay_labels(renumbered, delay)):
            output = join.process(events, clock=0)
            held += output.scored
            answered.update(r.offset for scored in output.scored for r in scored.batch.records)
            for reject in (each for each in output.rejects if each.cause != ORPHANED):
                if (i := reject.record.offset) in answered:
                    originals[i] = originals[i].with_fault(refusal(reject.cause))
                else:
                    yield replace(reject, record=originals.pop(i).record)
            oldest = max(event.record.offset for event in events) - delay
            join.process([], clock=oldest)  # the clock moves on, and the join store stays small
            yield from released(before=oldest)
    yield from released(before=math.inf)
