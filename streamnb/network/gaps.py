"""The records with gaps that a network keeps, so that it can guess again as its tables improve.

A *fit* is some steps of EM on those records. It replaces their `share` of the network's counts by
their expectation under one set of tables, which is kept too. From then on a lesson that was made
before the fit counts by those tables, whether it is applied or retracted, and any later lesson by
its own guess. So the counts are still a sum over the lessons, given the latest fit.
"""

import copy
import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, NamedTuple, Self

import msgspec
import numpy as np

from streamnb.errors import InputError
from streamnb.network import em, expectation, inference, planner
from streamnb.network.tables import Tables
from streamnb.stats import sums
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats

MAX_KEPT = 32_768  # distinct records

_FIRST_FIT, _LEAST_GAP = 64, 32  # lessons
_STEPS_A_LESSON = 768  # what a fit may spend, in expectations of one record
_MOST_STEPS = 300
_FIT_WORK = 1.2e9  # what a fit may spend, in the units of `_work`
_RESTART_EVERY = 4  # fits

_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**53)]
Coder = Callable[[Fields, Tables], Floats]


class _Kept(NamedTuple):
    lessons: _Count
    weight: Annotated[float, msgspec.Meta(ge=0, le=1e308)]
    work: _Count  # of its expectation, when it came

    def plus(self, lessons: int, weight: float) -> "_Kept":
        held = max(self.lessons + lessons, 0)
        return _Kept(held, sums.plain_plus(self.weight, weight) if held else 0.0, self.work)


class _Fit(msgspec.Struct):
    states: dict[str, list[Any]]
    counts: bytes
    fade: Annotated[float, msgspec.Meta(gt=0, le=1)]


class Dump(msgspec.Struct):
    records: list[tuple[bytes, _Kept]]
    is_full: bool
    share: bytes
    era: _Count
    newest: _Count
    fitted_at: _Count
    fit: _Fit | None


class Gaps:
    """A record's key is its values in the variables' order, without the missing ones at the end."""

    def __init__(self, tables: Tables) -> None:
        self.share = tables.holding(np.zeros_like(tables.counts))
        self.era = 1  # a lesson notes its maker's, and a fit begins one after all that were noted
        self._records: dict[bytes, _Kept] = {}
        self._rows: dict[bytes, Floats] = {}  # the records, coded for `share`
        self._lessons = self._work = self._newest = self._fitted_at = 0
        self._is_full = False  # then no other record is taken, so a lesson is here if its key is
        self._fit: Tables | None = None
        self._fade, self._digest = 1.0, b""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A batch takes a copy, to undo itself. It shares records and fits, which never change."""
        other = copy.copy(self)
        other.share = copy.deepcopy(self.share, memo)
        vars(other).update(_records=self._records.copy(), _rows=self._rows.copy())
        return other

    def __bool__(self) -> bool:
        return self._lessons > 0

    @property
    def has_fit(self) -> bool:
        return self._fit is not None

    @property
    def choices(self) -> list[Any]:
        return [self._digest] if self._digest else []

    def room(self, n_lessons: int) -> int:
        """How many more lessons there may be before a fit is due. Below 0, it is."""
        at = self._fitted_at
        if at - n_lessons >= max(at // 32, _LEAST_GAP):
            return -1
        # Later fits mend less. So the lessons must grow by a thirty-second, then by up to an
        # eighth, and at last double.
        growth = 1 if at >= MAX_KEPT else min(max(at / 2**17, 1 / 32), 1 / 8)
        gap = max(int(at * growth), _LEAST_GAP)
        return max(at + gap, _FIRST_FIT) - n_lessons - 1

    def follow(self, tables: Tables) -> None:
        """Take the same variables and states as the network's tables."""
        if self.share.layout is tables.layout:
            return
        share, self.share = self.share, tables.holding(np.zeros_like(tables.counts))
        self._rows = {}
        if self and share.counts.any():  # after `lift`, the graph may be another
            self.share.absorb(share, 1)
        if self._fit and self._fit.nodes != tables.nodes:
            self._fit = self._fit.changed({}, tables.nodes)
            self._note_choices()

    def note(self, features: Fields, era: int, w: float, sign: int, coded: Coder) -> bool:
        """Add or subtract a lesson's record. Returns whether it is among those kept."""
        values = [features.get(node.name) for node in self.share.nodes]
        while values and values[-1] is None:
            values.pop()
        kept = self._records.get(key := msgspec.msgpack.encode(values))
        if kept is None and sign > 0 and not self._is_full:
            row = coded(features, self.share)
            kept = _Kept(0, 0.0, _work(self.share, row))
            if self and not _is_within_cap(len(self._records) + 1, self._work + kept.work):
                self._is_full = True
                self._note_choices()
                return False
            self._rows[key] = row
        if kept is None or kept.lessons + sign < 0:
            return False
        self._put(key, kept.plus(sign, sign * w))
        self._newest = max(self._newest, era if sign > 0 else 0)
        return True

    def by_fit(self, features: Fields, era: int, w: float, coded: Coder) -> Tables | None:
        """What a kept lesson counts for, if it was made before the fit and that has its states."""
        if not (fit := self._fit) or era >= self.era:
            return None
        row = coded(features, fit)
        if np.isnan(row).sum() > np.isnan(coded(features, self.share)).sum():
            return None
        return fit.holding(expectation.expected(fit, self._fade, row[None], np.array([w])))

    def refit(
        self, tables: Tables, fade: float, n_lessons: int, coded: Coder, hidden: list[int],
        steps: int | None = None,
    ) -> None:  # fmt: skip
        """Fit, and change the tables' counts. Given a number of `steps`, it spares no restart."""
        keys = sorted(key for key, kept in self._records.items() if kept.lessons)
        for key in keys:
            if key not in self._rows:
                self._rows[key] = coded(self._features(key), tables)
        values = np.array([self._rows[key] for key in keys])
        weights = np.array([self._records[key].weight for key in keys])
        copies = np.array([self._records[key].lessons for key in keys])
        rest = tables.holding(tables.plus(self.share.counts, -1))
        problem, era = em.Problem(rest, fade, values, weights), max(self.era, self._newest) + 1
        earned = _STEPS_A_LESSON * max(abs(n_lessons - self._fitted_at), _LEAST_GAP)
        afforded = int(min(earned / len(keys), _FIT_WORK / (self._work + 40 * len(tables.counts))))
        enough = em.CONVERGED if steps else em.NEARLY_CONVERGED
        best = problem.climb(tables.counts, steps or min(afforded, _MOST_STEPS), enough)
        if hidden and weights.any() and not self._is_full:  # past the cap, states keep their order
            random = np.random.default_rng([tables.seed, n_lessons])
            for _ in range(8 if steps else era % _RESTART_EVERY == 0):
                best = problem.restarted(
                    best, hidden, random, _FIT_WORK * len(keys) / (self._work + 1)
                )
            best = problem.climb(best.after, steps) if steps else best
        self.share.counts = problem.by_lesson(best, copies)
        self._fit, self._fade = tables.holding(best.before.copy()), fade
        tables.counts[:] = rest.plus(self.share.counts, 1)
        self.era, self._fitted_at = era, n_lessons
        self._shed(keys, values, weights)
        self._note_choices()

    def lift(self, tables: Tables) -> None:
        """Take the share out of the tables, as before a change to the graph. A fit must follow."""
        tables.counts[:] = tables.plus(self.share.counts, -1)
        self.share.counts[:], self._fit = 0, None

    def rescale(self, factor: float) -> None:
        self.share.rescale(factor)
        self._records = {k: r._replace(weight=r.weight * factor) for k, r in self._records.items()}

    def merge(self, other: "Gaps", base: "Gaps | None") -> None:
        """After `follow`. If either has had a fit, another must follow."""
        for gaps, sign in ((other, 1), (base, -1)):
            if gaps is not None:
                self.share.absorb(gaps.share, sign)
                self._absorb(gaps.dump(), sign)

    def dump(self) -> Dump:
        records = sorted(self._records.items())
        about = self.era, self._newest, self._fitted_at
        return Dump(records, self._is_full, sums.packed(self.share.counts), *about, self._dumped())

    def load(self, dump: Dump) -> Iterable[Fields]:
        """After `follow`. Returns the records, which the caller must check."""
        self._absorb(dump, 1)
        self.share.counts = self.share.unpacked(dump.share)
        self.era, self._newest, self._fitted_at = max(dump.era, 1), dump.newest, dump.fitted_at
        if dump.fit:
            if not all(isinstance(s, checks.Value) for ss in dump.fit.states.values() for s in ss):
                raise InputError("it holds an impossible state")
            self._fit = Tables(self.share.nodes, dump.fit.states, self.share.seed)
            self._fit.counts, self._fade = self._fit.unpacked(dump.fit.counts), dump.fit.fade
        self._note_choices()
        return map(self._features, self._records)

    def _absorb(self, dump: Dump, sign: int) -> None:
        self._is_full |= dump.is_full
        self._newest = max(self._newest, dump.newest, dump.era * bool(dump.fit))
        for key, more in dump.records:
            kept = self._records.get(key) or _Kept(0, 0.0, more.work)
            self._put(key, kept.plus(sign * more.lessons, sign * more.weight))

    def _shed(self, keys: list[bytes], values: Floats, weights: Floats) -> None:
        """Records past the cap, as a merge may bring, keep the guesses of this fit for good."""
        if not (self.is_over_cap and (fit := self._fit)):
            return
        gone, self._is_full = [], True
        for key in [key for key, kept in self._records.items() if not kept.lessons]:
            self._drop(key)
        for i in np.random.default_rng(0).permutation(len(keys))[1:].tolist():
            if self.is_over_cap:
                gone.append(i)
                self._drop(keys[i])
        shed = expectation.expected(fit, self._fade, values[gone], weights[gone])
        self.share.counts = self.share.plus(shed, -1)

    def _put(self, key: bytes, kept: _Kept) -> None:
        """Once it is full, a record keeps its place even while no lesson has it."""
        before = self._records.get(key) or _Kept(0, 0.0, 0)
        self._records[key] = kept
        self._lessons += kept.lessons - before.lessons
        self._work += kept.work - before.work
        if not (kept.lessons or self._is_full):
            self._drop(key)

    def _drop(self, key: bytes) -> None:
        kept = self._records.pop(key)
        self._lessons, self._work = self._lessons - kept.lessons, self._work - kept.work
        self._rows.pop(key, None)

    @property
    def is_over_cap(self) -> bool:
        return len(self._records) > 1 and not _is_within_cap(len(self._records), self._work)

    def _features(self, key: bytes) -> Fields:
        values = msgspec.msgpack.decode(key, type=list[Any])
        named: Mapping[str, Any] = dict(zip(self.share.index, values, strict=False))
        return {name: value for name, value in named.items() if value is not None}

    def _dumped(self) -> _Fit | None:
        if not (fit := self._fit):
            return None
        states = {node.name: fit.states[node.name] for node in fit.nodes if node.states is None}
        return _Fit(states, sums.packed(fit.counts), self._fade)

    def _note_choices(self) -> None:
        if self._fit or self._is_full:
            keys = sorted(self._records) if self._is_full else []
            chosen = self.era, self._fitted_at, self._dumped(), keys
            self._digest = hashlib.sha256(msgspec.msgpack.encode(chosen)).digest()


def _is_within_cap(n_records: int, work: int) -> bool:
    """Of their number, and of what the shortest fit, of four steps, can afford."""
    return n_records <= MAX_KEPT and 4 * work <= _FIT_WORK


def _work(tables: Tables, row: Floats) -> int:
    """About how many nanoseconds a record's expectation takes. A clock would not be repeatable."""
    evidence = inference.evidence(tables, ((i, v) for i, v in enumerate(row.tolist()) if v == v))
    plan = inference.planned(tables, evidence, (), planner.GAPS)
    return int(300 * len(row) + (8 * plan[planner.WORK] if plan[planner.N_STEPS] else 0))
