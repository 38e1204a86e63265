"""Where each recent message's label stands. Each change is a new row, and a name's last counts.

A state lasts for the window, or while it waits, or while any copy of its message is cached: if it
went sooner, a label could count twice.
"""

from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from streamnb.engine.entries import Entry, LabelState, Name
from streamnb.engine.store.messages import MessageCache
from streamnb.engine.store.named_log import NamedLog, Words, spelled
from streamnb.utils.kernel import Mask

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(tuple[str, bytes, LabelState]).decode


class LabelStates:
    def __init__(self, log: NamedLog, messages: MessageCache, n_waiting: int) -> None:
        self._log, self._messages, self.n_waiting = log, messages, n_waiting
        self._horizon = 0
        self._unwritten: dict[str, dict[bytes, LabelState]] = {}  # by id and key

    def expect(self, names: Iterable[tuple[str, bytes]]) -> None:
        """The states of these names are about to be asked for."""
        self._log.look_up(names, exact=False)

    def matching(self, name: Name) -> dict[Name, LabelState]:
        """The states whose names match this one, in the order of their keys."""
        found = self._stored(name)
        if fresh := self._unwritten.get(name.id):
            keys = (name.key, b"") if name.key else fresh
            found |= {Name(name.id, key): fresh[key] for key in keys if key in fresh}
        return {n: found[n] for n in sorted(found) if self._stands(n, found[n])} if found else found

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
            self.expect(names)
            self._messages.expect(names, exact=False)
        for name, entry in zip(names, entries, strict=True):
            state = entry.state
            if (
                state.time >= horizon
                or state.waiting
                or name.id in self._unwritten
                or self._log.find(name, exact=False)
                or self._messages.holds(name)
            ):
                self.put(name, state)
        self.settle(0)

    def settle(self, time: int) -> None:
        """Write what was put. None of it expires before that time does."""
        unwritten, self._unwritten = self._unwritten, {}
        rows = [(id_, key, state) for id_, some in unwritten.items() for key, state in some.items()]
        if rows:
            ids, keys, states = zip(*rows, strict=True)
            times = [max(state.time, time) for state in states]
            waits = [state.waiting is not None for state in states]
            hashes = self._log.hashes(spelled(ids, keys))
            self._log.add(list(map(_encode, rows)), hashes, times, waits)

    def expire(self, horizon: int, most: int) -> list[tuple[Name, LabelState]]:
        """Drop the rows before `horizon`, and put those that must last back at the end.

        Returns the labels that have waited in vain, and stops at the last that `most` allows.
        """
        self._horizon, end, orphans = horizon, self._log.first_since(horizon), []
        for row in self._doubtful(end):
            id_, key, state = _decode(self._log.blob(row))
            name = Name(id_, key)
            if self.matching(name).get(name) == state:
                self.put(name, state)
                orphans += [(name, state)] if state.waiting else []
            if len(orphans) == most:
                end = row + 1
                break
        self._log.drop_before(end)
        return list(dict(orphans).items())

    def _doubtful(self, end: int) -> Iterator[int]:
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

    def _stands(self, name: Name, state: LabelState) -> bool:
        if state.is_blank:
            return False
        return bool(state.time >= self._horizon or state.waiting or self._messages.holds(name))
