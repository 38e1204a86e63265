"""Silence as a label: when users only report spam, what they leave alone is mostly ham.

Reports alone would drag every common word towards spam. So while recent labels are nearly all spam,
half of the messages that were passed and never reported are learned as ham, after a grace period.

Time is told here by places in the stream, which are offsets or rows. So a stream teaches the same
whether it is live or replayed, and however it is cut into batches.
"""

import zlib
from typing import Any

import msgspec

from streamnb.models.spam.spam_filter import SpamFilter

# Silence is learned once in this many places: often at first, and later in batches, for speed.
_FIRST_STEP, _LATER_STEP, _FIRST_LESSONS = 32, 512, 5000

_KEPT = 0.97  # of the labels' weights, at each new one: so about thirty count
_LEAST_SPAM, _SPAM_PER_HAM = 4.5, 9  # "nearly all spam"; five reports in a row weigh over 4.5
_PER_REPORT, _MOST_ALLOWED = 60, 1000  # silent lessons that a report allows, and that can be saved
_LEAST_GRACE = 16
_DELAY_RECENCY = 0.05

REACH = 2 * _LATER_STEP + _LEAST_GRACE + 2 * _MOST_ALLOWED
"""How far back in the stream a silent lesson can lie, if reports come at once."""


class Silence(msgspec.Struct):
    """What one stream has heard of its labels, and how far its silence has been learned."""

    ham: float = 0.0  # these two are the weights of recent labels
    spam: float = 0.0
    place: int = -1  # of the latest message, for a caller that has no count of its own
    last_labelled: int = -1  # the place of the latest label's message
    allowed: int = 0  # silent lessons, so that rare reports cannot fill the journal with them
    delay: float = 0.0  # from a message to its report, of late
    last_report: int = 0
    cursor: int = 0
    learned: int = 0

    def hear(self, spam: bool, place: int, about: int) -> None:
        """A label came at this place, for the message at the place `about`.

        Labels on neighbouring messages say nothing of how users choose what to label, so they never
        start the silence. Ham among them ends it.
        """
        if abs(about - self.last_labelled) != 1:
            self.ham, self.spam = _KEPT * self.ham + (not spam), _KEPT * self.spam + spam
        elif not spam:
            self.spam = self.spam / 2 if self.spam > 1 else 0.0
        self.last_labelled = about
        if self.spam < max(_LEAST_SPAM, _SPAM_PER_HAM * self.ham):
            self.allowed = 0
        elif spam:
            self.delay += (_DELAY_RECENCY if self.delay else 1) * (place - about - self.delay)
            self.allowed, self.last_report = min(self.allowed + _PER_REPORT, _MOST_ALLOWED), place

    @property
    def is_telling(self) -> bool:
        """Silence after the last report tells nothing, since the reports may have stopped."""
        return self.allowed > 0 and self.cursor < self.last_report

    @property
    def step(self) -> int:
        return _FIRST_STEP if self.learned < _FIRST_LESSONS else _LATER_STEP

    def due(self, place: int, oldest: int = 0) -> range:
        """The places whose grace has now ended. Each is handed out once.

        The grace is twice the usual delay, but it ends while the message is still held: `oldest` is
        the first that is.
        """
        grace = max(int(min(2 * self.delay, 0.75 * (place - oldest))), _LEAST_GRACE)
        end = min(place - grace, self.last_report)
        places = range(max(self.cursor, end - 2 * self.allowed), end)
        self.cursor = max(self.cursor, end)
        return places

    def spend(self, n_lessons: int) -> None:
        self.allowed, self.learned = max(self.allowed - n_lessons, 0), self.learned + n_lessons


def is_sampled(id_: str) -> bool:
    """Half of all ids. Learning every message does harm where most spam goes unreported."""
    return zlib.crc32(id_.encode(errors="replace")) % 1001 < 500


def is_silent(model: SpamFilter, id_: str, x: Any, verdict: str | None, bad_label: bool) -> bool:
    """Whether to learn a message that has no usable label.

    Nobody sees what was blocked. A verdict of `None` is not known, so the model is asked.
    """
    if bad_label or not is_sampled(id_):
        return False
    return not model.predict_one(x) if verdict is None else verdict != model.class_name(True)
