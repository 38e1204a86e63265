"""What plans of elimination rest on: a network's shape, and the limits.

In Python, sets of variables are the bits of an int.
"""

from collections.abc import Hashable, Iterator
from itertools import accumulate

import numpy as np

from streamnb.errors import TooLargeError
from streamnb.utils.kernel import Ints

MAX_CELLS = 150_000_000  # of all the factors of one elimination: 1.2 GB
MAX_WORK = 5_000_000_000  # products in one elimination: under a minute

# A variable's role: its table may hold a 0, it has soft evidence, or an intervention sets it.
PLAIN, ZEROS, SOFT, SET = range(4)


class Shape:
    """Each table's discrete variables, each variable's width and role, and the latest plans."""

    def __init__(self, families: list[list[int]], widths: list[int], zeros: list[bool]) -> None:
        self.families, self.widths = families, widths
        self.scopes = [sum(1 << v for v in family) for family in families]
        self.roles: Ints = ZEROS * np.array(zeros, np.int64)
        self.discrete = sum(1 << node for node, f in enumerate(families) if f[-1:] == [node])
        self.gaussian = (1 << len(families)) - 1 - self.discrete
        self.starts = [0, *accumulate(widths)]  # of each variable, in a list of all states
        self.plans: dict[Hashable, Ints] = {}

    def __getstate__(self) -> dict[str, object]:
        """A copy makes its own plans."""
        return vars(self) | {"plans": {}}


def bits(variables: int) -> Iterator[int]:
    while variables:
        yield (variables & -variables).bit_length() - 1
        variables &= variables - 1


def with_ancestors(shape: Shape, variables: int) -> int:
    """No other table matters to these variables: each sums to 1."""
    found = 0
    while fresh := variables & ~found:
        found |= fresh
        for variable in bits(fresh):
            variables |= shape.scopes[variable]
    return found


def too_large(needs: str) -> TooLargeError:
    return TooLargeError(
        f"an exact answer would need {needs}; `estimate(variables, evidence, seed=...)`, "
        "or `streamnb query --samples N`, answers by seeded likelihood weighting"
    )
