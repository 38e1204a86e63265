"""Labels that meet their messages across partitions, after partitions were added.

Keys then hash elsewhere, by a rule that only the producers know, and each producer changes over in
its own time. But every label state is in the journal, so each join can see those of the others:

- A join takes over a label that waits elsewhere, or that taught on its own text, if it has the
  message.
- Where two joins hold a state for one message, the lesser gives way. The greater is journalled
  again, so that the other join sees it.

A join changes only its own states, and to see a state twice does no harm. So a worker that takes
over a partition needs no record of what was seen: it reads the journal again.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import compress, islice
from typing import NamedTuple

from msgspec.structs import replace

from streamnb.engine.entries import Entry, LabelState, Name, Undo
from streamnb.engine.join import Join
from streamnb.engine.output import Output
from streamnb.engine.store.messages import Cached
from streamnb.errors import InputError

_MOST_SETTLED = 2000  # in one transaction


class Claim(NamedTuple):
    """A label state, in the partition that holds it."""

    partition: int
    state: LabelState

    @property
    def rank(self) -> tuple[int, ...]:
        """The later label is the greater. Of two copies of one, it is the one with the message."""
        state = self.state
        has = not state.waiting, not state.alone
        return not state.silent, state.from_topic, state.given_at, *has, -self.partition


_Claims = dict[tuple[int, Name], LabelState]


def outranks(one: Claim, other: Claim, trusts: Callable[[str | None], bool]) -> bool:
    lesser, greater = sorted([one, other], key=lambda claim: claim.rank)
    low, high = lesser.state, greater.state
    is_believed = low.label is not None and trusts(low.reporter) and not trusts(high.reporter)
    # A label that waits came after one of the same millisecond that was taken over.
    corrects = low.waiting and low.given_at == high.given_at and low.label != high.label
    corrects = corrects and not (high.waiting or trusts(high.reporter) > trusts(low.reporter))
    return one is (lesser if is_believed or corrects else greater)


class Reconciler:
    """For the joins of one worker, by partition. It must hear the whole journal, theirs too."""

    def __init__(self, joins: Mapping[int, Join]) -> None:
        self._joins = joins
        self._waiting: dict[str, _Claims] = {}  # by id: their messages may yet come to any join
        self._due: dict[int, _Claims] = {partition: {} for partition in joins}
        self._undone: set[Undo] = set()

    def hear(self, partition: int, entries: list[Entry]) -> None:
        self.hear_undos(entries)
        latest = {entry.name: entry.state for entry in entries}
        for name, state in latest.items():
            if state.waiting:
                slim = replace(state, waiting=replace(state.waiting, key=None, value=None))
                self._waiting.setdefault(name.id, {})[partition, name] = slim
            elif name.id in self._waiting:
                self._waiting[name.id].pop((partition, name), None)
                if not self._waiting[name.id]:
                    del self._waiting[name.id]
        names = list(latest)
        for own, join in self._joins.items():
            if own != partition and names:
                due = self._due[own]
                for name in names if due else ():
                    due.pop((partition, name), None)
                for name in compress(names, join.store.may_know(names).tolist()):
                    if not latest[name].is_blank:
                        due[partition, name] = replace(latest[name], lesson=None)

    def hear_undos(self, entries: list[Entry]) -> None:
        """A partition that is behind may yet offer labels from before one. Those are left to it."""
        for entry in entries:
            if entry.undo:
                until = min(entry.undo.until or 0, entry.state.given_at + 1)
                self._undone.add(replace(entry.undo, until=until, before=0))

    def on_messages(self, partition: int, ids: Iterable[str]) -> None:
        """These have come to one of the joins."""
        for id_ in self._waiting.keys() & ids if self._waiting else ():
            claims = self._waiting[id_].items()
            self._due[partition] |= {at: state for at, state in claims if at[0] != partition}

    @property
    def n_due(self) -> int:
        return sum(map(len, self._due.values()))

    def has_work(self, partition: int) -> bool:
        return bool(self._due[partition])

    def settle(self, partition: int) -> Output:
        """A state is left until the join has handled all its own records that came before it."""
        join, due = self._joins[partition], self._due[partition]
        ripe = (at for at, state in due.items() if state.given_at <= join.clock)
        for other, name in list(islice(ripe, _MOST_SETTLED)):
            state = due.pop((other, name))
            if not any(undo.takes(name, state) for undo in self._undone):
                with suppress(InputError):  # the model refuses the label, which goes on waiting
                    _settle(join, partition, name, Claim(other, state))
        return join.flush()


def _settle(join: Join, partition: int, name: Name, theirs: Claim) -> None:
    state, found = theirs.state, join.store.states.matching(name)
    seeks_message, since = state.waiting or state.alone, state.time - join.window
    match = join.store.messages.match(name, since) if seeks_message else None
    message = match if isinstance(match, Cached) and match.time >= since else None
    if message:
        name = message.name
    elif name not in found:
        name = next((other for other in found if seeks_message or found[other].waiting), name)
    time = max(state.time, join.clock)
    old = join.claim(name, join.store.states.matching(name), time)
    taken = replace(state, time=time, waiting=None, verdict=None, alone=False)
    if old and outranks(Claim(partition, old), theirs, join.model.trusts):
        if not old.waiting:
            join.record(name, old, old)
    elif message and (not old or not old.lesson or old.alone):
        join.teach(message, old, taken)
    elif old and old.lesson and (state.waiting or (state.alone and not old.alone)):
        if old.label == state.label and not old.silent:
            join.record(name, old, replace(old, time=time, from_topic=True, given=state.given))
        else:
            join.relabel(name, old, taken, message)
    elif old and not state.waiting:
        join.forget(name, old)
