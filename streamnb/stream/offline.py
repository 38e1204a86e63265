"""Test-then-train without a broker, on the same code that a worker runs."""

import sqlite3
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice

from msgspec.structs import replace

from streamnb.core.model import AnyModel
from streamnb.stream.join import Join, Tally
from streamnb.stream.lanes import BATCH_BYTES, BATCH_RECORDS
from streamnb.stream.ledger import Ledger
from streamnb.stream.records import Label, Message, Prediction, Record
from streamnb.stream.scoring import score


def delay_labels(messages: Iterable[Message], delay: int) -> Iterator[Message | Label]:
    """Take each label out of its message, and send it `delay` messages later."""
    due: deque[tuple[int, Label]] = deque()
    for i, message in enumerate(messages):
        yield replace(message, label=None)
        if message.label is not None:
            due.append((i + delay, Label(message.id, None, message.label, message.record)))
        if due and due[0][0] == i:
            yield due.popleft()[1]
    yield from (label for _, label in due)


def run(
    model: AnyModel, messages: Iterable[Message], label_delay: int | None = None
) -> Iterator[tuple[list[Message], list[Prediction]]]:
    """Batches of messages, each with its predictions. Every labelled message teaches."""
    if label_delay is not None:
        yield from _run_joined(model, messages, label_delay)
        return
    for batch in _batches(messages):
        yield batch, score(model, batch, [message.label for message in batch])[0]


def _run_joined(
    model: AnyModel, messages: Iterable[Message], delay: int
) -> Iterator[tuple[list[Message], list[Prediction]]]:
    """The join sees each message's number as its id, its offset and its time."""
    originals: deque[Message] = deque()

    def numbered() -> Iterator[Message]:
        for i, message in enumerate(messages):
            originals.append(message)
            yield replace(message, id=str(i), record=Record("", 0, i, i, None, None))

    with closing(sqlite3.connect("")) as db:  # a temporary database, which spills to disk
        join = Join(model, Ledger(db, 0, max_bytes=2**62), delay + 1, clock=0, tally=Tally())
        events = delay_labels(numbered(), delay)
        while batch := list(islice(events, BATCH_RECORDS)):
            predictions = join.process(batch, clock=batch[0].record.time).predictions
            scored = [originals.popleft() for _ in predictions]
            for message, prediction in zip(scored, predictions, strict=True):
                prediction.id = message.id
                prediction.source.topic = message.record.topic
                prediction.source.offset = message.record.offset
            yield scored, predictions


def _batches(messages: Iterable[Message]) -> Iterator[list[Message]]:
    batch: list[Message] = []
    size = 0
    for message in messages:
        batch.append(message)
        size += len(message.x)
        if len(batch) == BATCH_RECORDS or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
