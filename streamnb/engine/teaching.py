"""Scoring a batch with its labels in their places, in as few calls to the model as can be.

A label from the labels topic goes among the messages as one more record, whose prediction is
thrown away. So it teaches at its turn in the stream, and does not break up the compiled loop.
"""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from streamnb.engine.entries import LabelState, Name
from streamnb.engine.output import Output
from streamnb.engine.records import Label, Reject
from streamnb.engine.scoring import Extras, Refused, Run, Scored, runs, with_refusal
from streamnb.engine.store.messages import REFUSED, Arrivals, Cached
from streamnb.models.classifier import AnyModel
from streamnb.utils.checks import Fields

encode = msgspec.msgpack.Encoder().encode


class Teaching(msgspec.Struct, gc=False):
    """A label that is to teach. `new` lacks its lesson and its verdict until then."""

    name: Name
    old: LabelState | None
    new: LabelState
    place: int  # of its message in the batch; for a `label`, of the message that follows it
    x: Any = None  # what it teaches on
    label: Label | None = None  # if it has a record of its own in this batch
    message: Cached | None = None


class Queue:
    """The messages that have come and are not yet scored, and the labels among them."""

    def __init__(self, model: AnyModel, extras: Extras, arrivals: Arrivals) -> None:
        self._model, self._extras, self._arrivals = model, extras, arrivals
        self._scored = 0
        self._teachings: list[Teaching] = []
        self._keys: dict[str, set[bytes]] = {}  # the teachings' names, by id
        self._features: set[Any] = set()  # of what they teach on

    def add(self, teaching: Teaching) -> None:
        self._teachings.append(teaching)
        self._keys.setdefault(teaching.name.id, set()).add(teaching.name.key)
        if type(teaching.x) is dict:
            self._features.update(teaching.x)

    def __bool__(self) -> bool:
        return bool(self._teachings) or self._scored < self._arrivals.n_visible

    def teaches(self, name: Name) -> bool:
        """Whether a label in the queue has a name that matches this one."""
        keys = self._keys.get(name.id)
        return keys is not None and (not name.key or name.key in keys or b"" in keys)

    def holds(self, message: Cached) -> bool:
        offsets = self._arrivals.batch.records.offsets
        return self._scored < len(offsets) and message.offset >= offsets[self._scored]

    def may_introduce(self, x: Fields) -> bool:
        """Whether the queue may give the model its first lesson, or the first of these features."""
        is_new = not self._features.isdisjoint(x) and not self._model.knows(x)
        return is_new or not self._model.n_lessons

    def score(self, output: Output) -> Iterator[tuple[Teaching, bytes | str]]:
        """Empty the queue. Each label gets its lesson, or else why the model refused."""
        teachings, (xs, ys, reporters, rows) = self._teachings, self._records()
        self._teachings, self._keys, self._features = [], {}, set()
        at_row, upcoming = dict(zip(rows, teachings, strict=True)), iter(teachings)
        is_message = np.ones(len(xs), bool)
        is_message[[row for row, each in at_row.items() if each.label]] = False
        for run in runs(self._model, xs, ys, reporters, self._extras.reasons):
            if isinstance(run, Refused):
                if is_message[run.place]:
                    self._reject(run.cause, output)
                if run.place in at_row:
                    yield next(upcoming), run.cause
                continue
            if run.refusal:
                teaching = next(upcoming)
                yield teaching, run.refusal
                if teaching.old:  # the label had waited, so the fault is not the message's
                    run.refusal = None
            if (shown := is_message[run.places]).any():
                self._answer(run.only(shown), output)
            for lesson in run.lessons:
                output.first_labels.weigh(lesson)
                yield next(upcoming), encode(lesson)

    def verdict(self, teaching: Teaching) -> Any:
        """The first verdict on a label's message, which may have been in the queue with it."""
        arrivals, message = self._arrivals, teaching.message
        offsets = arrivals.batch.records.offsets
        if not teaching.label:
            return arrivals.verdicts[teaching.place]
        if message and offsets and message.offset >= offsets[0]:
            return arrivals.verdicts[bisect_left(offsets, message.offset)]
        return message and message.verdict

    def _reject(self, cause: str, output: Output) -> None:
        output.rejects.append(Reject(self._arrivals.batch.records.at(self._scored), cause))
        self._arrivals.verdicts[self._scored] = REFUSED
        self._scored += 1

    def _answer(self, run: Run, output: Output) -> None:
        arrivals, places = self._arrivals, slice(self._scored, self._scored + len(run.proba))
        batch = with_refusal(arrivals.batch[places], run.refusal)
        output.scored.append(scored := Scored(batch, run, self._extras.costs))
        arrivals.verdicts[places] = scored.verdicts if run.can_predict else [""] * len(batch)
        arrivals.batch.label_faults[places], self._scored = batch.label_faults, places.stop

    def _records(self) -> tuple[list[Any], list[Any], list[str | None], list[int]]:
        """What the model is given, and the row of each teaching in that."""
        messages, start = self._arrivals.batch.xs, self._scored
        xs: list[Any] = []
        rows = []
        for teaching in self._teachings:
            end = teaching.place + (teaching.label is None)
            xs += messages[start:end]
            if teaching.label:
                xs.append(teaching.x)
            rows.append(len(xs) - 1)
            start = end
        xs += messages[start : self._arrivals.n_visible]
        ys: list[Any] = [None] * len(xs)
        reporters: list[str | None] = [None] * len(xs)
        for row, teaching in zip(rows, self._teachings, strict=True):
            ys[row], reporters[row] = teaching.new.label, teaching.new.reporter
        return xs, ys, reporters, rows
