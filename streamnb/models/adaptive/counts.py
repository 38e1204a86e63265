"""What `AdaptiveBayes` has learned, and how lessons, other models and files change it."""

import copy
from collections.abc import Iterable
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from streamnb.errors import InputError
from streamnb.features.cells import FieldReader, key_of
from streamnb.models.adaptive import batch, scales
from streamnb.models.adaptive import layout as at
from streamnb.models.adaptive.lesson import AdaptiveLesson
from streamnb.models.adaptive.scoring import PRIOR_ALPHA
from streamnb.models.adaptive.store import Cells
from streamnb.models.class_counts import ClassCounts
from streamnb.models.tabular import nested
from streamnb.stats import samples, sums, token_table
from streamnb.stats.classes import Classes, as_label
from streamnb.stats.clock import APPLIED, NOW, ORIGIN, Clock
from streamnb.stats.samples import Sample, Samples
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats
from streamnb.utils.packed import pack

_SHORTEST = scales.HALF_LIVES[scales.SHORT]
_SAMPLES_SHARE = 0.2  # of `max_bytes`

_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**53)]

Name = tuple[Any, ...]
"""A numeric feature's name, or a feature's name and one of its categories."""


class Stored(msgspec.Struct):
    classes: msgspec.Raw
    mentions: list[tuple[Any, _Count]]
    applied: _Count
    now: _Count
    mixer: bytes
    cells: token_table.Dump
    samples: list[Sample]
    names: list[Name]


class AdaptiveCounts(ClassCounts):
    """Its `clock` stands still, as the classes' weights never fade. The scales go by `time`."""

    reader: FieldReader

    def __init__(self, max_bytes: int) -> None:
        super().__init__(FieldReader(), [], Classes(alpha=PRIOR_ALPHA), None)
        self.settings = {"max_bytes": checks.whole("max_bytes", max_bytes, 100_000, 10**12)}
        self._start_afresh()

    @property
    def arrays(self) -> at.Sums:
        return self.cells.arrays, self.samples.arrays, self._mixer, self.time.cells, self._slots

    @property
    def size(self) -> int:
        return len(self.cells)

    @property
    def fill(self) -> float:
        return min(max(len(table) / table.cap for table in (self.cells, self.samples)), 1.0)

    @property
    def features(self) -> dict[Any, list[Any] | None]:
        found: dict[Any, list[Any]] = {}
        for name, *value in self._held_names():
            found.setdefault(name, []).extend(value)
        return {name: values or None for name, values in found.items()}

    @property
    def trust(self) -> Floats:
        """In each scale, from 0 to 1."""
        gains, trust = np.empty((2, scales.N_SCALES))
        scales.gains_at(self.time.cells, self.time.cells[NOW], gains)
        scales.fill_trust(self._mixer, gains, trust)
        return np.asarray(trust)

    def contents(self) -> dict[str, Any]:
        features = self.features
        return {
            "Categories": {name: len(values) for name, values in features.items() if values},
            "Numbers": [name for name, values in features.items() if not values],
            "Cells": len(self.cells),
        }

    def knows(self, x: Fields) -> bool:
        return bool(_are_in(self.cells, [(name,) for name in x]).any())

    def name(self, x: Fields) -> None:
        """Keep the names in a record that was counted. The kernels know only their keys."""
        self._names.update((k,) if checks.is_number(v) else (k, v) for k, v in x.items())
        if len(self._names) > 2 * (len(self.cells) + len(self.samples)) + 1000:
            self._names = set(self._held_names())

    def add(self, lesson: AdaptiveLesson, w: float) -> None:
        self._admit(lesson.classes)
        self._advance(lesson.stamp)
        self.time.cells[APPLIED] += 1
        self.cells.reserve(at.most_cells(len(lesson.features)))
        self.samples.reserve(len(lesson.features))
        super().add(lesson, w)
        self._count(lesson, w, 1)
        self._settle()

    def subtract(self, lesson: AdaptiveLesson, w: float) -> None:
        if lesson.label in self.classes.columns:
            self._count(lesson, w, -1)
            super().subtract(lesson, w)
            self._settle()

    def count(self, features: Any, column: int, w: float, sign: int) -> None:
        """The cells need the whole lesson, so `add` and `subtract` count them."""

    def merge(self, other: Self, base: Self | None) -> None:
        """Stamps are taken as they are, so the shorter history counts as the older."""
        self._advance(other.time.now)
        dumps = []
        for counts in filter(None, [other, base]):
            (aligned := copy.deepcopy(counts)).advance_to(self)
            dumps.append(aligned.dump())
        super().merge(other, base)
        self._absorb_stored(*dumps)

    def advance_to(self, other: Self) -> None:
        self._advance(other.time.now)

    def dump(self) -> Stored:
        slots = sorted(self.cells.slots, key=checks.order)
        mentions = [(y, self._slots.item(at.MENTIONS, self.cells.slots[y])) for y in slots]
        parts = sums.packed(self._mixer), self.cells.dump_of(slots), self.samples.listed()
        clock = self.time.applied, self.time.now
        return Stored(nested(super().dump()), mentions, *clock, *parts, self._held_names())

    def load(self, data: bytes) -> Iterable[Any]:
        stored = msgspec.msgpack.decode(data, type=Stored)
        super().load(bytes(stored.classes))
        self._advance(stored.now)
        self._absorb_stored(stored)
        return ()

    def _absorb_stored(self, more: Stored, less: Stored | None = None) -> None:
        """Their sums must be in the scale of this clock."""
        for stored, sign in [(more, 1), (less, -1)] if less else [(more, 1)]:
            mentioned = [as_label(y) for y, _ in stored.mentions]
            are_plain = all(isinstance(part, checks.Value) for n in stored.names for part in n)
            if len({*mentioned}) < len(mentioned) or not (are_plain and all(stored.names)):
                raise InputError("its classes and features are not distinct and plain")
            self._admit(mentioned)
            self.cells.absorb_of(mentioned, stored.cells, sign)
            for y, n in stored.mentions:
                self._slots[at.MENTIONS, self.cells.slots[y]] += sign * n
            self._mixer += sign * sums.unpacked(stored.mixer, *self._mixer.shape, signed=True)
            self.time.cells[APPLIED] = max(self.time.applied + sign * stored.applied, 0)
            self._names.update(stored.names)
        self._mixer[scales.SQUARES].clip(0, out=self._mixer[scales.SQUARES])
        self.samples.take(self.samples.listed(), more.samples, less=less.samples if less else ())
        self._settle()

    def _count(self, lesson: AdaptiveLesson, w: float, sign: int) -> None:
        slots, words = self.cells.slots, self.reader.one(lesson.features)
        step = slots[lesson.label], float(w), float(lesson.stamp), sign
        if batch.count(self.arrays, words, lesson.notes_for(slots), *step) and sign > 0:
            self.name(lesson.features)

    def _advance(self, stamp: int) -> None:
        clock = self.time.cells
        before, applied = clock[ORIGIN], clock[APPLIED]
        self.time.tick(stamp)
        clock[APPLIED] = applied
        if clock[ORIGIN] != before:
            factors = scales.factors((clock[ORIGIN] - before) * _SHORTEST)
            self.cells.rescale(factors)
            self._mixer *= factors[list(scales.MIXER_SCALES), None]

    def _admit(self, classes: list[Any]) -> None:
        self.cells.admit(classes)
        if more := len(self.cells.slots) - self._slots.shape[1]:
            self._slots = sums.grown(self._slots, 0, more)

    def _settle(self) -> None:
        """Free the slots that no lesson mentions, find each class's, and evict."""
        if not self.classes:
            return self._start_afresh()
        self._admit(self.classes.by_column)
        mentions = self._slots[at.MENTIONS].clip(0)
        if not mentions.all():
            slots = self.cells.slots
            kept = [y for y, slot in slots.items() if mentions[slot] or y in self.classes.columns]
            self._slots = np.tile(mentions[[slots[y] for y in kept]], (2, 1))
            self.cells.keep(kept)
        by_column = [self.cells.slots[y] for y in self.classes.by_column]
        self._slots[at.SLOT, : len(by_column)] = by_column
        self.cells.evict()
        return self.samples.trim()

    def _start_afresh(self) -> None:
        max_bytes = self.settings["max_bytes"]
        self.cells = Cells(int(max_bytes * (1 - _SAMPLES_SHARE)))
        self.samples = Samples(max(int(max_bytes * _SAMPLES_SHARE) // (8 * samples.WIDTH), 8))
        self.time, self._names = Clock(_SHORTEST), set[Name]()
        self._mixer = np.zeros((len(scales.MIXER_SCALES), scales.N_SCALES))
        self._slots = np.zeros((2, 0), np.int64)

    def _held_names(self) -> list[Name]:
        """Without those that were evicted or retracted, and sorted."""
        names = sorted(self._names, key=lambda name: list(map(checks.order, name)))
        held = np.where(
            [len(name) == 1 for name in names],
            _are_in(self.samples, names),
            _are_in(self.cells, names),
        )
        return [name for name, is_held in zip(names, held.tolist(), strict=True) if is_held]


def _are_in(table: token_table.TokenTable, names: list[Name]) -> Any:
    keys = np.array([key_of(pack(name)) for name in names], np.int64)
    return token_table.find(table.arrays, keys.view(np.uint64)) != 0
