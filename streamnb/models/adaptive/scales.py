"""The time scales, and how their opinions are mixed.

Each scale has sums of its own, which fade with its half-life. With its evidence z for a class,

    P(class) ∝ prior · exp(Σ scales (trust + 0.2·U/√(H + 5)) · z)

A scale's trust is in proportion to its recent likelihood to the power 0.6. The second term learns
whether its evidence is too bold or too timid: U sums the log-likelihood's slopes, and H their squares.
"""

import math

import numpy as np

from streamnb.stats.clock import HALF_LIFE, NOW, ORIGIN
from streamnb.utils.kernel import Floats, inlined, lean

HALF_LIVES = (math.inf, 4000.0, 600.0, 50.0)
FOREVER, LONG, MIDDLE, SHORT, N_SCALES = range(5)

# The rows of the mixer's sums, which have a column for each scale; and the scale each row fades with.
LIKELIHOOD, SLOPES, SQUARES = range(3)
MIXER_SCALES = (SHORT, MIDDLE, MIDDLE)

LEAST_LOG = -7.0  # so that no one record decides which scale is trusted

_SHARPNESS, _RATE, _CAUTION = 0.6, 0.2, 5.0


@lean
def gains_at(clock: Floats, stamp: float, gains: Floats) -> None:
    """Each scale's forward decay, as in `stats.clock`. The clock keeps the shortest half-life."""
    since = min(stamp, clock[NOW]) - clock[ORIGIN] * clock[HALF_LIFE]
    for scale in range(N_SCALES):
        gains[scale] = math.exp2(since / HALF_LIVES[scale])


def factors(lessons: float) -> Floats:
    """What is left of each scale's sums after this many lessons."""
    return np.exp2(-lessons / np.array(HALF_LIVES))


@lean
def fill_trust(mixer: Floats, gains: Floats, trust: Floats) -> None:
    best, total = -math.inf, 0.0
    for scale in range(N_SCALES):
        best = max(best, mixer[LIKELIHOOD, scale])
    for scale in range(N_SCALES):
        trust[scale] = math.exp(_SHARPNESS * (mixer[LIKELIHOOD, scale] - best) / gains[SHORT])
        total += trust[scale]
    for scale in range(N_SCALES):
        trust[scale] /= total


@inlined
def fill_weights(mixer: Floats, gains: Floats, weights: Floats) -> None:
    fill_trust(mixer, gains, weights)
    for scale in range(N_SCALES):
        u, h = mixer[SLOPES, scale] / gains[MIDDLE], mixer[SQUARES, scale] / gains[MIDDLE]
        weights[scale] += _RATE * u / math.sqrt(h + _CAUTION)


@inlined
def tally(
    mixer: Floats, scale: int, likelihood: float, slope: float, w: float, gains: Floats
) -> None:
    mixer[LIKELIHOOD, scale] += w * gains[SHORT] * likelihood
    mixer[SLOPES, scale] += w * gains[MIDDLE] * slope
    mixer[SQUARES, scale] = max(mixer[SQUARES, scale] + w * gains[MIDDLE] * slope**2, 0.0)
