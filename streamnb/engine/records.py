"""What flows through a stream, and its limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec import Struct

from streamnb.engine.documents import json_type
from streamnb.errors import InputError
from streamnb.models.explanation import Reason
from streamnb.utils import checks
from streamnb.utils.columns import Columns

MAX_RECORD_BYTES = 1_000_000  # just under Kafka's own default, so such a record can be copied
MAX_KEY_BYTES = 4096
MAX_ID_LENGTH = 1024


class Record(Struct, array_like=True, gc=False):
    """A record as its topic holds it. `time` is in milliseconds."""

    topic: str
    partition: int
    offset: int
    time: int
    key: bytes | None
    value: bytes | None


@dataclass
class Records(Columns[Record]):
    row = Record

    topics: list[str]
    partitions: list[int]
    offsets: list[int]
    times: list[int]
    keys: list[bytes | None]
    values: list[bytes | None]


class Source(Struct, gc=False):
    """Where a message stands in a topic."""

    topic: str
    partition: int
    offset: int


class LabelFault(Struct, frozen=True, gc=False):
    """Why the label inside a message cannot be used."""

    cause: str  # it holds nothing of the record, so it may be logged
    detail: str  # it may quote the label


class BadLabel(NamedTuple):
    record: Record
    fault: LabelFault


class Message(Struct, gc=False):
    """Something to score. `label` is a class, or `None` if the message carries no usable one.

    `label_fault` tells a message whose label was unusable from one that had none. `plain_key`
    is what the record's key says, if that is framed. The message is then named by it.
    """

    id: str
    x: Any
    label: Any
    record: Record
    label_fault: LabelFault | None = None
    reporter: str | None = None
    plain_key: bytes | None = None

    def with_fault(self, fault: LabelFault) -> "Message":
        return Message(self.id, self.x, None, self.record, fault, None, self.plain_key)


class Label(Struct, gc=False):
    """A record of the labels topic. A `label` of `None` withdraws; `x` is its own message."""

    id: str
    x: Any
    label: Any
    record: Record
    reporter: str | None = None
    plain_key: bytes | None = None  # as for a message


class Reject(Struct, gc=False):
    record: Record
    cause: str
    label: Any = None  # the class that is lost with a file's row, if that can be told


class Prediction(Struct, gc=False, omit_defaults=True):
    """A model's verdict, in its shape on the wire. It is `None` while the model holds nothing."""

    id: str
    prediction: str | None
    proba: dict[str, float]
    lessons: int
    source: Source
    decision: str | None = None  # only if there are costs
    reasons: list[Reason] | None = None  # only if they were asked for


def at_line(name: str, line: int) -> Record:
    """The record of a file's row: the file is its topic, and the line its offset."""
    return Record(name, 0, line, 0, None, None)


def at_lines(name: str, lines: Sequence[int]) -> Records:
    n = len(lines)
    return Records([name] * n, [0] * n, list(lines), [0] * n, [None] * n, [None] * n)


def id_text(value: object) -> str:
    """An id as text, so that 7 and "7" are one id. It is empty if there is none."""
    if not isinstance(value, str):
        if isinstance(value, bool | list | dict):
            raise InputError(f"an id must be text or a number, got {json_type(value)}")
        value = "" if value is None else checks.spelled(value)
    if len(value) > MAX_ID_LENGTH:
        raise InputError(f"the id is longer than the limit of {MAX_ID_LENGTH:,} characters")
    return value


def position(record: Record) -> str:
    """The id of a record that has none of its own."""
    return f"{record.topic}:{record.partition}:{record.offset}"
