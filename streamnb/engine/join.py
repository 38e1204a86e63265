"""The label join of one partition: each message's last label counts exactly once.

- A message is named by its key and its id. A label joins the message with its own name, or failing
  that one with its id where either of the two has no key.
- A message is scored every time that it comes, and teaches at most once.
- The same label again changes nothing. Another one retracts the old lesson and applies a new one.
- The labels topic, withdrawals included, outranks a label inside a message, whichever comes first.
- A trusted reporter's label outranks those of others, and any label outranks silence.
- A label or a withdrawal that comes before its message waits for it.
- All of this holds inside the window, which runs on record time.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from streamnb.base import Lesson
from streamnb.engine.batch import Batch
from streamnb.engine.entries import Entry, LabelState, Name
from streamnb.engine.inline_labels import refusal
from streamnb.engine.join_store import Cached, JoinStore
from streamnb.engine.records import BadLabel, Label, Message, Record, Reject, position
from streamnb.engine.scoring import Scored, score
from streamnb.engine.silence import Silence, is_silent
from streamnb.errors import InputError
from streamnb.models.classifier import AnyModel
from streamnb.models.risk import Costs
from streamnb.models.spam.spam_filter import SpamFilter

Event = Message | Label | Reject

_MAX_EXPIRIES = 1000  # in one batch, which bounds its transaction
_MAX_WAITING_BYTES = 16_384  # of a waiting label's value, which is kept only to be rejected

LATE = "the label came after its message's label window had closed"
DROPPED = "the label's message was dropped from the full message cache; raise --cache-size"
ORPHANED = (
    "no message with this key and id was seen in the label's partition within the label window; "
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
    silent_retracted: int = 0  # of the entries, those where silence gave way

    @property
    def bad_labels(self) -> list[BadLabel]:
        return [bad for scored in self.scored for bad in scored.batch.bad_labels()]


class _Teaching(NamedTuple):
    """A queued message that is to teach."""

    place: int  # in the queue
    state: LabelState
    waited: LabelState | None = None  # the label's state until now, if it came first


class Join:
    """`clock` is the partition's record time. No record counts as older than the clock.

    Given a `silence`, a spam filter learns from that too.
    """

    def __init__(
        self, model: AnyModel, costs: Costs | None, store: JoinStore,
        window: int, clock: int, tally: Tally, silence: Silence | None = None,
    ) -> None:  # fmt: skip
        self.store, self.window, self.clock, self.tally = store, window, clock, tally
        self._model, self._costs = model, costs
        self._decode = msgspec.msgpack.Decoder(model.lesson_type).decode
        self._silence = silence if isinstance(model, SpamFilter) else None
        self._output = Output()
        # Messages are queued, so that a run of them is scored and learned in one compiled call.
        self._queue: list[Message] = []
        self._teaching: dict[Name, _Teaching] = {}

    def process(self, events: Iterable[Event], clock: int) -> Output:
        """Handle events in order, then move the clock on to `clock` and expire what is past."""
        for event in events:
            if isinstance(event, Message):
                if self._silence:
                    self._move_to(event.record.offset, self._silence)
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
        for name, state in self.store.waiting_since(self.clock - self.window, _MAX_EXPIRIES):
            self._give_up(name, state, ORPHANED)
        self.store.prune_messages(self.clock - self.window)
        self.store.prune_states(self.clock - self.window)
        output, self._output = self._output, Output()
        return output

    def _move_to(self, offset: int, silence: Silence) -> None:
        """At each step of the stream, learn the silence that is due."""
        before, silence.place = silence.place, offset
        if not silence.is_telling or before // silence.step == offset // silence.step:
            return
        model = self._model
        assert isinstance(model, SpamFilter)
        self._score_queue()
        due = self.store.unlabelled(silence.due(offset, self.store.offsets.start))
        quiet = {n: m for n, m in due if is_silent(model, n.id, m.x, m.verdict, m.had_bad_label)}
        silence.spend(len(quiet))
        lessons = model.learn_silence([message.x for message in quiet.values()])
        for (name, (time, _, verdict, *_)), lesson in zip(quiet.items(), lessons, strict=True):
            new = LabelState(time, False, lesson=_encode(lesson), verdict=verdict, silent=True)
            self._record(name, None, new)

    def _hear(self, label: Any, about: int | None) -> None:
        """Tell the silence of a new label, on the message at that offset, if there is one."""
        if self._silence and label is not None and about is not None:
            self._silence.hear(label, max(self._silence.place, about), about)

    def _on_message(self, message: Message) -> None:
        if message.label is None and not self.store.n_waiting:
            self._queue.append(message)
            return
        name, time = Name.of(message), self._time(message.record)
        if name in self._teaching:
            self._score_queue()
        found = self.store.states(name)
        if message.label is None:
            found = {other: state for other, state in found.items() if state.waiting}
        old = self._claim(name, found, time)
        if old and old.waiting and time - old.time > self.window:
            self._give_up(name, old, ORPHANED)
            old = None
        if old and old.waiting and old.label is None:
            self._score_queue()
            self._record(name, old, LabelState(time, from_topic=True))
        elif old and old.waiting:
            new = LabelState(time, old.label, from_topic=True, reporter=old.reporter)
            self._teaching[name] = _Teaching(len(self._queue), new, old)
            self._hear(old.label, message.record.offset)
        elif message.label is not None and not old:
            new = LabelState(time, message.label, reporter=message.reporter)
            self._teaching[name] = _Teaching(len(self._queue), new)
            self._hear(message.label, message.record.offset)
        elif old and not old.from_topic and self._changes(old, message):
            self._correct_inline(name, old, message)
            return
        self._queue.append(message)

    def _correct_inline(self, name: Name, old: LabelState, message: Message) -> None:
        """A message has come again, with another label inside. It is scored first."""
        assert old.lesson
        self._score_queue()
        try:
            self._model.relabel(self._decode(old.lesson), message.label)
        except InputError as error:
            self._queue.append(message.with_fault(refusal(str(error))))
            return
        self._queue.append(message)
        self._score_queue()
        new = LabelState(self._time(message.record), message.label, reporter=message.reporter)
        with suppress(InputError):  # the message is answered, so its label has no reject
            self._relabel(name, old, new)

    def _changes(self, old: LabelState, new: Message | Label) -> bool:
        """Whether a label says something new, and comes from someone who may say it."""
        was_trusted, is_trusted = map(self._model.trusts, (old.reporter, new.reporter))
        if old.label is not None and was_trusted != is_trusted:
            return is_trusted
        return old.silent or old.label != new.label

    def _on_label(self, label: Label) -> None:
        new = LabelState(
            self._time(label.record), label.label, from_topic=True, reporter=label.reporter
        )
        name, old = self._subject(Name.of(label), new.time)
        brings_message = label.x is not None and new.label is not None
        repeats = old and old.label == new.label
        if (
            old
            and not self._changes(old, label)
            and not (repeats and old.waiting and brings_message)
        ):
            if repeats and not old.from_topic:
                self._record(name, old, replace(old, time=new.time, from_topic=True))
        elif old and old.lesson:
            self._relabel(name, old, new)
        elif old and new.label is None:
            self._record(name, old, new)
        else:
            self._first_label(name, label, old, new)

    def _subject(self, name: Name, time: int) -> tuple[Name, LabelState | None]:
        """The message that a label of this name is about, and its label state."""
        found = self.store.states(name)
        if name not in found:
            unseen = name if name.key else next(iter(found), name)
            if (meant := self.store.match(name, time - self.window) or unseen) != name:
                name, found = meant, self.store.states(meant)
        return name, self._claim(name, found, time)

    def _claim(self, name: Name, found: dict[Name, LabelState], time: int) -> LabelState | None:
        """A message's own label state among those found, or else one that is no other message's.

        That one is moved to the message's name, so that no second message can take it too.
        """
        if name in found or not found:
            return found.get(name)
        self._score_queue()  # a queued message may be the one that a label state belongs to
        for other, state in found.items():
            if self.store.match(other, time - self.window) in (None, name):
                self._record(other, None, LabelState(state.time))
                self._record(name, state, state)
                return state
        return None

    def _first_label(
        self, name: Name, label: Label, old: LabelState | None, new: LabelState
    ) -> None:
        horizon = new.time - self.window
        message = self.store.message(name, since=horizon)
        in_time = message if message and message.time >= horizon else None
        if new.label is None and in_time:
            self._record(name, old, new)
        elif new.label is not None and (x := self._content(label, message, in_time)) is not None:
            lesson = self._model.lesson(x, new.label, reporter=new.reporter)
            self._model.apply(lesson)
            self._hear(new.label, message.offset if message else None)
            verdict = message.verdict if message else None
            self._record(name, old, replace(new, lesson=_encode(lesson), verdict=verdict))
        elif message or self.store.was_dropped(name):
            self._output.rejects.append(Reject(label.record, LATE if message else DROPPED))
        else:
            value = (label.record.value or b"")[:_MAX_WAITING_BYTES]
            self._record(name, old, replace(new, waiting=replace(label.record, value=value)))

    def _content(self, label: Label, message: Cached | None, in_time: Cached | None) -> Any:
        """What a label teaches on: its message, or its own text or fields, or else `None`."""
        x = label.x
        if self._model.reads == "text" or (in_time and str in (type(x), type(in_time.x))):
            return in_time.x if in_time else x  # a label's own text may be only a comment
        if isinstance(x, dict) and label.id != position(label.record):
            # Fields that the model has never met are notes on the label, such as who gave it.
            x = x if self._model.knows(x) or not (message or self._model.n_lessons) else None
        return in_time.x if x is None and in_time else x

    def _relabel(self, name: Name, old: LabelState, new: LabelState) -> None:
        """Retract the old label's lesson, and teach the new label on the same features."""
        assert old.lesson
        lesson = self._decode(old.lesson)
        if new.label is not None:
            self._model.relabel(lesson, new.label)  # if the model refuses, let that come first
        if old.taught:
            self._model.retract(lesson)
        if new.label is not None:
            lesson = self._model.relabel(lesson, new.label, new.reporter)
            self._model.apply(lesson)
        if self._silence and (message := self.store.message(name, new.time - self.window)):
            self._hear(new.label, message.offset)
        self._output.silent_retracted += old.silent
        self._record(name, old, replace(new, lesson=_encode(lesson), verdict=old.verdict))

    def _give_up(self, name: Name, old: LabelState, cause: str) -> None:
        assert old.waiting
        self._output.rejects.append(Reject(old.waiting, cause))
        self._record(name, old, LabelState(old.time))

    def _score_queue(self) -> None:
        if not self._queue:
            return
        messages = self._queue
        teaching = {each.place: (name, each) for name, each in self._teaching.items()}
        self._queue, self._teaching = [], {}
        labels: list[Any] = [None] * len(messages)
        batch = Batch.of(messages)
        for place, (_, each) in teaching.items():
            labels[place], batch.reporters[place] = each.state.label, each.state.reporter
        start = 0
        for result in score(self._model, self._costs, batch, labels):
            if isinstance(result, Reject):
                self._output.rejects.append(result)
                start += 1
                continue
            if labels[start] is not None and result.taught[0] is None:
                self._on_refusal(result, messages[start], *teaching[start])
            self._output.scored.append(result)
            taught = [i for i, label in enumerate(result.taught) if label is not None]
            self._remember(result, {i: teaching[start + i] for i in taught})
            start += len(result.batch)

    def _on_refusal(self, scored: Scored, message: Message, name: Name, was: _Teaching) -> None:
        """If the label that the model refused had waited, the fault is not the message's."""
        [fault] = scored.batch.label_faults
        if was.waited and fault:
            scored.batch = Batch.of([message])
            self._give_up(name, was.waited, fault.detail)

    def _remember(self, scored: Scored, taught: dict[int, tuple[Name, _Teaching]]) -> None:
        clock, verdicts = self.clock, [verdict or "" for verdict in scored.verdicts]
        times = [record.time if record.time > clock else clock for record in scored.batch.records]
        self.store.remember(scored.batch, times, verdicts)
        for (i, (name, each)), lesson in zip(taught.items(), scored.lessons, strict=True):
            new = replace(each.state, lesson=_encode(lesson), verdict=verdicts[i])
            self._record(name, None, new)

    def _record(self, name: Name, old: LabelState | None, new: LabelState) -> None:
        self.store.put(name, new)
        self._output.entries.append(Entry(name.id, new, old.taught if old else None, name.key))
        for state, sign in ((old, -1), (new, 1)):
            if state and state.taught and state.verdict is not None and not state.silent:
                wrong = state.verdict != self._model.class_name(state.label)
                self.tally.judged += sign
                self.tally.errors += sign * wrong

    def _time(self, record: Record) -> int:
        return max(record.time, self.clock)


def _encode(lesson: Lesson) -> bytes:
    return msgspec.msgpack.encode(lesson)
