"""A network on the lesson contract: its counts, and online EM.

A lesson holds a record's raw values, and for each table that has a hidden variable the posterior
of those variables when the lesson was made: the expected counts.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any, Self

import msgspec
import numpy as np

from streamnb.base import Counts, Lesson
from streamnb.errors import InputError
from streamnb.first_lessons import FirstLessons, merged_by_lessons
from streamnb.network import inference, plan
from streamnb.network.inference import Evidence
from streamnb.network.nodes import Node
from streamnb.network.tables import Tables, count, family_sizes
from streamnb.network.variables import MAX_STATES, Variables
from streamnb.stats import bins, sums
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats, Ints

MAX_JOINT = 1_000_000  # entries in an answer

_SETTLE_AFTER = 1000
_TRUSTED_AFTER = 5000  # lessons. Until then, guesses into a table with no expert count for less.


class NetLesson(Lesson, frozen=True):
    """`hidden` has the states that the expected counts range over; `None` is those declared."""

    hidden: dict[str, list[Any] | None]
    expected: bytes


class _Dump(msgspec.Struct):
    lessons: int
    seen: dict[str, int]
    mentions: list[tuple[str, Any, int]]
    tables: bytes
    bins: list[tuple[Any, bins.Fitted]]
    first: list[bytes] | None


class NetCounts(Variables, Counts[NetLesson]):
    def __init__(self, listed: Iterable[Node], half_life: float | None, seed: int) -> None:
        Counts.__init__(self, half_life)
        Variables.__init__(self, list(listed), seed)
        self._lessons = 0
        self.seen: Counter[str] = Counter()  # how many observed each variable
        self.first: FirstLessons[NetLesson] = FirstLessons(_SETTLE_AFTER, needed=self.bins.learns)

    @property
    def n_lessons(self) -> int:
        return self._lessons

    @property
    def choices(self) -> list[Any]:
        return self.first.with_stage(self.bins.choices) if self.bins.learns else []

    def joint(self, names: list[str], given: Evidence) -> Floats:
        """Flat, with the last variable varying fastest. Those that are observed are certain."""
        tables = self.tables
        asked = [tables.index[name] for name in names]
        widths = [tables.shape.widths[i] for i in asked]
        if math.prod(widths) > MAX_JOINT:
            raise plan.too_large(f"{math.prod(widths):,} entries, past the limit of {MAX_JOINT:,}")
        targets = tuple(i for i in asked if not given.observed >> i & 1)
        p = inference.joint(tables, self.clock.fade, targets, given)
        if not len(p):
            raise self.impossible(given)
        if len(targets) == len(asked):
            return p
        whole = np.zeros(widths)
        where = tuple(slice(None) if i in targets else int(given.values[i]) for i in asked)
        whole[where] = p.reshape(whole[where].shape)
        return whole.ravel()

    def lesson(self, record: Mapping[str, Any], w: float) -> NetLesson:
        features = self.read(record)
        self.check_names(record)
        tables = self.tables_for([features])
        hidden: dict[str, list[Any] | None] = {}
        expected = b""
        if len(features) < len(self.nodes):
            hidden, expected = self._expectation(features, tables)
        return NetLesson(features, None, checks.weight(w), self.clock.applied, hidden, expected)

    def _expectation(
        self, features: Fields, tables: Tables
    ) -> tuple[dict[str, list[Any] | None], bytes]:
        evidence = self.evidence(features, tables)
        unobserved = plan.with_ancestors(tables.shape, evidence.observed) & ~evidence.observed
        names = [tables.nodes[i].name for i in plan.bits(unobserved)]
        hidden = {
            name: tables.states[name].copy() if name in self._open else None
            for name in names
            if name not in features
        }
        if not hidden:
            return {}, b""
        n_choices = self._n_choices(features, hidden)
        # A table that only ever gets guesses must take them in full.
        unseen = sum(1 << i for i, name in enumerate(self.nodes) if not self.seen[name])
        full = self._expert | np.array([bool(scope & unseen) for scope in tables.shape.scopes])
        trust = np.where(full, 1.0, min((self._lessons + 1) / _TRUSTED_AFTER, 1.0))
        expected = inference.expected_counts(
            tables, self.clock.fade, evidence, unobserved, n_choices, trust
        )
        return hidden, sums.packed(expected)

    def _n_choices(self, features: Fields, hidden: Mapping[str, list[Any] | None]) -> Ints:
        sizes = [
            len(hidden[name] or node.states or [None]) if name in hidden else name in features
            for name, node in self.nodes.items()
        ]
        return np.array(sizes, np.int64)

    def is_sound(self, lesson: NetLesson) -> bool:
        features, hidden = lesson.features, lesson.hidden
        if self.read(features) != features or features.keys() & hidden.keys():
            return False
        for name, states in hidden.items():
            if name not in self.nodes or self.nodes[name].gaussian:
                return False
            if (states is None) == (name in self._open) or len(states or "") > MAX_STATES:
                return False
            if any(state is None or self.value(name, state) != state for state in states or ()):
                return False
        sizes = family_sizes(self._n_choices(features, hidden), self.tables.layout)
        return bool((sums.unpacked(lesson.expected, int(sizes[sizes > 1].sum())) <= 1).all())

    def add(self, lesson: NetLesson, w: float) -> None:
        self._count(lesson, w, 1)
        self._lessons += 1
        self.seen.update(lesson.features.keys())
        if (lessons := self.first.add(lesson)) and self.bins.fit(n.features for n in lessons):
            self.tables, self.mentions = Tables(self.tables.nodes, {}, self.seed), Counter()
            for each in lessons:
                self._count(each, each.weight * self.clock.gain(each.stamp), 1)

    def has_places_for(self, features: Fields, observed: int) -> bool:
        """Whether a record with this evidence brings no new state or bin, and no refit."""
        fitted = self.bins.fitted.items()
        is_new = (f.room and features.get(name, f.starts[0]) not in f.starts for name, f in fitted)
        return self.first.kept is None and observed.bit_count() == len(features) and not any(is_new)

    def note(self, records: list[Fields]) -> None:
        """The rest of `add`, for lessons with no hidden variable that a kernel has counted."""
        self._lessons += len(records)
        self.seen.update(chain.from_iterable(records))
        if self._open:
            items = chain.from_iterable(self.bins.binned(x).items() for x in records)
            self.mentions.update(item for item in items if item[0] in self._open)

    def subtract(self, lesson: NetLesson, w: float) -> None:
        self.first.remove(lesson)
        self._count(lesson, w, -1)
        self._lessons -= 1
        self.seen -= Counter(lesson.features.keys())
        self._drop_unmentioned()
        guessed = ({name: s} for name, states in lesson.hidden.items() for s in states or ())
        for values in (lesson.features, *guessed):
            self.bins.release(values, self.tables.codes)
        if not self._lessons:
            self.tables.counts[:] = 0
            self.bins.keep(())
            self.first.reopen()

    def _count(self, lesson: NetLesson, w: float, sign: int) -> None:
        raw = list(lesson.features.items())
        for name, states in lesson.hidden.items():
            raw += [(name, state) for state in states or self.nodes[name].states or [None]]
        items = [self._state(item, admit=sign > 0) for item in raw] if self.bins.setting else raw
        if self._open:
            if sign > 0:
                self._discover(items)
            for item in items:
                if item[0] in self._open and item in self.tables.codes:
                    self.mentions[item] += sign
        tables, n_choices = self.tables, self._n_choices(lesson.features, lesson.hidden)
        coded = [tables.codes.get(item) or self._uncoded(*item) for item in items]
        coded.sort(key=lambda each: each[0])
        choices = np.array([choice for _, choice in coded], np.float64)
        expected: Floats = np.frombuffer(lesson.expected, "<f8").astype(np.float64)
        count(choices, n_choices, expected, w, sign, tables.layout, tables.counts)

    def inherit(self, old: Self) -> None:
        """Take the counts of each table that has the same variables and bins in the old network."""
        self._discover(list(old.tables.codes))
        for item in self.tables.codes:
            if item[0] in self._open:
                self.mentions[item] = max(self.mentions[item], old.mentions[item], 1)
        same = [
            name
            for name, node in self.nodes.items()
            if node.parents == old.nodes[name].parents
            and all(self.nodes[m].bins == old.nodes[m].bins for m in (*node.parents, name))
        ]
        for name in same:
            self.tables.of(name)[:] = 0
        self.tables.absorb(old.tables, 1, same)
        for name in same:
            self.tables.of(name)[:] *= old.clock.fade / self.clock.fade
        self._lessons, self.seen = old.n_lessons, old.seen

    def rescale(self, factor: float) -> None:
        self.tables.rescale(factor)

    def merge(self, other: Self, base: Self | None) -> None:
        if merged_by_lessons(self, other, base):
            return
        united = self.bins.united(other.bins, base.bins if base else None)
        self.tables = self.tables.changed(self._mentioned(self.mentions + other.mentions))
        self.bins.fitted, self.first.kept = united, None
        for net, sign in ((other, 1), (base, -1)):
            if net is not None:
                self.tables.absorb(net.tables, sign)
                self.mentions.update({item: sign * n for item, n in net.mentions.items()})
                self.seen = self.seen + net.seen if sign > 0 else self.seen - net.seen
                self._lessons = max(self._lessons + sign * net.n_lessons, 0)
        self._drop_unmentioned()

    def dump(self) -> _Dump:
        tables = self.tables
        mentions = [(*item, self.mentions[item]) for item in tables.codes if item[0] in self._open]
        counts = sums.packed(tables.counts)
        return _Dump(
            self._lessons,
            dict(sorted(self.seen.items())),
            mentions,
            counts,
            self.bins.dump(),
            self.first.dump(),
        )

    def load(self, data: bytes) -> Iterable[NetLesson]:
        counts = msgspec.msgpack.decode(data, type=_Dump)
        for name, state, n in counts.mentions:
            if name not in self._open or self.value(name, state) is None or n <= 0:
                raise InputError("it holds an impossible state")
            self.mentions[name, state] = n
        self.bins.load(counts.bins)
        tables = self.tables = self.tables.changed(self._mentioned(self.mentions))
        tables.counts = sums.unpacked(counts.tables, len(tables.counts), signed=True)
        discrete = (tables.of(node.name) for node in tables.nodes if not node.gaussian)
        if counts.lessons < 0 or any((table < 0).any() for table in discrete):
            raise InputError("it holds an impossible count")
        self._lessons, self.seen = counts.lessons, +Counter(counts.seen)
        return self.first.load(counts.first, NetLesson)
