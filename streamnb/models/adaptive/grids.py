"""From a record to its cells. Model files hold the cells' keys: a change needs a new `VERSION`.

A number is first placed: it gets its rank in its feature's sample, and its standard score. Its
cells are then bins of that rank. A lesson notes the places, so it always finds the same cells.
"""

import math

import numpy as np

from streamnb.features.cells import CELL, KIND, NAME, VALUE, cell_at
from streamnb.features.hashing import fold, seed
from streamnb.models.adaptive import layout as at
from streamnb.models.adaptive.layout import (
    ALONE,
    LEADER,
    PARTNER,
    PLACE,
    PLACES,
    RANK,
    ROLE,
    Scratch,
)
from streamnb.stats import samples
from streamnb.stats.token_table import SUMS, Arrays, locate, row_of
from streamnb.utils.kernel import Hashes, Ints, inlined, inner
from streamnb.utils.packed import ABSENT, INTEGER, REAL

VERSION = "grids-1"

MOST_SCORE = 4.0

_FEW = 16  # a feature with no more distinct numbers than this is taken for categories
_COARSE, _FINE, _FINEST = 5, 30, 128  # bins of a number, and the last only of a leader

# A grid crosses every two or three features, with this many bins for a number. The first always
# crosses all partners. Each of the others does so if that fits the budget of cells, and else it may
# cross the leaders. Categories look the same on every grid, so only the first of each size has
# cells without a number.
_SIZES = 2, 2, 3, 2, 3, 2, 2, 2, 2, 2
_BINS = 4, 7, 3, 11, 5, 5, 16, 9, 23, 13
_FIRST_OF_SIZE = 0, 2


@inlined
def is_number(kind: int) -> bool:
    return INTEGER <= kind <= REAL


@inner
def find_features(record: Hashes, words: Ints) -> int:
    """Returns how many are not missing."""
    n = 0
    for word in range(0, len(record), CELL):
        words[n] = word
        n += record[word + KIND] != ABSENT
    return n


@inner
def place(cells: Arrays, sampled: Arrays, record: Hashes, n: int, s: Scratch) -> None:
    """Note where each feature stands now, and its role. Ties of merit go by the names' keys."""
    merits, best, held = s.merits, s.partners, 0
    for i in range(n):
        name, kind, value, x = cell_at(record, s.words[i])
        rank, score, era = at.NEW, 0.0, 0.0
        row = sampled[SUMS][row_of(sampled, name) if is_number(kind) else 0]
        if row[samples.LIVE]:
            rank, is_held = samples.rank_of(row, x)
            rank = at.DISCRETE if is_held and row[samples.DISTINCT] <= _FEW else rank
            score = (x - row[samples.MEAN]) / row[samples.SPREAD] if row[samples.SPREAD] else 0.0
            era = samples.era_of(row)
        elif not is_number(kind) and row_of(cells, value):
            rank = at.DISCRETE
        noted = s.notes[PLACES + PLACE * i :]
        noted[RANK], noted[at.ERA], noted[ROLE], noted[at.GAIN] = np.float32(rank), era, ALONE, 0.0
        noted[at.SCORE] = np.float32(max(min(score, MOST_SCORE), -MOST_SCORE))
        if rank != at.NEW:  # it is sorted in among the best
            merits[i], s.parts[i], k = cells[SUMS][row_of(cells, name), at.MERIT], name, held
            while k and (merits[best[k - 1]], s.parts[best[k - 1]]) < (merits[i], name):
                best[k], k = best[k - 1], k - 1
            best[k], held = i, min(held + 1, at.MOST_PARTNERS)
    for k in range(held):
        s.notes[PLACES + PLACE * best[k] + ROLE] = LEADER if k < at.MOST_LEADERS else PARTNER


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
    s.keys[np.uint64(m)], s.about[np.uint64(m)] = key, at.describe(kind, i, j, k)
    return m + 1


@inner
def find_cells(cells: Arrays, record: Hashes, n: int, s: Scratch) -> int:
    """For a record that is placed. Returns how many there are. A number's fine bin comes first."""
    m, leaders = n + _put(s, 0, seed(at.BIAS), at.BIAS, 0, 0, 0), 0
    for i in range(n):
        rank, role = s.notes[PLACES + PLACE * i + RANK], s.notes[PLACES + PLACE * i + ROLE]
        name, s.singles[i] = record[s.words[i] + NAME], m
        _put(s, 1 + i, name, at.LINEAR, i, 0, 0)
        if rank < 0:
            kind = at.STRAY_CATEGORY if role == ALONE else at.CATEGORY
            m = _put(s, m, record[s.words[i] + VALUE], kind, i, 0, 0)
            continue
        kind = at.STRAY_BIN if role == ALONE else at.BIN
        m = _put(s, m, fold(name, _COARSE + 1 + _fine_bin(rank)), kind, i, 0, 0)
        m = _put(s, m, fold(name, int(rank * _COARSE)), kind, i, 0, 0)
        if role == LEADER and leaders < at.MOST_LEADERS:
            key, leaders = fold(name, _COARSE + _FINE + 2 + int(rank * _FINEST)), leaders + 1
            m = _put(s, m, key, kind, i, 0, 0)
    m = _join(record, n, m, s)
    locate(cells, s.keys[:m], s.rows)
    return m


@inner
def _join(record: Hashes, n: int, m: int, s: Scratch) -> int:
    """The cells of every grid that fits. The leaders come first among the partners."""
    partners = discrete = leaders = discrete_leaders = 0
    for role in (LEADER, PARTNER):
        leaders, discrete_leaders = partners, discrete
        for i in range(n):
            if s.notes[PLACES + PLACE * i + ROLE] == role and partners < at.MOST_PARTNERS:
                s.partners[partners], partners = i, partners + 1
                discrete += s.notes[PLACES + PLACE * i + RANK] < 0
    left, left_to_leaders = at.BUDGET, at.LEADERS_BUDGET
    for grid in range(len(_SIZES)):
        of_all, of_leaders = (
            _count(grid, partners, discrete),
            _count(grid, leaders, discrete_leaders),
        )
        crossed = 0
        if grid == 0 or of_all <= left:
            crossed, left = partners, left - of_all
        elif of_leaders <= left_to_leaders:
            crossed, left_to_leaders = leaders, left_to_leaders - of_leaders
        if crossed and of_leaders + of_all:
            m = _cross(record, crossed, grid, m, s)
    return m


@inner
def _count(grid: int, n: int, discrete: int) -> int:
    """The grid's cells for n features, of which some are discrete."""
    d = 0 if grid in _FIRST_OF_SIZE else discrete
    if _SIZES[grid] == 2:
        return (n * (n - 1) - d * (d - 1)) // 2
    return (n * (n - 1) * (n - 2) - d * (d - 1) * (d - 2)) // 6


@inlined
def _cross(record: Hashes, n: int, grid: int, m: int, s: Scratch) -> int:
    """One grid's cells. A key is made from a sum, so the features' order does not matter."""
    partners, parts, salt, wanted = s.partners, s.parts, seed(at.PAIR + grid), 0
    size, bins, is_first = _SIZES[grid], _BINS[grid], grid in _FIRST_OF_SIZE
    for a in range(n):
        word, rank = s.words[partners[a]], s.notes[PLACES + PLACE * partners[a] + RANK]
        binned = fold(record[word + NAME], int(rank * bins))
        parts[a] = record[word + VALUE] if rank < 0 else binned
        wanted |= (rank >= 0 or is_first) << a
    for a in range(n):
        for b in range(a):
            i, j, both = partners[a], partners[b], parts[a] + parts[b]
            is_wanted = (wanted >> a | wanted >> b) & 1
            if size == 2 and is_wanted:
                m = _put(s, m, fold(salt, both), at.PAIR, i, j, 0)
            for c in range(b if size == 3 else 0):
                if is_wanted or wanted >> c & 1:
                    m = _put(s, m, fold(salt, both + parts[c]), at.TRIPLE, i, j, partners[c])
    return m
