"""Learning a network's records by column.

Runs of records that need only counting go through a kernel. Any other record, such as one with a
new state or a gap to guess, is learned alone, so the counts are those of one record at a time.
"""

import copy
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.errors import InputError
from streamnb.network.learning import NetCounts
from streamnb.network.tables import GAUSSIAN, N_MEMBERS, START, member
from streamnb.network.variables import MAX_STATES
from streamnb.stats.clock import APPLIED, HALF_LIFE, ends_epoch, tick
from streamnb.stats.moments import CELL, observe
from streamnb.utils import checks, frames
from streamnb.utils.kernel import Floats, Ints, Mask, kernel, lean

_CHUNK = 16_384  # records at most. What is left of one is coded again when the states change.
_MISSING, _NEW = -1, -2  # in place of a state's code

_Codes = NDArray[np.int32]


class _Column(NamedTuple):
    values: list[Any]  # checked; the last is `None`
    places: NDArray[np.integer[Any]]  # of each record's value among those
    numbers: Floats  # the values again, if the variable is Gaussian or has bins


Factorised = Mapping[str, tuple[list[Any], Any]]
"""By variable: its values, and each record's place among them, where −1 is missing."""


def learn(counts: NetCounts, n: int, raw: Factorised, w: Any = None) -> None:
    """All n records, or none."""
    absent: tuple[list[Any], Ints] = [], np.full(n, -1)
    columns = [_column(counts, name, *raw.get(name, absent)) for name in counts.nodes]
    weights = _weights(n, w)
    may_grow = any(
        node.states is None and not node.gaussian
        and (node.bins or any((name, v) not in counts.tables.codes for v in column.values[:-1]))
        for (name, node), column in zip(counts.nodes.items(), columns, strict=True)
    )  # fmt: skip
    before = copy.deepcopy(counts) if may_grow else counts  # tables may turn out too large
    try:
        if may_grow and counts.room == sys.maxsize and weights.all():
            _discover_at_once(counts, columns)
        start, size = 0, _CHUNK
        while start < n:
            end = _learn_some(counts, columns, weights, slice(start, min(start + size, n)))
            start, size = end, min(16 * (end - start), _CHUNK)
    except (InputError, Warning):
        vars(counts).update(vars(before))
        raise


def read(counts: NetCounts, data: Any, label: str | None = None) -> tuple[int, Factorised]:
    """How many records a frame or a list has, and their columns, leaving the `label` aside."""
    wanted = counts.nodes.keys() - {label}
    if found := frames.factorised(data, wanted):
        names, n, raw = found
        if n:
            counts.check_names(dict.fromkeys(names), label)
        return n, raw
    records = frames.items(data)
    for record in records:
        if type(record) is not dict and not isinstance(record, Mapping):
            counts.read(record)  # which refuses it
        counts.check_names(record, label)
    return len(records), {name: frames.distinct([x.get(name) for x in records]) for name in wanted}


def _discover_at_once(counts: NetCounts, columns: list[_Column]) -> None:
    """Unless a gap must be guessed or a state left out, it does not matter when states come."""
    parents, items = {p for node in counts.nodes.values() for p in node.parents}, []
    for (name, node), (values, places, _) in zip(counts.nodes.items(), columns, strict=True):
        is_used = np.zeros(len(values), bool)
        is_used[places] = True
        used = [values[i] for i in np.flatnonzero(is_used).tolist()]
        if name in parents and None in used:
            return
        if node.states is None and node.bins is None and not node.gaussian:
            if len({*used, *counts.tables.states[name]} - {None}) > MAX_STATES:
                return
            items += [{name: value} for value in dict.fromkeys(used)]
    counts.discover(items)


def _column(counts: NetCounts, name: str, given: list[Any], places: Any) -> _Column:
    node = counts.nodes[name]
    is_numeric = node.gaussian or node.bins is not None
    if is_numeric and set(map(type, given)) == {float}:
        numbers = np.array([*given, np.nan])
        if (abs(numbers[:-1]) <= checks.LARGEST).all():
            return _Column([*given, None], places, numbers)
    values = []
    for i, value in enumerate(given):
        try:
            values.append(counts.read({name: value}).get(name))
        except InputError as error:
            if (places == i).any():  # a frame may list a category that no record has
                raise InputError(f"record {(places == i).argmax()}: {error}") from None
            values.append(None)
    values.append(None)
    return _Column(values, places, np.array(values if is_numeric else [], np.float64))


def _weights(n: int, w: Any) -> Floats:
    if w is None or np.isscalar(w):
        return np.full(n, checks.weight(1.0 if w is None else w))
    if len(listed := frames.items(w)) != n:
        raise InputError(f"there are {n} records and {len(listed)} weights")
    return np.array([*map(checks.weight, listed)], np.float64)


def _learn_some(counts: NetCounts, columns: list[_Column], weights: Floats, rows: slice) -> int:
    """Learn these records, or as far as one that changes the states. Returns where it stopped."""
    tables, start, own = counts.tables, rows.start, weights[rows]
    codes, numbers, is_plain = _coded(counts, columns, rows)
    stops = np.append(np.flatnonzero(~is_plain | (own == 0)), len(own))
    i = 0
    while i < len(own) and counts.tables is tables:
        end = min(int(stops[stops.searchsorted(i)]), i + counts.room)
        if end > i:
            seen, arrays = np.zeros(len(codes), np.int64), (tables.layout, tables.counts)
            end = _count(codes, numbers, own, i, end, *arrays, counts.clock.cells, seen)
        if end > i:
            _note(counts, codes[:, i:end], seen)
        else:
            values = (column.values[column.places[start + i]] for column in columns)
            record = {n: v for n, v in zip(counts.nodes, values, strict=True) if v is not None}
            counts.apply(counts.lesson(record, own.item(i)))
        i = max(end, i + 1)
    return int(start + i)


def _coded(counts: NetCounts, columns: list[_Column], rows: slice) -> tuple[_Codes, Floats, Mask]:
    """Each variable's codes, the Gaussians' numbers, and which records need only counting."""
    listed, n = counts.tables.nodes, rows.stop - rows.start
    codes, is_plain, lacking = np.empty((len(listed), n), np.int32), np.ones(n, bool), []
    numbers = np.empty((sum(node.gaussian for node in listed), n))
    for_numbers = iter(numbers)
    for i, (node, column) in enumerate(zip(listed, columns, strict=True)):
        places = column.places[rows]
        if node.gaussian:
            next(for_numbers)[:] = own = column.numbers[places]
            codes[i] = np.where(np.isnan(own), _MISSING, 0)
        elif node.bins is None:
            _look_up(*_known(counts, node.name, column.values, places), codes[i])
        else:
            codes[i] = _bin_codes(counts, node.name, column.numbers[places])
        if codes[i].min() < 0:
            lacking.append(i)
    for i in lacking:
        children = [k for k, node in enumerate(listed) if listed[i].name in node.parents]
        is_needed = (codes[children] != _MISSING).any(axis=0)
        is_plain &= (codes[i] >= 0) | ((codes[i] == _MISSING) & ~is_needed)
    return codes, numbers, is_plain


def _known(counts: NetCounts, name: str, values: list[Any], places: Any) -> tuple[_Codes, Any]:
    """The values' codes, and each record's place among those."""
    if len(values) > len(places):  # as an id's are
        used, places = np.unique(places, return_inverse=True)
        values = [values[i] for i in used]
    codes = counts.tables.codes
    known = [_MISSING if v is None else codes.get((name, v), (0, _NEW))[1] for v in values]
    return np.array(known, np.int32), places


def _bin_codes(counts: NetCounts, name: str, numbers: Floats) -> _Codes:
    codes = np.full(len(numbers), _NEW, np.int32)
    if fitted := counts.bins.fitted.get(name):
        bins = (np.searchsorted(fitted.starts, numbers, "right") - 1).clip(0)
        _look_up(*_known(counts, name, fitted.starts, bins), codes)
        if fitted.room:
            codes[~np.isin(numbers, fitted.starts)] = _NEW
    codes[np.isnan(numbers)] = _MISSING
    return codes


def _note(counts: NetCounts, codes: _Codes, seen: Ints) -> None:
    mentions: dict[tuple[str, Any], int] = {}
    for node, row in zip(counts.tables.nodes, codes, strict=True):
        if node.states is None and not node.gaussian:
            states, tally = counts.tables.states[node.name], np.bincount(row + 1)[1:].tolist()
            mentions |= {(node.name, state): n for state, n in zip(states, tally, strict=False)}
    by_name = {name: n for name, n in zip(counts.nodes, seen.tolist(), strict=True) if n}
    counts.tally(codes.shape[1], by_name, mentions)


@lean
def _look_up(known: _Codes, places: Any, codes: _Codes) -> None:
    for i in range(len(codes)):
        codes[i] = known[places[i]]


@kernel
def _count(
    codes: _Codes, numbers: Floats, weights: Floats, start: int, end: int,
    layout: Ints, counts: Floats, clock: Floats, seen: Ints,
) -> int:  # fmt: skip
    """Count records, a table at a time. It stops before one that ends an epoch, and says where."""
    gains, places = np.empty(end - start), np.empty(end - start, np.int32)
    for i in range(end - start):
        gains[i] = weights[start + i]
    n, n_gaussians = 0 if clock[HALF_LIFE] else end - start, 0
    while start + n < end and not ends_epoch(clock, clock[APPLIED]):
        gains[n] *= tick(clock, clock[APPLIED])[0]
        n += 1
    for node in range(len(layout)):
        for i in range(n):
            places[i] = layout[node, START]
        for k in range(layout[node, N_MEMBERS]):
            variable, stride = member(layout, node, k)
            states = codes[variable, start:]
            for i in range(n):
                places[i] += stride * states[i]
        own, held = codes[node, start:], 0
        if layout[node, GAUSSIAN]:
            xs, n_gaussians = numbers[n_gaussians, start:], n_gaussians + 1
            for i in range(n):
                if own[i] >= 0:
                    observe(counts[places[i] : places[i] + CELL], xs[i], gains[i], 1)
                    held += 1
        else:
            for i in range(n):
                if own[i] >= 0:
                    counts[np.uint32(places[i])] += gains[i]
                    held += 1
        seen[node] = held
    return start + n
