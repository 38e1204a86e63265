"""The label join of one partition: each id's last label counts exactly once.

- A message is scored every time that it comes, and teaches at most once.
- The same label again changes nothing. Another one retracts the old lesson and applies a new one.
- The labels topic, withdrawals included, outranks a label inside a message, whichever comes first.
- A label that comes before its message waits for it.
- All of this holds inside the window, which runs on record time.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from streamnb.core.learner import Lesson
from streamnb.core.model import AnyModel
from streamnb.core.risk import Costs
from streamnb.errors import InputError
from streamnb.stream.batch import Batch
from streamnb.stream.entries import Entry, Standing
from streamnb.stream.ledger import Ledger
from streamnb.stream.records import Label, Message, Record, Reject, position
from streamnb.stream.scoring import Scored, score

Event = Message | Label | Reject

_MAX_EXPIRIES = 1000  # in one batch, which bounds its transaction
_MAX_WAITING_BYTES = 16_384  # of a waiting label's value, which is kept only to be rejected

LATE = "the label came after its message's label window had closed"
DROPPED = "the label's message was dropped from the full message cache; raise --cache-size"
ORPHANED = (
    "no message with this id was seen in the label's partition within the label window; "
    "a label needs the same key as its message"
)


class Tally(msgspec.Struct):
    """How the first predictions compare with the labels as they now stand."""

    judged: int = 0
    errors: int = 0


@dataclass
class Output:
    """All that a batch gave. It is committed whole, or not at all."""

    scored: list[Scored] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)


class Join:
    """`clock` is the partition's record time. No record counts as older than the clock."""

    def __init__(
        self, model: AnyModel, costs: Costs | None, ledger: Ledger,
        window: int, clock: int, tally: Tally,
    ) -> None:  # fmt: skip
        self.ledger, self.window, self.clock, self.tally = ledger, window, clock, tally
        self._model, self._costs = model, costs
        self._decode = msgspec.msgpack.Decoder(model.lesson_type).decode
        self._output = Output()
        # Messages are queued, so that a run of them is scored and learned in one compiled call.
        self._queue: list[Message] = []
        self._teaching: dict[str, tuple[int, Standing]] = {}  # by id: the place in the queue

    def process(self, events: Iterable[Event], clock: int) -> Output:
        """Handle events in order, then move the clock on to `clock` and expire what is past."""
        for event in events:
            if isinstance(event, Message):
                self._on_message(event)
            elif isinstance(event, Label):
                self._score_queue()
                try:
                    self._on_label(event)
                except InputError as error:  # the model refused it, and nothing has changed
                    self._output.rejects.append(Reject(event.record, str(error)))
            else:
                self._output.rejects.append(event)
        self._score_queue()
        self.clock = max(self.clock, clock)
        for id_, standing in self.ledger.waiting_since(self.clock - self.window, _MAX_EXPIRIES):
            self._give_up(id_, standing)
        self.ledger.prune_messages(self.clock - self.window)
        self.ledger.prune_standings(self.clock - self.window)
        output, self._output = self._output, Output()
        return output

    def _on_message(self, message: Message) -> None:
        if message.label is None and not self.ledger.n_waiting:
            self._queue.append(message)
            return
        if message.id in self._teaching:
            self._score_queue()
        time, old = self._time(message.record), self.ledger.standing(message.id)
        if old and old.waiting and time - old.time > self.window:
            old = self._give_up(message.id, old)
        if old and old.waiting:
            self._teaching[message.id] = len(self._queue), Standing(time, old.label, firm=True)
        elif message.label is not None and not (old and (old.firm or old.lesson)):
            self._teaching[message.id] = len(self._queue), Standing(time, message.label)
        self._queue.append(message)
        if old and old.lesson and not old.firm and message.label not in (None, old.label):
            self._score_queue()
            with suppress(InputError):  # the message is answered, so its label has no reject
                self._relabel(message.id, old, replace(old, time=time, label=message.label))

    def _on_label(self, label: Label) -> None:
        old = self.ledger.standing(label.id)
        new = Standing(self._time(label.record), label.label, firm=True)
        if old and old.label == new.label and not (old.waiting and label.x is not None):
            if not old.firm:
                self._record(label.id, old, replace(old, time=new.time, firm=True))
        elif old and old.lesson:
            self._relabel(label.id, old, replace(new, lesson=old.lesson, verdict=old.verdict))
        elif new.label is None:
            self._record(label.id, old, new)
        else:
            self._first_label(label, old, new)

    def _first_label(self, label: Label, old: Standing | None, new: Standing) -> None:
        horizon = new.time - self.window
        message = self.ledger.message(label.id, since=horizon)
        x = label.x
        if isinstance(x, dict) and label.id != position(label.record):
            # Fields that the model has never met are notes on the label, such as who gave it.
            x = x if self._model.knows(x) or not (message or self._model.n_lessons) else None
        if x is None and message and message.time >= horizon:
            x = message.x
        if x is not None:
            lesson = self._model.lesson(x, new.label)
            self._model.apply(lesson)
            verdict = message.verdict if message else None
            self._record(label.id, old, replace(new, lesson=_encode(lesson), verdict=verdict))
        elif message or self.ledger.was_dropped(label.id):
            self._output.rejects.append(Reject(label.record, LATE if message else DROPPED))
        else:
            value = (label.record.value or b"")[:_MAX_WAITING_BYTES]
            self._record(label.id, old, replace(new, waiting=replace(label.record, value=value)))

    def _relabel(self, id_: str, old: Standing, new: Standing) -> None:
        """Retract the old label's lesson, and teach the new label on the same features."""
        assert old.lesson
        lesson = self._decode(old.lesson)
        if new.label is not None:
            self._model.relabel(lesson, new.label)  # if the model refuses, let that come first
        if old.taught:
            self._model.retract(lesson)
        if new.label is not None:
            lesson = self._model.relabel(lesson, new.label)
            self._model.apply(lesson)
        self._record(id_, old, replace(new, lesson=_encode(lesson)))

    def _give_up(self, id_: str, old: Standing) -> Standing:
        assert old.waiting
        self._output.rejects.append(Reject(old.waiting, ORPHANED))
        return self._record(id_, old, Standing(old.time))

    def _score_queue(self) -> None:
        if not self._queue:
            return
        messages, teaching = self._queue, self._teaching
        self._queue, self._teaching = [], {}
        labels: list[Any] = [None] * len(messages)
        for place, standing in teaching.values():
            labels[place] = standing.label
        for result in score(self._model, self._costs, Batch.of(messages), labels):
            if isinstance(result, Reject):
                self._output.rejects.append(result)
            else:
                self._output.scored.append(result)
                self._remember(result, teaching)

    def _remember(self, scored: Scored, teaching: dict[str, tuple[int, Standing]]) -> None:
        clock, verdicts = self.clock, [verdict or "" for verdict in scored.verdicts]
        times = [record.time if record.time > clock else clock for record in scored.batch.records]
        self.ledger.remember(scored.batch, times, verdicts)
        taught = (i for i, label in enumerate(scored.taught) if label is not None)
        for i, lesson in zip(taught, scored.lessons, strict=True):
            id_ = scored.batch.ids[i]
            new = replace(teaching[id_][1], lesson=_encode(lesson), verdict=verdicts[i])
            self._record(id_, None, new)

    def _record(self, id_: str, old: Standing | None, new: Standing) -> Standing:
        self.ledger.put(id_, new)
        self._output.entries.append(Entry(id_, new, old.taught if old else None))
        for standing, sign in ((old, -1), (new, 1)):
            if standing and standing.taught and standing.verdict is not None:
                wrong = standing.verdict != self._model.class_name(standing.label)
                self.tally.judged += sign
                self.tally.errors += sign * wrong
        return new

    def _time(self, record: Record) -> int:
        return max(record.time, self.clock)


def _encode(lesson: Lesson) -> bytes:
    return msgspec.msgpack.encode(lesson)
