"""The journal's format. Each record is a page: a version byte, then MessagePack.

A partition's first page says which model the journal belongs to, and every page carries that
header's fingerprint.
"""

import hashlib
import time
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import msgspec

from streamnb.engine.entries import Entry
from streamnb.engine.records import Record
from streamnb.errors import SetupError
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


def next_pages(unread: deque[Record], fingerprint: bytes) -> list[Page]:
    """Take the first pages: so few that a worker can show the group that it is alive in between."""
    taken, n_entries, deadline = list[Page](), 0, time.monotonic() + _BATCH_SECONDS
    while unread and n_entries < _BATCH_ENTRIES and (time.monotonic() < deadline or not taken):
        record = unread.popleft()
        taken.append(Page(record.partition, record.offset, entries_in(record, fingerprint)))
        n_entries += len(taken[-1].entries)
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
