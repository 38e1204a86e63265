"""A network's lessons: making, checking and counting one.

A lesson holds a record's raw values, and for each table that has a hidden variable the posterior
of those variables when the lesson was made: the expected counts.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamnb.base import Lesson
from streamnb.network import inference, plan
from streamnb.network.tables import Tables, count, family_sizes
from streamnb.network.variables import MAX_STATES, Item, Variables
from streamnb.stats import sums
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats, Ints


class NetLesson(Lesson, frozen=True):
    """`hidden` has the states that the expected counts range over; `None` is those declared.

    `era` says after which fit the guess was made. At 0 it stands for good, and no record is kept.
    `edits` says how often the edges had been changed under its maker's counts.
    """

    hidden: dict[str, list[Any] | None]
    expected: bytes
    era: int = 0
    edits: int = 0


class Lessons(Variables):
    def _expectation(
        self, features: Fields, tables: Tables, fade: float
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
        expected = inference.expected_counts(tables, fade, evidence, n_choices)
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
        if type(lesson.era) is not int or not 0 <= lesson.era < 2**52:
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

    def _mention(self, lesson: NetLesson, sign: int) -> list[Item]:
        """The states that a lesson names. Adding it discovers those that are new."""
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
        return items

    def _count(
        self, lesson: NetLesson, items: list[Item], w: float, sign: int, *into: Floats
    ) -> None:
        tables, n_choices = self.tables, self._n_choices(lesson.features, lesson.hidden)
        coded = [tables.codes.get(item) or self._uncoded(*item) for item in items]
        coded.sort(key=lambda each: each[0])
        choices = np.array([choice for _, choice in coded], np.float64)
        expected: Floats = np.frombuffer(lesson.expected, "<f8").astype(np.float64)
        for counts in into:
            count(choices, n_choices, expected, w, sign, tables.layout, counts)
