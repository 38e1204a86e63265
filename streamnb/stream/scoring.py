"""Test-then-train on a run of messages: the one path from messages to predictions."""

from collections.abc import Iterator
from typing import Any

from streamnb.core.model import AnyModel, Lesson
from streamnb.stream.records import Message, Prediction, Source


def score(
    model: AnyModel, messages: list[Message], labels: list[Any]
) -> tuple[list[Prediction], Iterator[Lesson]]:
    """Score each message, then learn its entry in `labels` unless that is `None`."""
    held = model.n_lessons
    rows, lessons = model.study([message.x for message in messages], labels)
    names = [model.class_name(y) for y in model.classes]
    predictions = []
    for message, label, row, best in zip(
        messages, labels, rows.tolist(), rows.argmax(axis=1).tolist(), strict=True
    ):
        record = message.record
        source = Source(record.topic, record.partition, record.offset)
        proba = dict(zip(names, row, strict=True))
        predictions.append(
            Prediction(message.id, names[best] if held else None, proba, held, source)
        )
        held += label is not None
    return predictions, lessons
