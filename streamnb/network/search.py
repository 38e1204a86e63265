"""Searching for a graph: hill climbing on BDeu or BIC, restarted from small upsets of the best."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.network.scores import MAX_TABLE, Sample, toggled
from streamnb.utils.kernel import Floats, Ints, inlined, inner, lean

Graph = NDArray[np.bool_]  # [child, parent]

_LEAST_GAIN = 1e-6
_CACHED = 1 << 15  # families
_REMOVED, _REVERSED = 0.7, 0.8  # the share of edges that an upset takes, and of those, turns


class Rules(NamedTuple):
    """Only `allowed` edges are added, and `required` ones never leave."""

    allowed: Graph
    required: Graph
    max_parents: int


class _State(NamedTuple):
    graph: Graph
    scores: Floats  # [child, other]: as `toggled` gives them
    held: Ints  # the key of the family whose scores each child has
    above: Ints  # each variable's ancestors, as bits
    family: Ints
    salts: Ints  # a family's key is the XOR of its child's and its parents'
    keys: Ints
    cache: Floats
    work: Ints


def best(
    sample: Sample, rules: Rules, start: Graph, upsets: int, random: np.random.Generator,
    budget: float = math.inf,
) -> Graph:  # fmt: skip
    """The best graph found. No further upset is tried once the `budget` of work is spent."""
    n = len(start)
    state = _State(
        start.copy(), np.zeros((n, n)), np.zeros(n, np.int64), np.zeros((n, n // 64 + 1), np.int64),
        np.zeros(n, np.int64), random.integers(1, 2**63, (2, n)), np.zeros(_CACHED, np.int64),
        np.empty((_CACHED, n)), np.zeros(1, np.int64),
    )  # fmt: skip
    graph = state.graph
    too_large = np.where(graph, sample.widths, 1.0).prod(axis=1) * sample.widths > MAX_TABLE
    graph[too_large] = rules.required[too_large]
    score, found = _climb(sample, rules, state), graph.copy()
    for centre in random.integers(n, size=upsets).tolist():
        if state.work[0] > budget:
            break
        near = graph[centre] | graph[:, centre]
        edges = np.flatnonzero(graph & ~rules.required & (near[:, None] | near))
        edges = random.permutation(edges[random.random(len(edges)) < _REMOVED])
        _upset(sample.widths, rules, state, edges, random.random(len(edges)) < _REVERSED)
        if (reached := _climb(sample, rules, state)) > score - _LEAST_GAIN:
            score, found[:] = reached, graph  # a tie moves on, among equivalent graphs
        graph[:] = found
    return found


@lean
def _climb(sample: Sample, rules: Rules, state: _State) -> float:
    """Add, remove or reverse the edge that gains most, until none gains. Returns the score."""
    graph, scores, n = state.graph, state.scores, len(state.graph)
    head = tail = -1
    while True:
        for child in range(n):
            if head < 0 or child in (head, tail):
                _look_up(sample, rules.max_parents, state, child)
        _find_ancestors(state)
        state.work[0] += 2 * n * n
        most, head, tail, turn, score = 0.0, -1, -1, False, 0.0
        for child in range(n):
            score += scores[child, child]
            for parent in range(n):
                gain = scores[child, parent] - scores[child, child]
                if not graph[child, parent]:
                    better = gain > most + _LEAST_GAIN and rules.allowed[child, parent]
                    if better and not _is_above(state.above, child, parent):
                        most, head, tail, turn = gain, child, parent, False
                elif not rules.required[child, parent]:
                    if gain > most + _LEAST_GAIN:
                        most, head, tail, turn = gain, child, parent, False
                    gain += scores[parent, child] - scores[parent, parent]
                    if gain > most + _LEAST_GAIN and _may_turn(rules, state, child, parent):
                        most, head, tail, turn = gain, child, parent, True
        if head < 0:
            return score
        graph[head, tail], graph[tail, head] = not graph[head, tail], turn


@lean
def _upset(widths: Ints, rules: Rules, state: _State, edges: Ints, turns: Graph) -> None:
    """Remove these edges, and put those back reversed that are to turn and can."""
    graph = state.graph
    for i, edge in enumerate(edges):
        child, parent = divmod(edge, len(graph))
        n_members, size = _list_family(widths, state, parent)
        if turns[i] and n_members <= rules.max_parents and size * widths[child] <= MAX_TABLE:
            _find_ancestors(state)
            graph[parent, child] = _may_turn(rules, state, child, parent)
        graph[child, parent] = False


@inlined
def _look_up(sample: Sample, max_parents: int, state: _State, child: int) -> None:
    """Bring a child's scores up to date with its parents."""
    n_members, size = _list_family(sample.widths, state, child)
    key = state.salts[0, child]
    for parent in state.family[: n_members - 1]:
        key ^= state.salts[1, parent]
    if state.held[child] == key:
        return
    cached = state.cache[key % _CACHED]
    if state.keys[key % _CACHED] != key:
        state.keys[key % _CACHED] = key
        if size <= MAX_TABLE:
            family = state.family[:n_members]
            state.work[0] += toggled(sample, family, n_members <= max_parents, cached)
        else:  # its parents are required, and too many to score
            cached[:] = -math.inf
            cached[child] = 0
    state.held[child] = key
    for other, score in enumerate(cached):
        state.scores[child, other] = score


@inner
def _list_family(widths: Ints, state: _State, child: int) -> tuple[int, float]:
    """Put the parents and then the child in `family`. Returns their number and the table's size."""
    n, size = 0, float(widths[child])
    for parent, is_parent in enumerate(state.graph[child]):
        if is_parent:
            state.family[n] = parent
            n, size = n + 1, size * widths[parent]
    state.family[n] = child
    return n + 1, size


@inner
def _find_ancestors(state: _State) -> None:
    """Warshall's algorithm."""
    graph, above = state.graph, state.above
    for child in range(len(graph)):
        above[child] = 0
        for parent in range(len(graph)):
            if graph[child, parent]:
                above[child, parent >> 6] |= 1 << (parent & 63)
    for via in range(len(graph)):
        for child in range(len(graph)):
            if _is_above(above, via, child):
                for word in range(above.shape[1]):
                    above[child, word] |= above[via, word]


@inlined
def _is_above(above: Ints, ancestor: int, variable: int) -> bool:
    return bool(above[variable, ancestor >> 6] >> (ancestor & 63) & 1)


@inner
def _may_turn(rules: Rules, state: _State, child: int, parent: int) -> bool:
    """Whether the reverse is allowed, and no other path leads from the parent to the child."""
    for other, is_parent in enumerate(state.graph[child]):
        if is_parent and _is_above(state.above, parent, other):
            return False
    return bool(rules.allowed[parent, child])
