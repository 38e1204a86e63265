"""Changing a message's label state, with the model, the tally and the journal kept in step."""

from typing import Any

import msgspec
from msgspec.structs import replace

from streamnb.engine.entries import Entry, LabelState, Name, Undo
from streamnb.engine.output import Output, Tally
from streamnb.engine.silence import Silence
from streamnb.engine.store.join_store import JoinStore
from streamnb.engine.store.messages import Cached, Found
from streamnb.engine.teaching import encode
from streamnb.models.classifier import AnyModel
from streamnb.models.spam.spam_filter import SpamFilter


class Bookkeeper:
    """It makes the changes, and `Join` has the rules for when. `flush` hands out their entries."""

    def __init__(
        self, model: AnyModel, store: JoinStore, clock: int, tally: Tally, silence: Silence | None
    ) -> None:
        self.model, self.store, self.clock, self.tally = model, store, clock, tally
        self._decode = msgspec.msgpack.Decoder(model.lesson_type).decode
        self._silence = silence if isinstance(model, SpamFilter) else None
        self._messages, self._states = store.messages, store.states
        self._output = Output()

    def flush(self) -> Output:
        """All that was recorded since the last time."""
        self._states.flush(max(self.clock, self._messages.latest))
        output, self._output = self._output, Output()
        return output

    def record(self, name: Name, old: LabelState | None, new: LabelState) -> None:
        """Note a change of a label state. The model must hold the new one's lesson."""
        self._states.put(name, new)
        self._output.entries.append(Entry(name.id, new, old.taught if old else None, name.key))
        if old:
            self.tally.count(old, self.model, -1)
        self.tally.count(new, self.model, 1)

    def relabel(self, name: Name, old: LabelState, new: LabelState, message: Found = None) -> None:
        """Retract the old label's lesson, and teach the new label on the same features."""
        assert old.lesson
        lesson = self._decode(old.lesson)
        if new.label is not None:
            self.model.relabel(lesson, new.label)  # if the model refuses, let that come first
        self._retract(old)
        if new.label is not None:
            lesson = self.model.relabel(lesson, new.label, new.reporter)
            self.model.apply(lesson)
        if isinstance(message, Cached) and message.key == name.key:
            self._hear(new.label, message.offset)
        kept = replace(new, lesson=encode(lesson), verdict=old.verdict, alone=old.alone)
        self.record(name, old, kept)
        if old.silent and kept.taught:
            self._output.first_labels.judge(kept, self.model)
            self._output.first_labels.weigh(lesson)

    def teach(self, message: Cached, old: LabelState | None, new: LabelState) -> None:
        """Between batches, give a cached message a label in place of any that it had."""
        if new.label is not None:
            lesson = self.model.lesson(message.x, new.label, reporter=new.reporter)
            self.model.apply(lesson)
            self._hear(new.label, message.offset)
            new = replace(new, lesson=encode(lesson), verdict=message.verdict)
            # It is not weighed, since it may have taught in the partition that it comes from.
            self._output.first_labels.judge(new, self.model)
        if old:
            self._retract(old)
        self.record(message.name, old, new)

    def forget(self, name: Name, old: LabelState) -> None:
        """Make it as if the message never had a label."""
        self._retract(old)
        self.record(name, old, LabelState(old.time))

    def note(self, undo: Undo, time: int) -> None:
        """Journal an undo. Its blank state keeps it there for as long as its messages last."""
        blank = LabelState(max(self.clock, self._messages.latest), given=time)
        self._states.put(Name("", b""), blank)
        self._output.entries.append(Entry("", blank, None, undo=undo))

    def _hear(self, label: Any, about: int) -> None:
        """Tell the silence of a new label, on the message at that offset."""
        if self._silence and label is not None:
            self._silence.hear(label, max(self._silence.place, about), about)

    def _retract(self, old: LabelState) -> None:
        if old.taught:
            self.model.retract(self._decode(old.taught))
        self._output.silent_retracted += old.silent
