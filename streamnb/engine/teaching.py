"""Scoring a batch with its labels in their places, in as few calls to the model as can be.

A label from the labels topic goes among the messages as one more record, whose prediction is
thrown away. So it teaches at its turn in the stream, and does not break up the compiled loop.
"""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from streamnb.engine.entries import LabelState, Name
from streamnb.engine.output import Output
from streamnb.engine.records import Label, Reject
from streamnb.engine.scoring import Refused, Scored, runs, with_refusal
from streamnb.engine.store.messages import REFUSED, Arrivals, Cached
from streamnb.models.classifier import AnyModel
from streamnb.models.risk import Costs

encode = msgspec.msgpack.Encoder().encode


class Teaching(msgspec.Struct, gc=False):
    """A label that is to teach. `new` lacks its lesson and its verdict until then."""

    name: Name
    old: LabelState | None
    new: LabelState
    place: int  # of its message in the batch; for a `label`, of the message that follows it
    label: Label | None = None  # if it has a record of its own in this batch
    x: Any = None
    message: Cached | None = None


class Queue:
    """The messages that have come and are not yet scored, and the labels among them."""

    def __init__(self, model: AnyModel, costs: Costs | None, arrivals: Arrivals) -> None:
        self._model, self._costs, self._arrivals = model, costs, arrivals
        self._scored = 0
        self._teachings: list[Teaching] = []
        self._keys: dict[str, set[bytes]] = {}  # the teachings' names, by id

    def add(self, teaching: Teaching) -> None:
        self._teachings.append(teaching)
        self._keys.setdefault(teaching.name.id, set()).add(teaching.name.key)

    def __bool__(self) -> bool:
        return bool(self._teachings) or self._scored < self._arrivals.come

    def teaches(self, name: Name) -> bool:
        """Whether a label in the queue has a name that matches this one."""
        keys = self._keys.get(name.id)
        return keys is not None and (not name.key or name.key in keys or b"" in keys)

    def score(self, output: Output) -> Iterator[tuple[Teaching, bytes | Refused | str]]:
        """Empty the queue. Each label gets its lesson, its record's refusal, or its own."""
        arrivals, teachings, place = self._arrivals, self._teachings, self._scored
        xs, ys, reporters, rows = self._records()
        self._scored, self._teachings, self._keys = arrivals.come, [], {}
        is_message = np.ones(len(xs), bool)
        is_message[[row for row, each in zip(rows, teachings, strict=True) if each.label]] = False
        teaching_at, upcoming = dict(zip(rows, teachings, strict=True)), iter(teachings)
        for run in runs(self._model, xs, ys, reporters):
            if isinstance(run, Refused):
                if is_message[run.place]:
                    arrivals.verdicts[place] = REFUSED
                    output.rejects.append(Reject(arrivals.batch.records.at(place), run.cause))
                    place += 1
                if run.place in teaching_at:
                    yield next(upcoming), run
                continue
            shown = is_message[run.places]
            if n := int(shown.sum()):
                batch = arrivals.batch[place : place + n]
                if run.refusal and not teaching_at[run.places.start].old:
                    batch = with_refusal(batch, run.refusal)
                    arrivals.batch.label_faults[place] = batch.label_faults[0]
                output.scored.append(scored := Scored(batch, run.only(shown), self._costs))
                arrivals.verdicts[place : place + n] = (
                    scored.verdicts if run.can_predict else [""] * n
                )
                place += n
            if run.refusal:
                yield next(upcoming), run.refusal
            for lesson in run.lessons:
                yield next(upcoming), encode(lesson)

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
        xs += messages[start : self._arrivals.come]
        ys: list[Any] = [None] * len(xs)
        reporters: list[str | None] = [None] * len(xs)
        for row, teaching in zip(rows, self._teachings, strict=True):
            ys[row], reporters[row] = teaching.new.label, teaching.new.reporter
        return xs, ys, reporters, rows
