"""The strongest parts of each record's log-odds, noted around the loop of a counting model.

A model gives `run` its loop, the loop's `look_up` and `score`, and one more kernel:

    terms_of(look_up, score, arrays, settings, record, classes, fade) -> terms

`terms` has a row for each piece of evidence. Its first columns add up to each class's
log-likelihood. The next has the piece's place among the record's tokens or values, or else ~i for
number i of the model's other terms. Any further ones have the places of its parents, or NaN.
"""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np

from streamnb.features.cells import CELL, KIND
from streamnb.models.loop import CLASS, FRESH, STAMP, UNLABELLED, Job
from streamnb.stats.clock import FADE
from streamnb.utils.kernel import Floats, Hashes, Ints, inlined, inner, kernel
from streamnb.utils.packed import ABSENT

T = TypeVar("T")

# A note on one reason. Notes that are not needed keep a weight of 0.
WEIGHT, PLACE, PARENTS = range(3)

Why = tuple[Floats, Ints]
"""The notes by record, the strongest first; and the classes' columns, in the order of their names.
"""


def named(
    notes: Floats, names_at: Callable[[Ints, Ints], list[str]], others: Sequence[str]
) -> list[str]:
    """A name for each note that is in use. `names_at` names places in the records."""
    records, ranks = notes[:, :, WEIGHT].nonzero()
    places = notes[records, ranks, PLACE:]
    names, is_own = np.full(places.shape, "", object), places >= 0
    if is_own.any():
        names[is_own] = names_at(records[is_own.nonzero()[0]], places[is_own].astype(np.int64))
    for i, other in enumerate(others):
        names[places == ~i] = other
    for level in range(1, places.shape[1]):
        given = is_own[:, level]
        signs = np.where(is_own[given, 1:level].any(axis=1), ", ", " | ").astype(object)
        names[given, 0] += signs + names[given, level]
    listed: list[str] = names[:, 0].tolist()
    return listed


def by_record(reasons: list[T], weights: Floats) -> list[list[T]]:
    """Each record has as many as its row has weights that are not 0."""
    cuts = accumulate(np.count_nonzero(weights, axis=1).tolist(), initial=0)
    return [reasons[start:end] for start, end in pairwise(cuts)]


@inlined
def run(
    loop: Any, terms_of: Any, look_up: Any, score: Any,
    job: Job, arrays: Any, settings: Any, why: Why,
) -> int:  # fmt: skip
    """As `loop`, which must write probabilities. It is given one record at a time."""
    start, most, wanted, words, bounds, steps, out, classes, clock = job
    for i in range(start, len(steps)):
        record, terms = words[bounds[i] : bounds[i + 1]], out[:0]
        if len(classes) > 1 and steps[i, STAMP] == FRESH:
            terms = terms_of(look_up, score, arrays, settings, record, classes, clock[FADE])
        alone = i, most, wanted, words, bounds, steps[: i + 1], out, classes, clock
        stop = loop(alone, arrays, settings)
        note_strongest(terms, out[i], why[1], why[0][i])
        if stop == i:
            return i
        most -= steps[i, CLASS] != UNLABELLED
    return len(steps)


@inner
def note_strongest(terms: Floats, proba: Floats, order: Ints, notes: Floats) -> None:
    """Of the likeliest class against the next. If the record suits no class, there are none."""
    best, rival, last = -1, -1, 0
    for c in order:
        if best < 0 or proba[c] > proba[best]:
            best, rival = c, best
        elif rival < 0 or proba[c] > proba[rival]:
            rival = c
    for i in range(len(terms)):
        if terms[i, best] == -math.inf:
            return
    for i in range(len(terms)):
        weight = terms[i, best] - terms[i, rival]
        if abs(weight) > abs(notes[last, WEIGHT]):
            k, last = last, min(last + 1, len(notes) - 1)
            while k and abs(weight) > abs(notes[k - 1, WEIGHT]):
                for j in range(notes.shape[1]):
                    notes[k, j] = notes[k - 1, j]
                k -= 1
            notes[k, WEIGHT] = weight
            for j in range(notes.shape[1] - PLACE):
                at = len(order) + j
                notes[k, PLACE + j] = terms[i, at] if at < terms.shape[1] else math.nan


@kernel
def blank(n: int, n_classes: int) -> Floats:
    """Terms of 0 for the first n places."""
    terms = np.zeros((n, n_classes + 1))
    for i in range(n):
        terms[i, n_classes] = i
    return terms


@inlined
def by_token(
    look_up: Any, score: Any, arrays: Any, settings: Any, bag: Hashes, classes: Floats, fade: float
) -> Floats:
    """Each token's term is its score as a bag of its own."""
    (tokens, amounts, rows), terms = look_up(arrays, bag)[0], blank(len(bag) // 2, len(classes))
    for i in range(len(rows)):
        alone = tokens[i : i + 1], amounts[i : i + 1], rows[i : i + 1]
        score(arrays, settings, alone, classes, fade, terms[i, : len(classes)])
    return terms


@inlined
def by_value(
    look_up: Any, score: Any, arrays: Any, settings: Any, record: Hashes, classes: Floats,
    fade: float,
) -> Floats:  # fmt: skip
    """Each value's term is its score as a record of its own."""
    terms, n = blank(len(record) // CELL, len(classes)), 0
    for at in range(0, len(record), CELL):
        if record[at + KIND] != ABSENT:
            alone = look_up(arrays, record[at : at + CELL])[0]
            score(arrays, settings, alone, classes, fade, terms[n, : len(classes)])
            n += 1
    return terms
