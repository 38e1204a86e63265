"""A message's log-odds of being spam, from the spam filter's sums.

    words = b + q·Σ (a·r + (1 + |r|/2)·U/√(H + 0.01))      over a message's tokens, q = 1/√size

`r` is a token's naive Bayes evidence. The correction `U/√H`, the bias `b` and the gain `a` are
AdaGrad steps in closed form, so each is a function of plain sums, and lessons commute. `Score` has
the other parts, and docs/spam-filter.md gives the reason for each.
"""

import math
from typing import NamedTuple

import numpy as np

from streamnb.features.hashing import fold
from streamnb.features.spam_tokens import Message, read
from streamnb.stats.sums import plain_log
from streamnb.stats.token_table import SUMS, Arrays, Index, locate, row_of
from streamnb.utils.kernel import Floats, inlined, inner, kernel, lean

# A token's row: its count in each class, Σ e·q of its lessons' errors, and Σ (e·q)² at face value.
# A fingerprint's U is the trusted labels for spam, less those for ham.
ROW = HAM, SPAM, U, H = range(4)

# The model's totals. Those in pairs are indexed by class, as in `totals[LABELS + y]`. `LABELS` are
# as they were given, and `MESSAGES` and `TOKENS` as far as they were believed, silence included.
LABELS, TOKENS, E, E2, ES, ES2, MESSAGES = 0, 2, 4, 5, 6, 7, 8
# These are not weights, and never fade: all lessons, the silent ones, and those with a fingerprint.
LESSONS, SILENT_LESSONS, FINGERPRINTED = 10, 11, 12
# These are not sums: the factor that weights are read with, and the setting `label_noise`.
FADE, NOISE = 13, 14

_LEAST_PADDING = 100  # tokens that a stretch must leave out, and that must be known
_COPIES_DECIDE = math.log(6)  # three labels with none against them
_OWN_COPIES_DECIDE = math.log(2.5)  # one label from the tenant itself
_TRUSTED_ODDS = math.log(99)
_PATTERN, _OWN_WORD, _OWN_FACT = 0.7, 0.5, 2.0  # the weights of these kinds of token


class Score(NamedTuple):
    """Six parts that add up to the log-odds, and the naive Bayes evidence s = q·Σr."""

    words: float
    stretch: float  # what a stretch of the message that looks like spam adds
    facts: float
    caution: float  # what is taken off while the model knows spam and hardly any ham
    copies: float  # what the labels on copies of this message change
    tenant: float  # what the tenant's own labels change
    evidence: float


@inlined
def log_odds(score: Score) -> float:
    return score.words + score.stretch + score.facts + score.caution + score.copies + score.tenant


@lean
def sigmoid(z: float) -> float:
    return 1 / (1 + math.exp(-z))


@inlined
def scratch(n: int) -> tuple[Index, Floats]:
    """The space that `score` needs for n tokens."""
    return np.empty(2 * n, np.uint32), np.empty(3 * n)


@inlined
def tenant_of(message: Message) -> np.uint64:
    return np.uint64(message.facts[0] if len(message.facts) else np.uint64(0))


@lean
def bias(totals: Floats) -> float:
    """b = 0.5·Σe/√(Σ surprise² + 0.1), but at most 0: it takes evidence to call a message spam."""
    f = totals[FADE]
    return min(float(0.5 * f * totals[E] / math.sqrt(f * totals[E2] + 0.1)), 0.0)


@inlined
def _gain(totals: Floats) -> float:
    """a = 0.3 + 0.1·Σes/√(Σ(es)² + 1)."""
    f = totals[FADE]
    return float(0.3 + 0.1 * f * totals[ES] / math.sqrt(f * totals[ES2] + 1))


@inlined
def _scales(totals: Floats) -> tuple[float, float]:
    """1/(1 − π) and 1/π, for stored counts, where π = (spam tokens + 1)/(all tokens + 2)."""
    f = totals[FADE]
    ham, spam = f * totals[TOKENS + HAM] + 1, f * totals[TOKENS + SPAM] + 1
    return f * (ham + spam) / ham, f * (ham + spam) / spam


@inlined
def _odds(sums: Floats, row: int, scales: tuple[float, float]) -> float:
    """exp r, where r = log((spam + π)/(ham + 1 − π)) − logit(π)."""
    return float((sums[row, SPAM] * scales[SPAM] + 1) / (sums[row, HAM] * scales[HAM] + 1))


@inlined
def _term(a: float, r: float, u: float, h: float, f: float) -> float:
    return a * r + (1 + abs(r) / 2) * f * u / math.sqrt(f * h + 0.01)


@inner
def fact_term(token: np.uint64, table: Arrays, totals: Floats) -> float:
    """A word's term, which q does not scale down. Its correction is noisy, so that counts less."""
    row, sums = row_of(table, token), table[SUMS]
    r = plain_log(_odds(sums, row, _scales(totals)))
    return 0.45 * r + 0.3 * _term(0.0, r, sums[row, U], sums[row, H], totals[FADE])


@inner
def _n_known(rows: Index) -> int:
    n = 0
    for row in rows:
        n += row != 0
    return n


@inner
def _best_stretch(terms: Floats, totals: Floats) -> float:
    """The highest Σ/√length of an opening, a closing or an inner stretch, less a handicap.

    Good mail has stretches that look like spam by chance. So a stretch counts as no shorter than a
    fifth of the usual spam, and the handicap grows with that length, and for an inner stretch.
    """
    n, f = len(terms), totals[FADE]
    usual = (f * totals[TOKENS + SPAM] + 1) / (f * totals[MESSAGES + SPAM] + 1)
    least = max(usual / 5, 16.0)
    opening = closing = square = 0.0
    for i in range(n - _LEAST_PADDING):
        opening, closing = opening + terms[i], closing + terms[n - 1 - i]
        square = max(square, max(opening, closing, 0.0) ** 2 / max(i + 1.0, least))
    total, start, inner, length = 0.0, 0, 0.0, n
    for i in range(n):
        if total <= 0:
            total, start = 0.0, i
        total += terms[i]
        if total > inner:
            inner, length = total, i + 1 - start
    inner = inner / math.sqrt(max(length, least)) if length <= n - _LEAST_PADDING else 0.0
    return max(math.sqrt(square), inner - 2) - 3.1 - 0.8 * math.log(max(usual, 16.0) / 100)


@inner
def _ceiling(rows: Index, sums: Floats, totals: Floats) -> float:
    """The most log-odds that a message may have.

    With no ham to compare, every known word looks like spam. So until the model holds ten ham, or
    one for every ten spam, a message must be made mostly of tokens that were seen in spam: the
    shorter it is, and the more spam is known, the larger the share.
    """
    ham, spam = totals[FADE] * totals[MESSAGES + HAM], totals[FADE] * totals[MESSAGES + SPAM]
    enough = min(spam / 10, 10.0)
    if ham >= enough:
        return math.inf
    lack, seen = 1 - ham / enough, 0
    for row in rows:
        seen += sums[row, SPAM] > 0
    needed = min(0.75 + 1 / math.sqrt(len(rows)), 0.97) * spam**2 / (spam**2 + 40)
    return float(2 * (seen / len(rows) / lack - needed))


@inner
def _voted(z: float, copy: np.uint64, decisive: float, table: Arrays, f: float) -> float:
    """The log-odds z, moved at least as far as the labels on copies say, if those are decisive."""
    row, sums = row_of(table, copy), table[SUMS]
    if not row:
        return z
    vote = _TRUSTED_ODDS * min(max(f * sums[row, U], -1.0), 1.0)
    if abs(vote) < decisive:
        vote = math.log((f * sums[row, SPAM] + 0.5) / (f * sums[row, HAM] + 0.5))
    return max(z, vote) if vote > decisive else min(z, vote) if vote < -decisive else z


@inner
def _for_tenant(z: float, message: Message, table: Arrays, totals: Floats) -> float:
    """The shared log-odds z, corrected by tokens that only this tenant's lessons have."""
    tenant, sums, f = tenant_of(message), table[SUMS], totals[FADE]
    words = facts = 0.0
    for token in message.tokens:
        row = row_of(table, fold(tenant, token))
        words += _term(0.0, 0.0, sums[row, U], sums[row, H], f)
    for fact in message.facts[1:]:
        facts += fact_term(fold(tenant, fact), table, totals) if fact else 0.0
    z += _OWN_WORD * words / math.sqrt(message.size) + _OWN_FACT * facts
    return _voted(z, fold(tenant, message.copy), _OWN_COPIES_DECIDE, table, f)


@lean
def score(message: Message, table: Arrays, totals: Floats, rows: Index, terms: Floats) -> Score:
    """It leaves the tokens' `rows` for `add`, and their `terms` for an explanation."""
    locate(table, message.tokens, rows)
    n, size, sums, f = len(message.tokens), message.size, table[SUMS], totals[FADE]
    a, scales, b, q = _gain(totals), _scales(totals), bias(totals), 1 / math.sqrt(size)
    u, r, h = terms[:n], terms[n : 2 * n], terms[2 * n :]
    for i, row in enumerate(rows[:n]):  # gathered first, so that the arithmetic is vectorised
        r[i], u[i], h[i] = _odds(sums, row, scales), sums[row, U], sums[row, H]
    for i in range(n):
        r[i] = plain_log(r[i])
        u[i] = _term(a, r[i], u[i], h[i], f)
    for i in range(size, n):
        r[i], u[i] = _PATTERN * r[i], _PATTERN * u[i]
    evidence = total = facts = 0.0
    for i in range(n):
        evidence, total = evidence + r[i], total + u[i]
    words = text = b + q * total
    if size > _LEAST_PADDING and _n_known(rows[:size]) > _LEAST_PADDING:
        stretch = b + _best_stretch(u[:size], totals)
        text = max(words, min(stretch, 4 * stretch))  # one that falls short hardly counts
    for fact in message.facts[1:]:
        facts += fact_term(fact, table, totals) if fact else 0.0
    cautious = min(text + facts, _ceiling(rows[:size], sums, totals))
    shared = _voted(cautious, message.copy, _COPIES_DECIDE, table, f)
    own = _for_tenant(shared, message, table, totals) if tenant_of(message) else shared
    caution, copies = cautious - (text + facts), shared - cautious
    return Score(words, text - words, facts, caution, copies, own - shared, q * evidence)


@inlined
def scored(message: Message, table: Arrays, totals: Floats) -> tuple[float, Score]:
    """A message's log-odds, and their parts."""
    rows, terms = scratch(len(message.tokens))
    parts = score(message, table, totals, rows, terms)
    return log_odds(parts), parts


@kernel
def predict_one(text: bytes, table: Arrays, totals: Floats) -> float:
    """P(spam), or −1 if the model holds no lesson or the text has letters to rejoin."""
    message, spaced = read(text)
    if spaced or not totals[LESSONS]:
        return -1.0
    return sigmoid(scored(message, table, totals)[0])
