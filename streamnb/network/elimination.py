"""Running a plan. Every factor holds logarithms, so nothing underflows."""

import math

import numpy as np

from streamnb.network.tables import GAUSSIAN, N_MEMBERS, SIZE, START, WIDTH, member
from streamnb.stats.moments import CELL, W, log_density, normals
from streamnb.utils.kernel import Floats, Ints, inlined, kernel


@kernel
def load(
    loads: Ints, cells: int, evidence: Floats, fade: float,
    layout: Ints, ess: Floats, prior: Floats, counts: Floats,
) -> Floats:  # fmt: skip
    """A workspace that starts with each table's entries that agree with the evidence."""
    work, no_normals = np.empty(cells), np.empty((0, 2))
    for node, first, end in loads:
        start, width = layout[node, START], layout[node, WIDTH]
        normal, varies = no_normals, False
        if layout[node, GAUSSIAN]:
            moments = counts[start : start + layout[node, SIZE]].reshape(-1, CELL)
            normal = np.empty((len(moments), 2))
            varies = normals(moments, fade, 0, normal)
        row, total = -1, 0.0
        for cell in range(first, end):
            at = _entry(node, cell - first, evidence, layout)
            if layout[node, GAUSSIAN]:
                mean, variance = normal[at // CELL]
                standard_error = math.sqrt(variance / (1 + fade * counts[start + at + W]))
                mean += prior[start + at] * standard_error  # 0, except in the prior tilted for EM
                work[cell] = log_density(evidence[node], mean, variance) if varies else 0.0
                continue
            if at // width != row:
                row, total = at // width, ess[node]
                for k in range(width):
                    total += fade * counts[start + row * width + k]
            p = prior[start + at]
            if total:
                p = (ess[node] * p + fade * counts[start + at]) / total
            work[cell] = math.log(p)
    return work


@inlined
def _entry(node: int, way: int, evidence: Floats, layout: Ints) -> int:
    """The place in a table of one way to fill its hidden variables."""
    at = 0
    for k in range(layout[node, N_MEMBERS] - 1, -1, -1):
        variable, stride = member(layout, node, k)
        if math.isnan(evidence[variable]):
            at, way = at + stride * (way % layout[variable, WIDTH]), way // layout[variable, WIDTH]
        else:
            at += stride * int(evidence[variable])
    return at


@kernel
def eliminate(steps: Ints, work: Floats, maximise: bool) -> None:
    """Run the steps, summing each variable out, or else taking its maximum."""
    at = 0
    while at < len(steps):
        at = _sweep(steps, at, work, work[:0], maximise)


@kernel
def beliefs(steps: Ints, work: Floats, maximise: bool) -> Floats:
    """After `eliminate`, each cell's posterior; with `maximise`, 1 for those of the best way."""
    starts, at = [], 0
    while at < len(steps):
        starts.append(at)
        at += 3 + steps[at + 1] + steps[at] * (1 + steps[at + 1])
    belief = np.zeros(len(work))
    belief[-1] = work[-1] > -math.inf
    for at in starts[::-1]:
        _sweep(steps, at, work, belief, maximise)
    return belief


@kernel
def _sweep(steps: Ints, at: int, work: Floats, belief: Floats, maximise: bool) -> int:
    """Visit each cell of a step's result: to fill it, or to hand its belief back to the factors.

    Returns where the next step starts.
    """
    n_factors, n_axes, out = steps[at], steps[at + 1], steps[at + 2]
    widths, end = steps[at + 3 : at + 3 + n_axes], at + 3 + n_axes + n_factors * (1 + n_axes)
    strides = steps[at + 3 + n_axes : end].reshape(n_factors, 1 + n_axes)
    places, digits = strides[:, 0].copy(), np.zeros(n_axes, np.int64)
    terms = np.empty(widths[-1])
    while True:
        if not len(belief) or belief[out]:
            best = 0
            for k in range(len(terms)):
                term = 0.0
                for f in range(n_factors):
                    term += work[places[f] + k * strides[f, n_axes]]
                terms[k] = term
                best = k if term > terms[best] else best
            if not len(belief):
                rest = 0.0
                for k in range(0 if maximise else len(terms)):
                    if k != best and terms[k] > terms[best] - 40:  # else it is lost in rounding
                        rest += math.exp(terms[k] - terms[best])
                work[out] = terms[best] + (math.log(1 + rest) if rest else 0.0)
            else:
                for k in range(len(terms)):
                    share = 1.0 * (k == best) if maximise else math.exp(terms[k] - work[out])
                    for f in range(n_factors):
                        belief[places[f] + k * strides[f, n_axes]] += belief[out] * share
        out, axis = out + 1, n_axes - 2
        while axis >= 0 and digits[axis] == widths[axis] - 1:
            for f in range(n_factors):
                places[f] -= digits[axis] * strides[f, 1 + axis]
            digits[axis], axis = 0, axis - 1
        if axis < 0:
            return int(end)
        digits[axis] += 1
        for f in range(n_factors):
            places[f] += strides[f, 1 + axis]


@kernel
def answer(
    loads: Ints, steps: Ints, cells: int, last: int, evidence: Floats, fade: float,
    layout: Ints, ess: Floats, prior: Floats, counts: Floats,
) -> Floats:  # fmt: skip
    """The plan's last result as probabilities; none if all are 0."""
    work = load(loads, cells, evidence, fade, layout, ess, prior, counts)
    eliminate(steps, work, False)
    logs = work[last:]
    best = logs.max()
    if best == -math.inf:
        return logs[:0].copy()
    p: Floats = np.exp(logs - best)
    p /= p.sum()
    return p


@kernel
def gather(loads: Ints, belief: Floats, sizes: Ints, trust: Floats, expected: Floats) -> None:
    """Copy the tables' beliefs to their places among a lesson's expected counts."""
    ends = np.cumsum(sizes * (sizes > 1))
    for node, first, _ in loads:
        for way in range(sizes[node] if sizes[node] > 1 else 0):
            expected[ends[node] - sizes[node] + way] = trust[node] * min(belief[first + way], 1.0)
