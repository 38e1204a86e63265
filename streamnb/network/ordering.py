"""Choosing the order in which variables are summed out.

A set of variables is a row of words that hold 32 bits each.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from streamnb.utils.kernel import Floats, Ints, inlined, inner

HOPELESS = 1e16  # products. Past it the search stops, since the rest of it would be slow.

_WORTH_A_SECOND_TRY = 1000  # products for each variable: about what the second try costs


@inlined
def include(sets: Ints, i: int, variable: int) -> None:
    sets[i, variable >> 5] |= 1 << (variable & 31)


@inner
def listed(sets: Ints, i: int, out: Ints) -> int:
    """Write the i-th set's variables to `out`, lowest first. Returns their number."""
    n = 0
    for word in range(sets.shape[1]):
        rest = sets[i, word]
        while rest:
            out[n] = 32 * word + trailing_zeros(rest)
            n, rest = n + 1, rest & (rest - 1)
    return n


@inlined
def cheapest(graph: Ints, widths: Ints, n_summed: int) -> tuple[Ints, float]:
    """An order and its products: by least size, or by least fill if that needs fewer.

    `graph` has each variable's neighbours, itself among them. Only the first `n_summed` move.
    """
    orders, costs = np.empty((3, len(widths)), np.int64), np.empty(len(widths))
    left, best, least = np.empty(graph.shape, np.int64), 0, np.inf
    for by_fill in range(2):
        if least > _WORTH_A_SECOND_TRY * len(widths):
            for v in range(len(widths)):
                orders[by_fill, v], costs[v] = v, -1.0
                for word in range(graph.shape[1]):
                    left[v, word] = graph[v, word]
            work = _greedy(left, widths, by_fill, orders[by_fill, :n_summed], costs, orders[2])
            if work < least:
                best, least = by_fill, work
    return orders[best], least


@inner
def _greedy(
    graph: Ints, widths: Ints, by_fill: int, order: Ints, costs: Floats, clique: Ints
) -> float:
    """Sort `order` by taking the cheapest variable each time. A cost of −1 is out of date."""
    work = 0.0
    for i in range(len(order)):
        best, least = i, np.inf
        for j in range(i, len(order)):
            if costs[order[j]] < 0:
                costs[order[j]] = _cost(graph, widths, by_fill, order[j], clique)
            if costs[order[j]] < least:
                best, least = j, costs[order[j]]
        v = order[best]
        order[best], order[i], size = order[i], v, 1.0
        for a in clique[: listed(graph, v, clique)]:
            size, costs[a] = size * widths[a], -1.0
            for word in range(graph.shape[1]):
                graph[a, word] |= graph[v, word]
                rest = graph[a, word] if by_fill else 0
                while rest:
                    costs[32 * word + trailing_zeros(rest)], rest = -1.0, rest & (rest - 1)
            graph[a, v >> 5] &= ~(1 << (v & 31))
        work += size
        if work > HOPELESS:
            return HOPELESS
    return work


@inner
def _cost(graph: Ints, widths: Ints, by_fill: int, v: int, clique: Ints) -> float:
    """The size of v's clique; or Σ widthₐ·width_b over the edges that it lacks, and then size."""
    size, fill = 1.0, 0
    for a in clique[: listed(graph, v, clique)]:
        size *= widths[a]
        for word in range(graph.shape[1] if by_fill else 0):
            rest = graph[v, word] & ~graph[a, word]
            while rest:
                fill += widths[a] * widths[32 * word + trailing_zeros(rest)]
                rest &= rest - 1
    return fill + 1 - 1 / size if by_fill else size
