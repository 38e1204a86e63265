"""A network on the lesson contract: its counts, and when it fits bins or guesses again."""

import math
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from streamnb.base import Counts
from streamnb.errors import InputError
from streamnb.first_lessons import FirstLessons, merged_by_lessons
from streamnb.network import gaps, inference, plan
from streamnb.network.inference import Evidence
from streamnb.network.lessons import Lessons, NetLesson
from streamnb.network.nodes import Node
from streamnb.network.tables import Tables
from streamnb.network.variables import Item
from streamnb.stats import bins, sums
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats

MAX_JOINT = 1_000_000  # entries in an answer

_SETTLE_AFTER = 1000
_SHORTEST_MEMORY = 100  # with a shorter half-life, guesses fade before a fit could mend them
LONGEST_RUN = 500  # lessons that a loop may count before it calls `note`
_STEPS_TO_CONVERGE = 3000


class _Dump(msgspec.Struct, omit_defaults=True):
    lessons: int
    seen: dict[str, int]
    mentions: list[tuple[str, Any, int]]
    tables: bytes
    bins: list[tuple[Any, bins.Fitted]]
    first: list[bytes] | None
    kept: gaps.Dump | None = None
    late: dict[str, list[bytes] | None] = {}
    edits: Annotated[int, msgspec.Meta(ge=0, lt=2**53)] = 0


class NetCounts(Lessons, Counts[NetLesson]):
    def __init__(self, listed: Iterable[Node], half_life: float | None, seed: int) -> None:
        Counts.__init__(self, half_life)
        self._lessons = self.edits = 0
        self.seen: Counter[str] = Counter()  # how many observed each variable
        self._late: dict[str, FirstLessons[NetLesson]] = {}  # by variable added with bins to learn
        Lessons.__init__(self, list(listed), seed)

    def define(self, listed: list[Node]) -> None:
        before = set(self.bins.named)
        super().define(listed)
        if not self._lessons:
            self._start()
        elif self.first.kept is None:
            added = [n.name for n in listed if isinstance(n.bins, int) and n.name not in before]
            self._late |= {name: FirstLessons(_SETTLE_AFTER, needed=True) for name in added}
        self.gaps.follow(self.tables)

    def revise(self, listed: list[Node]) -> None:
        """`define`, where the guesses that are held may no longer fit."""
        self.define(listed)
        self.refit(None)
        self._remake_held(lambda e: self.lesson(dict.fromkeys(self.nodes) | e.features, e.weight))

    def _remake_held(self, remake: Callable[[NetLesson], NetLesson]) -> None:
        for first in (self.first, *self._late.values()):
            first.kept = first.kept and [
                msgspec.structs.replace(remake(e), label=e.label, stamp=e.stamp, edits=self.edits)
                for e in first.kept
            ]

    def is_sound(self, lesson: NetLesson) -> bool:
        if lesson.features and type(lesson.edits) is int and lesson.edits < self.edits:
            raise InputError("the lesson was made before an edge was added or removed")
        return type(lesson.edits) is int and super().is_sound(lesson)

    def _start(self) -> None:
        self.first: FirstLessons[NetLesson] = FirstLessons(_SETTLE_AFTER, needed=self.bins.learns)
        self.gaps, self._late = gaps.Gaps(self.tables), {}

    @property
    def file_version(self) -> int:
        return 3 if self.gaps or self._late or self.edits else 1

    @property
    def room(self) -> int:
        """How many lessons may be counted outside `add`, before one brings a fit of any kind."""
        if self.first.kept is not None or self._late:
            return 0
        return max(self.gaps.room(self._lessons), 0) if self.gaps else sys.maxsize

    @property
    def n_lessons(self) -> int:
        return self._lessons

    @property
    def choices(self) -> list[Any]:
        chosen = self.first.with_stage(self.bins.choices) if self.bins.learns else []
        late = [first.with_stage([name]) for name, first in sorted(self._late.items())]
        return chosen + late + self.gaps.choices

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
        self.check_measures(features, refuse=False)
        hidden: dict[str, list[Any] | None] = {}
        expected = b""
        if len(features) < len(self.nodes):
            tables = self.tables_for([features])
            hidden, expected = self._expectation(features, tables, self.clock.fade)
        else:
            self.check_room([features])
        is_kept = expected and (self.clock.half_life or math.inf) >= _SHORTEST_MEMORY
        guess = hidden, expected, self.gaps.era if is_kept else 0, self.edits
        return NetLesson(features, None, checks.weight(w), self.clock.applied, *guess)

    def add(self, lesson: NetLesson, w: float) -> None:
        self._take(lesson, w, 1)
        self._lessons += 1
        self.seen.update(lesson.features.keys())
        had_fit, is_recounted = self.gaps.has_fit, False
        if (lessons := self.first.add(lesson)) and self.bins.fit(n.features for n in lessons):
            self.tables, self.mentions = Tables(self.tables.nodes, {}, self.seed), Counter()
            self.gaps, is_recounted = gaps.Gaps(self.tables), True
            self._take_all(lessons, 1)
        for name in self._late_in(lesson):
            if lessons := self._late[name].add(lesson):
                self._fit_late(name, lessons)
                is_recounted = True
        self._fit_if_due(had_fit and is_recounted)

    def refit(self, steps: int | None = _STEPS_TO_CONVERGE) -> None:
        """Guess again at the gaps of the kept records. `None` takes the steps that are earned."""
        if self.gaps:
            unseen = {p for node in self.nodes.values() for p in node.parents if not self.seen[p]}
            hidden = sorted(self.tables.index[name] for name in unseen if self.nodes[name].states)
            self.gaps.refit(self.tables, self.clock.fade, self._lessons, self.coded, hidden, steps)

    def _fit_if_due(self, anyway: bool = False) -> None:
        if self.gaps and (anyway or self.gaps.room(self._lessons) < 0):
            self.refit(None)

    def _late_in(self, lesson: NetLesson) -> list[str]:
        return [n for n in sorted(self._late) if n in lesson.features or n in lesson.hidden]

    def _fit_late(self, name: str, lessons: list[NetLesson]) -> None:
        """These are all the lessons that name the variable, so they alone are counted again."""
        own = bins.Bins({name: self.nodes[name].bins})
        if own.fit(each.features for each in lessons):
            self._take_all(lessons, -1)
            self.mentions = Counter({i: n for i, n in self.mentions.items() if i[0] != name})
            self.tables = self.tables.changed({name: []})
            self.gaps.follow(self.tables)
            self.bins.fitted |= own.fitted
            self._take_all(lessons, 1)
        if self._late[name].kept is None:
            del self._late[name]

    def _take_all(self, lessons: list[NetLesson], sign: int) -> None:
        for each in lessons:
            self._take(each, each.weight * self.clock.gain(each.stamp), sign)

    def _take(self, lesson: NetLesson, w: float, sign: int) -> None:
        """Add or subtract a lesson's counts."""
        items, tables, kept = self._mention(lesson, sign), self.tables, self.gaps
        kept.follow(tables)
        if not (lesson.era and kept.note(lesson.features, lesson.era, w, sign, self.coded)):
            self._count(lesson, items, w, sign, tables.counts)
            return
        if expected := kept.by_fit(lesson.features, lesson.era, w, self.coded):
            tables.absorb(expected, sign)
            kept.share.absorb(expected, sign)
        else:
            self._count(lesson, items, w, sign, tables.counts, kept.share.counts)
        if not kept:
            kept.lift(tables)
            self.gaps = gaps.Gaps(tables)

    def holds_lessons_after(self, n: int) -> bool:
        """Whether some may still be held whole, to fit bins to, once n more are learned."""
        kept = self.first.kept
        return bool(self._late) or (kept is not None and len(kept) + n < _SETTLE_AFTER)

    def discover(self, records: Iterable[Fields]) -> None:
        """Take these records' states now. The records themselves must be learned next."""
        self.tables = self.tables_for(records)
        self.gaps.follow(self.tables)

    def has_places_for(self, features: Fields, observed: int) -> bool:
        """Whether a record with this evidence brings no new state or bin, and no refit."""
        fitted = self.bins.fitted.items()
        is_new = (f.room and features.get(name, f.starts[0]) not in f.starts for name, f in fitted)
        return self.room > LONGEST_RUN and observed.bit_count() == len(features) and not any(is_new)

    def note(self, records: list[Fields]) -> None:
        """The rest of `add`, for lessons with no hidden variable that a kernel has counted."""
        items = (item for x in records if self._open for item in self.bins.binned(x).items())
        mentions = Counter(item for item in items if item[0] in self._open)
        self.tally(len(records), Counter(chain.from_iterable(records)), mentions)

    def tally(self, n: int, seen: Mapping[str, int], mentions: Mapping[Item, int]) -> None:
        """`note`, given how many lessons there were, and how many had each variable and state."""
        self._lessons += n
        self.seen.update(seen)
        self.mentions.update(mentions)

    def subtract(self, lesson: NetLesson, w: float) -> None:
        self.first.remove(lesson)
        for name in self._late_in(lesson):
            self._late[name].remove(lesson)
        self._take(lesson, w, -1)
        self._lessons -= 1
        self.seen -= Counter(lesson.features.keys())
        self._drop_unmentioned()
        guessed = ({name: s} for name, states in lesson.hidden.items() for s in states or ())
        for values in (lesson.features, *guessed):
            self.bins.release(values, self.tables.codes)
        if not self._lessons:
            self.tables.counts[:] = 0
            self.bins.keep(())
            self._start()
        self.gaps.follow(self.tables)
        self._fit_if_due()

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
        self.gaps = gaps.Gaps(self.tables)  # the counts are no longer those of its records

    def rescale(self, factor: float) -> None:
        self.tables.rescale(factor)
        self.gaps.rescale(factor)

    def merge(self, other: Self, base: Self | None) -> None:
        edits = max(self.edits, other.edits)
        if not merged_by_lessons(self, other, base):
            self._merge_sums(other, base)
        self.edits = edits
        self._remake_held(lambda lesson: lesson)

    def _merge_sums(self, other: Self, base: Self | None) -> None:
        united = self.bins.united(other.bins, base.bins if base else None)
        self.tables = self.tables.changed(self._mentioned(self.mentions + other.mentions))
        self.bins.fitted, self.first.kept, self._late = united, None, {}
        had_fit = any(net.gaps.has_fit for net in (self, other, base) if net)
        self.gaps.follow(self.tables)
        self.tables.counts = self.tables.plus(self.gaps.share.counts, -1)
        for net, sign in ((other, 1), (base, -1)):
            if net is not None:
                rest = net.tables.plus(net.gaps.share.counts, -1)
                self.tables.absorb(net.tables.holding(rest), sign)
                self.mentions.update({item: sign * n for item, n in net.mentions.items()})
                self.seen = self.seen + net.seen if sign > 0 else self.seen - net.seen
                self._lessons = max(self._lessons + sign * net.n_lessons, 0)
        self.gaps.merge(other.gaps, base.gaps if base else None)
        if self.gaps:
            self.tables.counts = self.tables.plus(self.gaps.share.counts, 1)
        else:
            self.gaps = gaps.Gaps(self.tables)
        self._drop_unmentioned()
        self.gaps.follow(self.tables)
        self._fit_if_due(had_fit or self.gaps.is_over_cap)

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
            self.gaps.dump() if self.gaps else None,
            {name: first.dump() for name, first in sorted(self._late.items())},
            self.edits,
        )

    def load(self, data: bytes) -> Iterable[NetLesson]:
        counts = msgspec.msgpack.decode(data, type=_Dump)
        for name, state, n in counts.mentions:
            if name not in self._open or self.value(name, state) is None or n <= 0:
                raise InputError("it holds an impossible state")
            self.mentions[name, state] = n
        self.bins.load(counts.bins)
        tables = self.tables = self.tables.changed(self._mentioned(self.mentions))
        tables.counts = tables.unpacked(counts.tables)
        if counts.lessons < 0:
            raise InputError("it holds an impossible count")
        self._lessons, self.seen, self.edits = counts.lessons, +Counter(counts.seen), counts.edits
        self.gaps = gaps.Gaps(tables)
        if counts.kept and any(self.read(x) != x for x in self.gaps.load(counts.kept)):
            raise InputError("it holds an impossible record")
        lessons = [*self.first.load(counts.first, NetLesson)]
        for name, dumped in counts.late.items():
            if dumped is None or not isinstance(self.bins.named.get(name), int):
                raise InputError("its bins are not in order")
            self._late[name] = FirstLessons(_SETTLE_AFTER, needed=True)
            lessons += self._late[name].load(dumped, NetLesson)
        return lessons
