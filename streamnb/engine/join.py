"""The label join of one partition: each message's last label counts exactly once.

- A message is named by its key and its id. A label joins the message with its own name, or failing
  that one with its id where either of the two has no key.
- A message is scored every time that it comes, and teaches at most once.
- The same label again changes nothing. Another one retracts the old lesson and applies a new one.
- The labels topic, withdrawals included, outranks a label inside a message, whichever comes first.
- A trusted reporter's label outranks those of others, and any label outranks silence.
- A label or a withdrawal that comes before its message waits for it.
- All of this holds inside the window, which runs on record time.

These rules run only for labels, and for the messages that may have one. All others pass in bulk.
"""

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress, count, repeat
from operator import is_not, itemgetter
from typing import Any

import numpy as np
from msgspec.structs import replace

from streamnb.engine.batch import Batch
from streamnb.engine.bookkeeper import Bookkeeper
from streamnb.engine.entries import LabelState, Name
from streamnb.engine.inline_labels import refusal
from streamnb.engine.output import Output, Tally
from streamnb.engine.records import Label, Reject, position
from streamnb.engine.scoring import Extras
from streamnb.engine.silence import Silence, is_silent
from streamnb.engine.store.join_store import JoinStore
from streamnb.engine.store.messages import REFUSED, Cached, Found
from streamnb.engine.teaching import Queue, Teaching, encode
from streamnb.errors import InputError
from streamnb.models.classifier import AnyModel
from streamnb.models.spam.spam_filter import SpamFilter

Placed = tuple[int, Label]
"""A label, after the offset of the first message that it comes before."""

_MAX_EXPIRIES = 1000  # in one batch, which bounds its transaction
_MAX_WAITING_BYTES = 16_384  # of a waiting label's value, which is kept only to be rejected

LATE = "the label came after its message's label window had closed"
DROPPED = "the label's message was dropped from the full message cache; raise --cache-size"
ORPHANED = (
    "no message with this key and id was seen in the label's partition within the label window; "
    "a label needs the same key as its message"
)
CROWDED = (
    "no message with this key and id has been seen, and too many labels wait for theirs already; "
    "check the labels' keys and ids, or raise --cache-size"
)
DELETED = (
    "no message with this key and id was found, and the messages topic has deleted records that "
    "were inside the label window; raise its retention to the window"
)


class Join(Bookkeeper):
    """`clock` is the partition's record time. No record counts as older than the clock.

    Given a `silence`, a spam filter learns from that too.
    """

    def __init__(
        self, model: AnyModel, extras: Extras, store: JoinStore,
        window: int, clock: int, tally: Tally, silence: Silence | None = None,
    ) -> None:  # fmt: skip
        super().__init__(model, store, clock, tally, silence)
        self.window, self._extras = window, extras
        self.lost_until = 0
        """Until then, a label's message may be one that its topic deleted before a rebuild."""
        self.has_rivals = False
        """Whether other partitions may hold its messages. They must then hear of every label."""
        self._may_refuse = model.reads != "text"  # any text can be scored
        self._arrivals = self._messages.arrive(Batch.of([]), [])  # these two: of the batch in hand
        self._queue = Queue(model, extras, self._arrivals)

    def process(self, batch: Batch, labels: Sequence[Placed], clock: int) -> Output:
        """Handle messages and labels in order, then move the clock on and expire what is past."""
        now, offsets = self.clock, batch.records.offsets
        times = batch.records.times
        if min(times, default=now) < now:
            times = [time if time > now else now for time in times]
        self._arrivals = arrivals = self._messages.arrive(batch, times)
        self._queue = Queue(self.model, self._extras, arrivals)
        places, names = self._with_labels(batch, labels), [Name.of(label) for _, label in labels]
        self._messages.prefetch(names)
        self._messages.prefetch(names if self._may_refuse else [], exact=False)
        self._states.prefetch([*names, *((batch.ids[i], arrivals.keys[i]) for i in places)])
        turns: list[tuple[int, Any]] = [
            (bisect_left(offsets, at), (name, label))
            for name, (at, label) in zip(names, labels, strict=True)
        ]
        for place, label in sorted([*turns, *zip(places, repeat(None))], key=itemgetter(0)):
            if label:
                self._advance(place, place)
                self._on_label(*label)
            else:
                self._advance(place, place + 1)
                self._on_message(place)
                arrivals.n_visible = place + 1
        self._advance(len(batch), len(batch))
        self._score_queue()
        self._messages.flush()
        self._states.flush(self._messages.latest)
        return self.expire(clock)

    def expire(self, clock: int) -> Output:
        """Move the clock on. Labels that have waited for the whole window are rejected."""
        self.clock = max(self.clock, clock)
        self._messages.prune(self.clock - self.window)
        for name, state in self._states.expire(self.clock - self.window, _MAX_EXPIRIES).items():
            if state.waiting:
                self._give_up(name, state, ORPHANED)
            else:  # its message came again, so the journal may not let it go yet
                self.record(name, state, state)
        return self.flush()

    def _with_labels(self, batch: Batch, labels: Sequence[Placed]) -> list[int]:
        """The messages that hold a label, or that one may wait for. No other is looked at."""
        places = set(compress(count(), map(is_not, batch.labels, repeat(None))))
        if self._states.n_waiting:
            places.update(np.flatnonzero(self._states.may_match(self._arrivals.hashes)).tolist())
        if first := {label.id: at for at, label in reversed(labels)}:
            ids, offsets = batch.ids, batch.records.offsets
            named = compress(count(), map(first.__contains__, ids))
            places.update(i for i in named if first[ids[i]] <= offsets[i])
        return list(places)

    def _advance(self, place: int, end: int) -> None:
        """Queue the messages before `place`. Silence is learned as those before `end` come."""
        arrivals, silence = self._arrivals, self._silence
        if silence and arrivals.n_visible < end:
            offsets = arrivals.batch.records.offsets
            while silence.is_telling:
                step, i = silence.place // silence.step, arrivals.n_visible
                if offsets[i] // silence.step == step:
                    i = bisect_left(offsets, (step + 1) * silence.step, i)
                if i >= end:
                    break
                arrivals.n_visible, silence.place = i, offsets[i]
                self._learn_silence(silence)
            silence.place = offsets[end - 1]
        arrivals.n_visible = place

    def _learn_silence(self, silence: Silence) -> None:
        model = self.model
        assert isinstance(model, SpamFilter)
        self._score_queue()
        due = self._messages.at(silence.due(silence.place, self._messages.oldest_offset or 0))
        passed = {
            m.name: m for m in due if is_silent(model, m.id, m.x, m.verdict, bool(m.bad_label))
        }
        self._states.prefetch(passed)
        quiet = {name: m for name, m in passed.items() if not self._states.matching(name)}
        silence.spend(len(quiet))
        lessons = model.learn_silence([message.x for message in quiet.values()])
        for (name, message), lesson in zip(quiet.items(), map(encode, lessons), strict=True):
            new = LabelState(message.time, False, False, lesson, message.verdict, silent=True)
            self.record(name, None, new)

    def _on_message(self, i: int) -> None:
        arrivals, batch = self._arrivals, self._arrivals.batch
        name, time = Name(batch.ids[i], arrivals.keys[i]), arrivals.times[i]
        label, reporter, found = batch.labels[i], batch.reporters[i], self._matching(name)
        if label is None:
            found = {other: state for other, state in found.items() if state.waiting}
        old, new = self.claim(name, found, time), LabelState(time, label, reporter=reporter)
        if old and old.waiting and time - old.time > self.window:
            self._give_up(name, old, ORPHANED)
            old = None
        if old and old.waiting:
            new = replace(old, time=time, waiting=None)
        if new.label is not None and (not old or old.waiting):
            self._queue.add(Teaching(name, old, new, i, batch.xs[i]))
            self._hear(new.label, batch.records.offsets[i])
        elif old and old.waiting:
            self.record(name, old, new)
        elif old and not old.from_topic and self._changes(old, new):
            self._correct_inline(i, name, old, new)

    def _correct_inline(self, i: int, name: Name, old: LabelState, new: LabelState) -> None:
        """A message has come again, with another label inside. It is scored first."""
        assert old.lesson
        self._score_queue()
        self._arrivals.n_visible, batch = i + 1, self._arrivals.batch
        try:
            self.model.relabel(self._decode(old.lesson), new.label)
        except InputError as error:
            batch.labels[i], batch.reporters[i] = None, None
            batch.label_faults[i] = refusal(str(error))
            return
        with suppress(InputError):  # the message is answered, so its label has no reject
            self._score_queue()
            self.relabel(name, old, new, self._messages.match(name, new.time - self.window))

    def _changes(self, old: LabelState, new: LabelState) -> bool:
        """Whether a label says something new, and comes from someone who may say it."""
        was_trusted, is_trusted = map(self.model.trusts, (old.reporter, new.reporter))
        if old.label is not None and was_trusted != is_trusted:
            return is_trusted
        return old.silent or old.label != new.label

    def _on_label(self, name: Name, label: Label) -> None:
        time = max(label.record.time, self.clock)
        new = LabelState(time, label.label, True, reporter=label.reporter, given=label.record.time)
        if type(label.x) is dict and self._may_refuse and self._queue.may_introduce(label.x):
            self._score_queue()
        name, old, message = self._subject(name, label, time)
        repeats = old and old.label == new.label
        brings_message = repeats and old and old.waiting and None not in (label.x, new.label)
        if old and not self._changes(old, new) and not brings_message:
            if repeats and (self.has_rivals or not old.from_topic):
                self.record(name, old, replace(old, time=time, from_topic=True, given=new.given))
        elif old and old.lesson:
            self._score_queue()
            try:
                self.relabel(name, old, new, message)
            except InputError as error:  # the model refused it, and nothing has changed
                self._output.rejects.append(Reject(label.record, str(error)))
        elif old and new.label is None:
            self.record(name, old, new)
        else:
            self._first_label(
                Teaching(name, old, new, self._arrivals.n_visible, label=label), message
            )

    def _subject(
        self, name: Name, label: Label, time: int
    ) -> tuple[Name, LabelState | None, Found]:
        """The message that a label of this name is about: its name, its label state, and itself."""
        found = self._matching(name)
        is_simple = not found and label.label is not None and type(label.x) is not str
        message = self._message(name, time, is_simple)
        if message and message.key == name.key:
            meant = name
        elif name in found:
            meant, message = name, None
        else:
            unseen = name if name.key else next(iter(found), name)
            meant = Name(name.id, message.key) if message else unseen
        found = found if meant == name else self._matching(meant)
        return meant, self.claim(meant, found, time), message

    def _message(self, name: Name, time: int, is_simple: bool = False) -> Found:
        """A queued message may yet be refused, which `_on_refusal` can mend for a simple label."""
        found = self._messages.match(name, time - self.window)
        if self._may_refuse and isinstance(found, Cached) and self._queue.holds(found):
            is_only = found.key == name.key and not self._messages.has_rivals(name)
            if not (is_simple and is_only):
                self._score_queue()
                return self._messages.match(name, time - self.window)
        return found

    def _matching(self, name: Name) -> dict[Name, LabelState]:
        if self._queue.teaches(name):
            self._score_queue()
        return self._states.matching(name)

    def claim(self, name: Name, found: dict[Name, LabelState], time: int) -> LabelState | None:
        """A message's own label state among those found, or else one that is no other message's.

        That one is moved to the message's name, so that no second message can take it too.
        """
        if name in found or not found:
            return found.get(name)
        for other, state in found.items():
            owner = self._message(other, time)
            if not owner or owner.key == name.key:
                self.record(other, None, LabelState(state.time))
                self.record(name, state, state)
                return state
        return None

    def _first_label(self, teaching: Teaching, found: Found) -> None:
        name, old, new, label = teaching.name, teaching.old, teaching.new, teaching.label
        assert label
        message = found if isinstance(found, Cached) else None
        in_time = message if message and message.time >= new.time - self.window else None
        if new.label is None and in_time:
            self.record(name, old, new)
        elif new.label is not None and (x := self._content(label, message, in_time)) is not None:
            teaching.x, teaching.message = x, message
            if not in_time and (self.model.reads == "text" or type(x) is str):
                teaching.new = replace(new, alone=True)
            self._queue.add(teaching)
            if message:
                self._hear(new.label, message.offset)
        elif found:
            self._output.rejects.append(Reject(label.record, LATE if message else DROPPED))
        elif not old and (cause := self._why_none_may_wait(new.time)):
            self._output.rejects.append(Reject(label.record, cause))
        else:
            value = (label.record.value or b"")[:_MAX_WAITING_BYTES]
            self.record(name, old, replace(new, waiting=replace(label.record, value=value)))

    def _why_none_may_wait(self, time: int) -> str | None:
        return DELETED if time < self.lost_until else CROWDED if self._states.is_full else None

    def _content(self, label: Label, message: Cached | None, in_time: Cached | None) -> Any:
        """What a label teaches on: its message, or its own text or fields, or else `None`."""
        x, model = label.x, self.model
        if model.reads == "text" or (in_time and str in (type(x), type(in_time.x))):
            return in_time.x if in_time else x  # a label's own text may be only a comment
        if isinstance(x, dict) and label.id != position(label.record):
            # Fields that the model has never met are notes on the label, such as who gave it.
            x = x if model.knows(x) or not (message or model.n_lessons) else None
        return in_time.x if x is None and in_time else x

    def _score_queue(self) -> None:
        while self._queue:
            for teaching, lesson in list(self._queue.score(self._output)):
                verdict = self._queue.verdict(teaching)
                if isinstance(lesson, bytes):
                    verdict = None if verdict is REFUSED else verdict
                    new = replace(teaching.new, lesson=lesson, verdict=verdict)
                    self.record(teaching.name, teaching.old, new)
                    self._output.first_labels.judge(new, self.model)
                else:
                    self._on_refusal(teaching, lesson, verdict is REFUSED)

    def _on_refusal(self, teaching: Teaching, cause: str, of_message: bool) -> None:
        name, old, label = teaching.name, teaching.old, teaching.label
        if label and of_message:  # then the label is as if that message had not come
            again = Teaching(name, old, teaching.new, self._arrivals.n_visible, label=label)
            self._first_label(again, self._messages.match(name, again.new.time - self.window))
        elif label:
            self._output.rejects.append(Reject(label.record, cause))
        elif old and not of_message:
            self._give_up(name, old, cause)

    def _give_up(self, name: Name, old: LabelState, cause: str) -> None:
        assert old.waiting
        self._output.rejects.append(Reject(old.waiting, cause))
        self.forget(name, old)
