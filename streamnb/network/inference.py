"""Exact answers from a network's tables, as they stand."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from streamnb.network import elimination, planner
from streamnb.network.elimination import BELIEFS, BEST, JOINT
from streamnb.network.ordering import HOPELESS
from streamnb.network.plan import MAX_CELLS, bits, too_large
from streamnb.network.planner import ALL, CELLS, GAPS, N_STEPS, N_TABLES, QUERY, WORK, loads
from streamnb.network.tables import GAUSSIAN, SIZE, Tables, family_sizes
from streamnb.stats.moments import CELL, observe
from streamnb.utils.kernel import Floats, Ints, kernel, lean, plain, zero

NO_SOFT: Floats = np.empty((0, 0))

_MAX_EM_CELLS = 5_000_000  # a record that needs more teaches only the families that it holds whole
_KEPT_PLANS = 1024


class Evidence(NamedTuple):
    """Each variable's state or number, which is NaN unless its bit is set in `observed`.

    With soft evidence or interventions, `roles` replaces the shape's. A variable that is set is
    among the observed. `soft` is empty, or has a weight of at most 1 by variable and state.
    """

    values: Floats
    observed: int
    roles: Ints | None = None
    soft: Floats = NO_SOFT


def evidence(tables: Tables, coded: Iterable[tuple[int, float]]) -> Evidence:
    """From variables' numbers, each with its state's."""
    values, observed = [math.nan] * len(tables.nodes), 0
    for variable, value in coded:
        values[variable] = value
        observed |= 1 << variable
    return Evidence(np.array(values, np.float64), observed)


def planned(tables: Tables, evidence: Evidence, asked: tuple[int, ...] | None, reach: int) -> Ints:
    """A plan, which may be past the limits. `None` asks for all. The latest are kept."""
    plans, roles = tables.shape.plans, evidence.roles
    key = evidence.observed, asked, reach, None if roles is None else roles.tobytes()
    if (plan := plans.get(key)) is None:
        if len(plans) >= _KEPT_PLANS:
            plans.clear()
        plan = plans[key] = planner.make(
            tables.layout, evidence.values, tables.shape.roles if roles is None else roles,
            np.arange(len(tables.nodes)) if asked is None else np.array(asked, np.int64), reach,
        )  # fmt: skip
    return plan


def fits(plan: Ints, copies: int = 1) -> bool:
    """Whether it is within the limits, with that many copies of its workspace."""
    return bool(plan[N_STEPS] and copies * plan[CELLS] <= MAX_CELLS)


def within_limits(plan: Ints, copies: int = 1) -> Ints:
    if fits(plan, copies):
        return plan
    if plan[WORK] >= HOPELESS:
        raise too_large(f"more than {HOPELESS:.0e} products")
    raise too_large(f"{plan[CELLS] / 1e9 * 8 * copies:,.1f} GB and {plan[WORK]:.1g} products")


def run(
    plan: Ints, wanted: int, tables: Tables, fade: float, evidence: Evidence,
    prior: Floats | None = None,
) -> tuple[float, Floats]:  # fmt: skip
    return elimination.run(
        plan if plan[N_STEPS] else within_limits(plan), wanted, evidence.values, evidence.soft,
        fade, tables.layout, tables.ess, tables.prior if prior is None else prior, tables.counts,
    )  # fmt: skip


def joint(tables: Tables, fade: float, targets: tuple[int, ...], evidence: Evidence) -> Floats:
    """P(targets | evidence), with the last target varying fastest. Empty if that is impossible."""
    return run(planned(tables, evidence, targets, QUERY), JOINT, tables, fade, evidence)[1]


def log_probability(tables: Tables, fade: float, evidence: Evidence) -> float:
    return run(planned(tables, evidence, (), ALL), JOINT, tables, fade, evidence)[0]


def most_probable(tables: Tables, fade: float, evidence: Evidence) -> dict[int, int] | None:
    """The likeliest states of all unobserved discrete variables, unless none is possible."""
    hidden = tables.shape.discrete & ~evidence.observed
    plan = planned(tables, evidence, tuple(bits(hidden)), ALL)
    if not len(chosen := run(plan, BEST, tables, fade, evidence)[1]):
        return None
    return {
        node: int(chosen[first:end].argmax()) % tables.shape.widths[node]
        for node, first, end in planner.tables_in(plan)
        if hidden >> node & 1
    }


def expected_counts(tables: Tables, fade: float, evidence: Evidence, n_choices: Ints) -> Floats:
    """EM's expectation step: the posterior of each table's hidden variables.

    All is 0 if that is impossible or too costly.
    """
    sizes = family_sizes(n_choices, tables.layout)
    expected, plan = np.zeros(sizes[sizes > 1].sum()), planned(tables, evidence, (), GAPS)
    if _suits_em(plan):
        belief = run(plan, BELIEFS, tables, fade, evidence, tables.tilted)[1]
        if len(belief):
            _gather(plan, belief, sizes, expected)
    return expected


@plain
def _suits_em(plan: Ints) -> bool:
    return bool(plan[N_STEPS] and plan[CELLS] <= _MAX_EM_CELLS)


@lean
def _gather(plan: Ints, belief: Floats, sizes: Ints, expected: Floats) -> None:
    """Copy the tables' beliefs to their places among a lesson's expected counts."""
    at = passed = 0
    for t in range(plan[N_TABLES]):
        node, first, _ = loads(plan, t)
        for size in sizes[passed:node]:
            at += size if size > 1 else 0
        for way in range(sizes[node] if sizes[node] > 1 else 0):
            expected[at + way] = min(belief[first + way], 1.0)
        passed = node


def expected_sums(
    tables: Tables, prior: Floats, fade: float, values: Floats, weights: Floats, into: Floats
) -> float:
    """EM's expectation step over a batch. Returns Σ weight·log P(record).

    `values` has a row for each record, with NaN for a gap. Each adds its weighted expected counts
    to `into`, which is laid out as `tables.counts` and must be another array. A record that is
    impossible or too costly adds only the families that it holds whole, and nothing to the result.
    """
    return _expected_sums(
        np.ascontiguousarray(values, np.float64), np.ascontiguousarray(weights, np.float64), into,
        tables.shape.roles, float(fade), tables.layout, tables.ess, prior, tables.counts,
    )  # fmt: skip


@kernel
def _expected_sums(
    records: Floats, weights: Floats, into: Floats, roles: Ints, fade: float,
    layout: Ints, ess: Floats, prior: Floats, counts: Floats,
) -> float:  # fmt: skip
    largest, total = 0, 0.0
    for node in range(len(layout)):
        largest = max(largest, layout[node, SIZE])
    places, no_soft = np.empty(largest, np.int64), np.empty((0, 0))
    for i in range(len(records)):
        values, w, log_p, belief = records[i], weights[i], 0.0, into[:0]
        plan = planner.make(layout, values, roles, places[:0], zero() + ALL)
        if _suits_em(plan):
            log_p, belief = elimination.run(
                plan, zero() + BELIEFS, values, no_soft, fade, layout, ess, prior, counts
            )
        total += w * log_p if len(belief) else 0.0
        for t in range(plan[N_TABLES] if len(belief) else len(layout)):
            node, first, _ = loads(plan, t) if len(belief) else (t, 0, 0)
            n = elimination.locate(node, values, layout, places)
            is_whole = n == 1 and not math.isnan(values[node])
            for way in range(n if len(belief) or is_whole else 0):
                at, share = places[way], w if is_whole else w * belief[first + way]
                if not layout[node, GAUSSIAN]:
                    into[at] += share
                elif share:
                    observe(into[at : at + CELL], values[node], share, zero() + 1)
    return total
