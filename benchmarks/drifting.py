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


def sine(function, seed):
    return synth.Sine(function, seed, has_noise=True)


def random_tree(shape, seed):
    return synth.RandomTree(shape, seed)


def centroids(shape, seed):
    return synth.RandomRBF(shape, seed, n_classes=3, n_centroids=15)


def padded(seed):
    """Agrawal's features among 40 that mean nothing."""
    draw = random.Random(seed).random
    for x, y in drifting(agrawal, [2, 1])(seed):
        yield x | {f"noise {i}": draw() for i in range(40)}, y


def moving(seed):
    """SEA, whose first feature jumps out of its range, and whose second changes its unit."""
    for i, (x, y) in enumerate(sea(0, seed)):
        yield x | {0: x[0] + 1000 * (i > LENGTH / 4), 1: x[1] / 1000 ** (i > LENGTH / 2)}, y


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
    "Agrawal, 49 features": padded,
    "SEA, moving ranges": moving,
    "RBF, recurring": drifting(centroids, [1, 2, 1, 2]),
    "Sine, abrupt": drifting(sine, [0, 1, 2, 3]),
    "Mixed, gradual": drifting(synth.Mixed, [0, 1], 1000),
    "RandomTree, abrupt": drifting(random_tree, [1, 2]),
    "Waveform": partial(synth.Waveform, has_noise=True),
}
RIVER_SETS = ["Bananas", "ImageSegments", "Phishing", "Shuttle"]
TABLES = ["elec2", "adult", "nursery", "car", "letter", "mushroom", "vote", "diabetes", "Iris"]
NAMES = [*GENERATORS, *RIVER_SETS, *TABLES]

CHOSEN_ON = {
    *("Agrawal, abrupt", "Agrawal, gradual", "Agrawal, recurring", "SEA, gradual", "RBF, fast"),
    *("STAGGER, recurring", "Hyperplane, slow", "Hyperplane, fast", "LED, gradual", "Bananas"),
    *("Phishing", "elec2", "nursery", "letter", "vote", "diabetes", "Iris"),
}
"""The half on which `AdaptiveBayes`'s constants were chosen, with the seed 1."""


def stream(name, seed=1):
    if name in GENERATORS:
        return first(GENERATORS[name](seed))
    if name in RIVER_SETS:
        return first(getattr(datasets, name)())
    return first(zip(*data.table(name), strict=True))
