"""The spam filter's arithmetic: naive Bayes counts plus a correction learned from its errors.

    log-odds = b + q·Σ (a·r + (1 + |r|/2)·U/√(H + 0.01))      over a message's n tokens, q = 1/√n

`r` is a token's naive Bayes evidence. The correction `U/√H`, the bias `b` and the gain `a` are
AdaGrad steps in closed form, so each is a function of plain sums, and lessons commute.
One record and a batch run through the same `score` and `add`.
"""

import math

import numpy as np

from streamnb.core.kernel import Floats, Hashes, Ints, inlined, kernel, lean
from streamnb.core.sums import plain_log, plus
from streamnb.core.token_table import (
    CAP,
    META,
    SIZE,
    SUMS,
    Arrays,
    Index,
    admit,
    has_room,
    locate,
    prefetch_tokens,
    remove,
)
from streamnb.text.tokens import MAX_TOKENS, hashes

# A token's row: its count in each class, Σ e·q and Σ (e·q)², where e = y − p is a lesson's error.
ROW = HAM, SPAM, U, H = range(4)

# The model's totals. Those in pairs are indexed by class, as in `totals[MESSAGES + y]`.
# The last two are not weights: the number of lessons, and the factor that sums are read with.
MESSAGES, TOKENS, E, E2, ES, ES2, LESSONS, FADE = 0, 2, 4, 5, 6, 7, 8, 9

UNLABELLED = -1


@inlined
def _room(n: int) -> tuple[Index, Floats]:
    """The scratch space that `score` needs for n tokens."""
    return np.empty(2 * n, np.uint32), np.empty(3 * n)


@lean
def bias(totals: Floats) -> float:
    """b = 0.5·Σe/√(Σe² + 0.1), but at most 0: it takes evidence to call a message spam."""
    f = totals[FADE]
    return min(float(0.5 * f * totals[E] / math.sqrt(f * totals[E2] + 0.1)), 0.0)


@lean
def score(
    tokens: Hashes, table: Arrays, totals: Floats, rows: Index, terms: Floats
) -> tuple[float, float]:
    """A message's log-odds, and its naive Bayes evidence s = q·Σr. It leaves its `rows` for `add`.

    With π = (spam tokens + 1)/(all tokens + 2), r = log((spam + π)/(ham + 1 − π)) − logit(π),
    which is log((spam/π + 1)/(ham/(1 − π) + 1)). The gain is a = 0.3 + 0.1·Σes/√(Σ(es)² + 1).
    """
    locate(table, tokens, rows)
    n, sums, f = len(tokens), table[SUMS], totals[FADE]
    ham, spam = f * totals[TOKENS + HAM] + 1, f * totals[TOKENS + SPAM] + 1
    per_ham, per_spam = f * (ham + spam) / ham, f * (ham + spam) / spam
    r, u, h = terms[:n], terms[n : 2 * n], terms[2 * n :]
    for i, row in enumerate(rows[:n]):  # gathered first, so that the arithmetic is vectorised
        r[i] = (sums[row, SPAM] * per_spam + 1) / (sums[row, HAM] * per_ham + 1)
        u[i], h[i] = sums[row, U], sums[row, H]
    for i in range(n):
        r[i] = plain_log(r[i])
        u[i] *= (1 + abs(r[i]) / 2) * f / math.sqrt(f * h[i] + 0.01)
    evidence = correction = 0.0
    for i in range(n):
        evidence, correction = evidence + r[i], correction + u[i]
    q = 1 / math.sqrt(n)
    a = 0.3 + 0.1 * f * totals[ES] / math.sqrt(f * totals[ES2] + 1)
    return bias(totals) + q * (a * evidence + correction), q * evidence


@lean
def sigmoid(z: float) -> float:
    return 1 / (1 + math.exp(-z))


@inlined
def _add_totals(n: int, y: int, w: float, e: float, s: float, totals: Floats) -> None:
    totals[MESSAGES + y] = plus(totals[MESSAGES + y], w)
    totals[TOKENS + y] = plus(totals[TOKENS + y], w * n)
    totals[E] += w * e
    totals[E2] = plus(totals[E2], w * e**2)
    totals[ES] += w * e * s
    totals[ES2] = plus(totals[ES2], w * (e * s) ** 2)
    totals[LESSONS] += 1 if w > 0 else -1


@lean
def add(
    tokens: Hashes, rows: Index, y: int, w: float, e: float, s: float, table: Arrays, totals: Floats
) -> None:
    """Apply a lesson of weight w > 0. The table must have room for its tokens."""
    admit(table, tokens, rows)
    sums, eq = table[SUMS], e / math.sqrt(len(tokens))
    for row in rows[: len(tokens)]:
        sums[row, y] += w
        sums[row, U] += w * eq
        sums[row, H] += w * eq**2
    _add_totals(len(tokens), y, w, e, s, totals)


@kernel
def subtract(
    tokens: Hashes, rows: Index, y: int, w: float, e: float, s: float, table: Arrays, totals: Floats
) -> None:
    """The mirror image of `add`. Only the signed sums may go below zero."""
    sums, eq, gone = table[SUMS], e / math.sqrt(len(rows)), []
    for i, row in enumerate(rows):
        if sums[row, y] > 0:
            sums[row, y] = plus(sums[row, y], -w)
            sums[row, U] -= w * eq
            sums[row, H] = max(sums[row, H] - w * eq**2, 0.0)
            if sums[row, HAM] + sums[row, SPAM] == 0:
                gone.append(tokens[i])
    for token in gone:
        remove(table, token)
    _add_totals(len(rows), y, -w, e, s, totals)
    if totals[MESSAGES + y] == 0:
        totals[TOKENS + y] = 0.0
    if totals[LESSONS] == 0:
        totals[:LESSONS] = 0.0


@kernel
def score_tokens(tokens: Hashes, table: Arrays, totals: Floats) -> tuple[float, float]:
    return score(tokens, table, totals, *_room(len(tokens)))


@kernel
def predict_one(text: bytes, table: Arrays, totals: Floats) -> float:
    """P(spam), or −1 while the model holds no lesson."""
    return sigmoid(score_tokens(hashes(text), table, totals)[0]) if totals[LESSONS] else -1.0


@kernel
def learn_one(text: bytes, y: int, w: float, table: Arrays, totals: Floats) -> bool:
    """Learn a message, unless the table might have to grow or evict. Returns whether it did."""
    tokens, meta = hashes(text), table[META]
    if not has_room(table, len(tokens)) or meta[SIZE] + len(tokens) > meta[CAP]:
        return False
    rows, terms = _room(len(tokens))
    z, s = score(tokens, table, totals, rows, terms)
    add(tokens, rows, y, w, y - sigmoid(z), s, table, totals)
    return True


@kernel
def study(
    first: int,
    tokens: Hashes,
    bounds: Ints,
    ys: Ints,
    scores: Floats,
    table: Arrays,
    totals: Floats,
) -> int:
    """Score and learn the messages from `first` on, and write each one's p and s to `scores`.

    Returns the index where it stopped: early, if the table must grow or evict.
    """
    rows, terms = _room(MAX_TOKENS)
    for i in range(first, len(ys)):
        message = tokens[bounds[i] : bounds[i + 1]]
        if not has_room(table, 0 if ys[i] == UNLABELLED else len(message)):
            return i
        if i + 2 < len(ys):
            soon, later, end = bounds[i + 1 : i + 4]
            prefetch_tokens(table, tokens[soon:later], tokens[later:end])
        z, s = score(message, table, totals, rows, terms)
        p = sigmoid(z)
        scores[i, 0], scores[i, 1] = p, s
        if ys[i] != UNLABELLED:
            add(message, rows, ys[i], 1.0, ys[i] - p, s, table, totals)
    return len(ys)
