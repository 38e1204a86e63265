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
from streamnb.network.tables import Tables, family_sizes
from streamnb.utils.kernel import Floats, Ints, lean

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
    """The log of the plan's total, and what is `wanted`: nothing if the total is 0."""
    plan = plan if plan[N_STEPS] else within_limits(plan)
    room, found = elimination.room_for(plan, wanted, len(tables.counts))
    log_total = elimination.run(
        plan, wanted, evidence.values, evidence.soft, fade, tables.layout, tables.ess,
        tables.prior if prior is None else prior, tables.counts, room, found,
    )  # fmt: skip
    return log_total, found[:0] if log_total == -math.inf else found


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
    if suits_em(plan):
        belief = run(plan, BELIEFS, tables, fade, evidence, tables.tilted)[1]
        if len(belief):
            _gather(plan, belief, sizes, expected)
    return expected


def suits_em(plan: Ints) -> bool:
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
