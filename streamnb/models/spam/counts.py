"""The spam filter's sums, and how lessons, batches, other models and files change them."""

from collections.abc import Callable, Iterable
from typing import Self

import msgspec
import numpy as np

from streamnb.base import Counts
from streamnb.errors import InputError
from streamnb.features.characters import plain
from streamnb.features.spam_tokens import MAX_TOKENS, Messages, read_many
from streamnb.models.loop import CLASS, UNLABELLED
from streamnb.models.spam import batch, learning
from streamnb.models.spam import lesson as spam_lesson
from streamnb.models.spam import scoring as s
from streamnb.models.spam.batch import REPORTER, SOURCE, Work
from streamnb.models.spam.learning import JUDGED, SILENT
from streamnb.models.spam.lesson import SpamLesson
from streamnb.models.spam.rejoining import rejoined
from streamnb.stats import sums
from streamnb.stats.reporters import MAX_REPORTERS, Reporters, Reputation
from streamnb.stats.token_table import Dump, TokenTable
from streamnb.utils.kernel import Floats

_SIGNED = np.isin(range(s.FADE), [s.E, s.ES])
_TOTALS = [*range(s.MESSAGES), s.LESSONS]
_MORE_TOTALS = [s.MESSAGES, s.MESSAGES + 1, s.SILENT_LESSONS, s.FINGERPRINTED]


class Stored(msgspec.Struct, omit_defaults=True):
    """Version 1 of the model file has only the first two, and believed every label."""

    totals: bytes
    table: Dump
    more_totals: bytes = b""
    reporters: dict[str, Reputation] = {}


class SpamCounts(Counts[SpamLesson]):
    def __init__(self, max_tokens: int, label_noise: float, half_life: float | None) -> None:
        super().__init__(half_life)
        self.table = TokenTable(width=len(s.ROW), counted=2, cap=max_tokens, signed={s.U})
        self.totals: Floats = np.append(np.zeros(s.FADE), [1.0, label_noise])
        self.reporters = Reporters(min(MAX_REPORTERS, max_tokens))

    @property
    def n_lessons(self) -> int:
        return int(self.totals[s.LESSONS])

    @property
    def file_version(self) -> int:
        return 2 if self.totals[s.FINGERPRINTED] or self.reporters else 1

    def rejoined(self, text: bytes) -> bytes:
        """A text with its spaced letters joined into the words that the table knows."""
        n_tokens = self.totals[s.TOKENS + s.HAM] + self.totals[s.TOKENS + s.SPAM] + 1
        return rejoined(text, self.table.arrays, n_tokens).tobytes()

    def add(self, lesson: SpamLesson, w: float) -> None:
        arguments = lesson.message, int(lesson.label), float(w), lesson.source, lesson.update
        while needed := spam_lesson.add(*arguments, self.table.arrays, self.totals):
            self.table.reserve(needed)
        if lesson.reporter and lesson.source in JUDGED:
            self.reporters.add(lesson.reporter, w, w * lesson.doubt)
        self._trim()
        self.totals[s.FADE] = self.clock.fade

    def subtract(self, lesson: SpamLesson, w: float) -> None:
        arguments = lesson.message, int(lesson.label), float(w), lesson.source, lesson.update
        if self.totals[s.SILENT_LESSONS if lesson.source == SILENT else s.LABELS + lesson.label]:
            spam_lesson.subtract(*arguments, self.table.arrays, self.totals)
            if lesson.reporter and lesson.source in JUDGED:
                self.reporters.add(lesson.reporter, -w, -w * lesson.doubt)

    def run(self, work: Work, lesson_at: Callable[[int], SpamLesson]) -> None:
        """Run the loop over a whole batch, and apply each lesson that it stops at."""
        steps, rows, i = work.steps, dict[str, int](), 0
        for at, name in work.reporters.items():
            if name and steps.item(at, SOURCE) in JUDGED:
                steps[at, REPORTER] = rows.setdefault(name, len(rows) + 1)
        while i < len(steps):
            i = self._run_from(i, work, reputations := self.reporters.rows_of(rows))
            self.reporters.take_back(rows, reputations)
            if i < len(steps):
                self.apply(lesson_at(i))
            i += 1

    def rescale(self, factor: float) -> None:
        self.totals[: s.LESSONS] *= factor
        self.table.sums[:] *= factor
        self.table.sweep()
        self.reporters.rescale(factor)

    def dump(self) -> Stored:
        more = sums.packed(self.totals[_MORE_TOTALS]) if self.file_version > 1 else b""
        totals = sums.packed(self.totals[_TOTALS])
        return Stored(totals, self.table.dump(list(s.ROW)), more, self.reporters.dump())

    def merge(self, other: Self, base: Self | None) -> None:
        self._absorb(other.dump(), 1)
        if base is not None:
            self._absorb(base.dump(), -1)
        self._trim()

    def load(self, data: bytes) -> Iterable[SpamLesson]:
        self._absorb(msgspec.msgpack.decode(data, type=Stored), 1)
        self._trim()
        self.totals[s.FADE] = self.clock.fade
        return ()

    def _run_from(self, i: int, work: Work, reputations: Floats) -> int:
        """Returns the end, or the place of a lesson that the loop has made and cannot count."""
        (texts, messages), steps = work.batch, work.steps
        while (stop := self._loop(i, messages, steps, reputations)) < len(steps):
            if not messages.spaced[stop]:
                return stop
            text = self.rejoined(plain(texts[stop]))
            alone = read_many(text, np.array([len(text)]), messages.facts[stop : stop + 1])
            alone.spaced[0] = False  # what is still apart was judged to be so
            work.rejoined[stop], i = (text, alone), stop + 1
            if not self._loop(0, alone, steps[stop:i], reputations):
                return stop
        return stop

    def _loop(self, i: int, messages: Messages, steps: Floats, reputations: Floats) -> int:
        """`batch.run`, for as long as the table's room is all that it lacks."""
        rows, terms = s.scratch.py_func(MAX_TOKENS)  # type: ignore[attr-defined]
        while True:
            state = reputations, self.clock.cells, self.table.arrays, self.totals, rows, terms
            i, is_made = batch.run(i, messages[:], steps, *state)
            self.table.trim()
            if is_made or i == len(steps) or messages.spaced[i]:
                return i
            if steps[i, CLASS] != UNLABELLED:
                n_tokens = int(messages.bounds[i + 1] - messages.bounds[i])
                self.table.reserve(learning.most_rows(n_tokens, messages.facts.shape[1]))

    def _trim(self) -> None:
        self.table.trim()
        self.reporters.trim()

    def _absorb(self, stored: Stored, sign: int) -> None:
        """Add or subtract a dump, which may come from anywhere."""
        own, more = self.totals[: s.FADE], np.zeros(s.FADE)
        more[_TOTALS] = sums.unpacked(stored.totals, len(_TOTALS), signed=True)
        more[s.MESSAGES : s.LESSONS] = more[s.LABELS : s.TOKENS]
        if stored.more_totals:
            more[_MORE_TOTALS] = sums.unpacked(stored.more_totals, len(_MORE_TOTALS))
        if (more[~_SIGNED] < 0).any():
            raise InputError("it holds an impossible count")
        self.table.absorb(stored.table, list(s.ROW), sign)
        self.reporters.absorb(stored.reporters, sign)
        own[:] = np.where(_SIGNED, own + sign * more, sums.absorbed(own, sign * more))
