"""The spam filter's lesson, which journals store."""

from typing import Self

import numpy as np

from streamnb.core.kernel import Hashes
from streamnb.core.learner import Lesson
from streamnb.text.facts import MAX_CATEGORIES
from streamnb.text.reporters import MAX_NAME_LENGTH
from streamnb.text.spam_learning import GIVEN, SILENT, SOURCES, Update
from streamnb.text.spam_tokens import MAX_TOKENS, Message

MAX_LESSON_BYTES = 8 * (MAX_TOKENS + MAX_CATEGORIES) + 4 * MAX_NAME_LENGTH + 200

_MAX_EVIDENCE = 1e6  # |r| is below 710, the log of the largest float, and √n is below 100


class SpamLesson(Lesson, frozen=True):
    """A `Message` with its `Update`, and who gave the label.

    The lessons in version 1 of the journal end at `evidence`, and the defaults make them whole.
    """

    features: bytes
    label: bool
    error: float
    evidence: float
    surprise: float = 0.0  # it counts as no less than the error
    own_error: float = 0.0
    credit: float = 1.0
    doubt: float = 0.0
    patterns: int = 0  # how many of the features, at their end, are patterns
    copy: int = 0
    facts: bytes = b""
    source: int = GIVEN
    reporter: str | None = None

    @classmethod
    def of(
        cls, message: Message, y: bool, w: float, stamp: int, update: Update,
        source: int, reporter: str | None,
    ) -> Self:  # fmt: skip
        tokens, size, copy, facts = message
        read = len(tokens) - int(size), int(copy), _packed(facts)
        return cls(_packed(tokens), y, w, stamp, *update, *read, source, reporter)

    @property
    def message(self) -> Message:
        tokens = _hashes(self.features)
        size = len(tokens) - self.patterns
        return Message(tokens, size, np.uint64(self.copy), _hashes(self.facts))

    @property
    def update(self) -> Update:
        surprise = max(self.surprise, abs(self.error))
        numbers = self.error, self.evidence, surprise, self.own_error, self.credit, self.doubt
        return Update(*map(float, numbers))

    @property
    def is_sound(self) -> bool:
        features, facts, reporter = self.features, self.facts, self.reporter
        return (
            isinstance(features, bytes)
            and isinstance(facts, bytes)
            and all(type(n) is int for n in (self.patterns, self.copy, self.source))
            and 0 <= 8 * self.patterns < len(features) <= 8 * MAX_TOKENS
            and len(features) == 8 * np.count_nonzero(_hashes(features))
            and len(facts) in range(0, 8 * MAX_CATEGORIES + 9, 8)
            and 0 <= self.copy < 2**64
            and isinstance(self.label, bool)
            and abs(self.error) <= 1
            and abs(self.own_error) <= 1
            and abs(self.evidence) <= _MAX_EVIDENCE
            and 0 <= self.surprise <= 1
            and 0 <= self.credit <= 1
            and 0 <= self.doubt <= 1
            and self.source in SOURCES
            and not (self.source == SILENT and self.label)
            and (reporter is None or (type(reporter) is str and len(reporter) <= MAX_NAME_LENGTH))
        )


def _packed(hashes: Hashes) -> bytes:
    return hashes.astype("<u8", copy=False).tobytes()


def _hashes(packed: bytes) -> Hashes:
    return np.frombuffer(packed, "<u8", len(packed) // 8).astype(np.uint64)
