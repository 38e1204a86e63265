"""Messages in bulk. They are kept by column, so that a file's rows need no object each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from streamnb.engine.records import BadLabel, LabelFault, Message, Record, Source, at_line


@dataclass
class Lines:
    """The records of a file's rows, made only when asked for."""

    name: str
    numbers: Sequence[int]

    def __getitem__(self, part: slice) -> "Lines":
        return Lines(self.name, self.numbers[part])

    def __iter__(self) -> Iterator[Record]:
        return map(at_line, repeat(self.name), self.numbers)


@dataclass
class Batch:
    """The fields of `Message`, each as a column."""

    ids: list[str]
    xs: list[Any]
    labels: list[Any]
    records: list[Record] | Lines
    label_faults: list[LabelFault | None]
    reporters: list[str | None]

    @classmethod
    def of(cls, messages: Sequence[Message]) -> "Batch":
        return cls(
            [message.id for message in messages],
            [message.x for message in messages],
            [message.label for message in messages],
            [message.record for message in messages],
            [message.label_fault for message in messages],
            [message.reporter for message in messages],
        )

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Message]:
        return map(Message, *self._columns)

    def __getitem__(self, part: slice) -> "Batch":
        if part.indices(len(self)) == (0, len(self), 1):
            return self  # a copy of `xs` would lose what `Model.read_ahead` has put on it
        return Batch(*(column[part] for column in self._columns))

    @property
    def _columns(self) -> list[Any]:
        return [self.ids, self.xs, self.labels, self.records, self.label_faults, self.reporters]

    def message(self, i: int) -> Message:
        return next(iter(self[i : i + 1]))

    def bad_labels(self) -> list[BadLabel]:
        if not any(self.label_faults):
            return []
        pairs = zip(self.records, self.label_faults, strict=True)
        return [BadLabel(record, fault) for record, fault in pairs if fault]

    def sources(self) -> Iterator[Source]:
        if isinstance(self.records, Lines):
            return map(Source, repeat(self.records.name), repeat(0), self.records.numbers)
        return (Source(each.topic, each.partition, each.offset) for each in self.records)
