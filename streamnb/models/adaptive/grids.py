"""From a record to its cells. Model files hold the cells' keys: a change needs a new `VERSION`.

A number is first placed: it gets its rank in its feature's sample, and its standard score. Its cells
are then bins of that rank. A lesson notes the places, so it finds the same cells at any later time.
"""

import math

import numpy as np

from streamnb.features.cells import CELL, NAME, VALUE, cell_at
from streamnb.features.hashing import fold, seed
from streamnb.models.adaptive import layout as at
from streamnb.models.adaptive.layout import PLACE, PLACES, RANK, Scratch, Sums
from streamnb.stats import samples
from streamnb.stats.token_table import SUMS, locate, row_of
from streamnb.utils.kernel import Hashes, inlined, lean
from streamnb.utils.packed import ABSENT, INTEGER, REAL

VERSION = "grids-1"

MOST_SCORE = 4.0

_FEW = 16  # a feature with no more distinct numbers than this is taken for categories
_COARSE, _FINE = 5, 30
_MOST_PARTNERS = 16  # their pairs are `MOST_JOINT_CELLS`

# Each grid crosses every two or three partners, with this many bins for a number. Pairs always get
# the first, and the others are taken in turn while the cells fit the budget. Categories look the
# same on every grid, so only the first of each size has cells without a number.
_SIZES = 2, 2, 3, 2, 2, 2, 3, 2, 2, 2
_BINS = 4, 7, 3, 11, 5, 16, 5, 9, 23, 13
_FIRST_OF_SIZE = 0, 2
_BUDGET = 85


@inlined
def is_number(kind: int) -> bool:
    return INTEGER <= kind <= REAL


@inlined
def is_wide(n_features: int) -> bool:
    """Whether only the features of most merit can be partners."""
    return n_features > _MOST_PARTNERS


@lean
def find_features(record: Hashes, s: Scratch) -> int:
    """Returns how many are not missing."""
    n = 0
    for word in range(0, len(record), CELL):
        s.features[n, 0] = word
        n += cell_at(record, word)[1] != ABSENT
    return n


@lean
def place(sums: Sums, record: Hashes, n: int, s: Scratch) -> None:
    """Note where each feature stands now, and whether it is a partner."""
    cells, sampled, known = sums[0], sums[1], 0
    for i in range(n):
        name, kind, value, x = cell_at(record, s.features[i, 0])
        rank, score, era = at.NEW, 0.0, 0.0
        if not is_number(kind):
            rank = at.DISCRETE if row_of(cells, value) else at.NEW
        else:
            row = sampled[SUMS][row_of(sampled, name)]
            if row[samples.LIVE]:
                rank, is_held = samples.rank_of(row, x)
                rank = at.DISCRETE if is_held and row[samples.DISTINCT] <= _FEW else rank
                score = (
                    (x - row[samples.MEAN]) / row[samples.SPREAD] if row[samples.SPREAD] else 0.0
                )
                era = samples.era_of(row)
        noted = s.notes[PLACES + PLACE * i :]
        noted[RANK], noted[at.SCORE] = rank, max(min(score, MOST_SCORE), -MOST_SCORE)
        noted[at.ERA], noted[at.IS_PARTNER], noted[at.GAIN] = era, rank != at.NEW, 0.0
        known += rank != at.NEW
    if is_wide(known):
        _choose_partners(sums, record, n, s)


@lean
def _choose_partners(sums: Sums, record: Hashes, n: int, s: Scratch) -> None:
    """Those of most merit, kept sorted by insertion. Ties go by the names' keys."""
    cells, merits, best, held = sums[0], s.amounts, s.partners, 0
    for i in range(n):
        if s.notes[PLACES + PLACE * i + at.IS_PARTNER]:
            s.notes[PLACES + PLACE * i + at.IS_PARTNER] = 0
            s.parts[i] = record[s.features[i, 0] + NAME]
            merits[i], k = cells[SUMS][row_of(cells, s.parts[i]), at.MERIT], held
            while k and (merits[best[k - 1]], s.parts[best[k - 1]]) < (merits[i], s.parts[i]):
                best[k], k = best[k - 1], k - 1
            best[k], held = i, min(held + 1, _MOST_PARTNERS)
    for i in best[:held]:
        s.notes[PLACES + PLACE * i + at.IS_PARTNER] = 1


@inlined
def _fine_bin(rank: float) -> int:
    """They narrow towards both tails. The outer two take what is outside a full sample."""
    half = math.sqrt(min(rank, 1 - rank) / 2)
    return int(_FINE * (half if rank < 0.5 else 1 - half))


@inlined
def is_outside(rank: float) -> bool:
    return _fine_bin(rank) == 0 or _fine_bin(rank) >= _FINE - 1


@inlined
def _put(s: Scratch, m: int, key: np.uint64, kind: int, i: int, j: int, k: int) -> int:
    s.keys[m], s.amounts[m] = key, 1.0
    s.members[m, 0], s.members[m, 1], s.members[m, 2], s.members[m, 3] = kind, i, j, k
    return m + 1


@lean
def find_cells(sums: Sums, record: Hashes, n: int, s: Scratch) -> int:
    """For a record that is placed. Returns how many there are.

    A feature's own cell is linear. Its value or coarse bin follows that, and then any fine bin.
    """
    m, n_partners, n_discrete = _put(s, 0, seed(at.BIAS), at.BIAS, 0, 0, 0), 0, 0
    for i in range(n):
        word, noted = s.features[i, 0], s.notes[PLACES + PLACE * i :]
        name, rank = record[word + NAME], np.float64(noted[RANK])
        s.features[i, 1], m = m, _put(s, m, name, at.LINEAR, i, i, i)
        s.amounts[m - 1] = noted[at.SCORE]
        if rank < 0:
            m = _put(s, m, record[word + VALUE], at.SINGLE, i, i, i)
        else:
            m = _put(s, m, fold(name, int(rank * _COARSE)), at.SINGLE, i, i, i)
            m = _put(s, m, fold(name, _COARSE + 1 + _fine_bin(rank)), at.SINGLE, i, i, i)
        if noted[at.IS_PARTNER] and n_partners < _MOST_PARTNERS:
            s.partners[n_partners] = i
            n_partners, n_discrete = n_partners + 1, n_discrete + (rank < 0)
    end = m + _BUDGET
    for grid in range(len(_SIZES)):
        skipped = 0 if grid in _FIRST_OF_SIZE else n_discrete
        more = _choose(n_partners, _SIZES[grid]) - _choose(skipped, _SIZES[grid])
        if more and (grid == 0 or m + more <= end):
            m = _cross(record, n_partners, grid, m, s)
    locate(sums[0], s.keys[:m], s.rows)
    return m


@inlined
def _choose(n: int, size: int) -> int:
    return n * (n - 1) // 2 if size == 2 else n * (n - 1) * (n - 2) // 6


@lean
def _cross(record: Hashes, n: int, grid: int, m: int, s: Scratch) -> int:
    """One grid's cells. A key is made from a sum, so the features' order does not matter."""
    partners, parts, salt, wanted = s.partners, s.parts, seed(at.N_KINDS + grid), 0
    for a in range(n):
        word, rank = s.features[partners[a], 0], s.notes[PLACES + PLACE * partners[a] + RANK]
        binned = fold(record[word + NAME], int(np.float64(rank) * _BINS[grid]))
        parts[a] = record[word + VALUE] if rank < 0 else binned
        wanted |= (rank >= 0 or grid in _FIRST_OF_SIZE) << a
    for a in range(n):
        for b in range(a):
            i, j, both = partners[a], partners[b], parts[a] + parts[b]
            is_wanted = (wanted >> a | wanted >> b) & 1
            if _SIZES[grid] == 2 and is_wanted:
                m = _put(s, m, fold(salt, both), at.PAIR, i, j, j)
            for c in range(b if _SIZES[grid] == 3 else 0):
                if is_wanted or wanted >> c & 1:
                    m = _put(s, m, fold(salt, both + parts[c]), at.TRIPLE, i, j, partners[c])
    return m
