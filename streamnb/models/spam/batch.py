"""The spam filter's way with many messages or lessons at once: by column, in one compiled loop."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamnb.features.spam_tokens import Columns, Messages, message_at
from streamnb.models.loop import CLASS, FRESH, NOTES, STAMP, UNLABELLED, WEIGHT, labelled
from streamnb.models.spam import learning, reasons, scoring
from streamnb.models.spam.learning import Update
from streamnb.models.spam.lesson import SpamLesson
from streamnb.stats.clock import APPLIED, FADE, ends_epoch, tick
from streamnb.stats.token_table import Arrays, Index, has_room, locate, prefetch_tokens
from streamnb.utils.kernel import Floats, lean

# The notes in a message's step: its label's source (0 is `GIVEN`), its reporter's row among the
# reputations (0 is no one's), the log-odds and P(spam) before the label, and its lesson's `Update`.
# Any more are for its strongest reasons.
SOURCE, REPORTER, Z, P, UPDATE = range(NOTES, NOTES + 5)
STEP = UPDATE + len(Update._fields)


class Texts(NamedTuple):
    """Checked records: their texts, and what the filter reads in them."""

    texts: Sequence[Any]
    messages: Messages

    @property
    def size(self) -> int:
        return len(self.texts)


class Work(NamedTuple):
    """Messages with their steps. Those in `rejoined` were read again, to join spaced letters."""

    batch: Texts
    steps: Floats
    reporters: dict[int, str | None]  # by the message's place
    rejoined: dict[int, tuple[bytes, Messages]]

    @property
    def proba(self) -> Floats:
        rows = np.empty((len(self.steps), 2))
        rows[:, 0], rows[:, 1] = 1 - self.steps[:, P], self.steps[:, P]
        return rows

    @property
    def lessons(self) -> Iterator[SpamLesson]:
        return map(self.lesson, labelled(self.steps))

    def lesson(self, i: int) -> SpamLesson:
        """The one that the loop has made of message i."""
        step, alone = self.steps[i, :STEP].tolist(), self.rejoined.get(i)
        return SpamLesson.of(
            alone[1].packed(0) if alone else self.batch.messages.packed(i),
            step[CLASS] == 1, step[WEIGHT], int(step[STAMP]), step[UPDATE:],
            int(step[SOURCE]), self.reporters.get(i),
        )  # fmt: skip


@lean
def run(
    first: int, columns: Columns, steps: Floats, reputations: Floats, clock: Floats,
    table: Arrays, totals: Floats, rows: Index, terms: Floats,
) -> tuple[int, bool]:  # fmt: skip
    """Score and learn the messages from `first` on. A lesson that is not fresh is only counted.

    The last of the `reputations` holds the room for new reporters. Returns where it stopped, and
    whether it has made that lesson, which needs an epoch to end or a reporter to be evicted. If
    not, the table must grow or evict, or the message has spaced letters.
    """
    batch = Messages(*columns)
    for i in range(first, len(steps)):
        message, step = message_at(batch, i), steps[i]
        y, source, reporter = int(step[CLASS]), int(step[SOURCE]), int(step[REPORTER])
        needed = learning.most_rows(len(message.tokens), len(message.facts)) * (y != UNLABELLED)
        if batch.spaced[i] or not has_room(table, needed):
            return i, False
        if i + 2 < len(steps):
            soon, later, end = batch.bounds[i + 1 : i + 4]
            prefetch_tokens(table, batch.tokens[soon:later], batch.tokens[later:end])
            prefetch_tokens(table, batch.copies[i + 1 : i + 2], batch.copies[i + 2 : i + 3])
        n, doubts = reputations[reporter, 0], reputations[reporter, 1]
        if step[STAMP] == FRESH:
            score = scoring.score(message, table, totals, rows, terms)
            z = scoring.log_odds(score)
            step[Z], step[P], step[STAMP] = z, scoring.sigmoid(z), clock[APPLIED]
            if len(step) > STEP:
                reasons.note_strongest(message, score, terms, table, totals, step[STEP:])
            if y != UNLABELLED:
                for k, number in enumerate(learning.judge(score, y, source, n, doubts, totals)):
                    step[UPDATE + k] = number
        else:
            locate(table, message.tokens, rows)
        if y == UNLABELLED:
            continue
        is_new = reporter > 0 and n == 0
        if ends_epoch(clock, step[STAMP]) or (is_new and reputations[-1, 0] < 1):
            return i, True
        w, u = step[WEIGHT] * tick(clock, step[STAMP])[0], step[UPDATE:]
        update = Update(u[0], u[1], u[2], u[3], u[4], u[5])
        learning.add(message, rows, y, w, source, update, table, totals)
        totals[scoring.FADE] = clock[FADE]
        if reporter and w:
            reputations[reporter, 0], reputations[reporter, 1] = n + w, doubts + w * update.doubt
            reputations[-1, 0] -= is_new
    return len(steps), False
