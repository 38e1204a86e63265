"""A partition's two inputs, merged by record time.

Without this, a backlog of messages could run so far ahead of its labels that the window or the
cache would lose the messages before their labels were read.
"""

import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from streamnb.engine.records import Records
from streamnb.kafka.client import BATCH_BYTES, BATCH_RECORDS
from streamnb.utils.kernel import Ints

_IN_SECONDS = range(10**9, 10**10)  # from 2001 on; in milliseconds they would be early in 1970


def in_milliseconds(records: Records) -> Records:
    """Some producers give their timestamps in seconds."""
    if min(records.times, default=_IN_SECONDS.stop) >= _IN_SECONDS.stop:
        return records
    now = int(time.time() * 1000)
    times = [min(1000 * each, now) if each in _IN_SECONDS else each for each in records.times]
    return replace(records, times=times)


class InputBuffer:
    """One input: what was fetched and not yet handled, and how much more there is."""

    def __init__(self, position: int, end: int) -> None:
        self.position = position  # the next offset to fetch
        self.end = end  # the topic's end, when last asked
        self.queue = Records.of([])
        self.sizes: Ints = np.zeros(0, np.int64)  # of the records in the queue

    def add(self, records: Records) -> None:
        self.queue += in_milliseconds(records)
        self.sizes = np.append(self.sizes, _sizes(records.keys) + _sizes(records.values))

    def take(self, n: int) -> Records:
        taken, self.queue, self.sizes = self.queue[:n], self.queue[n:], self.sizes[n:]
        return taken

    @property
    def next_offset(self) -> int:
        """The first offset that is not yet handled: the one to commit."""
        return self.queue.offsets[0] if self.queue.offsets else self.position

    @property
    def lag(self) -> int:
        return max(self.end - self.next_offset, 0)

    @property
    def full(self) -> bool:
        """Whether it holds a few batches. Pausing makes a client drop what it has fetched ahead."""
        return len(self.sizes) >= 2 * BATCH_RECORDS or bool(self.sizes.sum() >= 2 * BATCH_BYTES)

    @property
    def starved(self) -> bool:
        """Whether the buffer's next record exists, but is not yet fetched."""
        return not self.queue.offsets and self.position < self.end


class Taken(NamedTuple):
    messages: Records
    labels: Records
    places: list[int]  # for each label, how many of the messages come before it


def take(
    messages: InputBuffer, labels: InputBuffer,
    most: int = BATCH_RECORDS, last_label: int | None = None,
) -> Taken:  # fmt: skip
    """The next batch, in time order. It stops where an unfetched record might come first.

    It also stops after the label at the place `last_label` in its queue.
    No record passes another of its own topic, so each counts as no earlier than those before it.
    """
    sizes, places = messages.sizes[:most], np.zeros(0, np.int64)
    n_messages = len(sizes)
    if labels.queue.offsets:
        message_times = np.maximum.accumulate(messages.queue.times[:most])
        label_times = np.maximum.accumulate(labels.queue.times[:most])
        places = np.searchsorted(message_times, label_times, side="right")
        sizes = np.insert(sizes, places, labels.sizes[:most])
    turns = places + np.arange(len(places))  # where the labels stand in the merged order
    ends: list[Any] = [most, len(sizes), np.searchsorted(sizes.cumsum(), BATCH_BYTES) + 1]
    if messages.position < messages.end:  # then stop after the last message that is fetched
        ends.append(n_messages + np.searchsorted(places, n_messages))
    if labels.position < labels.end:  # and likewise after the last label
        ends.append(turns[-1] + 1 if len(turns) else 0)
    if last_label is not None and last_label < len(turns):
        ends.append(turns[last_label] + 1)
    n_labels = int(np.searchsorted(turns, end := int(min(ends))))
    return Taken(messages.take(end - n_labels), labels.take(n_labels), places[:n_labels].tolist())


def clock(messages: InputBuffer, labels: InputBuffer, times: list[int], asked_at: int) -> int:
    """The time up to which both inputs are handled, given when their ends were last asked for.

    It is the earliest of the batch's `times`, so that one wrong timestamp cannot close the window.
    """
    if not times and (messages.starved or labels.starved):
        return 0
    return min([*times, *messages.queue.times[:1], *labels.queue.times[:1], asked_at])


def _sizes(column: list[bytes | None]) -> Ints:
    present = [each or b"" for each in column] if None in column else column
    return np.fromiter(map(len, present), np.int64, len(column))  # type: ignore[arg-type]
