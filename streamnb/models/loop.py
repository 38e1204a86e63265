"""The compiled loop of every counting model: score each record, and then count it.

One record is a batch of one. A model gives the loop its kernels:

    look_up(arrays, record) -> found, fits      where the record's counts are, and if they all exist
    score(arrays, settings, found, classes, fade, scores)       add each class's log-likelihood
    tally(arrays, found, column, w, sign)                       count the record

The loop makes no room. It stops at a lesson that needs a new class, value or bin, an eviction, a
refit or the clock's next epoch. Python applies that one lesson, or only gives its new categories
their codes, and calls the loop again. A record that has its stamp is not scored a second time.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import repeat
from typing import Any

import numpy as np

from streamnb.models.labels import Labels
from streamnb.stats import classes as cl
from streamnb.stats.clock import APPLIED, FADE, ends_epoch, tick
from streamnb.utils.kernel import Floats, Hashes, Ints, inlined

# A record's step: its class's column, and its lesson's weight and stamp. From `NOTES` on, it has
# whatever the lesson takes from the model.
CLASS, WEIGHT, STAMP, NOTES = range(4)
UNLABELLED = -1  # as the class
FRESH = -1  # as the stamp: the lesson is made in the loop, which fills in its stamp and notes

# What the loop writes in a record's row of `out`, by class's column.
NOTHING, LOG_LIKELIHOODS, PROBABILITIES = range(3)

Job = tuple[int, int, int, Hashes, Ints, Floats, Floats, Floats, Floats]
"""The first record, the most lessons to count, what to write, a batch's words and bounds, the
steps, `out`, the classes' rows and the clock's cells."""

Loop = Callable[[Job], int]

NO_ROWS: Floats = np.zeros((0, 0))
ONLY_SCORE: Floats = np.array([[UNLABELLED, 0.0, FRESH]])


def steps_of(labels: Labels, columns: Mapping[Any, Any], stamps: Any, width: int = NOTES) -> Floats:
    """A step for each record. `columns` has the class's column for each label as it was given."""
    given = labels.given
    steps = np.zeros((len(given), width))
    steps[:, CLASS] = np.fromiter(map(columns.get, given, repeat(UNLABELLED)), np.int64, len(given))
    steps[:, WEIGHT], steps[:, STAMP] = labels.weights, stamps
    return steps


def labelled(steps: Floats, start: int = 0) -> Iterator[int]:
    """The places of the records that have a label. They are found only once they are asked for."""
    yield from (start + (steps[start:, CLASS] != UNLABELLED).nonzero()[0]).tolist()


@inlined
def run(look_up: Any, score: Any, tally: Any, job: Job, arrays: Any, settings: Any) -> int:
    """Returns the record that it stopped at, which is scored and not counted, or else the end."""
    return run_with_notes(look_up, score, _no_notes, tally, _no_credit, job, arrays, settings)


@inlined
def run_with_notes(
    look_up: Any, score: Any, judge: Any, tally: Any, credit: Any,
    job: Job, arrays: Any, settings: Any,
) -> int:  # fmt: skip
    """For lessons that take numbers from the model: `judge` notes them, and `credit` adds them."""
    start, most, wanted, words, bounds, steps, out, classes, clock = job
    for i in range(start, len(steps)):
        found, fits = look_up(arrays, words[bounds[i] : bounds[i + 1]])
        is_fresh = steps[i, STAMP] == FRESH
        if wanted and is_fresh and len(classes):
            scores = out[i, : len(classes)]
            score(arrays, settings, found, classes, clock[FADE], scores)
            if wanted == PROBABILITIES:
                cl.to_posterior(scores, classes, clock[FADE])
        elif wanted and is_fresh:
            out[i] = 1 / max(out.shape[1], 1)
        column = int(steps[i, CLASS])
        if column == UNLABELLED:
            continue
        if is_fresh:
            steps[i, STAMP] = clock[APPLIED]
            judge(arrays, settings, found, classes, clock[FADE], column, steps[i, NOTES:])
        if not (fits and most and column < len(classes)) or ends_epoch(clock, steps[i, STAMP]):
            return i
        w, most = steps[i, WEIGHT] * tick(clock, steps[i, STAMP])[0], most - 1
        cl.count_class(classes, column, w)
        tally(arrays, found, column, w, 1)
        credit(arrays, found, w, steps[i, NOTES:])
    return len(steps)


@inlined
def no_score(a: Any, settings: Any, found: Any, classes: Any, fade: Any, scores: Any) -> None:
    """For a loop that only counts."""


@inlined
def _no_notes(a: Any, s: Any, found: Any, k: Any, fade: Any, c: Any, notes: Any) -> None:
    """Most lessons take nothing from the model."""


@inlined
def _no_credit(arrays: Any, found: Any, w: Any, notes: Any) -> None:
    """Then there is nothing to add."""
