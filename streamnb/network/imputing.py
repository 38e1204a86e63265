"""Filling in missing values for structural EM, by drawing them given a graph."""

import numpy as np
from numpy.typing import NDArray

from streamnb.network.scores import Codes
from streamnb.network.search import Graph
from streamnb.utils.kernel import Ints, kernel


def impute(
    data: Codes, missing: Graph, widths: Ints, graph: Graph, random: np.random.Generator
) -> None:
    """One Gibbs sweep: draw each missing value again, given the record's other values.

    The tables count the earlier draws too, or they would be biased by which values are seen. With
    no edge, as at the start, the draws say nothing.
    """
    families = [np.append(np.flatnonzero(graph[c]), c) for c in range(len(graph))]
    tables = []
    for child, family in enumerate(families):
        cells, size = _rows_of(data, widths, family)
        cells = cells if graph.any() else cells[~missing[child]]
        counts = np.bincount(cells, minlength=size).reshape(-1, widths[child])
        counts = counts + 1 / widths[child]
        tables.append(np.log(counts / counts.sum(axis=1, keepdims=True)).ravel())
    for variable in np.flatnonzero(missing.any(axis=1)).tolist():
        part = np.ascontiguousarray(data[:, missing[variable]])
        scores = random.gumbel(size=(widths[variable], part.shape[1]))
        for state, score in enumerate(scores):
            part[variable] = state
            for child in [variable, *np.flatnonzero(graph[:, variable]).tolist()]:
                score += tables[child][_rows_of(part, widths, families[child])[0]]
        data[variable, missing[variable]] = scores.argmax(axis=0)


@kernel
def _rows_of(data: Codes, widths: Ints, parents: Ints) -> tuple[NDArray[np.int32], int]:
    """Each record's row in a table with these parents, and how many rows there are."""
    rows, n_rows = np.zeros(data.shape[1], np.int32), 1
    for parent in parents:
        n_rows *= widths[parent]
        for i in range(len(rows)):
            rows[i] = rows[i] * widths[parent] + data[parent, i]
    return rows, n_rows
