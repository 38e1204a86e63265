"""Where each number is: in a cell's row, in a lesson's notes, and in the kernels' arguments."""

from typing import Final, NamedTuple

import numpy as np

from streamnb.models.adaptive.scales import N_SCALES
from streamnb.stats.token_table import Arrays, Index
from streamnb.utils.kernel import Floats, Hashes, Ints, inlined, inner, jitable

# A cell's row: how many lessons hold it, how many recent ones, and in a feature's own cell its
# recent merit. From `SLOTS` on, each class has its weight N, and a quad each of U and H.
HELD, RECENT, MERIT, SLOTS = range(4)
N, U, H, PER_SLOT = 0, 1, 1 + N_SCALES, 1 + 2 * N_SCALES

# A lesson's notes: each scale's log-likelihood, slope and doubt; the lesson's influence; a place
# for each feature; and then each class's error on each scale.
LIKELIHOODS, SLOPES, DOUBTS, INFLUENCE = range(0, 4 * N_SCALES, N_SCALES)
PLACES = INFLUENCE + 1
RANK, SCORE, ERA, ROLE, GAIN, PLACE = range(6)
DISCRETE, NEW = -1.0, -2.0  # as the rank: the value stands for itself, and it was known or was not
ALONE, PARTNER, LEADER = range(3)  # as the role

# The kinds of cell, and how many features each is about. A record's first cell is the bias, and
# then each feature has a linear one. A stray category or bin is that of a feature that is `ALONE`.
BIAS, LINEAR, STRAY_CATEGORY, STRAY_BIN, CATEGORY, BIN, PAIR, TRIPLE, N_KINDS = range(9)
SIZES = 0, 1, 1, 1, 1, 1, 2, 3

# Only so many features, those of most merit, are partners in pairs. The best of them are leaders,
# which get finer pairs and triples where there is no budget for those of all partners.
MOST_PARTNERS, MOST_LEADERS = 16, 4
BUDGET, LEADERS_BUDGET = 85, 20  # in cells

Sums = tuple[Arrays, Arrays, Floats, Floats, Ints, Floats]
"""A model as kernels take it: cells, samples, the mixer's sums, the clock, slots and classes.

A class has a slot in the rows from the first lesson that mentions it, which may be before it is a
class of this model. The slots' array has each class's slot by column, and each slot's lessons.
"""
CELLS: Final = 0
SAMPLES: Final = 1
MIXER: Final = 2
CLOCK: Final = 3
ROSTER: Final = 4
CLASSES: Final = 5

SLOT, MENTIONS = range(2)


class Scratch(NamedTuple):
    """One record on its way through the kernels."""

    notes: Floats
    words: Ints  # by feature: where it starts in the record
    singles: Ints  # by feature: its first category or bin among the cells. One more has their end
    partners: Ints
    parts: Hashes  # what each partner adds to a key
    merits: Floats  # by feature
    keys: Hashes  # these three are by cell
    rows: Index
    about: Hashes  # as `describe` gives it
    rates: Floats  # a quad for each kind of cell
    by_class: Floats  # a row for each


# A class's row: its prior, and for each scale its probability and its evidence.
PRIOR, CHANCES, EVIDENCE, _PER_CLASS = 0, 1, 1 + N_SCALES, 1 + 2 * N_SCALES


@inlined
def describe(kind: int, i: int, j: int, k: int) -> np.uint64:
    """A cell's kind and its features, in one word."""
    return np.uint64(kind | i << 3 | j << 23 | k << 43)


@inlined
def kind_of(about: np.uint64) -> int:
    return int(np.int64(about) & 7)


@inlined
def member(about: np.uint64, k: int) -> int:
    return int(np.int64(about) >> (3 + 20 * k) & (2**20 - 1))


@jitable
def most_cells(n_features: int) -> int:
    pairs = MOST_PARTNERS * (MOST_PARTNERS - 1) // 2
    return 1 + 3 * n_features + pairs + MOST_LEADERS + LEADERS_BUDGET


@jitable
def errors_at(n_features: int) -> int:
    return PLACES + PLACE * n_features


@jitable
def n_notes(n_features: int, n_slots: int) -> int:
    return errors_at(n_features) + N_SCALES * n_slots


Space = tuple[Floats, Floats, int]
"""Each class's score; the memory for a `Scratch`; and the most features that it takes.

Each array that passes to a kernel takes about as long as a cell takes to score.
"""


def space(n_features: int, n_slots: int) -> Space:
    size = n_notes(n_features, n_slots) + 5 * n_features + 3 * most_cells(n_features)
    return np.zeros(n_slots), np.zeros(size + N_SCALES * N_KINDS + _PER_CLASS * n_slots), n_features


@inner
def scratch_in(space: Space) -> Scratch:
    k, memory, n = len(space[0]), space[1], space[2]
    ints, keys, m = memory.view(np.int64), memory.view(np.uint64), most_cells(n)
    cells, rates, classes = 5 * n, 5 * n + 3 * m, 5 * n + 3 * m + N_SCALES * N_KINDS
    return Scratch(
        memory[classes + _PER_CLASS * k :],
        ints[:n], ints[n : 2 * n], ints[2 * n : 3 * n], keys[3 * n : 4 * n], memory[4 * n : cells],
        keys[cells : cells + m],
        keys[cells + m : cells + 2 * m].view(np.uint32),
        keys[cells + 2 * m : rates],
        memory[rates:classes],
        memory[classes : classes + _PER_CLASS * k].reshape(k, _PER_CLASS),
    )  # fmt: skip
