"""Searching for a graph: hill climbing on BDeu or BIC, restarted from small upsets of the best."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from streamnb.utils.kernel import Floats, Ints, kernel

Codes = NDArray[np.int16]  # each variable's states, as a row with a column for each record
Graph = NDArray[np.bool_]  # [parent, child]

_MAX_TABLE = 100_000  # entries
_LEAST_GAIN = 1e-6


class Search:
    """An `ess` of 0 means BIC. Only `allowed` edges are added, and `required` ones never leave."""

    def __init__(
        self,
        data: Codes,
        widths: Ints,
        ess: float,
        max_parents: int,
        allowed: Graph,
        required: Graph,
    ) -> None:
        self._allowed, self._required = allowed, required

        @lru_cache(50_000)
        def scores(child: int, parents: bytes) -> Floats:
            listed = np.flatnonzero(np.frombuffer(parents, bool))
            return _toggled_scores(data, widths, child, listed, max_parents, ess)

        self._scores = scores

    def best(self, start: Graph, upsets: int, random: np.random.Generator) -> Graph:
        best, score = self._climb(start.copy())
        for _ in range(upsets):
            graph, found = self._climb(self._upset(best.copy(), random))
            if found > score - _LEAST_GAIN:  # a tie moves on, among equivalent graphs
                best, score = graph, found
        return best

    def _climb(self, graph: Graph) -> tuple[Graph, float]:
        """Add, remove or reverse the edge that gains most, until none gains."""
        while True:
            scores = np.array([self._scores(c, graph[:, c].tobytes()) for c in range(len(graph))]).T
            gains, (add, remove, reverse) = scores - scores.diagonal(), self._moves(graph)
            moves = np.where([add | remove, reverse], [gains, gains + gains.T], -math.inf)
            reversing, parent, child = np.unravel_index(moves.argmax(), moves.shape)
            if moves.max() < _LEAST_GAIN:
                return graph, float(scores.trace())
            graph[parent, child] ^= True
            graph[child, parent] |= bool(reversing)

    def _moves(self, graph: Graph) -> tuple[Graph, Graph, Graph]:
        reach, remove = _reachable(graph), graph & ~self._required
        detour = graph.astype(np.float32) @ reach.astype(np.float32) > 0
        return self._allowed & ~graph & ~reach.T, remove, remove & self._allowed.T & ~detour

    def _upset(self, graph: Graph, random: np.random.Generator) -> Graph:
        """Around one variable, reverse or remove some edges."""
        near = np.arange(len(graph)) == random.integers(len(graph))
        near |= graph[near].any(axis=0) | graph[:, near].any(axis=1)
        for parent, child in random.permutation(np.argwhere(graph & (near[:, None] | near))):
            _, remove, reverse = self._moves(graph)
            if remove[parent, child] and random.random() < 0.7:
                fits = self._scores(parent, graph[:, parent].tobytes())[child] > -math.inf
                graph[parent, child] = False
                graph[child, parent] = reverse[parent, child] and fits and random.random() < 0.8
        return graph


@kernel
def _reachable(graph: Graph) -> Graph:
    reach = graph.copy()
    for via in range(len(graph)):
        for start in range(len(graph)):
            if reach[start, via]:
                for end in range(len(graph)):
                    reach[start, end] |= reach[via, end]
    return reach


@kernel
def rows_of(data: Codes, widths: Ints, parents: Ints) -> tuple[NDArray[np.int32], int]:
    """Each record's row in a table with these parents, and how many rows there are."""
    rows, n_rows = np.zeros(data.shape[1], np.int32), 1
    for parent in parents:
        n_rows *= widths[parent]
        for i in range(len(rows)):
            rows[i] = rows[i] * widths[parent] + data[parent, i]
    return rows, n_rows


@kernel
def _toggled_scores(
    data: Codes, widths: Ints, child: int, parents: Ints, max_parents: int, ess: float
) -> Floats:
    """The family's score with each variable added or removed; at `child`, the score as it is."""
    scores, width = np.full(len(widths), -math.inf), widths[child]
    cells, size = rows_of(data, widths, np.append(parents, child))
    for other in range(len(widths)):
        if other == child or (parents == other).any():
            fewer, n = rows_of(data, widths, np.append(parents[parents != other], child))
            counts = np.zeros(n, np.int32)
            for cell in fewer:
                counts[cell] += 1
        elif len(parents) < max_parents and size * widths[other] <= _MAX_TABLE:
            counts = np.zeros(size * widths[other], np.int32)
            for i in range(len(cells)):
                counts[data[other, i] * size + cells[i]] += 1
        else:
            continue
        scores[other] = _score(counts.reshape(-1, width), len(cells), ess)
    return scores


@kernel
def _score(counts: NDArray[np.int32], n: int, ess: float) -> float:
    """BDeu: Σ log(Γ(a + count)/Γ(a)) − Σ log(Γ(ka + total)/Γ(ka)), with a = ess/entries.

    BIC: Σ count·log(count/total) − log(n)/2 for each free entry.
    """
    n_rows, k = counts.shape
    a = ess / counts.size
    score = 0.0 if ess else -math.log(n) / 2 * n_rows * (k - 1)
    for row in range(n_rows):
        total = 0
        for state in range(k):
            score += _term(counts[row, state], a)
            total += counts[row, state]
        score -= _term(total, k * a)
    return score


@kernel
def _term(count: int, a: float) -> float:
    if count == 0:
        return 0.0
    return math.lgamma(a + count) - math.lgamma(a) if a else count * math.log(1.0 * count)


def impute(
    data: Codes, missing: Graph, widths: Ints, graph: Graph, random: np.random.Generator
) -> None:
    """One Gibbs sweep: draw each missing value again, given the record's other values."""
    families = [np.append(np.flatnonzero(graph[:, c]), c) for c in range(len(graph))]
    tables = []
    for child, family in enumerate(families):
        cells, size = rows_of(data, widths, family)
        counts = np.bincount(cells[~missing[child]], minlength=size).reshape(-1, widths[child])
        counts = counts + 1 / widths[child]
        tables.append(np.log(counts / counts.sum(axis=1, keepdims=True)).ravel())
    for variable in np.flatnonzero(missing.any(axis=1)).tolist():
        part = np.ascontiguousarray(data[:, missing[variable]])
        scores = random.gumbel(size=(widths[variable], part.shape[1]))
        for state, score in enumerate(scores):
            part[variable] = state
            for child in [variable, *np.flatnonzero(graph[variable]).tolist()]:
                score += tables[child][rows_of(part, widths, families[child])[0]]
        data[variable, missing[variable]] = scores.argmax(axis=0)
