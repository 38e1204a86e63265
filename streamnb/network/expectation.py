"""EM's expectation step over a batch of records, which is planned once and taken many times."""

import math

import numpy as np

from streamnb.network import elimination, inference, planner
from streamnb.network.elimination import BELIEFS
from streamnb.network.planner import ALL, HEADER, N_TABLES, loads
from streamnb.network.tables import GAUSSIAN, Tables
from streamnb.stats.moments import CELL, observe
from streamnb.utils.kernel import Floats, Ints, lean

_NO_PLAN = -1


class Expectation:
    """`values` has a row of codes and numbers for each record, with NaN in its gaps."""

    def __init__(self, tables: Tables, values: Floats, weights: Floats) -> None:
        self._values = np.ascontiguousarray(values, np.float64)
        self._weights = np.ascontiguousarray(weights, np.float64)
        self._plans, self._starts = _planned(tables, self._values)
        headers = self._plans[self._starts[self._starts != _NO_PLAN, None] + np.arange(HEADER)]
        largest = headers.max(axis=0, initial=0)
        self._room = elimination.room_for(largest, BELIEFS, len(tables.counts))

    def under(self, tables: Tables, fade: float) -> tuple[Floats, float]:
        """The weighted expected counts, laid out as the tables' are, and Σ weight·log P(record).

        A record that is impossible or too costly adds only the families that it holds whole, and
        nothing to that sum.
        """
        sums = np.zeros_like(tables.counts)
        fit = _add_up(
            self._plans, self._starts, self._values, self._weights, inference.NO_SOFT, float(fade),
            tables.layout, tables.ess, tables.prior, tables.counts, *self._room, sums,
        )  # fmt: skip
        return sums, fit


def expected(tables: Tables, fade: float, values: Floats, weights: Floats) -> Floats:
    """The counts of a step that is taken only once."""
    return Expectation(tables, values, weights).under(tables, fade)[0]


def _planned(tables: Tables, values: Floats) -> tuple[Ints, Ints]:
    """The plans end to end, and where each record's starts. Those with the same gaps share one."""
    plans, starts, unasked = bytearray(), dict[bytes, int](), np.zeros(0, np.int64)
    patterns = [gaps.tobytes() for gaps in np.isnan(values)]
    for pattern, row in dict(zip(patterns, values, strict=True)).items():
        plan = planner.make(tables.layout, row, tables.shape.roles, unasked, ALL)
        if inference.suits_em(plan):
            starts[pattern] = len(plans) // plan.itemsize
            plans += plan.data
    own = np.array([starts.get(pattern, _NO_PLAN) for pattern in patterns], np.int64)
    return np.frombuffer(plans, np.int64), own


@lean
def _add_up(
    plans: Ints, starts: Ints, records: Floats, weights: Floats, soft: Floats, fade: float,
    layout: Ints, ess: Floats, prior: Floats, counts: Floats,
    room: Floats, belief: Floats, into: Floats,
) -> float:  # fmt: skip
    total, places = 0.0, room.view(np.int64)
    for i in range(len(records)):
        values, w, plan, log_p = records[i], weights[i], plans[starts[i] :], -math.inf
        if starts[i] != _NO_PLAN:
            log_p = elimination.run(
                plan, BELIEFS, values, soft, fade, layout, ess, prior, counts, room, belief
            )
        is_filled = log_p > -math.inf
        total += w * log_p if is_filled else 0.0
        for t in range(plan[N_TABLES] if is_filled else len(layout)):
            if is_filled:
                node, first, end = loads(plan, t)
            else:
                node, first, end = t, 0, elimination.locate(t, values, layout, places)
            is_whole = end - first == 1 and not math.isnan(values[node])
            for cell in range(first, end if is_filled or is_whole else 0):
                at, share = places[cell], w if is_whole else w * belief[cell]
                if not layout[node, GAUSSIAN]:
                    into[at] += share
                elif share:
                    observe(into[at : at + CELL], values[node], share, 1)
    return total
