"""Each scale's evidence for each class, from a record's cells.

    z = q·Σ cells (a·r + b·f(U/√(H + 1))) + Σ numbers c·x·f(U/√(H + 1))

The first term is counts: r = log(1 + N/(3·prior)), where N is the cell's weight in that class. The
rest is a learned correction: U sums the errors of the lessons that had the cell, and H their squares,
each times the standard score x in a linear cell. f(t) = t·(1 + 0.75|t|) lets the few cells that
matter outgrow the many that do not, and q = cells^−0.6. The rates a, b and c are in `_RATES`.
"""

import math

import numpy as np

from streamnb.models.adaptive import grids, scales
from streamnb.models.adaptive import layout as at
from streamnb.models.adaptive.layout import BY_KIND, EVIDENCE, FADES, GAINS, Scratch, Sums
from streamnb.models.adaptive.scales import N_SCALES
from streamnb.stats import classes as cl
from streamnb.stats.clock import NOW
from streamnb.stats.sums import times
from streamnb.stats.token_table import SUMS
from streamnb.utils.kernel import Floats, Hashes, inlined, kernel, lean, zero

PRIOR_ALPHA = 0.5

_SHRINKAGE, _GROWTH, _DILUTION = 3.0, 0.75, 0.6

# By kind of cell and then for the counts, with a column for each scale. The long scale has no joint
# cells: it is the plain model, which wins where a boundary is straight.
_RATES = np.array(
    [
        [0.03, 0.2, 0.06, 0.14],
        [0.27, 0.1, 0.48, 1.14],
        [0.41, 0.0, 0.72, 1.71],
        [0.68, 0.0, 1.2, 2.85],
        [0.08, 0.4, 0.14, 0.34],
        [0.6, 0.0, 0.0, 0.0],
    ]
)
_COUNTS = at.N_KINDS


@inlined
def prior_of(classes: Floats, column: int, total: float) -> float:
    return float((classes[column, cl.WEIGHT] + PRIOR_ALPHA) / total)


@inlined
def total_of(classes: Floats) -> float:
    total = 0.0
    for column in range(len(classes)):
        total += classes[column, cl.WEIGHT] + PRIOR_ALPHA
    return total


@inlined
def support(weight: float, prior: float) -> float:
    """exp(r)."""
    return 1 + weight * (1 / (_SHRINKAGE * prior))


@lean
def prepare(sums: Sums, m: int, s: Scratch) -> float:
    """Fill in the scales' weights and fades as they are now. Returns q, or 0 if no cell is known."""
    gains, known = s.by_scale[GAINS], 0
    scales.gains_at(sums[3], sums[3][NOW], gains)
    scales.fill_weights(sums[2], gains, s.by_scale[at.WEIGHTS])
    for k in range(s.by_slot.shape[1]):
        s.by_slot[FADES, k] = 1 / gains[k % N_SCALES]
    for cell in range(m):
        known += (s.rows[cell] != 0) & (at.BIAS < s.members[cell, 0] < at.LINEAR)
    return (known + 1) ** -_DILUTION if known else 0.0


@lean
def _correct(rows: Floats, first: int, end: int, s: Scratch) -> None:
    """Σ x·f(t), for each kind of cell."""
    (u_at, h_at), fades = at.planes(rows), s.by_slot[FADES]
    s.by_slot[BY_KIND:] = 0.0
    for cell in range(first, end):
        x, total = s.amounts[cell], s.by_slot[BY_KIND + s.members[cell, 0]]
        u, h = rows[s.rows[cell], u_at:], rows[s.rows[cell], h_at:]
        for k in range(len(fades) if x else 0):
            t = u[k] * fades[k] / math.sqrt(h[k] * fades[k] + 1)
            total[k] += x * t * (1 + _GROWTH * abs(t))


@lean
def weigh(sums: Sums, classes: Floats, first: int, end: int, q: float, s: Scratch) -> None:
    """Fill in the evidence of this run of cells. With none known, not even the bias gives any."""
    rows, total = sums[0][SUMS], total_of(classes)
    _correct(rows, first, end, s)
    for column in range(len(classes)):
        slot, prior = sums[4][at.SLOT, column], prior_of(classes, column, total)
        product, logs = 1.0, 0.0
        for cell in range(first, end):
            if at.BIAS < s.members[cell, 0] < at.LINEAR:
                weight = rows[s.rows[cell], at.PLANES + slot]
                product, logs = times(product, logs, support(weight, prior))
        counted = logs + math.log(product)
        for scale in range(N_SCALES):
            k, z = slot * N_SCALES + scale, q * _RATES[_COUNTS, scale] * counted
            for kind in range(at.N_KINDS):
                share = q if at.BIAS < kind < at.LINEAR else q > 0
                z += share * _RATES[kind, scale] * s.by_slot[BY_KIND + kind, k]
            s.by_slot[EVIDENCE, k] = z


@lean
def mix(sums: Sums, s: Scratch, scores: Floats) -> None:
    """Each class's log-likelihood, by column."""
    for column in range(len(scores)):
        evidence = s.by_slot[EVIDENCE, sums[4][at.SLOT, column] * N_SCALES :]
        scores[column] = 0.0
        for scale in range(N_SCALES):
            scores[column] += s.by_scale[at.WEIGHTS, scale] * evidence[scale]


@lean
def score(sums: Sums, classes: Floats, record: Hashes, s: Scratch) -> tuple[int, int]:
    """Place a record and fill in its evidence. Returns its numbers of features and of cells."""
    n = grids.find_features(record, s)
    grids.place(sums, record, n, s)
    m = grids.find_cells(sums, record, n, s)
    weigh(sums, classes, zero(), m, prepare(sums, m, s), s)
    return n, m


@kernel
def shares(sums: Sums, classes: Floats, record: Hashes) -> Floats:
    """The log-likelihoods by feature, and last the bias's. A joint cell's is shared equally."""
    s, scores = at.scratch(len(record), sums[4].shape[1]), np.empty(len(classes))
    n, m = score(sums, classes, record, s)
    found, q = np.zeros((n + 1, len(classes))), prepare(sums, m, s)
    for cell in range(m):
        weigh(sums, classes, cell, cell + 1, q, s)
        mix(sums, s, scores)
        kind = s.members[cell, 0]
        size = kind if at.BIAS < kind < at.LINEAR else 1
        for i in s.members[cell, 1 : 1 + size]:
            for column in range(len(scores)):
                found[n if kind == at.BIAS else i, column] += scores[column] / size
    return found
