"""A network on the lesson contract: its counts, and online EM.

A lesson holds a record's raw values, and for each table that has a hidden variable the posterior
of those variables when the lesson was made: the expected counts.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Self

import msgspec
import numpy as np

from streamnb.base import Learner, Lesson
from streamnb.errors import InputError
from streamnb.first_lessons import FirstLessons, merged_by_lessons
from streamnb.network import inference, nodes, plan
from streamnb.network.nodes import Node
from streamnb.network.tables import Tables, count, family_sizes
from streamnb.network.variables import MAX_STATES, Variables
from streamnb.persistence import modelfile
from streamnb.stats import bins, sums
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats, Ints
from streamnb.utils.locking import locked
from streamnb.wording import brief

_SETTLE_AFTER = 1000
_TRUSTED_AFTER = 5000  # lessons. Until then, guesses into a table with no expert count for less.


class NetLesson(Lesson, frozen=True):
    """`hidden` has the states that the expected counts range over; `None` is those declared."""

    hidden: dict[str, list[Any] | None]
    expected: bytes


class _Counts(msgspec.Struct):
    lessons: int
    seen: dict[str, int]
    mentions: list[tuple[str, Any, int]]
    tables: bytes
    bins: list[tuple[Any, bins.Fitted]]
    first: list[bytes] | None


class LearningNet(Variables, Learner[NetLesson]):
    kind = "net"
    lesson_type = NetLesson

    def __init__(self, listed: Iterable[Node], half_life: float | None, seed: int) -> None:
        Learner.__init__(self, half_life)
        Variables.__init__(self, list(listed), seed)
        self._lessons = 0
        self._seen: Counter[str] = Counter()  # how many observed each variable
        self._first: FirstLessons[NetLesson] = FirstLessons(_SETTLE_AFTER)
        self._first.reopen(needed=any(isinstance(n.bins, int) for n in self._nodes.values()))

    @classmethod
    def from_nodes(
        cls, listed: Iterable[Node], half_life: float | None = None, seed: int = 0
    ) -> Self:
        net = cls.__new__(cls)
        LearningNet.__init__(net, listed, half_life, seed)
        return net

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        listed = msgspec.convert(settings["nodes"], list[Node], builtin_types=[bytes])
        for n in listed:  # a file may come from anywhere
            states = n.states if n.bins is None else None
            if nodes.node(n.name, n.parents, states, n.ess, n.bins, n.gaussian).states != n.states:
                raise InputError(f"the states of {brief(n.name)} do not match its bins")
        return cls.from_nodes(listed, settings["half_life"], settings["seed"])

    @property
    @locked
    def recipe(self) -> modelfile.Recipe:
        listed = [msgspec.structs.asdict(node) for node in self._nodes.values()]
        settings = {"nodes": listed, "half_life": self.half_life, "seed": self.seed}
        return modelfile.Recipe(self.kind, settings, self.features_version)

    @property
    @locked
    def n_lessons(self) -> int:
        return self._lessons

    @locked
    def learn_one(self, record: Mapping[str, Any], w: float = 1.0) -> None:
        """Learn whichever of the network's variables the record has. Other fields are ignored."""
        self._apply(self._lesson(record, w))

    @locked
    def lesson(self, record: Mapping[str, Any], w: float = 1.0) -> NetLesson:
        """What this record would add to the counts. Changes nothing."""
        return self._lesson(record, w)

    def _lesson(self, record: Mapping[str, Any], w: float) -> NetLesson:
        features = self._read(record)
        tables = self._tables_for([features])
        hidden: dict[str, list[Any] | None] = {}
        expected = b""
        if len(features) < len(self._nodes):
            hidden, expected = self._expectation(features, tables)
        return NetLesson(features, None, checks.weight(w), self._clock.applied, hidden, expected)

    def _expectation(
        self, features: Fields, tables: Tables
    ) -> tuple[dict[str, list[Any] | None], bytes]:
        evidence = self._evidence(features, tables)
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
        unseen = sum(1 << i for i, name in enumerate(self._nodes) if not self._seen[name])
        full = self._expert | np.array([bool(scope & unseen) for scope in tables.shape.scopes])
        trust = np.where(full, 1.0, min((self._lessons + 1) / _TRUSTED_AFTER, 1.0))
        expected = inference.expected_counts(
            tables, self._clock.fade, evidence, unobserved, n_choices, trust
        )
        return hidden, sums.packed(expected)

    def _n_choices(self, features: Fields, hidden: Mapping[str, list[Any] | None]) -> Ints:
        sizes = [
            len(hidden[name] or node.states or [None]) if name in hidden else name in features
            for name, node in self._nodes.items()
        ]
        return np.array(sizes, np.int64)

    def _is_sound(self, lesson: NetLesson) -> bool:
        features, hidden = lesson.features, lesson.hidden
        if self._read(features) != features or features.keys() & hidden.keys():
            return False
        for name, states in hidden.items():
            if name not in self._nodes or self._nodes[name].gaussian:
                return False
            if (states is None) == (name in self._open) or len(states or "") > MAX_STATES:
                return False
            if any(state is None or self._value(name, state) != state for state in states or ()):
                return False
        sizes = family_sizes(self._n_choices(features, hidden), self._tables.layout)
        return bool((sums.unpacked(lesson.expected, int(sizes[sizes > 1].sum())) <= 1).all())

    def _add(self, lesson: NetLesson, w: float) -> None:
        self._count(lesson, w, 1)
        self._lessons += 1
        self._seen.update(lesson.features.keys())
        if (lessons := self._first.add(lesson)) and self._bins.fit(n.features for n in lessons):
            self._tables, self._mentions = Tables(self._tables.nodes, {}, self.seed), Counter()
            for each in lessons:
                self._count(each, each.weight * self._clock.gain(each.stamp), 1)

    def _subtract(self, lesson: NetLesson, w: float) -> None:
        self._first.remove(lesson)
        self._count(lesson, w, -1)
        self._lessons -= 1
        self._seen -= Counter(lesson.features.keys())
        self._drop_unmentioned()
        self._bins.release(lesson.features, self._tables.codes)
        if not self._lessons:
            self._tables.counts[:] = 0
            self._bins.keep(())
            self._first.reopen()

    def _count(self, lesson: NetLesson, w: float, sign: int) -> None:
        raw = list(lesson.features.items())
        for name, states in lesson.hidden.items():
            raw += [(name, state) for state in states or self._nodes[name].states or [None]]
        items = [self._state(item, admit=sign > 0) for item in raw] if self._bins.setting else raw
        if self._open:
            if sign > 0:
                self._discover(items)
            for item in items:
                if item[0] in self._open and item in self._tables.codes:
                    self._mentions[item] += sign
        tables, n_choices = self._tables, self._n_choices(lesson.features, lesson.hidden)
        coded = [tables.codes.get(item) or self._uncoded(*item) for item in items]
        coded.sort(key=lambda each: each[0])
        choices = np.array([choice for _, choice in coded], np.float64)
        expected: Floats = np.frombuffer(lesson.expected, "<f8").astype(np.float64)
        count(choices, n_choices, expected, w, sign, tables.layout, tables.counts)

    def _inherit(self, old: Self) -> None:
        """Take the counts of each table that has the same variables and bins in the old network."""
        self._discover(list(old._tables.codes))
        for item in self._tables.codes:
            if item[0] in self._open:
                self._mentions[item] = max(self._mentions[item], old._mentions[item], 1)
        same = [
            name
            for name, node in self._nodes.items()
            if node.parents == old._nodes[name].parents
            and all(self._nodes[m].bins == old._nodes[m].bins for m in (*node.parents, name))
        ]
        for name in same:
            self._tables.of(name)[:] = 0
        self._tables.absorb(old._tables, 1, same)
        for name in same:
            self._tables.of(name)[:] *= old._clock.fade / self._clock.fade
        self._lessons, self._seen = old._lessons, old._seen

    def _rescale(self, factor: float) -> None:
        self._tables.rescale(factor)

    def _merge(self, other: Self, base: Self | None) -> None:
        if merged_by_lessons(self, other, base):
            return
        united = self._bins.united(other._bins, base._bins if base else None)
        self._tables = self._tables.changed(self._mentioned(self._mentions + other._mentions))
        self._bins.fitted, self._first.kept = united, None
        for net, sign in ((other, 1), (base, -1)):
            if net is not None:
                self._tables.absorb(net._tables, sign)
                self._mentions.update({item: sign * n for item, n in net._mentions.items()})
                self._seen = self._seen + net._seen if sign > 0 else self._seen - net._seen
                self._lessons = max(self._lessons + sign * net._lessons, 0)
        self._drop_unmentioned()

    def _dump_counts(self) -> _Counts:
        tables = self._tables
        mentions = [(*item, self._mentions[item]) for item in tables.codes if item[0] in self._open]
        counts = sums.packed(tables.counts)
        return _Counts(
            self._lessons,
            dict(sorted(self._seen.items())),
            mentions,
            counts,
            self._bins.dump(),
            self._first.dump(),
        )

    def _load_counts(self, data: bytes) -> None:
        counts = msgspec.msgpack.decode(data, type=_Counts)
        for name, state, n in counts.mentions:
            if name not in self._open or self._value(name, state) is None or n <= 0:
                raise InputError("it holds an impossible state")
            self._mentions[name, state] = n
        self._bins.load(counts.bins)
        tables = self._tables = self._tables.changed(self._mentioned(self._mentions))
        tables.counts = sums.unpacked(counts.tables, len(tables.counts), signed=True)
        discrete = (tables.of(node.name) for node in tables.nodes if not node.gaussian)
        if counts.lessons < 0 or any((table < 0).any() for table in discrete):
            raise InputError("it holds an impossible count")
        self._lessons, self._seen = counts.lessons, +Counter(counts.seen)
        for lesson in self._first.load(counts.first, NetLesson):
            self._check(lesson)
