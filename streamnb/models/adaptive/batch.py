"""The loop of `models.loop`, for a model that keeps its own clock and grows in its kernels."""

from streamnb.models import loop, reasons
from streamnb.models.adaptive import explaining, grids, learning, scales, scoring
from streamnb.models.adaptive import layout as at
from streamnb.models.adaptive.layout import CLASSES, CLOCK, ROSTER, Space, Sums
from streamnb.models.loop import CLASS, FRESH, STAMP, UNLABELLED, WEIGHT
from streamnb.stats import classes as cl
from streamnb.stats.clock import APPLIED, ends_epoch
from streamnb.utils.kernel import Floats, Hashes, Ints, lean

# After the usual cells, a step says whether its lesson brought a new name, for how many slots it
# has errors, and where its notes start. It keeps none if that is −1.
IS_NEW, N_SLOTS, START, STEP = range(loop.NOTES, loop.NOTES + 4)

# These may stand in place of `most`, the number of lessons that may be counted.
AS_SCORED = 2**62  # the record is the one that was last scored, whose scratch is as it was left
ADD, SUBTRACT = -1, -2  # the lesson is only tallied, and its slot stands in place of its class


@lean
def run(
    start: int, most: int, wanted: int, words: Hashes, bounds: Ints, steps: Floats, out: Floats,
    notes: Floats, sums: Sums, space: Space, why: explaining.Why,
) -> int:  # fmt: skip
    """As `loop.run`. It stops for a new class, more rows, an eviction or the clock's next epoch.

    It notes reasons itself, since a second kernel around it would take seconds more to compile.
    """
    s, classes, clock = at.scratch_in(space), sums[CLASSES], sums[CLOCK]
    n_slots, scores = sums[ROSTER].shape[1], space[0][: len(classes)]
    for i in range(start, len(steps)):
        record, step, column = words[bounds[i] : bounds[i + 1]], steps[i], int(steps[i, CLASS])
        n, gains = grids.find_features(record, s.words), scales.gains_now(sums[at.MIXER], clock)
        noted = notes[int(step[START]) if column != UNLABELLED else 0 :]
        is_fresh = column == UNLABELLED or step[STAMP] == FRESH
        if most == AS_SCORED:
            m = s.singles[n]
        elif is_fresh:
            grids.place(sums[at.CELLS], sums[at.SAMPLES], record, n, s)
            m = s.singles[n] = grids.find_cells(sums[at.CELLS], record, n, s)
            q, terms = scoring.fill_rates(n, m, s), why[2][: n + 2]
            if len(terms):
                explaining.share_out(sums, gains, q, m, terms, s)
            scoring.weigh(sums, gains, q, range(0, m), s)
            scoring.mix(sums[at.MIXER], gains, s.by_class, scores)
            for c in range(len(classes) if len(terms) else 0):
                terms[n + 1, c] += scores[c]
            if wanted != loop.LOG_LIKELIHOODS:
                cl.to_posterior(scores, classes, 1.0)
            if len(terms):
                reasons.note_strongest(terms, scores, why[1], why[0][i])
        else:
            for k in range(at.n_notes(n, n_slots)):
                s.notes[k] = noted[k]
            m = grids.find_cells(sums[at.CELLS], record, n, s)
        for c in range((len(classes) or out.shape[1]) if wanted else 0):
            out[i, c] = scores[c] if len(classes) else 1 / out.shape[1]
        if column == UNLABELLED:
            continue
        if is_fresh:
            learning.judge(sums, gains, column, record, n, m, scores, s)
            learning.note_influence(sums, step[WEIGHT], s)
            step[STAMP], step[N_SLOTS] = clock[APPLIED], n_slots
            for k in range(at.n_notes(n, n_slots) if step[START] >= 0 else 0):
                noted[k] = s.notes[k]
        if most not in (ADD, SUBTRACT):
            fits = learning.fits(sums[at.CELLS], sums[at.SAMPLES], record, n, m, s)
            if not (most and fits and column < len(classes)) or ends_epoch(clock, step[STAMP]):
                return i
            scales.advance(sums[at.MIXER], clock, step[STAMP])
            cl.count_class(classes, column, step[WEIGHT])
            column = sums[ROSTER][at.SLOT, column]
        sign = -1 if most == SUBTRACT else 1
        step[IS_NEW] = learning.tally(
            sums, record, n, m, column, step[WEIGHT], step[STAMP], sign, s
        )
    return len(steps)
