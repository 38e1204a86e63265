"""Every variable's posterior at once, from a pass up a junction tree and a pass down.

The tree is planned for the variables that are observed. They drop out of it, so it is far smaller
than one that would serve any evidence. It holds no counts, so learning leaves it valid.
"""

import numpy as np

from streamnb.network import inference
from streamnb.network.elimination import BELIEFS
from streamnb.network.inference import Evidence
from streamnb.network.plan import MAX_WORK, bits, too_large
from streamnb.network.planner import ALL, N_TABLES, WORK, loads, tables_in
from streamnb.network.tables import GAUSSIAN, WIDTH, Tables
from streamnb.utils.kernel import Floats, Ints, lean

_PLANNING = 1000  # products that take as long as planning for one table does
_COPIES = 2  # of the workspace: one for each pass
_SMALL = 200_000  # products


def posteriors(
    tables: Tables, fade: float, evidence: Evidence
) -> tuple[list[float], dict[int, Floats]] | None:
    """Unless the evidence is impossible: all states' probabilities, with a variable's side by side.

    And for each unobserved Gaussian, the joint of its unobserved parents.
    """
    shape, mixtures = tables.shape, {}
    p, gaussians = np.zeros(shape.starts[-1]), shape.gaussian & ~evidence.observed
    for plan in _trees(tables, evidence):
        if not len(belief := inference.run(plan, BELIEFS, tables, fade, evidence)[1]):
            return None
        _sum_up(plan, belief, evidence.values, tables.layout, p)
        for node, first, end in tables_in(plan) if gaussians else ():
            if gaussians >> node & 1:
                mixtures[node] = belief[first:end].copy()
    return p.tolist(), mixtures


def _trees(tables: Tables, evidence: Evidence) -> list[Ints]:
    """One tree for all; or if that is more work, one for the ancestors of each unobserved leaf.

    Leaves far from the evidence tie their parents together, though none bears on another.
    """
    whole = inference.planned(tables, evidence, None, ALL)
    if (fits := inference.fits(whole, _COPIES)) and whole[WORK] < _SMALL:
        return [whole]
    shape = tables.shape
    leaves = hidden = (shape.discrete | shape.gaussian) & ~evidence.observed
    for node in bits(hidden):
        leaves &= ~shape.scopes[node] | 1 << node
    parts, work, covered = [], 0, set[int]()
    for leaf in bits(leaves):
        if leaf not in covered:
            parts.append(part := inference.planned(tables, evidence, (leaf,), ALL))
            work += part[WORK] + _PLANNING * part[N_TABLES]
            if fits and (work > whole[WORK] or not inference.fits(part, _COPIES)):
                return [whole]
            covered.update(row[0] for row in tables_in(inference.within_limits(part, _COPIES)))
    if work > MAX_WORK:
        raise too_large(f"{work:.1g} products")
    return parts or [whole]


@lean
def _sum_up(plan: Ints, belief: Floats, values: Floats, layout: Ints, p: Floats) -> None:
    """P(x) = Σ P(parents, x) over the cells of each hidden variable's own table."""
    at = passed = 0
    for t in range(plan[N_TABLES]):
        node, first, end = loads(plan, t)
        for before in range(passed, node):
            at += layout[before, WIDTH]
        width, passed = layout[node, WIDTH], node
        for state in range(width if np.isnan(values[node]) and not layout[node, GAUSSIAN] else 0):
            total = 0.0
            for cell in range(first + state, end, width):
                total += belief[cell]
            p[at + state] = min(total, 1.0)
