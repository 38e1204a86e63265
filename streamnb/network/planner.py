"""Planning variable elimination. A plan depends on which variables are observed, not on how.

A plan is one array. After its header it has a row for each table: its node, and its factor's start
and end in the workspace. Then it has, for each product in turn: its numbers of factors and of axes,
where its result starts, the axes' widths, and each factor's start and strides. The first axis is
summed out. Each result is a factor of one later product, so the products form a junction tree.
"""

import math

import numpy as np

from streamnb.network.ordering import cheapest, include, listed
from streamnb.network.plan import MAX_CELLS, MAX_WORK, SET, SOFT, ZEROS
from streamnb.network.tables import GAUSSIAN, N_MEMBERS, WIDTH, member
from streamnb.utils.kernel import Floats, Ints, inlined, inner, kernel

# The header. ANSWER is where the last result starts. A plan that is past the limits has no steps.
CELLS, WORK, N_TABLES, N_STEPS, MOST_FACTORS, ANSWER, HEADER = range(7)

# Of the tables of the asked and observed variables and their ancestors, a plan takes: those that
# bear on the asked variables, which it keeps; those that have a hidden variable; or all.
QUERY, GAPS, ALL = range(3)


@inlined
def loads(plan: Ints, t: int) -> tuple[int, int, int]:
    """The node of the plan's t-th table, and its factor's start and end."""
    return plan[HEADER + 3 * t], plan[HEADER + 3 * t + 1], plan[HEADER + 3 * t + 2]


def tables_in(plan: Ints) -> list[list[int]]:
    """Each table's node, and its factor's start and end."""
    rows: list[list[int]] = plan[HEADER : HEADER + 3 * plan[N_TABLES]].reshape(-1, 3).tolist()
    return rows


@kernel
def make(layout: Ints, values: Floats, roles: Ints, asked: Ints, reach: int) -> Ints:
    """The plan for evidence with these gaps."""
    n = len(layout)
    spare = np.empty((6, n + 1), np.int64)
    marks, nodes, place, widths = spare[0], spare[1], spare[2], spare[3]
    _mark_ancestors(layout, values, roles, asked, marks, nodes)
    if reach != ALL:
        _keep_linked(layout, values, roles, asked, reach, marks, spare[4], spare[5])
    kept = asked[: len(asked) if reach == QUERY else 0]
    n_tables, n_summed = _number(layout, values, marks, kept, nodes, place, widths)
    nodes, widths = nodes[:n_tables], widths[: n_summed + 1 + len(kept)]
    graph = np.empty((len(widths), len(widths) // 32 + 1), np.int64)
    _connect(layout, nodes, place, graph)
    order, work = cheapest(graph, widths, n_summed)
    rank, ranked_widths = spare[4], spare[5]
    for i in range(len(order)):
        rank[order[i]], ranked_widths[i] = i, widths[order[i]]
    for v in range(n):
        place[v] = rank[place[v]] if place[v] >= 0 else -1
    tree, scopes = np.empty((3, n_tables + n_summed + 1), np.int64), graph[: n_summed + 1]
    length, cells = _grow_tree(layout, nodes, place, ranked_widths, scopes, tree, marks)
    fits = cells <= MAX_CELLS and work <= MAX_WORK
    plan = np.empty(length if fits else HEADER, np.int64)
    plan[CELLS], plan[WORK], plan[N_STEPS] = min(cells, 1e18), work, len(scopes) if fits else 0
    plan[N_TABLES] = n_tables if fits else 0
    if fits:
        _write(layout, nodes, place, ranked_widths, scopes, tree, marks, rank, plan)
    return plan


@inner
def _mark_ancestors(
    layout: Ints, values: Floats, roles: Ints, asked: Ints, marks: Ints, stack: Ints
) -> None:
    """Mark the tables of the asked and observed variables and their ancestors, but none set."""
    n = 0
    for v in range(len(layout)):
        marks[v] = roles[v] == SOFT or (roles[v] != SET and not math.isnan(values[v]))
    for v in asked:
        marks[v] = roles[v] != SET
    for v in range(len(layout)):
        stack[n] = v
        n += marks[v]
    while n:
        node, n = stack[n - 1], n - 1
        for k in range(layout[node, N_MEMBERS]):
            v = member(layout, node, k)[0]
            if not marks[v] and roles[v] != SET:
                marks[v], stack[n], n = 1, v, n + 1


@inner
def _keep_linked(
    layout: Ints, values: Floats, roles: Ints, asked: Ints, reach: int,
    marks: Ints, group: Ints, wanted: Ints,
) -> None:  # fmt: skip
    """Leave the groups of tables that matter, where tables with a hidden variable in common group.

    To a query those are the asked variables', and those of evidence that might prove impossible.
    """
    for node in range(len(layout)):
        group[node], wanted[node] = node, 0
    for node in range(len(layout)):
        for k in range(layout[node, N_MEMBERS] * marks[node]):
            v = member(layout, node, k)[0]
            if math.isnan(values[v]):
                group[_root(group, node)] = _root(group, v)
    for v in range(len(layout)):
        is_hidden = math.isnan(values[v])
        is_risky = roles[v] == SOFT or (roles[v] == ZEROS and not is_hidden)
        if is_hidden if reach == GAPS else is_risky:
            wanted[_root(group, v)] = 1
    for v in asked:
        wanted[_root(group, v)] = 1
    for node in range(len(layout)):
        marks[node] &= wanted[_root(group, node)]


@inner
def _root(group: Ints, v: int) -> int:
    while group[v] != v:
        group[v] = group[group[v]]
        v = group[v]
    return v


@inner
def _number(
    layout: Ints, values: Floats, marks: Ints, kept: Ints, nodes: Ints, place: Ints, widths: Ints
) -> tuple[int, int]:
    """List the marked tables, and give each hidden variable a place. Returns how many of each.

    Those to be summed come first. Then comes one of width 1 for the last product, and the kept.
    """
    n_tables = n_summed = 0
    for v in range(len(layout)):
        place[v] = -1
    for v in kept:
        place[v] = 0
    for v in range(len(layout)):
        if marks[v]:
            nodes[n_tables], n_tables = v, n_tables + 1
            if place[v] < 0 and math.isnan(values[v]) and not layout[v, GAUSSIAN]:
                place[v], widths[n_summed], n_summed = n_summed, layout[v, WIDTH], n_summed + 1
    widths[n_summed] = 1
    for i in range(len(kept)):
        place[kept[i]], widths[n_summed + 1 + i] = n_summed + 1 + i, layout[kept[i], WIDTH]
    return n_tables, n_summed


@inner
def _connect(layout: Ints, nodes: Ints, place: Ints, graph: Ints) -> None:
    """Hidden variables are neighbours if they share a table."""
    for a in range(len(graph)):
        for word in range(graph.shape[1]):
            graph[a, word] = 0
    for node in nodes:
        for i in range(layout[node, N_MEMBERS]):
            a = place[member(layout, node, i)[0]]
            for k in range(layout[node, N_MEMBERS] if a >= 0 else 0):
                b = place[member(layout, node, k)[0]]
                if b >= 0:
                    include(graph, a, b)


@inner
def _grow_tree(
    layout: Ints, nodes: Ints, place: Ints, widths: Ints, scopes: Ints, tree: Ints, axes: Ints
) -> tuple[int, float]:
    """Hand each factor to the step of its first variable. Returns the plan's length and cells.

    Factors are numbered tables first, then results. Each step's are a list: `head`, then `after`.
    """
    head, after, last = tree[0], tree[1], len(scopes) - 1
    length, cells = HEADER + 3 * len(nodes), 0.0
    for step in range(len(scopes)):
        for word in range(scopes.shape[1]):
            scopes[step, word] = 0
        include(scopes, step, step)
        head[step] = -1
    for factor in range(len(nodes) + len(scopes)):
        n, step, size = _axes(layout, nodes, place, scopes, factor, axes), last, 1.0
        for a in axes[:n]:
            step, size = min(step, a), size * widths[a]
        cells += size
        if factor >= len(nodes):
            length, used = length + 4 + n, head[factor - len(nodes)]
            while used >= 0:
                length, used = length + 2 + n, after[used]
        if factor < len(nodes) + last:
            after[factor], head[step] = head[step], factor
            for a in axes[:n]:
                include(scopes, step, a)
    return length, cells


@inner
def _axes(layout: Ints, nodes: Ints, place: Ints, scopes: Ints, factor: int, out: Ints) -> int:
    """Write a factor's variables to `out`, the slowest first. Returns their number."""
    n = 0
    if factor >= len(nodes):
        n = listed(scopes, factor - len(nodes), out) - 1
        for i in range(n):
            out[i] = out[i + 1]
        return n
    for k in range(layout[nodes[factor], N_MEMBERS]):
        out[n] = place[member(layout, nodes[factor], k)[0]]
        n += out[n] >= 0
    return n


@inner
def _write(
    layout: Ints, nodes: Ints, place: Ints, widths: Ints, scopes: Ints, tree: Ints,
    axes: Ints, column: Ints, plan: Ints,
) -> None:  # fmt: skip
    head, after, starts = tree[0], tree[1], tree[2]
    at, cells, plan[MOST_FACTORS] = HEADER, 0, 0
    for factor in range(len(nodes) + len(scopes)):
        n, step, size = _axes(layout, nodes, place, scopes, factor, axes), factor - len(nodes), 1
        for a in axes[:n]:
            size *= widths[a]
        starts[factor] = plan[ANSWER] = cells
        cells += size
        if step < 0:
            plan[at], plan[at + 1], plan[at + 2], at = nodes[factor], cells - size, cells, at + 3
            continue
        plan[at], plan[at + 1], plan[at + 2], plan[at + 3] = 0, n + 1, cells - size, widths[step]
        column[step], used, row = 0, head[step], at + 4 + n
        for i in range(n):
            column[axes[i]], plan[at + 4 + i] = i + 1, widths[axes[i]]
        while used >= 0:
            plan[row], stride = starts[used], 1
            for i in range(n + 1):
                plan[row + 1 + i] = 0
            for i in range(_axes(layout, nodes, place, scopes, used, axes) - 1, -1, -1):
                plan[row + 1 + column[axes[i]]], stride = stride, stride * widths[axes[i]]
            plan[at], used, row = plan[at] + 1, after[used], row + 2 + n
        plan[MOST_FACTORS], at = max(plan[MOST_FACTORS], plan[at]), row
