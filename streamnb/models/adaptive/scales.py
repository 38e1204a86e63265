"""The four time scales, and how their opinions are mixed. A quad has a lane for each.

Each scale has sums of its own, which fade with its half-life. With its evidence z for a class,

    P(class) ∝ prior · exp(Σ scales (trust + 0.24·U/√(H + 3))·z)

A scale's trust is in proportion to its recent likelihood. The second term learns whether its
evidence is too bold or too timid: U sums the log-likelihood's slopes, and H their squares.
"""

import math

import numpy as np

from streamnb.stats.clock import HALF_LIFE, NOW, ORIGIN, tick
from streamnb.utils import quads
from streamnb.utils.kernel import Floats, inlined, inner, lean
from streamnb.utils.quads import Quad, lane, load, store

HALF_LIVES = np.array([math.inf, 4000.0, 600.0, 50.0])
FOREVER, LONG, MIDDLE, SHORT, N_SCALES = range(5)

# The mixer's sums are a quad each, and fade with these scales.
LATELY, BEFORE, SLOPES, SQUARES, DOUBTS, WEIGHTS = range(0, 6 * N_SCALES, N_SCALES)

# After them come the sum of the lessons' log weights, and the number of lessons with each of the
# last stamps, so that undo can turn time back. Much further back, little would be
# left of the shortest scale but rounding.
LOG_WEIGHTS, STAMPS, N_STAMPS = 6 * N_SCALES, 6 * N_SCALES + 1, 512

UNSIGNED = np.r_[SQUARES:LOG_WEIGHTS, STAMPS : STAMPS + N_STAMPS]
MIXER_SCALES = np.repeat([SHORT, MIDDLE, FOREVER], [N_SCALES, 5 * N_SCALES, 1 + N_STAMPS])

_MEMORY, _RATE, _CAUTION = 0.125, 0.24, 3.0  # the first weighs `BEFORE` against `LATELY`

# Only the long scale learns how many labels are wrong. On the others, a change of concept would
# pass for noise; their small share only keeps one record from deciding which scale is trusted.
_NOISE, _NOISE_LESSONS = 0.06, 20.0
_LEAST_NOISE, _MOST_NOISE = 0.001, np.array([0.001, 0.25, 0.001, 0.001])


@inner
def gains_at(clock: Floats, stamp: float) -> Quad:
    """Forward decay, as in `stats.clock`. The clock has the shortest half-life."""
    since = min(stamp, clock[NOW]) - clock[ORIGIN] * clock[HALF_LIFE]
    return quads.exp2(since / load(HALF_LIVES, 0))


@inner
def gains_now(mixer: Floats, clock: Floats) -> Quad:
    """At the latest lesson that is held."""
    now = int(clock[NOW])
    while now > max(clock[NOW] - N_STAMPS, 0) and mixer[STAMPS + now % N_STAMPS] <= 0:
        now -= 1
    return gains_at(clock, float(now))


@lean
def advance(mixer: Floats, clock: Floats, stamp: float) -> None:
    """Count one more lesson on the clock, which may begin a new epoch."""
    for passed in range(int(max(clock[NOW], stamp - N_STAMPS)) + 1, int(stamp) + 1):
        mixer[STAMPS + passed % N_STAMPS] = 0
    tick(clock, stamp)


@inlined
def count_stamp(mixer: Floats, clock: Floats, stamp: float, sign: int) -> None:
    if 0 <= clock[NOW] - stamp < N_STAMPS:
        place = STAMPS + int(stamp) % N_STAMPS
        mixer[place] = max(mixer[place] + sign, 0)


def factors(lessons: float) -> Floats:
    """What is left of each scale's sums after this many lessons."""
    return np.asarray(np.exp2(-lessons / HALF_LIVES))


@inlined
def total(x: Quad) -> float:
    return lane(x, 0) + lane(x, 1) + lane(x, 2) + lane(x, 3)


@inner
def _trust(mixer: Floats, gains: Quad) -> Quad:
    lately, before = load(mixer, LATELY), load(mixer, BEFORE)
    logs = lately / lane(gains, SHORT) + _MEMORY * before / lane(gains, MIDDLE)
    trust = quads.exp(logs - max(lane(logs, 0), lane(logs, 1), lane(logs, 2), lane(logs, 3)))
    return trust / total(trust)


@lean
def fill_trust(mixer: Floats, clock: Floats, trust: Floats) -> None:
    store(trust, 0, _trust(mixer, gains_now(mixer, clock)))


@inner
def weights(mixer: Floats, gains: Quad) -> Quad:
    u, h = load(mixer, SLOPES) / lane(gains, MIDDLE), load(mixer, SQUARES) / lane(gains, MIDDLE)
    return _trust(mixer, gains) + _RATE * u / quads.sqrt(h + _CAUTION)


@inner
def noise(mixer: Floats, gains: Quad) -> Quad:
    """The share of labels that each scale takes to be drawn by lot."""
    doubts, n = (
        load(mixer, DOUBTS) / lane(gains, MIDDLE),
        load(mixer, WEIGHTS) / lane(gains, MIDDLE),
    )
    found = (doubts + _NOISE * _NOISE_LESSONS) / (n + _NOISE_LESSONS)
    return quads.minimum(quads.maximum(found, _LEAST_NOISE), load(_MOST_NOISE, 0))


@inner
def tally(
    mixer: Floats, likelihoods: Quad, slopes: Quad, doubts: Quad, w: float, gains: Quad
) -> None:
    short, middle = w * lane(gains, SHORT), w * lane(gains, MIDDLE)
    store(mixer, LATELY, load(mixer, LATELY) + short * likelihoods)
    store(mixer, BEFORE, load(mixer, BEFORE) + middle * likelihoods)
    store(mixer, SLOPES, load(mixer, SLOPES) + middle * slopes)
    for first, more in (SQUARES, slopes * slopes), (DOUBTS, doubts), (WEIGHTS, quads.of(1)):
        store(mixer, first, quads.maximum(load(mixer, first) + middle * more, 0.0))
