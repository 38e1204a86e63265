"""The spam filter's sums, and how lessons, batches, other models and files change them."""

import msgspec
import numpy as np

from streamnb.errors import InputError
from streamnb.features.spacing import rejoined
from streamnb.features.spam_tokens import Messages
from streamnb.models.spam import learning
from streamnb.models.spam import lesson as spam_lesson
from streamnb.models.spam import scoring as s
from streamnb.models.spam.learning import JUDGED, SILENT, UNLABELLED, Labels
from streamnb.models.spam.lesson import SpamLesson
from streamnb.stats import sums
from streamnb.stats.reporters import MAX_REPORTERS, Reporters, Reputation
from streamnb.stats.token_table import Dump, TokenTable
from streamnb.utils.kernel import Floats

_SIGNED = np.isin(range(s.FADE), [s.E, s.ES])
_TOTALS = [*range(s.MESSAGES), s.LESSONS]
_MORE_TOTALS = [s.MESSAGES, s.MESSAGES + 1, s.SILENT_LESSONS, s.PRINTED_LESSONS]


class Stored(msgspec.Struct, omit_defaults=True):
    """Version 1 of the model file has only the first two, and believed every label."""

    totals: bytes
    table: Dump
    more_totals: bytes = b""
    reporters: dict[str, Reputation] = {}


class SpamCounts:
    def __init__(self, max_tokens: int, label_noise: float) -> None:
        self.table = TokenTable(width=len(s.ROW), counted=2, cap=max_tokens, signed=s.U)
        self.totals: Floats = np.append(np.zeros(s.FADE), [1.0, label_noise])
        self.reporters = Reporters(min(MAX_REPORTERS, max_tokens))

    @property
    def file_version(self) -> int:
        return 2 if self.totals[s.PRINTED_LESSONS] or self.reporters else 1

    def rejoined(self, text: bytes) -> bytes:
        """A text with its spaced letters joined into the words that the table knows."""
        n_tokens = self.totals[s.TOKENS + s.HAM] + self.totals[s.TOKENS + s.SPAM] + 1
        return rejoined(text, self.table.arrays, n_tokens).tobytes()

    def add(self, lesson: SpamLesson, w: float) -> None:
        arguments = lesson.message, +lesson.label, float(w), lesson.source, lesson.update
        while needed := spam_lesson.add(*arguments, self.table.arrays, self.totals):
            self.table.reserve(needed)
        if lesson.reporter and lesson.source in JUDGED:
            self.reporters.add(lesson.reporter, w, w * lesson.doubt)
            self.reporters.trim()
        self.table.trim()

    def subtract(self, lesson: SpamLesson, w: float) -> None:
        arguments = lesson.message, +lesson.label, float(w), lesson.source, lesson.update
        if self.totals[s.SILENT_LESSONS if lesson.source == SILENT else s.LABELS + lesson.label]:
            spam_lesson.subtract(*arguments, self.table.arrays, self.totals)
            if lesson.reporter and lesson.source in JUDGED:
                self.reporters.add(lesson.reporter, -w, -w * lesson.doubt)

    def predict_learn(self, start: int, batch: Messages, labels: Labels, out: Floats) -> int:
        """Score and learn from `start` on. Returns the end, or the next with spaced letters."""
        while start < len(out) and not batch.spaced[start]:
            if labels.ys[start] != UNLABELLED:
                n_tokens = int(batch.bounds[start + 1] - batch.bounds[start])
                self.table.reserve(learning.most_rows(n_tokens, batch.facts.shape[1]))
            start = learning.predict_learn(
                start, batch, labels, out, self.table.arrays, self.totals
            )
            self.table.trim()
        return start

    def trim(self) -> None:
        self.table.trim()
        self.reporters.trim()

    def rescale(self, factor: float) -> None:
        self.totals[: s.LESSONS] *= factor
        self.table.sums[:] *= factor
        self.table.sweep()
        self.reporters.rescale(factor)

    def dump(self) -> Stored:
        more = sums.packed(self.totals[_MORE_TOTALS]) if self.file_version > 1 else b""
        totals = sums.packed(self.totals[_TOTALS])
        return Stored(totals, self.table.dump(), more, self.reporters.dump())

    def absorb(self, stored: Stored, sign: int) -> None:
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
