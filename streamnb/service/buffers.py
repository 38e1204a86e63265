"""A partition's two inputs, merged by record time.

Without this, a backlog of messages could run so far ahead of its labels that the window or the
cache would lose the messages before their labels were read.
"""

from collections import deque
from dataclasses import dataclass, field

from streamnb.engine.records import Record
from streamnb.kafka.client import BATCH_BYTES, BATCH_RECORDS


@dataclass
class InputBuffer:
    """One input: what was fetched and not yet handled, and how much more there is."""

    position: int  # the next offset to fetch
    end: int  # the topic's end, when last asked
    queue: deque[Record] = field(default_factory=deque)

    @property
    def next_offset(self) -> int:
        """The first offset that is not yet handled: the one to commit."""
        return self.queue[0].offset if self.queue else self.position

    @property
    def lag(self) -> int:
        return max(self.end - self.next_offset, 0)

    @property
    def full(self) -> bool:
        """Whether it holds a few batches. Pausing makes a client drop what it has fetched ahead."""
        if len(self.queue) >= 2 * BATCH_RECORDS:
            return True
        size = sum([len(record.value or b"") + len(record.key or b"") for record in self.queue])
        return size >= 2 * BATCH_BYTES

    @property
    def starved(self) -> bool:
        """Whether the buffer's next record exists, but is not yet fetched."""
        return not self.queue and self.position < self.end


def take(messages: InputBuffer, labels: InputBuffer, most: int = BATCH_RECORDS) -> list[Record]:
    """The next batch, in time order. It stops where an unfetched record might come first."""
    batch: list[Record] = []
    size = 0
    while len(batch) < most and size < BATCH_BYTES:
        if messages.queue and labels.queue:
            buffer = labels if labels.queue[0].time < messages.queue[0].time else messages
        elif messages.queue and not labels.starved:
            buffer = messages
        elif labels.queue and not messages.starved:
            buffer = labels
        else:
            break
        batch.append(record := buffer.queue.popleft())
        size += len(record.value or b"") + len(record.key or b"")
    return batch


def clock(messages: InputBuffer, labels: InputBuffer, batch: list[Record], asked_at: int) -> int:
    """The time up to which both inputs are handled, given when their ends were last asked for.

    It is the batch's earliest time, so that one wrong timestamp cannot close the window.
    """
    times = [record.time for record in batch]
    times += [buffer.queue[0].time for buffer in (messages, labels) if buffer.queue]
    if not batch and (messages.starved or labels.starved):
        return 0
    return min([*times, asked_at])
