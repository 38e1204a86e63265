"""Where each recent message's label stands. Each change is a new row, and a name's last counts.

A state lasts for the window, or while it waits, or while any copy of its message is cached: if it
went sooner, a label could count twice.
"""

from collections.abc import Iterable, Iterator
from itertools import islice

import msgspec
import numpy as np

from streamnb.engine.entries import Entry, LabelState, Name
from streamnb.engine.store.messages import MessageCache
from streamnb.engine.store.named_log import NamedLog, Words, name_bytes
from streamnb.utils.kernel import Mask

_MOST_EXAMINED = 15_000  # rows in one expiry: more than a batch adds, and well under a second

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(tuple[str, bytes, LabelState]).decode


class LabelStates:
    def __init__(self, log: NamedLog, messages: MessageCache, n_waiting: int) -> None:
        self._log, self._messages, self.n_waiting = log, messages, n_waiting
        self._horizon, self.is_behind = 0, False
        self._unwritten: dict[str, dict[bytes, LabelState]] = {}  # by id and key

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
        if self.n_waiting and (old := self.matching(name).get(name)) and old.waiting:
            self.n_waiting -= 1
        self._unwritten.setdefault(name.id, {})[name.key] = state
        self.n_waiting += state.waiting is not None

    def restore(self, entries: list[Entry], horizon: int) -> None:
        """Put in the journal's entries, but for those that are over and replace nothing."""
        names = [entry.name for entry in entries]
        if self.n_waiting or any(e.state.time < horizon or e.state.waiting for e in entries):
            self.prefetch(names)
            self._messages.prefetch(names, exact=False)
        for name, entry in zip(names, entries, strict=True):
            lasts = self._lasts(name, entry.state, horizon)
            if lasts or name.id in self._unwritten or self._log.find(name, exact=False):
                self.put(name, entry.state)
        self.flush(0)
        self._log.forget_found()
        self._messages.forget_prefetched()

    def flush(self, time: int) -> None:
        """Write what was put. None of it expires before that time does."""
        unwritten, self._unwritten = self._unwritten, {}
        rows = [(id_, key, state) for id_, some in unwritten.items() for key, state in some.items()]
        if rows:
            ids, keys, states = zip(*rows, strict=True)
            times = [max(state.time, time) for state in states]
            waits = [state.waiting is not None for state in states]
            hashes = self._log.hashes(name_bytes(ids, keys))
            self._log.add(list(map(_encode, rows)), hashes, times, waits)

    def expire(self, horizon: int, most: int) -> list[tuple[Name, LabelState]]:
        """Drop the rows before `horizon`, and put those that must last back at the end.

        Returns up to `most` labels that waited in vain. If it stops early, it sets `is_behind`.
        """
        self._horizon, end = horizon, self._log.first_since(horizon)
        rows = self._rows_that_may_last(end)
        for _ in range(_MOST_EXAMINED // most):
            some = list(islice(rows, most))
            lasting = self._lasting(some) if some else {}
            for name, state in lasting.items():
                self.put(name, state)
            orphans = [(name, state) for name, state in lasting.items() if state.waiting]
            if orphans or len(some) < most:
                break
        self.is_behind = len(some) == most
        self._log.drop_before(some[-1] + 1 if self.is_behind else end)
        return orphans

    def _lasting(self, rows: list[int]) -> dict[Name, LabelState]:
        """The states in these rows that are neither replaced nor over."""
        stored = {Name(*each[:2]): each[2] for each in map(_decode, map(self._log.blob, rows))}
        self.prefetch(stored)
        self._messages.prefetch(list(stored), exact=False)
        return {name: s for name, s in stored.items() if self.matching(name).get(name) == s}

    def _rows_that_may_last(self, end: int) -> Iterator[int]:
        """Those whose label waited, which is their mark, or whose message seems to be cached."""
        for first, headers in self._log.headers(self._log.extent.first, end):
            has_copy = self._messages.may_hold(headers["hashes"].copy())
            yield from (first + np.flatnonzero(headers["mark"] | has_copy)).tolist()

    def _stored(self, name: Name) -> dict[Name, LabelState]:
        found: dict[Name, LabelState] = {}
        for row in reversed(self._log.find(name, exact=False)):
            id_, key, state = _decode(self._log.blob(row))
            if (other := Name(id_, key)) in found:
                self._log.unlink(row)
            elif id_ == name.id and name.matches(key):
                found[other] = state
        return found

    def _lasts(self, name: Name, state: LabelState, horizon: int) -> bool:
        return bool(state.time >= horizon or state.waiting or self._messages.holds(name))
