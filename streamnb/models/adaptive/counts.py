"""What `AdaptiveBayes` has learned, and how lessons, other models and files change it."""

import copy
from collections.abc import Iterable
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from streamnb.errors import InputError
from streamnb.features.batch import WHOLE
from streamnb.features.cells import CELL, FieldReader, key_of
from streamnb.models.adaptive import batch, scales
from streamnb.models.adaptive import layout as at
from streamnb.models.adaptive.explaining import NO_REASONS
from streamnb.models.adaptive.lesson import AdaptiveLesson, class_key
from streamnb.models.adaptive.store import Cells
from streamnb.models.class_counts import ClassCounts
from streamnb.models.loop import CLASS, FRESH, NO_ROWS, NOTHING, ONLY_SCORE, STAMP, WEIGHT
from streamnb.models.tabular import nested
from streamnb.stats import samples, sums, token_table
from streamnb.stats.classes import Classes
from streamnb.stats.clock import APPLIED, ORIGIN, Clock
from streamnb.stats.samples import Sample, Samples
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats, Hashes, Ints
from streamnb.utils.packed import PACKING_ERRORS, pack

_SHORTEST = scales.HALF_LIVES.item(scales.SHORT)
_SAMPLES_SHARE = 0.2  # of `max_bytes`

_NO_NOTES = np.zeros(0)

_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**53)]

Name = tuple[Any, ...]
"""A numeric feature's name, or a feature's name and one of its categories."""


class Stored(msgspec.Struct):
    classes: msgspec.Raw
    mentions: list[tuple[int, _Count]]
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
        super().__init__(FieldReader(), [], Classes(), None)
        self.settings = {"max_bytes": checks.whole("max_bytes", max_bytes, 100_000, 10**12)}
        vars(self).update(_blank_scratch())
        self._space: at.Space
        self._step: Floats
        self._names: set[Name]
        self._slots: Ints
        self._scored: tuple[bytes, Hashes, tuple[at.Sums, at.Space]] | None
        self._start_afresh()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | _blank_scratch()

    def arrays(self, n_words: int) -> tuple[at.Sums, at.Space]:
        """The sums, and scratch space for a record of so many words."""
        cells, space, self._scored = self.cells, self._space, None
        if n_words >= CELL * space[2] or len(space[0]) != len(cells.slots):
            space = self._space = at.space(n_words // CELL + 1, len(cells.slots))
        parts = self._mixer, self.time.cells, self._slots, self.classes.rows
        return (cells.arrays, self.samples.arrays, *parts), space

    def proba(self, x: Any) -> list[float]:
        """By column. If the same record is learned next, it is not read or scored again."""
        words = self.reader.one(x)
        arrays = self.arrays(len(words))
        batch.run(0, 0, NOTHING, words, WHOLE, ONLY_SCORE, NO_ROWS, _NO_NOTES, *arrays, NO_REASONS)
        self._scored = _packed(x), words, arrays
        listed: list[float] = arrays[1][0].tolist()
        return listed

    def learn(self, x: Any, column: int, w: float) -> bool:
        """Count an unchecked record in the loop. Returns whether that had room for it."""
        scored, self._scored, most = self._scored, None, batch.AS_SCORED
        if scored and scored[0] and scored[0] == _packed(x):
            _, words, arrays = scored
        else:
            arrays, most = self.arrays(len(words := self.reader.one(x))), 1
        step = self._step
        step[0, CLASS], step[0, WEIGHT], step[0, STAMP] = column, w, FRESH
        done = batch.run(
            0, most, NOTHING, words, WHOLE, step, NO_ROWS, _NO_NOTES, *arrays, NO_REASONS
        )
        if done and step.item(batch.IS_NEW):
            self.name(self.reader.features(x))
        return done == 1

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
        scales.fill_trust(self._mixer, self.time.cells, trust := np.empty(scales.N_SCALES))
        return trust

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
        self.advance(lesson.stamp)
        self.time.cells[APPLIED] += 1
        self.cells.reserve(at.most_cells(len(lesson.features)))
        self.samples.reserve(len(lesson.features))
        super().add(lesson, w)
        self._count(lesson, w, batch.ADD)
        self._settle()

    def subtract(self, lesson: AdaptiveLesson, w: float) -> None:
        if lesson.label in self.classes.columns:
            self._count(lesson, w, batch.SUBTRACT)
            super().subtract(lesson, w)
            self._settle()

    def count(self, features: Any, column: int, w: float, sign: int) -> None:
        """The cells need the whole lesson, so `add` and `subtract` count them."""

    def merge(self, other: Self, base: Self | None) -> None:
        """Stamps are taken as they are, so the shorter history counts as the older."""
        self.advance(other.time.now)
        dumps = []
        for counts in filter(None, [other, base]):
            (aligned := copy.deepcopy(counts)).advance(self.time.now)
            dumps.append(aligned.dump())
        super().merge(other, base)
        self._absorb_stored(*dumps)

    def dump(self) -> Stored:
        slots = sorted(self.cells.slots)
        mentions = [(y, self._slots.item(at.MENTIONS, self.cells.slots[y])) for y in slots]
        return Stored(
            nested(super().dump()), mentions, self.time.applied, self.time.now,
            sums.packed(self._mixer), self.cells.dump_of(slots), self.samples.listed(),
            self._held_names(),
        )  # fmt: skip

    def load(self, data: bytes) -> Iterable[Any]:
        stored = msgspec.msgpack.decode(data, type=Stored)
        super().load(bytes(stored.classes))
        if not {*map(class_key, self.classes.by_column)} <= {key for key, _ in stored.mentions}:
            raise InputError("one of its classes has no counts")
        self.advance(stored.now)
        self._absorb_stored(stored)
        return ()

    def _absorb_stored(self, more: Stored, less: Stored | None = None) -> None:
        """Their sums must be in the scale of this clock."""
        for stored, sign in [(more, 1), (less, -1)] if less else [(more, 1)]:
            mentioned = [key for key, _ in stored.mentions]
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
        self._mixer[scales.UNSIGNED] = self._mixer[scales.UNSIGNED].clip(0)
        self.samples.take(self.samples.listed(), more.samples, less=less.samples if less else ())
        self._settle()

    def _count(self, lesson: AdaptiveLesson, w: float, how: int) -> None:
        slots, words = self.cells.slots, self.reader.one(lesson.features)
        steps = np.zeros((1, batch.STEP))
        steps[0, CLASS], steps[0, WEIGHT] = slots[class_key(lesson.label)], w
        steps[0, STAMP] = lesson.stamp
        work = words, WHOLE, steps, NO_ROWS, lesson.notes_for(slots).astype(np.float64)
        batch.run(0, how, NOTHING, *work, *self.arrays(len(words)), NO_REASONS)
        if steps[0, batch.IS_NEW] and how == batch.ADD:
            self.name(lesson.features)

    def advance(self, stamp: int) -> None:
        """Move time on to a stamp, with no lesson."""
        clock = self.time.cells
        before, applied = clock[ORIGIN], clock[APPLIED]
        scales.advance(self._mixer, clock, float(stamp))
        clock[APPLIED] = applied
        if clock[ORIGIN] != before:
            factors = scales.factors((clock[ORIGIN] - before) * _SHORTEST)
            self.cells.rescale(factors)
            self._mixer *= factors[scales.MIXER_SCALES]

    def _admit(self, classes: list[int]) -> None:
        self.cells.admit(classes)
        if more := len(self.cells.slots) - self._slots.shape[1]:
            self._slots = sums.grown(self._slots, 0, more)

    def _settle(self) -> None:
        """Free the slots that no lesson mentions, find each class's, and evict."""
        self._scored = None
        if not self.classes:
            self._start_afresh()
            return
        self._admit(keys := list(map(class_key, self.classes.by_column)))
        mentions = self._slots[at.MENTIONS].clip(0)
        if not mentions.all():
            slots = self.cells.slots
            kept = [y for y, slot in slots.items() if mentions[slot] or y in keys]
            self._slots = np.tile(mentions[[slots[y] for y in kept]], (2, 1))
            self.cells.keep(kept)
        self._slots[at.SLOT, : len(keys)] = [self.cells.slots[key] for key in keys]
        self.cells.evict()
        self.samples.trim()

    def _start_afresh(self) -> None:
        max_bytes = self.settings["max_bytes"]
        self.cells = Cells(int(max_bytes * (1 - _SAMPLES_SHARE)))
        self.samples = Samples(max(int(max_bytes * _SAMPLES_SHARE) // (8 * samples.WIDTH), 8))
        self.time, self._names = Clock(_SHORTEST), set[Name]()
        self._mixer = np.zeros(len(scales.MIXER_SCALES))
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


def _blank_scratch() -> dict[str, Any]:
    return {"_space": at.space(0, 0), "_step": np.full((1, batch.STEP), -1.0), "_scored": None}


def _packed(x: Any) -> bytes:
    """Equal for equal records of plain values, and empty for any other."""
    try:
        return pack(x) if type(x) is dict else b""
    except PACKING_ERRORS:
        return b""


def _are_in(table: token_table.TokenTable, names: list[Name]) -> Any:
    keys = np.array([key_of(pack(name)) for name in names], np.int64)
    return token_table.find(table.arrays, keys.view(np.uint64)) != 0
