"""Where each number is: in a cell's row, in a lesson's notes, and in the kernels' arguments."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.features.cells import CELL
from streamnb.models.adaptive.scales import N_SCALES
from streamnb.stats.token_table import Arrays, Index
from streamnb.utils.kernel import Floats, Hashes, Ints, inlined, kernel, lean

# A cell's row: how many lessons hold it, how many recent ones, and for a feature's own cell its
# recent merit. Three planes follow: each class's weight N, and for each class and scale U and H.
HELD, RECENT, MERIT, PLANES = range(4)
PER_CLASS = 1 + 2 * N_SCALES

# A lesson's notes: each scale's log-likelihood and slope, a place for each feature, and then each
# class's error on each scale.
LIKELIHOODS, SLOPES, PLACES = 0, N_SCALES, 2 * N_SCALES
RANK, SCORE, ERA, IS_PARTNER, GAIN, PLACE = range(6)
DISCRETE, NEW = -1.0, -2.0  # as the rank: the value stands for itself, and it was known or was not

# The kinds of cell. One of a single value, a pair or a triple is numbered by its size.
BIAS, SINGLE, PAIR, TRIPLE, LINEAR, N_KINDS = range(6)
MOST_JOINT_CELLS = 120

Singles = NDArray[np.float32]

Sums = tuple[Arrays, Arrays, Floats, Floats, Ints]
"""A model as kernels take it: the cells, the samples, the mixer's sums, the clock, and the slots.

A class has a slot in the rows from the first lesson that mentions it, which may be before it is a
class of this model. The slots' array has each class's slot by column, and each slot's lessons.
"""
SLOT, MENTIONS = range(2)


class Scratch(NamedTuple):
    """One record on its way through the kernels."""

    notes: Singles
    features: Ints  # by feature: where its words start, and which cell is its own
    keys: Hashes  # these four are by cell
    rows: Index
    members: Ints  # its kind, and which features it is about
    amounts: Floats  # a standard score for a linear cell, and else 1
    partners: Ints
    parts: Hashes
    by_scale: Floats  # the rows below
    by_slot: Floats  # the rows below; a column for each slot and scale


GAINS, WEIGHTS = range(2)
FADES, EVIDENCE, ERRORS, SQUARES, BY_KIND = range(5)


@inlined
def planes(sums: Floats) -> tuple[int, int]:
    """Where U and H start."""
    room = (sums.shape[1] - PLANES) // PER_CLASS
    return PLANES + room, PLANES + room + room * N_SCALES


@inlined
def errors_at(n_features: int) -> int:
    return PLACES + PLACE * n_features


@lean
def most_cells(n_features: int) -> int:
    return 1 + 3 * n_features + MOST_JOINT_CELLS


@kernel
def scratch(n_words: int, n_slots: int) -> Scratch:
    n = n_words // CELL
    cells = most_cells(n)
    return Scratch(
        np.empty(errors_at(n) + N_SCALES * n_slots, np.float32),
        np.empty((n, 2), np.int64),
        np.empty(cells, np.uint64),
        np.empty(2 * cells, np.uint32),
        np.empty((cells, 4), np.int64),
        np.empty(cells),
        np.empty(n, np.int64),
        np.empty(n, np.uint64),
        np.empty((2, N_SCALES)),
        np.empty((BY_KIND + N_KINDS, N_SCALES * n_slots)),
    )
