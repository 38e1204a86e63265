"""BDeu and BIC of a family, and of every family that has one parent more or fewer, in one pass.

BDeu is Σ log(Γ(a + count)/Γ(a)) − Σ log(Γ(ka + total)/Γ(ka)), with a = ess/entries and k states.
BIC is Σ count·log(count) − Σ total·log(total) − log(n)/2 for each free entry.

State 0 is never tallied, but found by subtraction. So it is fastest if that is the commonest.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.utils.kernel import Floats, Ints, inlined, inner, lean

Codes = NDArray[np.int16]  # each variable's states, as a row with a column for each record
Places = NDArray[np.uint32]  # unsigned, since a kernel tests a signed index for being negative

MAX_TABLE = 100_000  # entries

_MEMO = 1 << 15
_TALLY, _ROW, _REST = range(3)


class Sample(NamedTuple):
    """The distinct records, and room to count them. A tally has a place for each state of all."""

    data: Codes
    weights: Places
    widths: Ints
    firsts: Places  # each variable's first place in a tally
    places: Places  # of each record's states other than 0, record after record
    bounds: Places
    totals: Ints  # the tally of all records
    n: int
    ess: float  # 0 means BIC
    cells: Places
    order: Places
    tables: Ints
    tallies: Ints
    memo_keys: Ints
    memo: Floats


def sample(data: Codes, widths: Ints, ess: float) -> Sample:
    rows = np.ascontiguousarray(data.T)
    whole = rows.view(f"V{rows.strides[0] if len(rows) > 1 else rows.nbytes}").ravel()
    _, kept, weights = np.unique(whole, return_index=True, return_counts=True)
    lengths = np.count_nonzero(rows[kept], axis=1)
    by_length = lengths.argsort(kind="stable")  # so that the processor foresees each loop's end
    rows, weights, lengths = rows[kept[by_length]], weights[by_length], lengths[by_length]
    firsts = np.append(0, np.cumsum(widths)).astype(np.uint32)
    places = (rows + firsts[:-1])[rows > 0].astype(np.uint32)
    totals = np.bincount(places, np.repeat(weights, lengths), firsts[-1]).astype(np.int64)
    return Sample(
        np.ascontiguousarray(rows.T), weights.astype(np.uint32), widths, firsts, places,
        np.append(0, np.cumsum(lengths)).astype(np.uint32), totals, data.shape[1], float(ess),
        np.zeros(len(rows), np.uint32), np.zeros(len(rows), np.uint32),
        np.zeros((3, MAX_TABLE + 1), np.int64), np.zeros((3, firsts[-1]), np.int64),
        np.zeros(_MEMO, np.int64), np.zeros(_MEMO),
    )  # fmt: skip


@lean
def toggled(s: Sample, family: Ints, may_grow: bool, scores: Floats) -> int:
    """The family's score with each variable added or removed; at the child, the score as it is.

    The child comes last in `family`, whose table has at most `MAX_TABLE` entries. What may not be
    added scores −∞. Returns a measure of the work that it took.
    """
    counts, ends, fewer, cells = s.tables[0], s.tables[1], s.tables[2], s.cells
    size, k = 1, s.widths[family[-1]]
    cells[:] = 0
    for member in family:
        column, width = s.data[member], np.uint32(s.widths[member])
        size *= s.widths[member]
        for i in range(len(cells)):
            cells[i] = cells[i] * width + np.uint32(column[i])
    counts[:size] = ends[: size + 1] = 0
    for i in range(len(cells)):
        counts[cells[i]] += s.weights[i]
        ends[cells[i]] += 1
    scores[:] = -math.inf
    work = len(cells) * 4 + (_grown(s, size, k, scores) if may_grow else 0)
    stride = size
    for member in family[:-1]:
        span, stride = stride, stride // s.widths[member]
        fewer[:size] = 0
        for cell in range(size):
            fewer[cell // span * stride + cell % stride] += counts[cell]
        scores[member] = _score(s, fewer, size // s.widths[member], k)
    scores[family[-1]] = _score(s, counts, size, k)
    return work


@inner
def _grown(s: Sample, size: int, k: int, scores: Floats) -> int:
    """Tally all variables among the records of each cell in turn. Cell 0 is what is left."""
    counts, starts, places, bounds = s.tables[0], s.tables[1], s.places, s.bounds
    tally, row, rest = s.tallies[_TALLY], s.tallies[_ROW], s.tallies[_REST]
    for cell in range(size):
        starts[cell + 1] += starts[cell]
    for i in range(len(s.cells) - 1, -1, -1):
        starts[s.cells[i]] -= 1
        s.order[starts[s.cells[i]]] = i
    for other, width in enumerate(s.widths):
        if size * width <= MAX_TABLE:
            scores[other] = _penalty(s, size * width, k)
    for place in range(len(rest)):
        rest[place] = s.totals[place]
    total = work = 0
    for cell in range(size - 1, -1, -1):
        if counts[cell]:
            for record in s.order[starts[cell] : starts[cell + 1] if cell else 0]:
                weight, first, end = s.weights[record], bounds[record], bounds[record + 1]
                work += end - first
                for at in range(first, end):
                    tally[places[at]] += weight
            found = tally if cell else rest
            _add_terms(s, found, counts[cell], size, 1.0, scores)
            for place in range(len(row)):
                row[place] += found[place]
                rest[place] -= found[place]
                tally[place] = 0
            total, work = total + counts[cell], work + 4 * len(row)
        if total and cell % k == 0:
            _add_terms(s, row, total, size // k, -1.0, scores)
            row[:] = total = 0
    return work


@inner
def _add_terms(s: Sample, tally: Ints, total: int, size: int, sign: float, scores: Floats) -> None:
    keys, memo, ess, firsts, widths = s.memo_keys, s.memo, s.ess, s.firsts, s.widths
    for other in range(len(widths)):
        terms, left, entries = 0.0, total, size * widths[other]
        for place in range(np.uint32(firsts[other] + 1), firsts[other + 1]):
            terms += _term(keys, memo, ess, tally[place], entries)
            left -= tally[place]
        scores[other] += sign * (terms + _term(keys, memo, ess, left, entries))


@inner
def _score(s: Sample, counts: Ints, size: int, k: int) -> float:
    score = _penalty(s, size, k)
    for start in range(0, size, k):
        total = 0
        for count in counts[start : start + k]:
            score += _term(s.memo_keys, s.memo, s.ess, count, size)
            total += count
        score -= _term(s.memo_keys, s.memo, s.ess, total, size // k)
    return score


@inlined
def _penalty(s: Sample, size: int, k: int) -> float:
    return 0.0 if s.ess else -math.log(s.n) / 2 * (size - size // k)


@inlined
def _term(keys: Ints, memo: Floats, ess: float, count: int, size: int) -> float:
    """One count's part of the sum, among `size` of them. Most have come up before."""
    key, slot = size << 32 | count, np.uint32((size * 7919 + count) & (_MEMO - 1))
    if keys[slot] != key:
        keys[slot], memo[slot] = key, _new_term(count, ess / size)
    return float(memo[slot])


@inner
def _new_term(count: int, a: float) -> float:
    return math.lgamma(a + count) - math.lgamma(a) if a else count * math.log(max(count, 1))
