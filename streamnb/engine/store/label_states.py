"""Where each recent message's label stands. Each change is a new row, and a name's last counts.

A state lasts for the window, or while it waits, or while any copy of its message is cached: if it
went sooner, a label could count twice.

A row's mark is twice a journal offset, plus one if its label waited. The row's entry is at that
offset or after it, so the first row tells how much of the journal a rebuild needs.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from streamnb.engine.entries import Entry, LabelState, Name, Undo
from streamnb.engine.store.messages import MessageCache
from streamnb.engine.store.named_log import NamedLog, Words, name_bytes
from streamnb.utils.kernel import Mask

_MOST_EXAMINED = 15_000  # rows in one expiry: more than a batch adds, and well under a second
_WAITING_OVERHEAD = 200  # bytes of a waiting label, besides its key and its value

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(tuple[str, bytes, LabelState]).decode


class Waiting(msgspec.Struct):
    """How many labels wait for their message, and the room that they take."""

    n: int = 0
    n_bytes: int = 0

    def count(self, state: LabelState, sign: int) -> None:
        if record := state.waiting:
            size = _WAITING_OVERHEAD + 2 * len(record.key or b"") + len(record.value or b"")
            self.n, self.n_bytes = self.n + sign, self.n_bytes + sign * size


class LabelStates:
    def __init__(self, log: NamedLog, messages: MessageCache, waiting: Waiting, room: int) -> None:
        self._log, self._messages, self._waiting, self._room = log, messages, waiting, room
        self._horizon, self.is_behind = 0, False
        self._unwritten: dict[str, dict[bytes, LabelState]] = {}  # by id and key
        self.next_page = 0
        """The entries of what is put from now on will be at this journal offset, or after it."""

    @property
    def n_waiting(self) -> int:
        return self._waiting.n

    @property
    def is_full(self) -> bool:
        """Whether no further label may wait."""
        return self._waiting.n_bytes >= self._room

    @property
    def first_page(self) -> int | None:
        """The journal offset from which these states can be rebuilt, if there are any."""
        extent = self._log.extent
        return (
            int(self._log.header(extent.first)["mark"]) // 2 if extent.first < extent.end else None
        )

    @property
    def n_rows(self) -> int:
        """Of all that were ever written."""
        return self._log.extent.end

    def prefetch(self, names: Iterable[tuple[str, bytes]]) -> None:
        """The states of these names are about to be asked for."""
        self._log.look_up(names, exact=False)

    def matching(self, name: Name) -> dict[Name, LabelState]:
        """The states whose names match this one, in the order of their keys."""
        found = self._stored(name)
        if fresh := self._unwritten.get(name.id):
            keys = (name.key, b"") if name.key else fresh
            found |= {Name(name.id, key): fresh[key] for key in keys if key in fresh}
        if not found:
            return found
        states = sorted(found.items())
        return {n: s for n, s in states if not s.is_blank and self._lasts(n, s, self._horizon)}

    def may_match(self, hashes: Words) -> Mask:
        return self._log.may_match(hashes)

    def put(self, name: Name, state: LabelState) -> None:
        if self.n_waiting and (old := self.matching(name).get(name)):
            self._waiting.count(old, -1)
        self._unwritten.setdefault(name.id, {})[name.key] = state
        if state.waiting:
            self._waiting.count(state, 1)

    def restore(self, entries: list[Entry], pages: Sequence[int], horizon: int) -> None:
        """Put in entries from these journal offsets, unless they are over and replace nothing."""
        names = [entry.name for entry in entries]
        if self.n_waiting or any(e.state.time < horizon or e.state.waiting for e in entries):
            self.prefetch(names)
            self._messages.prefetch(names, exact=False)
        for name, entry in zip(names, entries, strict=True):
            lasts = self._lasts(name, entry.state, horizon)
            if lasts or name.id in self._unwritten or self._log.find(name, exact=False):
                self.put(name, entry.state)
        self.flush(0, dict(zip(names, pages, strict=True)))
        self._log.forget_found()
        self._messages.forget_prefetched()

    def flush(self, time: int, pages: Mapping[Any, int] | None = None) -> None:
        """Write what was put. None of it expires before that time does."""
        unwritten, self._unwritten = self._unwritten, {}
        rows = [(id_, key, state) for id_, some in unwritten.items() for key, state in some.items()]
        if rows:
            ids, keys, states = zip(*rows, strict=True)
            times = [max(state.time, time) for state in states]
            waits = np.array([state.waiting is not None for state in states])
            offsets: Any = self.next_page
            if pages:  # no row's offset may be past that of a later row
                offsets = np.minimum.accumulate([pages[row[:2]] for row in rows[::-1]])[::-1]
            hashes = self._log.hashes(name_bytes(ids, keys))
            self._log.add(list(map(_encode, rows)), hashes, times, 2 * offsets + waits)

    def expire(self, horizon: int, most: int) -> dict[Name, LabelState]:
        """Drop the rows before `horizon`. Returns the states among them that wait or must last.

        Those are put back at the end. They are `most` at most, and if rows are left it sets
        `is_behind`.
        """
        self._horizon, end = horizon, self._log.first_since(horizon)
        rows = self._rows_that_may_last(end)
        for _ in range(_MOST_EXAMINED // most):
            some = list(islice(rows, most))
            lasting = self._standing(map(_decode, filter(None, map(self._log.blob, some))))
            if lasting or len(some) < most:
                break
        for name, state in lasting.items():
            self.put(name, state)
        self.is_behind = len(some) == most
        self._log.drop_before(some[-1] + 1 if self.is_behind else end)
        return lasting

    def select(
        self, wanted: Callable[[Name, LabelState], bool], clue: bytes
    ) -> Iterator[dict[Name, LabelState]]:
        """The states that stand and are wanted, some at a time. Each one's row holds the clue."""
        for rows in self._log.scan(self._log.extent.first, self.n_rows, [clue]):
            stored = (_decode(blob) for _, blob in rows)
            yield self._standing(row for row in stored if wanted(Name(*row[:2]), row[2]))

    def erase(self, erasures: list[tuple[Undo, int]]) -> Iterator[None]:
        """Overwrite the rows that an erasure covers, before the row that comes with it."""
        clues = [erasure.clue for erasure, _ in erasures]
        for rows in self._log.scan(self._log.first_on_disk, self.n_rows, clues):
            named = ((row, Name(*_decode(blob)[:2])) for row, blob in rows)
            self._log.erase(
                row for row, name in named if any(row < n and e.covers(name) for e, n in erasures)
            )
            yield

    def _standing(self, rows: Iterable[tuple[str, bytes, LabelState]]) -> dict[Name, LabelState]:
        """The states in these rows that are neither replaced nor over."""
        stored = {Name(id_, key): state for id_, key, state in rows}
        self.prefetch(stored)
        self._messages.prefetch(list(stored), exact=False)
        return {name: s for name, s in stored.items() if self.matching(name).get(name) == s}

    def _rows_that_may_last(self, end: int) -> Iterator[int]:
        """Those whose label waited, or whose message seems to be cached."""
        for first, headers in self._log.headers(self._log.extent.first, end):
            has_copy = self._messages.may_hold(headers["hashes"].copy())
            yield from (first + np.flatnonzero(headers["mark"] & 1 | has_copy)).tolist()

    def _stored(self, name: Name) -> dict[Name, LabelState]:
        found: dict[Name, LabelState] = {}
        for row in reversed(self._log.find(name, exact=False)):
            if not (blob := self._log.blob(row)):
                continue
            id_, key, state = _decode(blob)
            if (other := Name(id_, key)) in found:
                self._log.unlink(row)
            elif id_ == name.id and name.matches(key):
                found[other] = state
        return found

    def _lasts(self, name: Name, state: LabelState, horizon: int) -> bool:
        return bool(state.time >= horizon or state.waiting or self._messages.holds(name))
