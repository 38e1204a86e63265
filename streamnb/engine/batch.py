"""Messages in bulk, and how parsed records become them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from streamnb.engine.parsed import Parsed
from streamnb.engine.records import (
    MAX_ID_LENGTH,
    BadLabel,
    LabelFault,
    Message,
    Records,
    id_text,
)
from streamnb.utils.columns import Columns


@dataclass
class Batch(Columns[Message]):
    row = Message

    ids: Sequence[str]
    xs: Sequence[Any]
    labels: list[Any]
    records: Records
    label_faults: list[LabelFault | None]
    reporters: list[str | None]
    plain_keys: list[bytes | None]

    @classmethod
    def of(cls, rows: Sequence[Message]) -> Self:
        return replace(super().of(rows), records=Records.of([row.record for row in rows]))

    def bad_labels(self) -> list[BadLabel]:
        faults = enumerate(self.label_faults if any(self.label_faults) else ())
        return [BadLabel(self.records.at(i), fault) for i, fault in faults if fault]


def ids_of(
    parsed: Parsed, given: list[Any], defaults: Callable[[], Sequence[str]]
) -> Sequence[str]:
    """Each record's id as text. One that has none takes its default."""
    if given == [None] * len(given):
        return defaults()
    if set(map(type, given)) != {str} or max(map(len, given)) > MAX_ID_LENGTH:
        given = parsed.each(id_text, given)
    return given if all(given) else [a or b for a, b in zip(given, defaults(), strict=True)]
