"""The loop of `models.loop`, for a model that keeps its own clock and grows in its kernels."""

from streamnb.features.cells import CELL
from streamnb.models import loop
from streamnb.models.adaptive import grids, learning, scoring
from streamnb.models.adaptive import layout as at
from streamnb.models.adaptive.layout import Scratch, Singles, Sums
from streamnb.models.adaptive.scales import N_SCALES
from streamnb.models.loop import CLASS, FRESH, STAMP, UNLABELLED, WEIGHT, Job
from streamnb.stats import classes as cl
from streamnb.stats.clock import APPLIED, ends_epoch, tick
from streamnb.stats.token_table import has_room
from streamnb.utils.kernel import Floats, Hashes, kernel, lean, zero

# After the usual cells, a step says whether its lesson brought a new name, and for how many slots
# it has errors. The lesson's notes follow.
IS_NEW, N_SLOTS, NOTES = range(loop.NOTES, loop.NOTES + 3)

REFUSED, COUNTED, BROUGHT_NAMES = range(3)


def step_width(n_words: int, n_slots: int) -> int:
    return NOTES + at.PLACES + at.PLACE * (n_words // CELL) + N_SCALES * n_slots


@lean
def _count(
    sums: Sums, classes: Floats, record: Hashes, n: int, m: int, column: int, w: float,
    stamp: float, s: Scratch,
) -> int:  # fmt: skip
    """Refuses a lesson that needs a new class, more rows, an eviction or the clock's next epoch."""
    fits = has_room(sums[0], m) and has_room(sums[1], n)
    if not fits or column >= len(classes) or ends_epoch(sums[3], stamp):
        return REFUSED
    tick(sums[3], stamp)
    cl.count_class(classes, column, w)
    slot = sums[4][at.SLOT, column]
    return COUNTED + learning.tally(sums, record, n, m, slot, w, stamp, zero() + 1, s)


@kernel
def run(job: Job, sums: Sums) -> int:
    """As `loop.run`. It also stops after an eviction has become due."""
    start, most, wanted, words, bounds, steps, out, classes, _ = job
    n_slots = sums[4].shape[1]
    s = at.scratch(zero(), n_slots)
    for i in range(start, len(steps)):
        record, step, column = words[bounds[i] : bounds[i + 1]], steps[i], int(steps[i, CLASS])
        if len(record) > CELL * len(s.features):
            s = at.scratch(len(record), n_slots)
        if column == UNLABELLED or step[STAMP] == FRESH:
            n, m = scoring.score(sums, classes, record, s)
        else:
            n = grids.find_features(record, s)
            for k in range(at.errors_at(n) + N_SCALES * n_slots):
                s.notes[k] = step[NOTES + k]
            m = grids.find_cells(sums, record, n, s)
        if wanted and len(classes):
            scoring.mix(sums, s, out[i, : len(classes)])
            if wanted == loop.PROBABILITIES:
                cl.to_posterior(out[i, : len(classes)], classes, 1.0)
        elif wanted:
            out[i] = 1 / max(out.shape[1], 1)
        if column == UNLABELLED:
            continue
        if step[STAMP] == FRESH:
            learning.judge(sums, classes, column, record, n, s)
            step[STAMP], step[N_SLOTS] = sums[3][APPLIED], n_slots
            for k in range(at.errors_at(n) + N_SCALES * n_slots):
                step[NOTES + k] = s.notes[k]
        done = (
            _count(sums, classes, record, n, m, column, step[WEIGHT], step[STAMP], s) if most else 0
        )
        if done == REFUSED:
            return i
        step[IS_NEW] = done == BROUGHT_NAMES
    return len(steps)


@kernel
def predict_one(sums: Sums, classes: Floats, record: Hashes, p: Floats) -> None:
    s = at.scratch(len(record), sums[4].shape[1])
    scoring.score(sums, classes, record, s)
    scoring.mix(sums, s, p)
    cl.to_posterior(p, classes, 1.0)


@kernel
def learn_one(sums: Sums, classes: Floats, record: Hashes, column: int, w: float) -> int:
    s = at.scratch(len(record), sums[4].shape[1])
    n, m = scoring.score(sums, classes, record, s)
    learning.judge(sums, classes, column, record, n, s)
    return _count(sums, classes, record, n, m, column, w, sums[3][APPLIED], s)


@kernel
def count(
    sums: Sums, record: Hashes, notes: Singles, slot: int, w: float, stamp: float, sign: int
) -> bool:
    """`learning.tally`, for a lesson whose notes have errors for every slot."""
    s = at.scratch(len(record), sums[4].shape[1])
    for k in range(len(notes)):
        s.notes[k] = notes[k]
    n = grids.find_features(record, s)
    m = grids.find_cells(sums, record, n, s)
    return learning.tally(sums, record, n, m, slot, w, stamp, sign, s)
