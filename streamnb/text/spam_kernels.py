"""The spam filter's arithmetic: naive Bayes counts plus a correction learned from its errors.

    log-odds = b + q·Σ (a·r + (1 + |r|/2)·U/√(H + 0.01))      over a message's n tokens, q = 1/√n

`r` is a token's naive Bayes evidence. The correction `U/√H`, the bias `b` and the gain `a` are
AdaGrad steps in closed form, so each is a function of plain sums, and lessons commute.
One record and a batch run through the same `score` and `add`.
"""

import math

from streamnb.core.kernel import Floats, Hashes, Ints, kernel
from streamnb.core.sums import plus
from streamnb.core.token_table import CAP, SALT, SIZE, find, has_room, remove
from streamnb.text.tokens import hashes

# A token's row: its count in each class, Σ e·q and Σ (e·q)², where e = y − p is a lesson's error.
ROW = HAM, SPAM, U, H = range(4)

# The model's totals. Those in pairs are indexed by class, as in `totals[MESSAGES + y]`.
# The last two are not weights: the number of lessons, and the factor that sums are read with.
MESSAGES, TOKENS, E, E2, ES, ES2, LESSONS, FADE = 0, 2, 4, 5, 6, 7, 8, 9

UNLABELLED = -1


@kernel
def bias(totals: Floats) -> float:
    """b = 0.5·Σe/√(Σe² + 0.1), but at most 0: it takes evidence to call a message spam."""
    f = totals[FADE]
    return min(float(0.5 * f * totals[E] / math.sqrt(f * totals[E2] + 0.1)), 0.0)


@kernel
def score(
    tokens: Hashes, keys: Hashes, sums: Floats, meta: Ints, totals: Floats
) -> tuple[float, float]:
    """A message's log-odds, and its naive Bayes evidence s = q·Σr.

    With π = (spam tokens + 1)/(all tokens + 2), r = log((spam + π)/(ham + 1 − π)) − logit(π),
    which is log((spam/π + 1)/(ham/(1 − π) + 1)). The gain is a = 0.3 + 0.1·Σes/√(Σ(es)² + 1).
    """
    f = totals[FADE]
    ham, spam = f * totals[TOKENS + HAM] + 1, f * totals[TOKENS + SPAM] + 1
    per_ham, per_spam = f * (ham + spam) / ham, f * (ham + spam) / spam
    evidence = correction = 0.0
    for token in tokens:
        slot = find(keys, meta[SALT], token)
        if keys[slot] != 0:
            r = math.log((sums[slot, SPAM] * per_spam + 1) / (sums[slot, HAM] * per_ham + 1))
            evidence += r
            correction += (1 + abs(r) / 2) * f * sums[slot, U] / math.sqrt(f * sums[slot, H] + 0.01)
    q = 1 / math.sqrt(len(tokens))
    a = 0.3 + 0.1 * f * totals[ES] / math.sqrt(f * totals[ES2] + 1)
    return bias(totals) + q * (a * evidence + correction), q * evidence


@kernel
def sigmoid(z: float) -> float:
    return 1 / (1 + math.exp(-z))


@kernel
def _add_totals(n: int, y: int, w: float, e: float, s: float, totals: Floats) -> None:
    totals[MESSAGES + y] = plus(totals[MESSAGES + y], w)
    totals[TOKENS + y] = plus(totals[TOKENS + y], w * n)
    totals[E] += w * e
    totals[E2] = plus(totals[E2], w * e**2)
    totals[ES] += w * e * s
    totals[ES2] = plus(totals[ES2], w * (e * s) ** 2)
    totals[LESSONS] += 1 if w > 0 else -1


@kernel
def add(
    tokens: Hashes, y: int, w: float, e: float, s: float,
    keys: Hashes, sums: Floats, meta: Ints, totals: Floats,
) -> None:  # fmt: skip
    """Apply a lesson of weight w > 0. The table must have room for its tokens."""
    eq = e / math.sqrt(len(tokens))
    for token in tokens:
        slot = find(keys, meta[SALT], token)
        if keys[slot] == 0:
            keys[slot] = token
            meta[SIZE] += 1
        sums[slot, y] += w
        sums[slot, U] += w * eq
        sums[slot, H] += w * eq**2
    _add_totals(len(tokens), y, w, e, s, totals)


@kernel
def subtract(
    tokens: Hashes, y: int, w: float, e: float, s: float,
    keys: Hashes, sums: Floats, meta: Ints, totals: Floats,
) -> None:  # fmt: skip
    """The mirror image of `add`. Only the signed sums may go below zero."""
    eq = e / math.sqrt(len(tokens))
    for token in tokens:
        slot = find(keys, meta[SALT], token)
        if sums[slot, y] > 0:
            sums[slot, y] = plus(sums[slot, y], -w)
            sums[slot, U] -= w * eq
            sums[slot, H] = max(sums[slot, H] - w * eq**2, 0.0)
            if sums[slot, HAM] + sums[slot, SPAM] == 0:
                remove(keys, sums, meta, slot)
    _add_totals(len(tokens), y, -w, e, s, totals)
    if totals[MESSAGES + y] == 0:
        totals[TOKENS + y] = 0.0
    if totals[LESSONS] == 0:
        totals[:LESSONS] = 0.0


@kernel
def predict_one(data: bytes, keys: Hashes, sums: Floats, meta: Ints, totals: Floats) -> float:
    return sigmoid(score(hashes(data), keys, sums, meta, totals)[0])


@kernel
def learn_one(
    data: bytes, y: int, w: float, keys: Hashes, sums: Floats, meta: Ints, totals: Floats
) -> bool:
    """Learn a message, unless the table might have to grow or evict. Returns whether it did."""
    tokens = hashes(data)
    if not has_room(keys, meta, len(tokens)) or meta[SIZE] + len(tokens) > meta[CAP]:
        return False
    z, s = score(tokens, keys, sums, meta, totals)
    add(tokens, y, w, y - sigmoid(z), s, keys, sums, meta, totals)
    return True


@kernel
def study(
    first: int, tokens: Hashes, bounds: Ints, ys: Ints, scores: Floats,
    keys: Hashes, sums: Floats, meta: Ints, totals: Floats,
) -> int:  # fmt: skip
    """Score and learn the messages from `first` on, and write each one's p and s to `scores`.

    Returns the index where it stopped: early, if the table must grow or evict.
    """
    for i in range(first, len(ys)):
        message = tokens[bounds[i] : bounds[i + 1]]
        if not has_room(keys, meta, 0 if ys[i] == UNLABELLED else len(message)):
            return i
        z, s = score(message, keys, sums, meta, totals)
        p = sigmoid(z)
        scores[i, 0], scores[i, 1] = p, s
        if ys[i] != UNLABELLED:
            add(message, ys[i], 1.0, ys[i] - p, s, keys, sums, meta, totals)
    return len(ys)
