"""The message cache: what a label can still join, under a cap in bytes."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import msgspec

from streamnb.engine.batch import Batch
from streamnb.engine.entries import Name, Undo
from streamnb.engine.store.named_log import NamedLog, Words, name_bytes, name_in
from streamnb.persistence.segments import SegmentLog
from streamnb.utils.kernel import Mask

DROPPED_NAMES = 200_000  # how many messages' names are remembered after the cap has dropped them
_FEW = 8  # copies of a message, past which the recent ones are found by bisection

REFUSED: Literal[False] = False
"""In place of a verdict: the model would not take the message, so no label can join it."""

Verdict = str | Literal[False] | None


class Cached(msgspec.Struct, array_like=True, gc=False):
    """A message, and its first verdict: empty if there was none, and `None` if it is not known."""

    id: str
    key: bytes
    offset: int
    time: int
    x: Any
    verdict: Any
    bad_label: Any  # its fault, if it had one

    @property
    def name(self) -> Name:
        return Name(self.id, self.key)


Found = Cached | Name | None
"""A message, or only its name if the cap has dropped it."""


@dataclass
class Arrivals:
    """A batch on its way in. Only the first `n_visible` of its messages can be found so far."""

    batch: Batch
    keys: list[bytes]
    times: list[int]
    hashes: Words
    verdicts: list[Verdict]
    n_visible: int = 0

    @cached_property
    def columns(self) -> tuple[Sequence[Any], ...]:
        """The fields of `Cached`."""
        batch = self.batch
        return (
            batch.ids, self.keys, batch.records.offsets, self.times,
            batch.xs, self.verdicts, batch.label_faults,
        )  # fmt: skip


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Cached).decode


class MessageCache:
    """A message has the same row in both logs. At the cap only its contents are dropped."""

    def __init__(self, names: NamedLog, contents: SegmentLog, max_bytes: int) -> None:
        self._names, self._contents, self._max_bytes = names, contents, max_bytes
        self._arrivals: Arrivals | None = None

    def arrive(self, batch: Batch, times: list[int]) -> Arrivals:
        """Take in a batch, whose offsets follow those before. `flush` must come next."""
        keys = [key or b"" for key in batch.records.keys]
        if any(batch.plain_keys):
            keys = [plain or key for plain, key in zip(batch.plain_keys, keys, strict=True)]
        names = name_bytes(batch.ids, keys)
        self._arrivals = Arrivals(batch, keys, times, self._names.hashes(names), [None] * len(keys))
        if names:
            self._names.add(names, self._arrivals.hashes, times, batch.records.offsets)
        return self._arrivals

    def flush(self) -> None:
        """Write the arrivals' contents, now that their verdicts are known."""
        arrivals, self._arrivals = self._arrivals, None
        if arrivals and arrivals.times:
            rows = zip(*arrivals.columns, strict=True)
            self._contents.append(list(map(_encode, rows)), self.latest)

    def prefetch(self, names: list[Name], exact: bool = True) -> None:
        """These names are about to be matched."""
        self._names.look_up(names, exact)

    def forget_prefetched(self) -> None:
        self._names.forget_found()

    def match(self, name: Name, since: int) -> Found:
        """The message that a label of this name means.

        That is one with the very name, or failing that one whose name matches. Of several, it is
        the first from `since` on, or else the first that is cached, or else the first of all.
        """
        if found := self._best(name, since, exact=True):
            return found
        return self._best(Name(name.id, b""), since, exact=name.key != b"")

    def has_rivals(self, name: Name) -> bool:
        """Whether more than one message may match this name."""
        return len(self._names.find(name, exact=False)) > 1

    def holds(self, name: Name) -> bool:
        """Whether a message whose name matches is cached, and not merely remembered."""
        return type(self._best(name, 0, exact=False)) is Cached

    def may_hold(self, hashes: Words) -> Mask:
        return self._names.may_match(hashes, since=self._contents.extent.first)

    def at(self, offsets: range) -> list[Cached]:
        start, end = (max(self._row_at(o), self._first) for o in (offsets.start, offsets.stop))
        return [cached for cached in map(self._cached, range(start, end)) if cached]

    def prune(self, horizon: int) -> None:
        """Forget those older than `horizon`, and drop the oldest of the rest past the cap."""
        names, contents = self._names, self._contents
        names.drop_before(names.first_since(horizon))
        contents.drop_before(names.extent.first)
        contents.drop_before(contents.search(lambda row: self._size(row) <= self._max_bytes))
        names.drop_before(self._first - DROPPED_NAMES)

    def rewind(self, offset: int) -> None:
        """Forget the messages from `offset` on, which are about to be read again."""
        row = self._row_at(offset)
        self._names.drop_from(row)
        self._contents.drop_from(row)

    def erase(self, erasures: list[Undo]) -> Iterator[None]:
        """Overwrite the messages that these cover, and the expired ones whose names are gone."""
        names, contents = self._names, self._contents
        contents.erase(range(contents.first_on_disk, names.first_on_disk))
        clues = [erasure.clue for erasure in erasures]
        for rows in names.scan(names.first_on_disk, names.extent.end, clues):
            covered = [
                row
                for row, name in ((row, name_in(blob)) for row, blob in rows)
                if any(e.covers(name) and names.header(row)["mark"] < e.before for e in erasures)
            ]
            contents.erase(covered)  # first, as it is the names that lead to them
            names.erase(covered)
            yield

    @property
    def latest(self) -> int:
        return self._names.latest

    @property
    def n_bytes(self) -> int:
        return self._size(self._first)

    @property
    def has_dropped(self) -> bool:
        return self._names.extent.first < self._first

    @property
    def oldest_name(self) -> int | None:
        """The offset of the first message that is so much as remembered: a rebuild starts there."""
        return self._field(self._names.extent.first, "mark")

    @property
    def oldest_offset(self) -> int | None:
        return self._field(self._first, "mark")

    @property
    def oldest_time(self) -> int | None:
        return self._field(self._first, "time")

    @property
    def _first(self) -> int:
        return self._contents.extent.first

    def _best(self, name: Name, since: int, exact: bool) -> Found:
        if not (rows := self._names.find(name, exact)):
            return None
        recent = cached = bisect_left(rows, self._first)
        if len(rows) > _FEW:
            recent = bisect_left(rows, since, cached, key=lambda row: self._field(row, "time") or 0)
        for start, least in ((recent, since), (cached, 0)):
            for row in rows[start:]:
                found = self._cached(row)
                if found and found.time >= least and _fits(name, exact, found):
                    return found
        dropped = map(name_in, map(self._names.blob, rows[:cached]))
        return next((each for each in dropped if _fits(name, exact, each)), None)

    def _cached(self, row: int) -> Cached | None:
        arrivals, i = self._arrivals, row - self._contents.extent.end
        if i < 0 and (blob := self._contents.blob(row)):
            cached = _decode(blob)
        elif arrivals and 0 <= i < arrivals.n_visible:
            cached = Cached(*[column[i] for column in arrivals.columns])
        else:
            return None
        return None if cached.verdict is REFUSED else cached

    def _row_at(self, offset: int) -> int:
        return self._names.search(lambda row: self._names.header(row)["mark"] >= offset)

    def _size(self, row: int) -> int:
        return self._names.n_bytes_from(row) + self._contents.n_bytes_from(row)

    def _field(self, row: int, name: str) -> int | None:
        return int(self._names.header(row)[name]) if row < self._names.extent.end else None


def _fits(name: Name, exact: bool, found: Cached | Name) -> bool:
    return found.id == name.id and (found.key == name.key if exact else name.matches(found.key))
