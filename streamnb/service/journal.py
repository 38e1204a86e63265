"""The journal's format. Each record is a page: a version byte, then MessagePack.

A partition's first page says which model the journal belongs to, and every page carries that
header's fingerprint.
"""

import hashlib
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple, TypeVar

import msgspec
from kafka import TopicPartition

from streamnb.engine.entries import Entry
from streamnb.engine.records import Record
from streamnb.errors import SetupError
from streamnb.kafka.reader import Reader
from streamnb.models.classifier import AnyModel
from streamnb.persistence.modelfile import Recipe

VERSION = 3  # each has only added fields with defaults, so the earlier ones read as they are

_PAGE_OVERHEAD = 1000  # bytes, for the header and for Kafka's own framing
_BATCH_ENTRIES, _BATCH_SECONDS = 500, 0.1

NEW_APP = "to change the model, `streamnb export` it and start a new --app with --load"


class Header(msgspec.Struct, frozen=True):
    """The model before the first lesson. `base` is a digest of the counts that it started with."""

    recipe: Recipe
    base: str | None

    @classmethod
    def of(cls, model: AnyModel) -> "Header":
        return cls(model.recipe, model.digest() if model.n_lessons else None)

    @property
    def fingerprint(self) -> bytes:
        parts = [self.recipe.kind, _in_order(self.recipe.settings), self.recipe.features, self.base]
        return hashlib.sha256(msgspec.msgpack.encode(parts)).digest()[:8]

    def __str__(self) -> str:
        if self.base:
            return f"{self.recipe}, from a --load file with digest {self.base[:12]}"
        return f"{self.recipe}, with no --load"


class _Page(msgspec.Struct, array_like=True):
    fingerprint: bytes
    header: Header | None
    entries: list[Entry]


class Page(NamedTuple):
    partition: int
    offset: int
    entries: list[Entry]


def pages(header: Header, entries: list[Entry], opening: bool, max_bytes: int) -> Iterator[bytes]:
    """As few pages as hold the entries. An `opening` page is written even without any."""
    encode, fingerprint = msgspec.msgpack.encode, header.fingerprint

    def page(head: Header | None, parts: list[msgspec.Raw]) -> bytes:
        return bytes([VERSION]) + encode((fingerprint, head, parts))

    if opening:
        yield page(header, [])
    parts: list[msgspec.Raw] = []
    size = _PAGE_OVERHEAD
    for part in map(encode, entries):
        if parts and size + len(part) > max_bytes:
            yield page(None, parts)
            parts, size = [], _PAGE_OVERHEAD
        parts.append(msgspec.Raw(part))
        size += len(part)
    if parts:
        yield page(None, parts)


def header_in(record: Record) -> Header:
    """The header on a partition's first page."""
    header = _page(record).header
    if header is None:
        raise SetupError(f"{_place(record)} should open the journal, but does not; {NEW_APP}")
    return header


def entries_in(record: Record, fingerprint: bytes) -> list[Entry]:
    page = _page(record)
    if page.fingerprint != fingerprint:
        raise SetupError(
            f"{_place(record)} was written for another model, by a worker of an earlier release; "
            + NEW_APP
        )
    return page.entries


class PageReader:
    """It gives a few pages at a time, so that a worker can show that it is alive in between."""

    def __init__(self, reader: Reader, header: Header) -> None:
        self._reader, self._fingerprint = reader, header.fingerprint
        self._unread: deque[Record] = deque()  # kept here, as a caller may leave `until` early

    def start(self, offsets: Mapping[TopicPartition, int]) -> None:
        self._unread.clear()
        self._reader.start(offsets)

    def poll(self, seconds: float = 0) -> list[Page]:
        if not self._unread:
            self._unread += self._reader.poll(seconds)
        return self._next()

    def until(self, ends: Mapping[TopicPartition, int]) -> Iterator[list[Page]]:
        """As `Reader.until`: a list may be empty, or reach past the ends."""
        return self._pages_in(chain([()], self._reader.until(ends)))

    def between(self, partition: TopicPartition, start: int, end: int) -> Iterator[list[Page]]:
        return self._pages_in(self._reader.between(partition, start, end))

    def lag(self, ends: Mapping[TopicPartition, int]) -> int:
        unfetched = (max(end - self._reader.position(tp), 0) for tp, end in ends.items())
        return sum(unfetched) + len(self._unread)

    def _pages_in(self, fetches: Iterable[Iterable[Record]]) -> Iterator[list[Page]]:
        for records in fetches:
            self._unread += records
            while self._unread:
                yield self._next()
            yield []

    def _next(self) -> list[Page]:
        unread, taken, n_entries = self._unread, list[Page](), 0
        deadline = time.monotonic() + _BATCH_SECONDS
        while unread and n_entries < _BATCH_ENTRIES and (time.monotonic() < deadline or not taken):
            entries = entries_in(record := unread.popleft(), self._fingerprint)
            taken.append(Page(record.partition, record.offset, entries))
            n_entries += len(entries)
        return taken


T = TypeVar("T")


def versioned(record: Record, shape: type[T], version: int, what: str) -> T:
    """Read a version byte and then MessagePack."""
    value = record.value or b""
    try:
        if value and 1 <= value[0] <= version:
            return msgspec.msgpack.decode(memoryview(value)[1:], type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        pass
    raise SetupError(
        f"{_place(record)} is not {what} of version {version} or below: either a newer streamnb "
        "wrote it, and this one must be upgraded, or another program writes to that topic"
    )


def _page(record: Record) -> _Page:
    return versioned(record, _Page, VERSION, "a journal page")


def _in_order(value: object) -> object:
    """Settings in a form that does not depend on the order of any dict in them."""
    if isinstance(value, dict):
        return sorted(((key, _in_order(each)) for key, each in value.items()), key=repr)
    return list(map(_in_order, value)) if isinstance(value, list) else value


def _place(record: Record) -> str:
    return f"offset {record.offset} of {record.topic} partition {record.partition}"
