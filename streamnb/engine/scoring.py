"""Test-then-train on a run of records: the one path from a model's inputs to predictions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, compress, repeat
from operator import is_not
from typing import Any, NamedTuple

import numpy as np

from streamnb.base import Lesson
from streamnb.engine.batch import Batch
from streamnb.engine.inline_labels import refusal
from streamnb.engine.records import Prediction, Reject, Source
from streamnb.errors import InputError
from streamnb.models.classifier import AnyModel
from streamnb.models.explanation import Reason
from streamnb.models.risk import Costs
from streamnb.utils import templates
from streamnb.utils.checks import spelled
from streamnb.utils.kernel import Floats, Mask
from streamnb.utils.templates import Template
from streamnb.utils.vectors import Coded

_MOST_NUMBERS = 500_000


class Extras(NamedTuple):
    """What a prediction is to have besides its verdict: a decision, and so many reasons."""

    costs: Costs | None = None
    reasons: int = 0


class Refused(NamedTuple):
    """A record that the model would not take. It teaches nothing."""

    place: int
    cause: str


@dataclass
class Run:
    """Records that were scored in one call, while the model's classes stayed the same."""

    places: slice
    classes: list[Any]
    names: list[str]
    can_predict: bool
    proba: Floats
    held: list[int]  # the model's lessons before each record
    lessons: Iterator[Lesson]
    reasons: list[list[Reason]] | None
    refusal: str | None = None  # for a run of one: why the model would not learn its label

    def only(self, kept: Mask) -> "Run":
        listed = kept.tolist()
        held = list(compress(self.held, listed))
        reasons = self.reasons and list(compress(self.reasons, listed))
        return replace(self, proba=self.proba[kept], held=held, reasons=reasons)


class Scored:
    """Messages, and what one run made of them."""

    def __init__(self, batch: Batch, run: Run, costs: Costs | None) -> None:
        self.batch, self.names, self.proba, self.held = batch, run.names, run.proba, run.held
        self.verdicts: list[str | None] = [None] * len(batch)
        self.decisions: list[str] | None = None
        self.reasons = run.reasons
        if run.can_predict:
            self.verdicts = list(map(run.names.__getitem__, run.proba.argmax(axis=1).tolist()))
        if run.can_predict and costs:
            actions = list(map(spelled, costs.loss))
            least = costs.least(dict(zip(run.classes, run.proba.T, strict=True)))
            self.decisions = Coded(actions, np.broadcast_to(least, len(batch))).items()

    def encoded(self) -> bytes:
        """Each `Prediction` as a line of JSON."""
        records, lines = self.batch.records, Template(len(self.batch))
        slot, shared = lines.slot, lines.slot_or_value
        numbers = lines.slots(self.proba.ravel().tolist(), len(self.names))
        proba = dict(zip(self.names, numbers, strict=True))
        source = Source(shared(records.topics), shared(records.partitions), slot(records.offsets))
        decision = slot(self.decisions) if self.decisions else None
        id_, verdict, held = slot(self.batch.ids), slot(self.verdicts), slot(self.held)
        reasons = slot(self.reasons) if self.reasons else None
        return lines.fill(Prediction(id_, verdict, proba, held, source, decision, reasons))


def score(model: AnyModel, extras: Extras, batch: Batch) -> Iterator[Scored | Reject]:
    """Score each message, and then learn its own label."""
    for run in runs(model, batch.xs, batch.labels, batch.reporters, extras.reasons):
        if isinstance(run, Refused):
            yield Reject(batch.records.at(run.place), run.cause)
        else:
            yield Scored(with_refusal(batch[run.places], run.refusal), run, extras.costs)


def lone_prediction(
    model: AnyModel, costs: Costs | None, id_: str, x: Any, source: Source
) -> Prediction | None:
    """What `score` gives one message without a label, unless the model has no verdict yet."""
    with model.lock:
        proba, held = model.predict_proba_one(x), model.n_lessons
    if not proba:
        return None
    named = dict(zip(map(model.class_name, proba), proba.values(), strict=True))
    decision = spelled(costs.decide(proba)) if costs else None
    return Prediction(id_, max(named, key=named.__getitem__), named, held, source, decision)


def warm_up(model: AnyModel, extras: Extras, lone: bool = False) -> None:
    """Compile or load all that scoring needs, which can take seconds.

    With `lone`, that includes `lone_prediction`.
    """
    model.warm_up()
    warm_up_batches(model, extras)
    if lone and not extras.reasons:
        with suppress(InputError):
            model.predict_proba_one(_blank(model))


def warm_up_batches(model: AnyModel, extras: Extras) -> None:
    """Only what every batch needs. Where no one waits, the rest is compiled if it is ever used."""
    templates.compile_kernels()
    list(runs(model, [_blank(model)] * 2, [None] * 2, [None] * 2, extras.reasons))


def _blank(model: AnyModel) -> Any:
    return {} if model.reads == "fields" else "a"


def most_at_once(model: AnyModel, extras: Extras) -> int:
    """How many messages have predictions of a size that is fit to be held in memory."""
    return _MOST_NUMBERS // (len(model.classes) + 4 * extras.reasons or 1)


def with_refusal(batch: Batch, cause: str | None) -> Batch:
    """If the model would not learn a message's label, that fault takes the label's place."""
    return Batch.of([each.with_fault(refusal(cause)) for each in batch]) if cause else batch


def runs(
    model: AnyModel, xs: Sequence[Any], ys: list[Any], reporters: list[str | None],
    n_reasons: int = 0,
) -> Iterator[Run | Refused]:  # fmt: skip
    """Score each record, and then learn its label unless that is `None`.

    A run that the model refuses is halved until the bad record is found. The results do not depend
    on how a stream is cut into runs.
    """

    def run(places: slice, labels: list[Any]) -> Run:
        classes, names, by = model.classes, model.class_names, reporters[places]
        before, can_predict = model.n_lessons, model.can_predict
        some = xs if len(labels) == len(xs) else xs[places]  # a copy loses what was read ahead
        model.check_teachable(some, labels)
        given, reasons = (some, labels, by if any(by) else None), None
        if n_reasons:
            proba, lessons, reasons = model.predict_learn_why(*given, n_reasons)
            reasons = reasons if can_predict else [[]] * len(labels)
        else:
            proba, lessons = model.predict_learn(*given)
        if (now := model.classes) != classes:
            proba = proba[:, [now.index(y) for y in classes]]
        held = list(accumulate(map(is_not, labels[:-1], repeat(None)), initial=before))
        return Run(places, classes, names, can_predict, proba, held, lessons, reasons)

    def without_label(places: slice, cause: str) -> Run | Refused:
        try:
            if ys[places.start] is not None:
                return replace(run(places, [None]), refusal=cause)
        except InputError as error:
            cause = str(error)
        return Refused(places.start, cause)

    start, most = 0, len(xs)
    while start < len(xs):
        end = min(start + most, len(xs))
        if n_reasons and not model.explains_as_it_learns:
            end = next((i + 1 for i in range(start, end) if ys[i] is not None), end)
        end = start + _same_classes(model, ys[start:end])
        try:
            found = run(slice(start, end), ys[start:end])
        except InputError as error:
            most = max((end - start) // 2, 1)
            if end - start == 1:
                yield without_label(slice(start, end), str(error))
                start = end
        else:
            yield found
            start, most = end, min(2 * most, len(xs))


def _same_classes(model: AnyModel, labels: list[Any]) -> int:
    """How many of these come before the classes change: up to the first new label, inclusive."""
    known = {None, *(model.classes if model.can_predict else ())}
    if known.issuperset(labels):
        return len(labels)
    return next(i + 1 for i, label in enumerate(labels) if label not in known)
