"""Making a lesson's notes from a scored record, and adding them to the sums."""

import math

import numpy as np

from streamnb.features.cells import cell_at
from streamnb.models.adaptive import grids, scales
from streamnb.models.adaptive import layout as at
from streamnb.models.adaptive.layout import (
    CHANCES,
    EVIDENCE,
    PLACE,
    PLACES,
    PRIOR,
    Scratch,
    Sums,
)
from streamnb.models.adaptive.scales import LONG, MIDDLE, N_SCALES
from streamnb.stats import samples
from streamnb.stats.classes import LESSONS
from streamnb.stats.sums import plus
from streamnb.stats.token_table import SUMS, Arrays, admit, admitted, remove, row_of, stays_within
from streamnb.utils import quads
from streamnb.utils.kernel import Floats, Hashes, Ints, inlined, inner
from streamnb.utils.quads import Quad, lane, load, store

MOST_INFLUENCE = 10.0
MOST_NOTED = 1e3  # evidence lies between log 0.001 and −log of the least prior

# A sample no longer fits once this share of recent values, and 20 more, have been in one fine bin.
_MOST_OUTSIDE, _MOST_INSIDE, _PATIENCE = 0.04, 0.4, 20.0


@inlined
def judge(
    sums: Sums, gains: Quad, column: int, record: Hashes, n: int, m: int, mixed: Floats, s: Scratch
) -> None:
    """Finish the notes of a record that got the probabilities `mixed`. Its class may be new."""
    rows, slots = sums[at.CELLS][SUMS], sums[at.ROSTER][at.SLOT]
    for k in range(PLACES):
        s.notes[k] = 0.0
    for k in range(N_SCALES * len(slots)):
        s.notes[at.errors_at(n) + k] = math.nan  # for a slot that is no class
    _note_eras(rows, sums[at.SAMPLES], record, n, lane(gains, LONG), s)
    if column < len(mixed):
        _note_errors(scales.noise(sums[at.MIXER], gains), slots, column, n, mixed, s)
        if n > at.MOST_LEADERS:
            _note_gains(rows, slots[column], 1 / lane(gains, MIDDLE), n, m, s)


@inlined
def note_influence(sums: Sums, w: float, s: Scratch) -> None:
    """Corrections go by a weight's ratio to the usual one, up to a limit, and not by its unit."""
    n = sums[at.CLASSES][:, LESSONS].sum()
    usual = math.exp(sums[at.MIXER][scales.LOG_WEIGHTS] / n) if n else w
    s.notes[at.INFLUENCE] = np.float32(min(w / usual, MOST_INFLUENCE) if usual else 1.0)


@inner
def _note_errors(noise: Quad, slots: Ints, column: int, n: int, mixed: Floats, s: Scratch) -> None:
    """A scale's doubt is the chance that the label was drawn by lot. Its errors shrink by that."""
    label, slopes = s.by_class[column], quads.of(0.0)
    by_lot = noise * label[PRIOR]
    doubts = by_lot / (by_lot + (1 - noise) * load(label, CHANCES))
    for c in range(len(mixed)):
        errors = (1 - doubts) * ((c == column) - load(s.by_class[c], CHANCES))
        store(s.notes, at.errors_at(n) + N_SCALES * slots[c], quads.as_singles(errors))
        slopes += ((c == column) - mixed[c]) * load(s.by_class[c], EVIDENCE)
    store(s.notes, at.LIKELIHOODS, quads.as_singles(load(label, EVIDENCE)))
    store(s.notes, at.SLOPES, quads.as_singles(slopes))
    store(s.notes, at.DOUBTS, quads.as_singles(doubts))


@inner
def _note_eras(
    rows: Floats, sampled: Arrays, record: Hashes, n: int, gain: float, s: Scratch
) -> None:
    """A number whose sample no longer fits begins a new era."""
    for i in range(n):
        rank = s.notes[PLACES + PLACE * i + at.RANK]
        if rank >= 0:
            most = _MOST_OUTSIDE if grids.is_outside(rank) else _MOST_INSIDE
            crowd = rows[s.rows[s.singles[i]], at.RECENT] - most * rows[s.rows[1 + i], at.RECENT]
            if crowd > _PATIENCE * gain:
                name, _, _, x = cell_at(record, s.words[i])
                row = sampled[SUMS][row_of(sampled, name)]
                is_due = samples.is_settled(row) and not samples.rank_of(row, x)[1]
                s.notes[PLACES + PLACE * i + at.ERA] += is_due


@inner
def _note_gains(rows: Floats, slot: int, fade: float, n: int, m: int, s: Scratch) -> None:
    """A feature's gain is how much its values and pairs spoke for the label of late."""
    gains, first = s.merits, at.SLOTS + at.PER_SLOT * slot + MIDDLE
    u, h, about, found = (
        rows[:, first + at.U],
        rows[:, first + at.H],
        s.about[1 + n : m],
        s.rows[1 + n :],
    )
    for i in range(n):
        gains[i] = 0.0
    for cell in range(len(about)):
        if at.kind_of(about[cell]) != at.TRIPLE:
            gain = u[found[cell]] * fade * abs(u[found[cell]] * fade) / (h[found[cell]] * fade + 1)
            gains[at.member(about[cell], 0)] += gain
            if at.kind_of(about[cell]) == at.PAIR:
                gains[at.member(about[cell], 1)] += gain
    for i in range(n):
        s.notes[PLACES + PLACE * i + at.GAIN] = np.float32(
            max(min(gains[i], MOST_NOTED), -MOST_NOTED)
        )


@inner
def fits(cells: Arrays, sampled: Arrays, record: Hashes, n: int, m: int, s: Scratch) -> bool:
    """Whether `tally` can add the lesson with no more rows, and leave no eviction due."""
    new_cells = new_samples = 0
    for cell in range(m):
        new_cells += s.rows[cell] == 0
    for i in range(n if not stays_within(sampled, n) else 0):
        name, kind, _, _ = cell_at(record, s.words[i])
        new_samples += grids.is_number(kind) and row_of(sampled, name) == 0
    return stays_within(cells, new_cells) and stays_within(sampled, new_samples)


@inner
def tally(
    sums: Sums, record: Hashes, n: int, m: int, slot: int, w: float, stamp: float, sign: int,
    s: Scratch,
) -> bool:  # fmt: skip
    """Add or subtract a lesson whose notes and cells are in `s`. There must be room.

    Returns whether it brings a new category or numeric feature.
    """
    cells, gains = sums[at.CELLS], scales.gains_at(sums[at.CLOCK], stamp)
    sums[at.MIXER][scales.LOG_WEIGHTS] += sign * math.log(w)
    weight, w = sign * w, sign * s.notes[at.INFLUENCE]
    is_new = _tally_samples(sums[at.SAMPLES], record, n, stamp, sign, s)
    likelihoods, slopes = load(s.notes, at.LIKELIHOODS), load(s.notes, at.SLOPES)
    scales.tally(sums[at.MIXER], likelihoods, slopes, load(s.notes, at.DOUBTS), w, gains)
    scales.count_stamp(sums[at.MIXER], sums[at.CLOCK], stamp, sign)
    if sign > 0:
        admit(cells, s.keys[:m], s.rows)
    rows, weight_at = cells[SUMS], at.SLOTS + at.PER_SLOT * slot
    for cell in range(m):
        row = rows[s.rows[cell]]
        row[at.HELD], row[weight_at] = row[at.HELD] + sign, plus(row[weight_at], weight)
        row[at.RECENT] = max(row[at.RECENT] + sign * lane(gains, LONG), 0.0)
    for i in range(n):
        gain = s.notes[PLACES + PLACE * i + at.GAIN]
        rows[s.rows[1 + i], at.MERIT] += w * lane(gains, MIDDLE) * gain
    for other in range(sums[at.ROSTER].shape[1]):
        errors = load(s.notes, at.errors_at(n) + N_SCALES * other)
        if not math.isnan(lane(errors, 0)):
            sums[at.ROSTER][at.MENTIONS, other] += sign
            _tally_errors(rows, other, w * gains * errors, w * gains * errors * errors, n, m, s)
    if sign < 0:
        _remove_empty(cells, s.keys[:m])
    return is_new


@inlined
def _tally_errors(rows: Floats, slot: int, u: Quad, h: Quad, n: int, m: int, s: Scratch) -> None:
    first = at.SLOTS + at.PER_SLOT * slot
    for cell in range(m):
        row = rows[s.rows[cell]]
        x = s.notes[PLACES + PLACE * (cell - 1) + at.SCORE] if 0 < cell <= n else 1.0
        store(row, first + at.U, load(row, first + at.U) + x * u)
        store(row, first + at.H, quads.maximum(load(row, first + at.H) + x * x * h, 0.0))


@inner
def _remove_empty(cells: Arrays, keys: Hashes) -> None:
    for column in range(cells[SUMS].shape[1]):
        cells[SUMS][0, column] = 0.0  # it stood for the cells that were evicted
    for key in keys:
        if cells[SUMS][row_of(cells, key), at.HELD] <= 0:
            remove(cells, key)


@inner
def _tally_samples(
    sampled: Arrays, record: Hashes, n: int, stamp: float, sign: int, s: Scratch
) -> bool:
    is_new = False
    for i in range(n):
        name, kind, _, x = cell_at(record, s.words[i])
        if not grids.is_number(kind):
            is_new |= s.rows[s.singles[i]] == 0
            continue
        turn = samples.turn_of(s.notes[PLACES + PLACE * i + at.ERA], stamp)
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
