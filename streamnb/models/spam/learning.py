"""What a label adds to the spam filter's sums, given that it may be wrong.

With l the model's probability of the label, and ε the chance that such a label is wrong, the label
is right with the probability l(1 − ε)/(l(1 − ε) + (1 − l)ε). A lesson's error is the posterior of
spam less the model's p, so a label that the model finds absurd moves it little. The sums of squares
take the error at face value, so such a label also makes its tokens slower to move.

One record and a batch run through the same `score`, `judge` and `add`.
"""

import math
from typing import NamedTuple

import numpy as np

from streamnb.features.hashing import fold
from streamnb.features.spam_tokens import Message, read
from streamnb.models.spam import scoring as s
from streamnb.models.spam.scoring import HAM, SPAM, H, Score, U, sigmoid
from streamnb.stats.reporters import excess_noise
from streamnb.stats.sums import plus
from streamnb.stats.token_table import (
    SUMS,
    Arrays,
    Index,
    admit,
    admitted,
    remove,
    row_of,
    stays_within,
)
from streamnb.utils.kernel import Floats, inlined, inner, kernel, lean

# Where a label comes from: anyone, a trusted reporter, the lack of a report, or the tenant itself.
SOURCES = GIVEN, TRUSTED, SILENT, OWNER = range(4)
JUDGED = GIVEN, OWNER  # the sources whose reporters have a reputation

_HAM_NOISE = 0.5  # of ε: people report good mail as spam more often than the reverse
_MARGIN = 0.25  # a label aims this far past the verdict, in log-odds
_YOUNG = 5  # with this many messages of a class, the model doubts its labels by half of ε
_SILENT_VOTE = 0.02  # most copies of a spam go unreported too
_OWN_SURPRISE = 0.05  # a tenant keeps the words of a lesson with at least this error
_FACT_STEP = 0.15  # q, for a message of usual length


class Update(NamedTuple):
    """What a lesson takes from the model when it is made."""

    error: float
    evidence: float
    surprise: float  # the size of the error, were the label sure
    own_error: float  # the error of the tenant's own view
    credit: float  # how far the reporter is believed, from 0 to 1
    doubt: float  # the probability that the label is wrong, had anyone given it


@inlined
def _heeded(z: float, noise: float) -> float:
    """The share of the error that is left in the posterior, for a label with the log-odds z."""
    right = sigmoid(z) * (1 - 2 * noise)
    return right / (right + noise) if noise else 1.0


@inner
def judge(score: Score, y: int, source: int, n: float, doubts: float, totals: Floats) -> Update:
    """The reporter has given `n` labels so far, and `doubts` is the sum of the doubt in them.

    Words learn from the whole message's score, which is what they can change. But if that is right
    and a stretch or a vote has overruled it, they learn from the verdict. The score's
    `caution` is no belief about the message, so it counts for nothing here.
    """
    sign, f, usual = 2 * y - 1, totals[s.FADE], totals[s.NOISE]
    known = f * totals[s.MESSAGES + y]
    noise = 0.0 if source == TRUSTED else usual * (1.0 if y else _HAM_NOISE)
    noise *= known / (known + _YOUNG)
    excess = min(excess_noise(f * n, f * doubts, usual), 0.5 - usual)
    margin = 0.0 if source == SILENT else _MARGIN
    z = score.words + score.facts
    shared = z + score.stretch + score.copies
    own = shared + score.tenant
    z = shared if sign * z > 0 > sign * shared else z
    surprise = sigmoid(margin - sign * z)
    error = sign * surprise * _heeded(sign * z, noise + excess)
    own_noise = noise if source == OWNER else noise + excess
    own_error = sign * sigmoid(margin - sign * own) * _heeded(sign * own, own_noise)
    wrong = sigmoid(-sign * own) * noise
    doubt = wrong / (wrong + sigmoid(sign * own) * (1 - noise)) if wrong else 0.0
    return Update(error, score.evidence, surprise, own_error, 1 - excess / (0.5 - usual), doubt)


@inlined
def _steps(update: Update, q: float) -> tuple[float, float]:
    """What a lesson of weight 1 adds to a token's U and H."""
    return update.error * q, (update.surprise * q) ** 2


@inlined
def _own_steps(update: Update, q: float) -> tuple[float, float]:
    return update.own_error * q, (update.own_error * q) ** 2


@lean
def _count(token: np.uint64, y: int, w: float, steps: tuple[float, float], table: Arrays) -> None:
    """Add to a token's row, or with w < 0 take away. Only U may go below zero."""
    if not (token and w):
        return
    row, sums = admitted(table, token) if w > 0 else row_of(table, token), table[SUMS]
    if w > 0 or sums[row, y] > 0:
        sums[row, y] = plus(sums[row, y], w)
        sums[row, U] += w * steps[0]
        sums[row, H] = max(sums[row, H] + w * steps[1], 0.0)
        if sums[row, HAM] + sums[row, SPAM] == 0:
            remove(table, token)


@inner
def _count_marks(
    message: Message, y: int, w: float, source: int, update: Update, table: Arrays
) -> None:
    """Count all but the shared words: the fingerprint, the facts, and the tenant's own tokens.

    A tenant may have odd tastes, so it is believed about its own messages whatever its credit.
    """
    tenant, believed = s.tenant_of(message), w * update.credit
    own = (w if source == OWNER else believed) if tenant else 0.0
    vote = _SILENT_VOTE if source == SILENT else 1.0
    ruling = (2.0 * y - 1) * (source == TRUSTED), 0.0
    _count(message.copy, y, believed * vote, ruling, table)
    _count(fold(tenant, message.copy), y, own * vote, ruling, table)
    for fact in message.facts[1:]:
        if fact:
            _count(fact, y, believed, _steps(update, _FACT_STEP), table)
            _count(fold(tenant, fact), y, own, _own_steps(update, _FACT_STEP), table)
    if own and abs(update.own_error) >= _OWN_SURPRISE:
        steps = _own_steps(update, 1 / math.sqrt(message.size))
        for token in message.tokens:
            _count(fold(tenant, token), y, own, steps, table)


@inner
def _count_totals(
    message: Message, y: int, w: float, source: int, update: Update, totals: Floats
) -> None:
    believed, one = w * update.credit, math.copysign(1.0, w)
    e, es = update.error, update.error * update.evidence
    totals[s.E] += believed * e
    totals[s.ES] += believed * es
    for total, more in (
        (s.LABELS + y, w * (source != SILENT)),
        (s.MESSAGES + y, believed),
        (s.TOKENS + y, believed * message.size),
        (s.E2, believed * update.surprise**2),
        (s.ES2, believed * es**2),
        (s.LESSONS, one),
        (s.SILENT_LESSONS, one * (source == SILENT)),
        (s.FINGERPRINTED, one * (message.copy != 0)),
    ):
        totals[total] = plus(totals[total], more)


@lean
def add(
    message: Message, rows: Index, y: int, w: float, source: int, update: Update,
    table: Arrays, totals: Floats,
) -> None:  # fmt: skip
    """Apply a lesson of weight w > 0. The table must have room for `most_rows`."""
    believed = w * update.credit
    if believed > 0:
        admit(table, message.tokens, rows)
        sums, (step, square) = table[SUMS], _steps(update, 1 / math.sqrt(message.size))
        for row in rows[: len(message.tokens)]:
            sums[row, y] += believed
            sums[row, U] += believed * step
            sums[row, H] += believed * square
    _count_marks(message, y, w, source, update, table)
    _count_totals(message, y, w, source, update, totals)


@inner
def subtract(
    message: Message, y: int, w: float, source: int, update: Update, table: Arrays, totals: Floats
) -> None:
    """The mirror image of `add`."""
    believed = w * update.credit
    if believed > 0:
        steps = _steps(update, 1 / math.sqrt(message.size))
        for token in message.tokens:
            _count(token, y, -believed, steps, table)
    _count_marks(message, y, -w, source, update, table)
    _count_totals(message, y, -w, source, update, totals)
    if totals[s.MESSAGES + y] == 0:
        totals[s.TOKENS + y] = 0.0
    if totals[s.LESSONS] == 0:
        totals[: s.FADE] = 0.0


@lean
def most_rows(n_tokens: int, n_facts: int) -> int:
    """How many new rows a lesson can need."""
    return (n_tokens + 1 + n_facts) * (2 if n_facts else 1)


@kernel
def learn_one(text: bytes, y: int, w: float, table: Arrays, totals: Floats) -> bool:
    """Learn an unnamed label, and return true; unless the table or the text needs work first."""
    message, spaced = read(text)
    if spaced or not stays_within(table, most_rows(len(message.tokens), 0)):
        return False
    rows, terms = s.scratch(len(message.tokens))
    update = judge(s.score(message, table, totals, rows, terms), y, GIVEN, 0.0, 0.0, totals)
    add(message, rows, y, w, GIVEN, update, table, totals)
    return True
