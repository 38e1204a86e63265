"""The spam filter's lesson, which journals store, and the kernels that make and count one.

They take and give only bytes, numbers and plain tuples, which pass to and from Python fastest.
"""

from collections.abc import Sequence
from typing import Self

from streamnb.base import Lesson
from streamnb.features.facts import MAX_CATEGORIES
from streamnb.features.spam_tokens import MAX_TOKENS, Packed, unpacked
from streamnb.models.spam import learning, scoring
from streamnb.models.spam.learning import GIVEN, Update
from streamnb.stats.reporters import MAX_NAME_LENGTH, Reputation
from streamnb.stats.token_table import Arrays, find, has_room
from streamnb.utils.kernel import Floats, kernel

MAX_LESSON_BYTES = 8 * (MAX_TOKENS + MAX_CATEGORIES) + 4 * MAX_NAME_LENGTH + 200

Numbers = tuple[float, float, float, float, float, float]
"""The fields of an `Update`."""


class SpamLesson(Lesson, frozen=True):
    """An `Update` with its `Packed` message, and who gave the label.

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
    patterns: int = 0
    copy: int = 0
    facts: bytes = b""
    source: int = GIVEN
    reporter: str | None = None

    @classmethod
    def of(
        cls, message: Packed, y: bool, w: float, stamp: int, update: Sequence[float],
        source: int, reporter: str | None,
    ) -> Self:  # fmt: skip
        return cls(message[0], y, w, stamp, *update, *message[1:], source, reporter)  # type: ignore[call-arg, arg-type]

    @property
    def message(self) -> Packed:
        return self.features, self.patterns, self.copy, self.facts

    @property
    def update(self) -> Numbers:
        """Adding 0.0 makes a float of an int, for which Numba would compile again."""
        error, surprise = self.error + 0.0, max(self.surprise, abs(self.error)) + 0.0
        own_error, credit, doubt = self.own_error + 0.0, self.credit + 0.0, self.doubt + 0.0
        return error, self.evidence + 0.0, surprise, own_error, credit, doubt


@kernel
def log_odds(packed: Packed, table: Arrays, totals: Floats) -> float:
    return scoring.scored(unpacked(packed), table, totals)[0]


@kernel
def judged(
    packed: Packed, y: int, source: int, reputation: Reputation, table: Arrays, totals: Floats
) -> Numbers:
    score = scoring.scored(unpacked(packed), table, totals)[1]
    u = learning.judge(score, y, source, reputation[0], reputation[1], totals)
    return u.error, u.evidence, u.surprise, u.own_error, u.credit, u.doubt


@kernel
def add(
    packed: Packed, y: int, w: float, source: int, numbers: Numbers, table: Arrays, totals: Floats
) -> int:
    """Returns 0, or else changes nothing and returns the rows that the table must make room for."""
    message = unpacked(packed)
    needed = learning.most_rows(len(message.tokens), len(message.facts))
    if not has_room(table, needed):
        return needed
    rows = find(table, message.tokens)
    learning.add(message, rows, y, w, source, Update(*numbers), table, totals)
    return 0


@kernel
def subtract(
    packed: Packed, y: int, w: float, source: int, numbers: Numbers, table: Arrays, totals: Floats
) -> None:
    learning.subtract(unpacked(packed), y, w, source, Update(*numbers), table, totals)
