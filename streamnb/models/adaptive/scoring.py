"""Each scale's evidence for each class, from a record's cells.

    z = q·Σ cells (a·log(1 + N/prior) + b·f(U/√(H + 1))) + Σ numbers c·x·f(U/√(H + 1))

The first term is counts: N is the cell's weight in that class. The rest is a learned correction. U
sums the errors of the lessons that had the cell, and H their squares, each error times the standard
score x in a linear cell. f(t) = t·(1 + 2|t|) lets the few cells that matter outgrow the many that
do not, and q = cells^−0.6. The rates a, b and c are below; with many numbers, c falls as 1/√n.
"""

import math

import numpy as np

from streamnb.models.adaptive import layout as at
from streamnb.models.adaptive import scales
from streamnb.models.adaptive.layout import (
    CELLS,
    CHANCES,
    CLASSES,
    EVIDENCE,
    PRIOR,
    ROSTER,
    Scratch,
    Sums,
)
from streamnb.models.adaptive.scales import N_SCALES
from streamnb.stats.classes import WEIGHT
from streamnb.stats.sums import times
from streamnb.stats.token_table import SUMS
from streamnb.utils import quads
from streamnb.utils.kernel import Floats, inner
from streamnb.utils.quads import Quad, load, store

# Each has a column for each scale. The long one is plain logistic regression on categories and
# standard scores, which wins where a boundary is straight.
_COUNTS_RATES = np.array([0.45, 0.0, 0.0, 0.0])
_GROWTH = np.array([2.0, 0.0, 2.0, 2.0])
_RATES = np.array(
    [
        [0.02, 0.10, 0.05, 0.16],  # bias
        [0.02, 0.45, 0.04, 0.14],  # linear
        [0.12, 0.60, 0.26, 0.90],  # stray category
        [0.12, 0.00, 0.26, 0.90],  # stray bin
        [0.12, 0.60, 0.26, 0.90],  # category
        [0.12, 0.00, 0.26, 0.90],  # bin
        [0.13, 0.00, 0.28, 1.00],  # pair
        [0.30, 0.00, 0.65, 2.20],  # triple
    ]
)
_DILUTION, _FEW_NUMBERS = 0.6, 6
_LEAST_PRIOR = 1e-100


@inner
def fill_rates(n: int, m: int, s: Scratch) -> float:
    """Each kind's rates in this record. Returns q, or 0 if no cell is known.

    In a wide record, the partners' cells are not diluted by the many stray ones.
    """
    rows, about, known, strays, numbers = s.rows[1 + n : m], s.about[1 + n : m], 0, 0, 0
    for cell in range(len(rows)):
        known += rows[cell] != 0
        strays += (rows[cell] != 0) & (at.kind_of(about[cell]) < at.CATEGORY)
    for i in range(n):
        numbers += s.notes[at.PLACES + at.PLACE * i + at.SCORE] != 0
    q = (known + 1) ** -_DILUTION
    of_partners = (known - strays + 1) ** -_DILUTION if strays else q
    of_numbers = math.sqrt(_FEW_NUMBERS / max(numbers, _FEW_NUMBERS))
    for kind in range(at.N_KINDS):
        share = of_partners if kind >= at.CATEGORY else q if kind > at.LINEAR else 1.0
        share = of_numbers if kind == at.LINEAR else share
        store(s.rates, N_SCALES * kind, share * load(_RATES, N_SCALES * kind))
    return q if known else 0.0


@inner
def _corrected(rows: Floats, slot: int, fades: Quad, cells: range, s: Scratch) -> Quad:
    z, first = quads.of(0.0), at.SLOTS + at.PER_SLOT * slot
    for cell in cells:
        row, kind = rows[s.rows[np.uint64(cell)]], at.kind_of(s.about[np.uint64(cell)])
        t = load(row, first + at.U) * fades / quads.sqrt(load(row, first + at.H) * fades + 1)
        term = load(s.rates, N_SCALES * kind) * t * (1 + load(_GROWTH, 0) * quads.absolute(t))
        if kind == at.LINEAR:
            term *= s.notes[at.PLACES + at.PLACE * (cell - 1) + at.SCORE]
        z += term
    return z


@inner
def _counted(rows: Floats, slot: int, prior: float, cells: range, s: Scratch) -> float:
    product, logs, rarity = 1.0, 0.0, 1 / prior
    weights = rows[:, at.SLOTS + at.PER_SLOT * slot + at.N]
    for cell in cells:
        if at.kind_of(s.about[np.uint64(cell)]) > at.LINEAR:
            product, logs = times(product, logs, 1 + weights[s.rows[np.uint64(cell)]] * rarity)
    return logs + math.log(product)


@inner
def weigh(sums: Sums, gains: Quad, q: float, cells: range, s: Scratch) -> None:
    """Fill in each class's prior, and its evidence from a run of cells.

    With no cell known, not even the bias gives any. Of two classes, one's errors are the other's
    negated, and so is its correction.
    """
    rows, classes, slots, total = sums[CELLS][SUMS], sums[CLASSES], sums[ROSTER], 0.0
    for c in range(len(classes)):
        total += classes[c, WEIGHT]
    corrected = quads.of(0.0)
    for c in range(len(classes)):
        slot, prior = (
            slots[at.SLOT, c],
            max(classes[c, WEIGHT] / total if total else 1.0, _LEAST_PRIOR),
        )
        if c == 1 and slots.shape[1] == 2:
            corrected *= -1
        elif q:
            corrected = _corrected(rows, slot, 1 / gains, cells, s)
        counted = q * load(_COUNTS_RATES, 0) * _counted(rows, slot, prior, cells, s)
        s.by_class[c, PRIOR] = prior
        store(s.by_class[c], EVIDENCE, corrected + counted)


@inner
def mix(mixer: Floats, gains: Quad, by_class: Floats, scores: Floats) -> None:
    """From `weigh`'s evidence, fill in each scale's probabilities, and each class's log-likelihood.

    The evidence becomes log((1 − ε)·p/prior + ε), which allows for a share ε of wrong labels.
    """
    best, total, noise = quads.of(-math.inf), quads.of(0.0), scales.noise(mixer, gains)
    for c in range(len(scores)):
        best = quads.maximum(best, load(by_class[c], EVIDENCE))
    for c in range(len(scores)):
        joint = by_class[c, PRIOR] * quads.exp(load(by_class[c], EVIDENCE) - best)
        store(by_class[c], CHANCES, joint)
        total += joint
    weights = scales.weights(mixer, gains)
    for c in range(len(scores)):
        p = load(by_class[c], CHANCES) / total
        evidence = quads.log((1 - noise) * p / by_class[c, PRIOR] + noise)
        store(by_class[c], CHANCES, p)
        store(by_class[c], EVIDENCE, evidence)
        scores[c] = scales.total(weights * evidence)
