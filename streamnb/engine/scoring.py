"""Test-then-train on a run of messages: the one path from messages to predictions."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, repeat
from operator import is_not
from typing import Any

from streamnb.base import Lesson
from streamnb.engine.batch import Batch
from streamnb.engine.inline_labels import refusal
from streamnb.engine.records import Message, Prediction, Reject
from streamnb.errors import InputError
from streamnb.models.classifier import AnyModel
from streamnb.models.risk import Costs
from streamnb.utils.checks import spelled
from streamnb.utils.kernel import Floats


@dataclass
class Scored:
    """Messages that were scored in one call, while the model's classes stayed the same."""

    batch: Batch
    taught: list[Any]  # for each message, the label that was learned at once, or `None`
    lessons: Iterator[Lesson]
    held: int  # the model's lessons before the first
    names: list[str]
    proba: Floats
    verdicts: list[str | None]
    decisions: list[str] | None

    def predictions(self) -> Iterator[Prediction]:
        """One at a time, so that each is encoded and gone while it is still in the cache."""
        if len(self.names) == 2:  # the common case, spelled out for speed
            a, b = self.names
            probas = ({a: p, b: q} for p, q in zip(*self.proba.T.tolist(), strict=True))
        else:
            probas = (dict(zip(self.names, row, strict=True)) for row in self.proba.tolist())
        held = accumulate(map(is_not, self.taught, repeat(None)), initial=self.held)
        batch, decisions = self.batch, self.decisions or repeat(None)
        return map(Prediction, batch.ids, self.verdicts, probas, held, batch.sources(), decisions)


def score(
    model: AnyModel, costs: Costs | None, batch: Batch, labels: list[Any]
) -> Iterator[Scored | Reject]:
    """Score each message, then learn its entry in `labels` unless that is `None`.

    A message that the model refuses is rejected, and teaches nothing. If it refuses only the label,
    the message is scored by itself, with that fault in place of its label. The results do not
    depend on how a stream is cut into runs.
    """
    start, most = 0, len(batch)
    while start < len(batch):
        end = start + _same_classes(model, labels[start : start + most])
        try:
            scored = _predict_learn(model, costs, batch[start:end], labels[start:end])
        except InputError as error:
            if end - start == 1:
                yield _refused(model, costs, batch.message(start), str(error))
                start = end
            most = max((end - start) // 2, 1)
        else:
            yield scored
            start, most = end, 2 * most


def _refused(model: AnyModel, costs: Costs | None, message: Message, why: str) -> Scored | Reject:
    """If the model takes the message without a label, then it was the label that it refused."""
    try:
        return _predict_learn(model, costs, Batch.of([message.with_fault(refusal(why))]), [None])
    except InputError as error:
        return Reject(message.record, str(error))


def _same_classes(model: AnyModel, labels: list[Any]) -> int:
    """How many of these come before the classes change: up to the first new label, inclusive."""
    known = {None, *(model.classes if model.can_predict else ())}
    if known.issuperset(labels):
        return len(labels)
    return next(i + 1 for i, label in enumerate(labels) if label not in known)


def _predict_learn(model: AnyModel, costs: Costs | None, batch: Batch, labels: list[Any]) -> Scored:
    classes, names = model.classes, model.class_names
    held, can_predict = model.n_lessons, model.can_predict
    proba, lessons = model.predict_learn(
        batch.xs, labels, batch.reporters if any(batch.reporters) else None
    )
    if (now := model.classes) != classes:
        proba = proba[:, [now.index(y) for y in classes]]
    verdicts: list[str | None] = [None] * len(batch)
    decisions = None
    if can_predict:
        verdicts = list(map(names.__getitem__, proba.argmax(axis=1).tolist()))
    if can_predict and costs:
        rows = (dict(zip(classes, row, strict=True)) for row in proba.tolist())
        decisions = [spelled(costs.decide(row)) for row in rows]
    return Scored(batch, labels, lessons, held, names, proba, verdicts, decisions)
