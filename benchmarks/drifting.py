"""Streams of table records, many of which drift. Each is a list of records and one of labels."""

import math
import random
from functools import partial
from itertools import islice

from river import datasets
from river.datasets import synth

from benchmarks import data

LENGTH = 10_000


def first(stream):
    xs, ys = zip(*islice(stream, LENGTH), strict=True)
    return list(xs), list(ys)


def in_turn(concepts, width, seed):
    """Each concept gives an equal stretch. One gives way to the next over about `width` records."""
    sources, draw = list(map(iter, concepts)), random.Random(seed).random
    for i in range(LENGTH):
        blur = width / 4 * math.log(1 / max(draw(), 1e-9) - 1)
        yield next(sources[min(max(int((i + blur) * len(sources) // LENGTH), 0), len(sources) - 1)])


def drifting(make, variants, width=0):
    return lambda seed: in_turn([make(v, seed + i) for i, v in enumerate(variants)], width, seed)


def agrawal(function, seed):
    return synth.Agrawal(function, seed, perturbation=0.05)


def sea(variant, seed):
    return synth.SEA(variant, noise=0.1, seed=seed)


def stagger(function, seed):
    return synth.STAGGER(function, seed)


def led(swapped, seed):
    return synth.LEDDrift(seed, 0.1, irrelevant_features=True, n_drift_features=swapped)


def rbf(speed, classes, seed):
    return synth.RandomRBFDrift(seed, seed + 1, classes, change_speed=speed)


def hyperplane(change, seed):
    return synth.Hyperplane(seed, n_drift_features=5, mag_change=change)


def rare(seed):
    """Agrawal's third concept and then its fifth, thinned until 1% of the records are positive."""
    draw = random.Random(seed).random

    def thinned(function, seed):
        source = iter(agrawal(function, seed))
        while True:
            wanted = draw() < 0.01
            yield next((x, y) for x, y in source if y == wanted)

    return drifting(thinned, [2, 4])(seed)


GENERATORS = {
    "Agrawal, abrupt": drifting(agrawal, [0, 2, 4, 6]),
    "Agrawal, gradual": drifting(agrawal, [1, 3, 5], 1000),
    "Agrawal, recurring": drifting(agrawal, [0, 1, 0, 1, 0]),
    "SEA, abrupt": drifting(sea, [0, 1, 2, 3]),
    "SEA, gradual": drifting(sea, [2, 3, 0], 1000),
    "STAGGER, abrupt": drifting(stagger, [0, 1, 2]),
    "STAGGER, recurring": drifting(stagger, [0, 1, 2] * 3),
    "RBF, slow": partial(rbf, 0.0001, 2),
    "RBF, fast": partial(rbf, 0.001, 4),
    "Hyperplane, slow": partial(hyperplane, 0.001),
    "Hyperplane, fast": partial(hyperplane, 0.01),
    "LED, abrupt": drifting(led, [0, 3, 7]),
    "LED, gradual": drifting(led, [1, 5], 1000),
    "1% positives": rare,
}
RIVER_SETS = ["Bananas", "ImageSegments", "Phishing", "Shuttle"]
TABLES = ["elec2", "adult", "nursery", "car", "letter", "mushroom", "vote", "diabetes", "Iris"]
NAMES = [*GENERATORS, *RIVER_SETS, *TABLES]

HELD_OUT = NAMES[1::2]
"""`AdaptiveBayes`'s constants were chosen on the others."""


def stream(name, seed=1):
    if name in GENERATORS:
        return first(GENERATORS[name](seed))
    if name in RIVER_SETS:
        return first(getattr(datasets, name)())
    return first(zip(*data.table(name), strict=True))
