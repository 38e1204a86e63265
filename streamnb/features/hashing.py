"""The fixed 64-bit hash. Stored models hold its values: a change needs new feature versions."""

import numpy as np

from streamnb.utils.kernel import inner


@inner
def fold(state: np.uint64, value: int | np.uint64) -> np.uint64:
    """One step of the hash: x = (state xor value) × an odd constant, then x xor (x >> 32)."""
    x = (state ^ np.uint64(value)) * np.uint64(0xBF58476D1CE4E5B9)
    return x ^ (x >> np.uint64(32))


@inner
def seed(kind: int) -> np.uint64:
    """The state before the first step. Each kind of token has its own."""
    return fold(np.uint64(0x9E3779B97F4A7C15), kind)
