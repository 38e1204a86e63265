"""Exact answers from a network's tables, as they stand."""

import contextlib
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from streamnb.errors import TooLargeError
from streamnb.network import elimination, plan
from streamnb.network.plan import Plan, bits
from streamnb.network.tables import Tables, family_sizes
from streamnb.utils.kernel import Floats, Ints

_MAX_EM_CELLS = 5_000_000  # a record that needs more teaches only the families that it holds whole


class Evidence(NamedTuple):
    """Each variable's state or number, which is NaN unless its bit is set in `observed`."""

    values: Floats
    observed: int


def evidence(tables: Tables, coded: Iterable[tuple[int, float]]) -> Evidence:
    """From variables' numbers, each with its state's."""
    values, observed = [math.nan] * len(tables.nodes), 0
    for variable, value in coded:
        values[variable] = value
        observed |= 1 << variable
    return Evidence(np.array(values, np.float64), observed)


def joint(tables: Tables, fade: float, targets: tuple[int, ...], evidence: Evidence) -> Floats:
    """P(targets | evidence), with the last target varying fastest. Empty if that is impossible."""
    found = plan.for_query(tables.shape, targets, evidence.observed)
    return elimination.answer(
        found.loads, found.steps, found.cells, found.answer, evidence.values, fade,
        tables.layout, tables.ess, tables.prior, tables.counts,
    )  # fmt: skip


def log_probability(tables: Tables, fade: float, evidence: Evidence) -> float:
    found = plan.for_evidence(tables.shape, evidence.observed)
    return float(_run(found, tables, fade, evidence, tables.prior)[-1])


def most_probable(tables: Tables, fade: float, evidence: Evidence) -> dict[int, int] | None:
    """The likeliest states of all unobserved discrete variables, unless none is possible."""
    shape, hidden = tables.shape, tables.shape.discrete & ~evidence.observed
    found = plan.for_tables(shape, hidden | evidence.observed, hidden, ())
    work = _run(found, tables, fade, evidence, tables.prior, maximise=True)
    if work[-1] == -math.inf:
        return None
    chosen = elimination.beliefs(found.steps, work, True)
    return {
        node: int(chosen[first:end].argmax()) % shape.widths[node]
        for node, first, end in found.loads.tolist()
        if hidden >> node & 1
    }


def expected_counts(
    tables: Tables, fade: float, evidence: Evidence, hidden: int, n_choices: Ints, trust: Floats
) -> Floats:
    """EM's expectation step: the posterior of each table's hidden variables, times its `trust`.

    Hidden variables fall into groups that no table links. Small groups recur from record to
    record, even where whole patterns do not, so each is planned and run alone.
    """
    sizes = family_sizes(n_choices, tables.layout)
    expected, relevant = np.zeros(sizes[sizes > 1].sum()), hidden | evidence.observed
    while hidden:
        group, variables = plan.linked(tables.shape, 1 << next(bits(hidden)), hidden, relevant)
        hidden &= ~variables
        with contextlib.suppress(TooLargeError):
            found = plan.for_tables(tables.shape, group, variables, ())
            if found.cells <= _MAX_EM_CELLS:
                work = _run(found, tables, fade, evidence, tables.tilted)
                belief = elimination.beliefs(found.steps, work, False)
                elimination.gather(found.loads, belief, sizes, trust, expected)
    return expected


def _run(
    found: Plan, tables: Tables, fade: float, evidence: Evidence, prior: Floats,
    maximise: bool = False,
) -> Floats:  # fmt: skip
    work = elimination.load(
        found.loads, found.cells, evidence.values, fade,
        tables.layout, tables.ess, prior, tables.counts,
    )  # fmt: skip
    elimination.eliminate(found.steps, work, maximise)
    return work
