"""A network's compiled loop, over a run of records that have the same variables.

Such a run shares one plan. It ends at a lesson that needs more than counting: one with a hidden
variable, whose expectation has plans of its own, or with a new state or bin.
"""

from typing import Any

import msgspec
import numpy as np

from streamnb.models.loop import CLASS, STAMP, UNLABELLED, WEIGHT
from streamnb.network import elimination, inference, plan, planner, tables
from streamnb.network.elimination import JOINT
from streamnb.network.learning import LONGEST_RUN, NetCounts
from streamnb.network.lessons import NetLesson
from streamnb.stats.clock import APPLIED, FADE, ends_epoch, tick
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats, Ints, kernel

_NO_QUERY: Ints = np.zeros(planner.HEADER, np.int64)
_LONGEST_PAUSE = 64  # records


def posterior(counts: NetCounts, target: str, features: Fields) -> Floats:
    return counts.joint([target], counts.evidence(features, counts.tables))


def lesson(counts: NetCounts, target: str, features: Fields, y: Any, w: float) -> NetLesson:
    return msgspec.structs.replace(counts.lesson(features | {target: y}, w), label=y)


def drive(
    counts: NetCounts, target: str, records: list[Fields], ys: list[Any], steps: Floats,
    out: Floats, classes: list[Any],
) -> dict[int, NetLesson]:  # fmt: skip
    """Run the loop over a whole batch. Returns the lessons that had to be made one by one."""
    made, i = {}, 0
    next_try = pause = 0  # where runs are short, it saves time to look for them less often
    while i < len(records):
        held, n = counts.labels(target), 0
        if held and i >= next_try:
            n = _take_run(counts, target, records, steps, out, i)
            pause = 0 if n > 2 else min(2 * pause + 1, _LONGEST_PAUSE)
            next_try = i + pause
        rows = out[i : i + (n or 1)]
        if len(out) and not n and held:
            features = {name: v for name, v in records[i].items() if name != target}
            rows[0, : len(held)] = posterior(counts, target, features)
        elif not n:
            rows[:] = 1 / max(len(classes), 1)
        if 0 < len(held) < len(classes):  # make way for the classes that are yet to come
            p, rows[:] = rows[:, : len(held)].copy(), 0.0
            rows[:, list(map(classes.index, held))] = p
        if not n and ys[i] is not None:
            made[i] = lesson(counts, target, records[i], ys[i], steps.item(i, WEIGHT))
            counts.apply(made[i])
        i += n or 1
    return made


def _take_run(
    counts: NetCounts, target: str, records: list[Fields], steps: Floats, out: Floats, start: int
) -> int:
    """Score and learn from `start` on. Returns how many, which is 0 if the first needs more.

    A labelled record has its label as the target's value. `out` has a column for each state, or
    no rows if nothing is to be scored.
    """
    net, rows, pattern = counts.tables, list[Floats](), None
    asked = net.index[target]
    for i in range(start, min(start + LONGEST_RUN, len(records))):
        values, observed, _, _ = counts.evidence(records[i], net)
        given = observed & ~(1 << asked)
        if pattern is None:
            pattern, whole = given, given | 1 << asked
            is_closed = plan.with_ancestors(net.shape, whole) == whole
        is_counted = is_closed and counts.has_places_for(records[i], observed)
        if given != pattern or (target in records[i] and not is_counted):
            break
        rows.append(values)
    if not rows or pattern is None:
        return 0
    own, scored = steps[start : start + len(rows)], out[start:]
    query = _NO_QUERY
    if len(out):
        shown = inference.Evidence(rows[0].copy(), pattern)
        shown.values[asked] = np.nan
        query = inference.within_limits(inference.planned(net, shown, (asked,), planner.QUERY))
    arrays = net.layout, net.ess, net.prior, net.counts
    room, p = elimination.room_for(query, JOINT, len(net.counts))
    n = _run(np.array(rows), asked, own, scored, query, arrays, counts.clock.cells, room, p)
    counts.note([x for x in records[start : start + n] if target in x])
    return n


@kernel
def _run(
    records: Floats, target: int, steps: Floats, out: Floats, query: Ints,
    arrays: tuple[Ints, Floats, Floats, Floats], clock: Floats, room: Floats, p: Floats,
) -> int:  # fmt: skip
    """It stops before a record whose evidence is impossible, or whose lesson ends an epoch."""
    (layout, ess, prior, counts), no_soft = arrays, np.empty((0, 0))
    choices, n_choices = np.empty(len(layout)), np.empty(len(layout), np.int64)
    for i in range(len(records)):
        values, label, is_labelled = records[i], records[i, target], steps[i, CLASS] != UNLABELLED
        if is_labelled and ends_epoch(clock, clock[APPLIED]):
            return i
        if len(out):
            values[target] = np.nan
            log_total = elimination.run(
                query, JOINT, values, no_soft, clock[FADE], layout, ess, prior, counts,
                room, p,
            )  # fmt: skip
            if log_total == -np.inf:
                return i
            for state in range(len(p)):
                out[i, state] = p[state]
        if is_labelled:
            values[target], steps[i, STAMP], n = label, clock[APPLIED], 0
            for variable, value in enumerate(values):
                choices[n], n_choices[variable] = value, not np.isnan(value)
                n += n_choices[variable]
            w = steps[i, WEIGHT] * tick(clock, steps[i, STAMP])[0]
            tables.count(choices, n_choices, choices[:0], w, 1, layout, counts)
    return len(records)
