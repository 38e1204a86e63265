"""Test-then-train without a broker, on the same code that a worker runs."""

import math
import tempfile
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from streamnb.engine.batch import Batch
from streamnb.engine.inline_labels import refusal
from streamnb.engine.join import ORPHANED, Join, Placed
from streamnb.engine.output import Tally
from streamnb.engine.records import Label, Message, Reject
from streamnb.engine.scoring import Extras, Scored, score
from streamnb.engine.silence import REACH, Silence
from streamnb.engine.silent_rows import run_with_silence
from streamnb.engine.store.join_store import JoinStore
from streamnb.models.classifier import AnyModel
from streamnb.models.spam.spam_filter import SpamFilter

Batches = Iterable[Batch]


def delay_labels(batches: Batches, delay: int) -> Iterator[tuple[Batch, list[Placed]]]:
    """Take each label out of its message, and place it `delay` messages later, counting from 0."""
    due: deque[Placed] = deque()
    n = 0
    for batch in batches:
        for at, m in enumerate(batch, n + delay + 1):
            if m.label is not None:
                due.append((at, Label(m.id, None, m.label, m.record, m.reporter)))
        n, labels = n + len(batch), []
        while due and due[0][0] <= n:
            labels.append(due.popleft())
        yield replace(batch, labels=[None] * len(batch), reporters=[None] * len(batch)), labels
    yield Batch.of([]), list(due)


def in_order(batches: Iterable[tuple[Batch, list[Placed]]]) -> Iterator[Message | Label]:
    """What `delay_labels` gives, as one stream."""
    n = 0
    for batch, labels in batches:
        events: list[tuple[int, Message | Label]] = [*labels, *enumerate(batch, n)]
        yield from (event for _, event in sorted(events, key=lambda placed: placed[0]))
        n += len(batch)


def run(
    model: AnyModel, extras: Extras, batches: Batches,
    label_delay: int | None = None, silence: bool = True,
) -> Generator[Scored | Reject, None, None]:  # fmt: skip
    """Every labelled message teaches. A batch is finished before the next is asked for."""
    if label_delay is not None:
        yield from _run_joined(model, extras, batches, label_delay, Silence() if silence else None)
    elif silence and isinstance(model, SpamFilter):
        yield from run_with_silence(model, extras, batches)
    else:
        for batch in batches:
            yield from score(model, extras, batch)


def _run_joined(
    model: AnyModel, extras: Extras, batches: Batches, delay: int, silence: Silence | None
) -> Iterator[Scored | Reject]:
    """Through a worker's join, which sees each message's number as its key, offset and time.

    A label comes `delay` messages after its own, so the window need be no longer, but for silence.
    A label is an orphan only if the model refused its message, which has been reported already.
    Scored messages are held back until their labels have come, since the model may refuse those.
    """
    originals: dict[int, Message] = {}
    held: deque[Scored] = deque()
    n = 0

    def numbered(batch: Batch) -> Batch:
        nonlocal n
        numbers, n = list(range(n, n + len(batch))), n + len(batch)
        batch = replace(batch, ids=list(batch.ids), xs=list(batch.xs))
        originals.update(zip(numbers, batch, strict=True))
        keys: list[bytes | None] = [b"%d" % i for i in numbers]
        records = replace(batch.records, offsets=numbers, times=numbers, keys=keys)
        return replace(batch, records=records, label_faults=batch.label_faults.copy())

    def released(before: float) -> Iterator[Scored]:
        while held and held[0].batch.records.offsets[-1] < before:
            scored = held.popleft()
            scored.batch = Batch.of([originals.pop(i) for i in scored.batch.records.offsets])
            yield scored

    window = 3 * delay + REACH if silence and isinstance(model, SpamFilter) else delay + 1
    with tempfile.TemporaryDirectory() as folder:
        store = JoinStore(Path(folder), 2**62, max(window, 10**6))
        join = Join(model, extras, store, window, 0, Tally(), silence)
        for batch, labels in delay_labels(map(numbered, batches), delay):
            output = join.process(batch, labels, clock=n - 1 - delay)
            held += output.scored
            answered = {i for scored in output.scored for i in scored.batch.records.offsets}
            refused = set(batch.records.offsets) - answered
            for reject in (each for each in output.rejects if each.cause != ORPHANED):
                if (i := reject.record.offset) in refused:
                    yield Reject(originals.pop(i).record, reject.cause)
                else:
                    originals[i] = originals[i].with_fault(refusal(reject.cause))
            store.save()  # which frees the disk
            yield from released(before=n - 1 - delay)
    yield from released(before=math.inf)
