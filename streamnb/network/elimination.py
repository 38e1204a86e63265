"""Running a plan: towards the root of its tree for an answer, and back for every table's posterior.

No factor's entry is over 1, so a product that underflows takes under 1e-307 from the total. A plan
runs on plain numbers, and if the total is so small that this might show, again on logarithms.
"""

import math

import numpy as np

from streamnb.network.planner import ANSWER, CELLS, HEADER, MOST_FACTORS, N_STEPS, N_TABLES, loads
from streamnb.network.tables import GAUSSIAN, N_MEMBERS, SIZE, START, WIDTH, member
from streamnb.stats.moments import CELL, W, log_density, normals
from streamnb.utils.kernel import Floats, Ints, inlined, inner, lean

# What a run gives: the last result as probabilities; each cell's posterior; or 1 in each cell of
# the likeliest way to fill all the variables.
JOINT, BELIEFS, BEST = range(3)

_SUMS, _LOG_SUMS, _LOG_MAXIMA = range(3)
_LEAST_TOTAL = 1e-150
_BLOCK = 256  # cells of a result that are worked on together


def room_for(plan: Ints, wanted: int, n_entries: int) -> tuple[Floats, Floats]:
    """What `run` works in, and what it fills. They serve any plan whose header is no greater."""
    cells, _, _, n_steps, n_factors, answer = plan[:HEADER].tolist()
    size = 2 * n_entries + n_steps + n_factors * (_BLOCK + 1) + _BLOCK + cells
    return np.empty(size), np.empty(cells - answer if wanted == JOINT else cells)


@lean
def run(
    plan: Ints, wanted: int, values: Floats, soft: Floats, fade: float,
    layout: Ints, ess: Floats, prior: Floats, counts: Floats, room: Floats, found: Floats,
) -> float:  # fmt: skip
    """The log of the plan's total. Unless the total is 0, what is `wanted` goes to `found`.

    `soft` is empty, or has a weight of at most 1 for each variable and state. The room is left
    with the place in the tables of each cell of their factors, as integers at its start.
    """
    places, at = room.view(np.int64), len(counts)
    normal, at = room[at:], at + len(counts)
    starts, at = places[at:], at + plan[N_STEPS]
    size = plan[MOST_FACTORS] * (_BLOCK + 1)
    offsets, at = places[at : at + size].reshape(plan[MOST_FACTORS], _BLOCK + 1), at + size
    terms, work = room[at:], room[at + _BLOCK :]
    last = work[plan[ANSWER] : plan[CELLS]]
    how = _LOG_MAXIMA if wanted == BEST else _SUMS
    while True:
        log_total, at = 0.0, HEADER + 3 * plan[N_TABLES]
        for t in range(plan[N_TABLES]):
            node, first, end = loads(plan, t)
            own, out = places[first:], work[first:end]
            locate(node, values, layout, own)
            if not layout[node, GAUSSIAN]:
                weights = soft[node] if len(soft) else work[:0]
                _load(
                    node, values[node], weights, fade, layout, ess[node], prior, counts,
                    own, how, out,
                )  # fmt: skip
            else:
                start, rows = layout[node, START], normal[: layout[node, SIZE] // CELL * 2]
                log_total += _load_normal(
                    values[node], start, fade, prior, counts, rows, own, how, out
                )
        for step in range(plan[N_STEPS]):
            starts[step], at = at, _sweep(plan, at, how, work, work[:0], offsets, terms)
        log_last = _normalise(last, how, terms[:0])
        if how != _SUMS or log_last > math.log(_LEAST_TOTAL):
            break
        how = _LOG_SUMS
    if log_last == -math.inf:
        return log_last
    n_before = 0 if wanted == JOINT else plan[ANSWER]
    for cell in range(n_before):
        found[cell] = 0.0
    _normalise(last, how, found[n_before : n_before + len(last)])
    for step in range(0 if wanted == JOINT else plan[N_STEPS]):
        _sweep(plan, starts[plan[N_STEPS] - 1 - step], how, work, found, offsets, terms)
    return log_total + log_last


@inner
def locate(node: int, values: Floats, layout: Ints, places: Ints) -> int:
    """List a table's entries that agree with the evidence, in order. Returns their number."""
    places[0], n = layout[node, START], 1
    for k in range(layout[node, N_MEMBERS]):
        variable, stride = member(layout, node, k)
        places[0] += 0 if math.isnan(values[variable]) else stride * int(values[variable])
    for k in range(layout[node, N_MEMBERS] - 1, -1, -1):
        variable, stride = member(layout, node, k)
        if math.isnan(values[variable]):
            for way in range(n, n * layout[variable, WIDTH]):
                places[way] = places[way - n] + stride
            n *= layout[variable, WIDTH]
    return n


@inner
def _load(
    node: int, value: float, weights: Floats, fade: float, layout: Ints, ess: float,
    prior: Floats, counts: Floats, places: Ints, how: int, out: Floats,
) -> None:  # fmt: skip
    """Each entry is weight·(ess·prior + count)/(ess + its row's counts)."""
    width = layout[node, WIDTH]
    low, n = (0, width) if math.isnan(value) else (int(value), 1)
    for first in range(0, len(out), n):
        row, total = places[first] - low, ess
        for at in range(row, row + width):
            total += fade * counts[at]
        for k in range(n):
            at, weight = row + low + k, weights[low + k] if len(weights) else 1.0
            p = (ess * prior[at] + fade * counts[at]) / total if total else prior[at]
            out[first + k] = p * weight if how == _SUMS else math.log(p) + math.log(weight)


@inlined
def _load_normal(
    x: float, start: int, fade: float, prior: Floats, counts: Floats, room: Floats,
    places: Ints, how: int, out: Floats,
) -> float:  # fmt: skip
    """Each entry is the density at x over the greatest, whose log is returned. With no x, 1."""
    normal = room.reshape(-1, 2)
    cells = counts[start : start + CELL * len(normal)].reshape(-1, CELL)
    tells, top = not math.isnan(x) and normals(cells, fade, 0, normal), -math.inf
    for way in range(len(out)):
        at = places[way]
        mean, variance = normal[(at - start) // CELL, 0], normal[(at - start) // CELL, 1]
        standard_error = math.sqrt(variance / (1 + fade * counts[at + W]))
        mean += prior[at] * standard_error  # 0, except in the prior tilted for EM
        out[way] = log_density(x, mean, variance) if tells else 0.0
        top = max(top, out[way])
    for way in range(len(out)):
        out[way] = math.exp(out[way] - top) if how == _SUMS else out[way] - top
    return top


@inner
def _normalise(last: Floats, how: int, out: Floats) -> float:
    """The log of a result's total. Each cell's share of it goes to `out`, unless that is empty."""
    top, total = 0.0 if how == _SUMS else -math.inf, 0.0
    for x in last[: 0 if how == _SUMS else len(last)]:
        top = max(top, x)
    for x in last:
        total += x if how == _SUMS else math.exp(x - top)
    for i in range(len(out)):
        out[i] = (last[i] if how == _SUMS else math.exp(last[i] - top)) / total
    return top if top == -math.inf else top + math.log(total)


@inner
def _sweep(
    plan: Ints, at: int, how: int, work: Floats, belief: Floats, offsets: Ints, terms: Floats
) -> int:
    """Fill a step's result, or hand its belief back to the factors. Returns the next step's start.

    The last axes form a block. A factor's row of `offsets` has the block's cells, then its corner.
    """
    n_factors, n_axes, out = plan[at], plan[at + 1], plan[at + 2]
    widths, rows, n, split, n_blocks = plan[at + 3 :], plan[at + 3 + n_axes :], 1, n_axes, 1
    for f in range(n_factors):
        offsets[f, 0] = 0
    while split > 1 and n * widths[split - 1] <= _BLOCK:
        split -= 1
        for f in range(n_factors):
            for j in range(n, n * widths[split]):
                offsets[f, j] = offsets[f, j - n] + rows[f * (n_axes + 1) + 1 + split]
        n *= widths[split]
    for axis in range(1, split):
        n_blocks *= widths[axis]
    for block in range(n_blocks):
        rest, first, corners = block, out + block * n, offsets[:n_factors]
        for f in range(n_factors):
            corners[f, _BLOCK] = rows[f * (n_axes + 1)]
        for axis in range(split - 1, 0, -1):
            rest, digit = divmod(rest, widths[axis])
            for f in range(n_factors):
                corners[f, _BLOCK] += digit * rows[f * (n_axes + 1) + 1 + axis]
        for k in range(widths[0]):
            _multiply(work, corners, how, terms[:n])
            if len(belief):
                _hand_back(terms[:n], work[first:], belief[first:], how, corners, belief)
            else:
                _add(terms[:n], k, how, work[first:])
            for f in range(n_factors):
                corners[f, _BLOCK] += rows[f * (n_axes + 1) + 1]
    return int(at + 3 + n_axes + n_factors * (n_axes + 1))


@inlined
def _multiply(work: Floats, offsets: Ints, how: int, terms: Floats) -> None:
    for j in range(len(terms)):
        terms[j] = 1.0 if how == _SUMS else 0.0
    for f in range(len(offsets)):
        corner = offsets[f, _BLOCK]
        for j in range(len(terms)):
            x = work[np.uint64(corner + offsets[f, j])]
            terms[j] = terms[j] * x if how == _SUMS else terms[j] + x


@inlined
def _add(terms: Floats, k: int, how: int, result: Floats) -> None:
    if how == _SUMS:
        for j in range(len(terms)):
            result[j] = terms[j] + (result[j] if k else 0.0)
        return
    for j in range(len(terms)):
        so_far = result[j] if k else -math.inf
        low, result[j] = min(terms[j], so_far), max(terms[j], so_far)
        if how == _LOG_SUMS and low > result[j] - 40:  # else it is lost in rounding
            result[j] += math.log1p(math.exp(low - result[j]))


@inlined
def _hand_back(
    terms: Floats, result: Floats, held: Floats, how: int, offsets: Ints, belief: Floats
) -> None:
    """A term's posterior is its cell's times term/result. Of maxima, the first takes it all."""
    for j in range(len(terms)):
        if how == _SUMS:
            terms[j] = held[j] * (terms[j] / result[j]) if held[j] else 0.0
        elif how == _LOG_SUMS:
            terms[j] = held[j] * math.exp(terms[j] - result[j]) if held[j] else 0.0
        else:
            terms[j] = held[j] * (terms[j] == result[j])
            held[j] -= terms[j]
    for f in range(len(offsets)):
        corner = offsets[f, _BLOCK]
        for j in range(len(terms)):
            belief[np.uint64(corner + offsets[f, j])] += terms[j]
