"""Planning variable elimination. A plan depends on which variables are observed, not on how.

Sets of variables are the bits of an int. Plans are kept in bounded caches.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from streamnb.errors import TooLargeError
from streamnb.utils.kernel import Ints

MAX_CELLS = 150_000_000  # of all the factors of one elimination: 1.2 GB
MAX_WORK = 5_000_000_000  # products in one elimination: about a minute

_CACHED = 4096
_WORTH_A_SECOND_TRY = 20_000  # products


class Shape:
    """Each table's discrete variables, each variable's width, and which tables may hold a 0."""

    def __init__(self, families: list[list[int]], widths: list[int], zeros: list[bool]) -> None:
        self.families, self.widths = families, widths
        self.scopes = [sum(1 << v for v in family) for family in families]
        self.zeros = sum(1 << node for node, zero in enumerate(zeros) if zero)
        self.discrete = sum(1 << node for node, f in enumerate(families) if f[-1:] == [node])
        self.tables_with = [0] * len(families)
        for node, family in enumerate(families):
            for variable in family:
                self.tables_with[variable] |= 1 << node

    def size(self, variables: int) -> int:
        return math.prod(self.widths[v] for v in bits(variables))


class Plan(NamedTuple):
    """`loads` has a row for each table: its node, and its factor's start and end in the workspace.

    `steps` has, for each product in turn: its numbers of factors and of axes, where its result
    starts, the axes' widths, and each factor's start and strides. The last axis is summed out.
    """

    loads: Ints
    steps: Ints
    cells: int
    answer: int  # where the last result starts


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


def linked(shape: Shape, tables: int, hidden: int, among: int) -> tuple[int, int]:
    """The tables that hidden variables link to these, and those variables."""
    variables, fresh = 0, tables
    while fresh:
        reached = 0
        for table in bits(fresh):
            reached |= shape.scopes[table]
        reached, fresh = reached & hidden & ~variables, 0
        for variable in bits(reached):
            fresh |= shape.tables_with[variable] & among & ~tables
        variables, tables = variables | reached, tables | fresh
    return tables, variables


@lru_cache(_CACHED)
def for_query(shape: Shape, targets: tuple[int, ...], observed: int) -> Plan:
    """Only the tables linked to the targets, and to evidence that might prove impossible."""
    asked = sum(1 << target for target in targets)
    relevant = with_ancestors(shape, asked | observed)
    tables, hidden = linked(shape, asked | observed & shape.zeros, relevant & ~observed, relevant)
    return for_tables(shape, tables, hidden, targets)


@lru_cache(_CACHED)
def for_evidence(shape: Shape, observed: int) -> Plan:
    relevant = with_ancestors(shape, observed)
    return for_tables(shape, relevant, relevant & ~observed, ())


@lru_cache(4 * _CACHED)
def for_tables(shape: Shape, tables: int, hidden: int, kept: tuple[int, ...]) -> Plan:
    """Multiply the tables, and sum out every hidden variable that is not kept."""
    factors, loads, steps, cells = [], [], [], 0
    for table in bits(tables):
        axes = [v for v in shape.families[table] if hidden >> v & 1]
        factors.append((cells, axes))
        loads.append((table, cells, cells := cells + math.prod(shape.widths[v] for v in axes)))
    order, work = _order(shape, [shape.scopes[t] & hidden for t in bits(tables)], hidden, kept)
    for variable in [*order, None]:
        used = [f for f in factors if variable is None or variable in f[1]]
        factors = [f for f in factors if variable not in f[1]]
        largest_first = sorted((axes for _, axes in used), key=len, reverse=True)
        others = dict.fromkeys(v for axes in largest_first for v in axes if v != variable)
        axes = list(kept if variable is None else others)
        steps += _step(shape, used, axes, variable, cells)
        factors.append((cells, axes))
        cells += math.prod(shape.widths[v] for v in axes)
    if cells > MAX_CELLS or work > MAX_WORK:
        raise too_large(f"{8 * cells / 1e9:,.1f} GB and {float(min(work, 10**300)):.1g} products")
    return Plan(np.array(loads, np.int64).reshape(-1, 3), np.array(steps), cells, factors[-1][0])


def too_large(needs: str) -> TooLargeError:
    return TooLargeError(
        f"an exact answer would need {needs}; `estimate(variables, evidence, seed=...)`, "
        "or `streamnb query --samples N`, answers by seeded likelihood weighting"
    )


def _step(
    shape: Shape, used: list[tuple[int, list[int]]], axes: list[int], summed: int | None, at: int
) -> list[int]:
    step = [len(used), len(axes) + 1, at, *(shape.widths[v] for v in axes)]
    step.append(1 if summed is None else shape.widths[summed])
    for start, own in used:
        strides: dict[int | None, int] = {}
        stride = 1
        for variable in reversed(own):
            strides[variable], stride = stride, stride * shape.widths[variable]
        step += [start, *(strides.get(variable, 0) for variable in [*axes, summed])]
    return step


def _order(
    shape: Shape, scopes: list[int], hidden: int, kept: tuple[int, ...]
) -> tuple[list[int], int]:
    """An order of elimination and its products: by least size, or by least fill if that is less."""
    neighbours = dict.fromkeys(bits(hidden), 0)  # each includes the variable itself
    for scope in scopes:
        for variable in bits(scope):
            neighbours[variable] |= scope
    best = _greedy(shape, dict(neighbours), kept, by_fill=False)
    if best[1] > _WORTH_A_SECOND_TRY:
        best = min(best, _greedy(shape, neighbours, kept, by_fill=True), key=lambda each: each[1])
    return best


def _greedy(
    shape: Shape, neighbours: dict[int, int], kept: tuple[int, ...], by_fill: bool
) -> tuple[list[int], int]:
    def cost(variable: int) -> tuple[int, int]:
        clique, fill = neighbours[variable], 0
        for a in bits(clique if by_fill else 0):
            fill += shape.widths[a] * sum(shape.widths[b] for b in bits(clique & ~neighbours[a]))
        return fill, shape.size(clique)

    costs = {variable: cost(variable) for variable in neighbours if variable not in kept}
    order, work = [], 0
    while costs:
        order.append(variable := min(costs, key=costs.__getitem__))
        work += costs.pop(variable)[1]
        if work > 10**6 * MAX_WORK:  # hopeless, and the rest of the search would be slow
            raise too_large(f"more than {10**6 * MAX_WORK:.0e} products")
        stale = clique = neighbours.pop(variable) & ~(1 << variable)
        for other in bits(clique):
            neighbours[other] = (neighbours[other] | clique) & ~(1 << variable)
            stale |= neighbours[other] if by_fill else 0
        costs.update((other, cost(other)) for other in bits(stale) if other in costs)
    return order, work
