"""A log whose rows can be found by their message's name, and expire in order of time.

Two names match if they have the same id, and either the same key or one of them none. So a row is
filed under two hashes: that of its name, and that of its id. The index is a chained hash table in
memory. It is made again from the rows' headers when it is full, which also drops expired rows. Its
hashes are salted, so that no sender can craft names that crowd together.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.engine.entries import Name
from streamnb.features.hashing import fold
from streamnb.persistence.segments import Extent, SegmentLog
from streamnb.utils.kernel import Ints, Mask, inlined, kernel, lean

Words = NDArray[np.uint32]

# A name's hashes. `OTHERS` is what the other names that match it are filed under.
NAME, ID, OTHERS = range(3)
TAG, EARLIER = range(2)  # a link of a chain: its hash, and the link before it, or 0

_SEPARATOR = 0xFF  # between an id and a key: no UTF-8 holds it
_MOST_FOUND = 50_000  # names whose rows are kept at hand: more than a worker's batch asks for


def name_bytes(ids: Iterable[str], keys: Iterable[bytes]) -> list[bytes]:
    return list(map(b"\xff".join, zip(map(str.encode, ids), keys, strict=True)))


def name_in(text: bytes) -> Name:
    id_, _, key = text.partition(b"\xff")
    return Name(id_.decode(), key)


class NamedLog(SegmentLog):
    """A row's `time` is the latest of its own and all before it. `mark` is for the owner's use."""

    _found: tuple[dict[Any, Sequence[int]], ...]  # by `exact`, and then by name

    def __init__(
        self, stem: Path, extent: Extent, max_bytes: int, max_time: int, salt: int
    ) -> None:
        fields = ("time", "<i8"), ("mark", "<i8"), ("hashes", "<u4", 3)
        super().__init__(stem, extent, max_bytes, max_time, *fields)
        self._salt, self.latest = salt, 0
        self._index(0)

    def hashes(self, names: list[bytes]) -> Words:
        sizes = np.fromiter(map(len, names), np.int64, len(names))
        return _hashes(b"".join(names), sizes, self._salt)

    def add(self, blobs: list[bytes], hashes: Words, times: Any, marks: Any) -> None:
        if 2 * (self.extent.end + len(blobs) - self._base) + 2 > len(self._links):
            self._index(len(blobs))
        _link(hashes, self.extent.end - self._base, self._chains, self._links)
        times = np.maximum.accumulate(np.maximum(times, self.latest))
        self.append(blobs, int(times[0]), time=times, mark=marks, hashes=hashes)
        self.latest = int(times[-1])
        self.forget_found()

    def look_up(self, names: Iterable[tuple[str, bytes]], exact: bool) -> None:
        """Do the work of `find` for many names at once.

        It is kept until the log next changes, or until later names need the room.
        """
        if distinct := list(dict.fromkeys(names)):
            if len(self._found[exact]) > _MOST_FOUND:
                self._found[exact].clear()
            hashes = self.hashes(name_bytes(*zip(*distinct, strict=True)))
            first = self.extent.first - self._base
            rows, ends = _find(hashes, exact, first, self._chains, self._links)
            view, bounds = (rows + self._base).data, pairwise([0, *ends.tolist()])
            found = [view[start:end][::-1] for start, end in bounds]
            self._found[exact].update(zip(distinct, found, strict=True))

    def find(self, name: Name, exact: bool) -> Sequence[int]:
        """In order, the rows with this very name or with any that matches; and by chance others."""
        if name not in self._found[exact]:
            self.look_up([name], exact)
        return self._found[exact][name]

    def forget_found(self) -> None:
        self._found = {}, {}

    def may_match(self, hashes: Words, since: int = 0) -> Mask:
        """For each name, whether a row from `since` on seems to match it."""
        first = max(self.extent.first, since) - self._base
        return _any_match(hashes, first, self._chains, self._links)

    def unlink(self, row: int) -> None:
        """Spare later batches this row, until the index is made again."""
        link = 2 * (row - self._base) + 2
        self._links[link : link + 2, TAG] = 0

    def first_since(self, time: int) -> int:
        return self.search(lambda row: self.header(row)["time"] >= time)

    def drop_before(self, row: int) -> None:
        super().drop_before(row)
        self.forget_found()

    def drop_from(self, row: int) -> None:
        if row < self.extent.end:
            super().drop_from(row)
            self._index(0)

    def _index(self, more: int) -> None:
        first, end = self.extent.first, self.extent.end
        room = (end - first + more) * 3 // 2 + 1000
        self._base = first
        self.forget_found()
        self._chains: Words = np.zeros(1 << (room - 1).bit_length(), np.uint32)
        self._links: Words = np.zeros((2 * room + 2, 2), np.uint32)
        self.latest = int(self.header(end - 1)["time"]) if end > first else 0
        for row, headers in self.headers(first, end):
            _link(headers["hashes"].copy(), row - first, self._chains, self._links)


def compile_kernels() -> None:
    """Compile or load the kernels now, which can take seconds."""
    hashes = _hashes(b"\xff", np.ones(1, np.int64), 0)
    index = 0, np.zeros(1, np.uint32), np.zeros((4, 2), np.uint32)
    _link(hashes, *index)
    _any_match(hashes, *index)
    _find(hashes, True, *index)


@kernel
def _hashes(texts: bytes, sizes: Ints, salt: int) -> Words:
    hashes, at = np.empty((len(sizes), 3), np.uint32), 0
    for i, size in enumerate(sizes):
        state, end = np.uint64(salt), at + size
        while texts[at] != _SEPARATOR:
            state, at = fold(state, texts[at]), at + 1
        hashes[i, ID] = state
        hashes[i, OTHERS] = fold(state, _SEPARATOR) if at + 1 < end else state
        while at < end:
            state, at = fold(state, texts[at]), at + 1
        hashes[i, NAME] = state
    return hashes


@lean
def _link(hashes: Words, row: int, chains: Words, links: Words) -> None:
    """Row r has the links 2r + 2 and 2r + 3. Each goes to the front of its chain."""
    for i in range(len(hashes)):
        for kind in (NAME, ID):
            link, chain = 2 * (row + i) + 2 + kind, hashes[i, kind] & (len(chains) - 1)
            links[link, TAG], links[link, EARLIER] = hashes[i, kind], chains[chain]
            chains[chain] = link


@inlined
def _next(link: int, tag: int, first: int, links: Words) -> int:
    """This link or the next of its chain with the tag; or 0 if there is none from row `first`."""
    at = int(np.int64(link))
    while at >= 2 * first + 2 and links[at, TAG] != tag:
        at = int(np.int64(links[at, EARLIER]))
    return at if at >= 2 * first + 2 else 0


@kernel
def _find(hashes: Words, exact: bool, first: int, chains: Words, links: Words) -> tuple[Ints, Ints]:
    """The names' rows end to end, each one's from its last to its first, and where they end."""
    rows, ends = [0][:0], np.empty(len(hashes), np.int64)
    for i in range(len(hashes)):
        name, others = hashes[i, NAME], hashes[i, OTHERS]
        a = _next(chains[name & (len(chains) - 1)], name, first, links)
        b = 0 if exact else _next(chains[others & (len(chains) - 1)], others, first, links)
        while a or b:
            link = max(a, b) // 2
            rows.append(link - 1)
            if a // 2 == link:
                a = _next(links[a, EARLIER], name, first, links)
            if b // 2 == link:
                b = _next(links[b, EARLIER], others, first, links)
        ends[i] = len(rows)
    return np.array(rows), ends


@kernel
def _any_match(hashes: Words, first: int, chains: Words, links: Words) -> Mask:
    found = np.zeros(len(hashes), np.bool_)
    for i in range(len(hashes)):
        for tag in (hashes[i, NAME], hashes[i, OTHERS]):
            found[i] |= _next(chains[tag & (len(chains) - 1)], tag, first, links) != 0
    return found
