"""Making a lesson's notes from a scored record, and adding them to the sums."""

import math

import numpy as np

from streamnb.features.cells import cell_at
from streamnb.models.adaptive import grids, scales, scoring
from streamnb.models.adaptive import layout as at
from streamnb.models.adaptive.layout import EVIDENCE, PLACE, PLACES, Scratch, Sums
from streamnb.models.adaptive.scales import LEAST_LOG, LONG, N_SCALES
from streamnb.stats import classes as cl
from streamnb.stats import samples
from streamnb.stats.sums import plus
from streamnb.stats.token_table import SUMS, admitted, remove, row_of
from streamnb.utils.kernel import Floats, Hashes, lean

MOST_NOTED = 1e3

# A sample no longer fits once this share of recent values, and 20 more, have been in one fine bin.
_MOST_OUTSIDE, _MOST_INSIDE, _PATIENCE = 0.04, 0.4, 20.0


@lean
def judge(sums: Sums, classes: Floats, column: int, record: Hashes, n: int, s: Scratch) -> None:
    """Finish the notes of a record that was just scored. `column` may be that of a new class."""
    _judge_scales(sums, classes, column, n, s)
    _judge_features(sums, classes, column, record, n, s)


@lean
def _judge_scales(sums: Sums, classes: Floats, column: int, n: int, s: Scratch) -> None:
    """Note each scale's errors, log-likelihood and slope. A slot that is no class gets NaN."""
    errors, slots = s.notes[at.errors_at(n) :], sums[4][at.SLOT]
    s.notes[:PLACES], errors[:] = 0.0, np.nan
    if column >= len(classes):
        return
    mixed, own = s.by_slot[at.ERRORS, : len(classes)], s.by_slot[at.SQUARES, : len(classes)]
    log_priors, total = s.by_slot[at.BY_KIND], scoring.total_of(classes)
    scoring.mix(sums, s, mixed)
    cl.to_posterior(mixed, classes, 1.0)
    for c in range(len(classes)):
        log_priors[c] = math.log(scoring.prior_of(classes, c, total))
    for scale in range(N_SCALES):
        best, summed, slope = -math.inf, 0.0, 0.0
        for c in range(len(classes)):
            best = max(best, log_priors[c] + s.by_slot[EVIDENCE, slots[c] * N_SCALES + scale])
        for c in range(len(classes)):
            own[c] = math.exp(
                log_priors[c] + s.by_slot[EVIDENCE, slots[c] * N_SCALES + scale] - best
            )
            summed += own[c]
        best += math.log(summed)
        for c in range(len(classes)):
            k = slots[c] * N_SCALES + scale
            log_p = max(log_priors[c] + s.by_slot[EVIDENCE, k] - best, LEAST_LOG)
            errors[k] = (c == column) - own[c] / summed
            slope += ((c == column) - mixed[c]) * (log_p - log_priors[c])
            if c == column:
                s.notes[at.LIKELIHOODS + scale] = log_p
        s.notes[at.SLOPES + scale] = max(min(slope, MOST_NOTED), -MOST_NOTED)


@lean
def _judge_features(
    sums: Sums, classes: Floats, column: int, record: Hashes, n: int, s: Scratch
) -> None:
    """Begin a new era for a number whose sample no longer fits, and in a wide record note gains.

    A feature's gain is the log of how much likelier its coarse cell makes the label.
    """
    rows, sampled, now = sums[0][SUMS], sums[1], s.by_scale[at.GAINS, LONG]
    total = scoring.total_of(classes)
    for i in range(n):
        noted, own = s.notes[PLACES + PLACE * i :], s.features[i, 1]
        if noted[at.RANK] >= 0:
            most = _MOST_OUTSIDE if grids.is_outside(np.float64(noted[at.RANK])) else _MOST_INSIDE
            crowd = rows[s.rows[own + 2], at.RECENT] - most * rows[s.rows[own], at.RECENT]
            if crowd > _PATIENCE * now:
                name, _, _, x = cell_at(record, s.features[i, 0])
                row = sampled[SUMS][row_of(sampled, name)]
                noted[at.ERA] += samples.is_settled(row) and not samples.rank_of(row, x)[1]
        if grids.is_wide(n) and column < len(classes):
            weights, mean, label = rows[s.rows[own + 1], at.PLANES :], 0.0, 1.0
            for c in range(len(classes)):
                prior = scoring.prior_of(classes, c, total)
                support = scoring.support(weights[sums[4][at.SLOT, c]], prior)
                mean, label = mean + prior * support, support if c == column else label
            noted[at.GAIN] = math.log(label / mean)


@lean
def tally(
    sums: Sums, record: Hashes, n: int, m: int, slot: int, w: float, stamp: float, sign: int,
    s: Scratch,
) -> bool:  # fmt: skip
    """Add or subtract a lesson whose notes and cells are in `s`. There must be room.

    Returns whether it brings a new category or numeric feature.
    """
    cells, gains = sums[0], s.by_scale[at.GAINS]
    scales.gains_at(sums[3], stamp, gains)
    is_new = _tally_samples(sums, record, n, stamp, sign, s)
    errors, squares = s.by_slot[at.ERRORS], s.by_slot[at.SQUARES]
    for k in range(len(errors)):
        error = np.float64(s.notes[at.errors_at(n) + k])
        sums[4][at.MENTIONS, k // N_SCALES] += sign * (k % N_SCALES == 0 and error == error)
        error = error if error == error else 0.0
        errors[k] = sign * w * gains[k % N_SCALES] * error
        squares[k] = errors[k] * error
    for scale in range(N_SCALES):
        likelihood, slope = s.notes[at.LIKELIHOODS + scale], s.notes[at.SLOPES + scale]
        scales.tally(sums[2], scale, np.float64(likelihood), np.float64(slope), sign * w, gains)
    for cell in range(m if sign > 0 else 0):
        if not s.rows[cell]:
            s.rows[cell] = admitted(cells, s.keys[cell])
    _tally_cells(cells[SUMS], m, slot, sign * w, sign, s)
    for i in range(n):
        gain = s.notes[PLACES + PLACE * i + at.GAIN]
        cells[SUMS][s.rows[s.features[i, 1]], at.MERIT] += sign * w * gains[LONG] * gain
    if sign < 0:
        cells[SUMS][0] = 0.0  # it stood for the cells that were evicted
        for cell in range(m):
            if cells[SUMS][row_of(cells, s.keys[cell]), at.HELD] <= 0:
                remove(cells, s.keys[cell])
    return is_new


@lean
def _tally_cells(rows: Floats, m: int, slot: int, w: float, sign: int, s: Scratch) -> None:
    (u_at, h_at), recent = at.planes(rows), sign * s.by_scale[at.GAINS, LONG]
    errors, squares = s.by_slot[at.ERRORS], s.by_slot[at.SQUARES]
    for cell in range(m):
        row, x = rows[s.rows[cell]], s.amounts[cell]
        row[at.HELD], row[at.RECENT] = row[at.HELD] + sign, max(row[at.RECENT] + recent, 0.0)
        row[at.PLANES + slot] = plus(row[at.PLANES + slot], w)
        u, h = row[u_at:], row[h_at:]
        for k in range(len(errors) if x else 0):
            u[k], h[k] = u[k] + x * errors[k], max(h[k] + x * x * squares[k], 0.0)


@lean
def _tally_samples(sums: Sums, record: Hashes, n: int, stamp: float, sign: int, s: Scratch) -> bool:
    sampled, is_new = sums[1], False
    for i in range(n):
        name, kind, _, x = cell_at(record, s.features[i, 0])
        if not grids.is_number(kind):
            is_new |= s.rows[s.features[i, 1] + 1] == 0
            continue
        turn = samples.turn_of(np.float64(s.notes[PLACES + PLACE * i + at.ERA]), stamp)
        row = sampled[SUMS][admitted(sampled, name) if sign > 0 else row_of(sampled, name)]
        if sign > 0:
            is_new |= row[samples.HELD] == 0
            row[samples.HELD] += 1
            samples.add(row, x, turn)
        elif row[samples.HELD] > 1:
            row[samples.HELD] -= 1
            samples.retract(row, x, turn)
        else:
            remove(sampled, name)
    return is_new
