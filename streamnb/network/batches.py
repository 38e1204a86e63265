"""A network's records by column: learning a frame, and drawing one.

Runs of records that need only counting go through a kernel. Any other record, such as one with a
new state or a gap to guess, is learned alone, so the counts are those of one record at a time.
"""

import copy
import importlib
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.errors import InputError, SetupError
from streamnb.network import inference, sampling
from streamnb.network.learning import NetCounts
from streamnb.network.tables import GAUSSIAN, N_MEMBERS, START, member
from streamnb.stats.clock import APPLIED, ends_epoch, tick
from streamnb.stats.moments import CELL, observe
from streamnb.utils import checks, frames
from streamnb.utils.kernel import Floats, Ints, Mask, kernel, zero
from streamnb.wording import brief

_CHUNK = 4096  # records. What is left of one is coded again when the states change.
_MISSING, _NEW = -1.0, -2.0  # in place of a state's code


class _Column(NamedTuple):
    values: list[Any]  # checked; the last is `None`
    places: NDArray[np.integer[Any]]  # of each record's value among those
    numbers: Floats  # the values again, if the variable is Gaussian or has bins


def learn(counts: NetCounts, data: Any, w: Any) -> None:
    n, columns = _read(counts, data)
    weights = _weights(n, w)
    may_grow = any(
        node.states is None and not node.gaussian
        and (node.bins or any((name, v) not in counts.tables.codes for v in column.values[:-1]))
        for (name, node), column in zip(counts.nodes.items(), columns, strict=True)
    )  # fmt: skip
    before = copy.deepcopy(counts) if may_grow else counts  # tables may turn out too large
    try:
        start = 0
        while start < n:
            start = _learn_some(counts, columns, weights, start)
    except (InputError, Warning):
        vars(counts).update(vars(before))
        raise


def drawn(counts: NetCounts, n: int, random: np.random.Generator, library: str) -> Any:
    """A frame of n records. States that are text become categories, in the variable's order."""
    if library not in ("pandas", "polars"):
        raise InputError(f"frame must be 'pandas', 'polars' or None, got {brief(library)}")
    try:
        module = importlib.import_module(library)
    except ImportError:
        raise SetupError(f"frame='{library}' needs that library: pip install {library}") from None
    tables, columns = counts.tables, {}
    values = sampling.draw(tables, counts.clock.fade, n, inference.evidence(tables, ()), random)[0]
    for (name, node), row in zip(counts.nodes.items(), values, strict=True):
        if labels := counts.labels(name):
            columns[name] = _series(module, labels, row.astype(np.int64))
        elif node.gaussian and counts.seen[name]:
            columns[name] = row
    return module.DataFrame(columns)


def _series(module: Any, labels: list[Any], codes: Ints) -> Any:
    is_text = any(isinstance(label, str) for label in labels)
    if module.__name__ == "pandas":
        if is_text:
            return module.Categorical.from_codes(codes, labels)
        return module.Series(labels).to_numpy()[codes]
    if is_text or len(set(map(checks.is_number, labels))) > 1:  # a column has one type
        labels = list(map(checks.spelled, labels))
        return module.Series(labels, dtype=module.Enum(list(dict.fromkeys(labels)))).gather(codes)
    return module.Series(labels, strict=False).gather(codes)


def _read(counts: NetCounts, data: Any) -> tuple[int, list[_Column]]:
    if found := frames.factorised(data, counts.nodes):
        names, n, raw = found
        if n:
            counts.check_names(dict.fromkeys(names))
    else:
        records = frames.items(data)
        for record in records:
            if type(record) is not dict and not isinstance(record, Mapping):
                counts.read(record)  # which refuses it
            counts.check_names(record)
        n = len(records)
        raw = {name: frames.distinct([x.get(name) for x in records]) for name in counts.nodes}
    absent: tuple[list[Any], Ints] = [], np.full(n, -1)
    return n, [_column(counts, name, *raw.get(name, absent)) for name in counts.nodes]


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


def _learn_some(counts: NetCounts, columns: list[_Column], weights: Floats, start: int) -> int:
    """Learn a chunk, or as far as a record that changes the states. Returns where it stopped."""
    tables, is_settled = counts.tables, counts.first.kept is None
    rows = slice(start, min(start + (_CHUNK if is_settled else 1), len(weights)))
    coded, is_held, is_plain = _coded(counts, columns, rows)
    stops = np.append(np.flatnonzero(~is_plain | (weights[rows] == 0)), len(is_plain))
    i = 0
    while i < len(is_plain) and counts.tables is tables:
        end = min(int(stops[stops.searchsorted(i)]), i + counts.room)
        if end > i:
            arrays = tables.layout, tables.counts, counts.clock.cells
            end = _count(coded, is_held, weights[rows], i, end, *arrays)
        if end > i:
            _note(counts, coded[:, i:end], is_held[:, i:end])
        else:
            values = (column.values[column.places[start + i]] for column in columns)
            record = {n: v for n, v in zip(counts.nodes, values, strict=True) if v is not None}
            counts.apply(counts.lesson(record, weights.item(start + i)))
        i = max(end, i + 1)
    return start + i


def _coded(counts: NetCounts, columns: list[_Column], rows: slice) -> tuple[Floats, Mask, Mask]:
    """Codes or numbers by variable, which of them are there, and which records need no more."""
    tables, coded = counts.tables, np.empty((len(columns), rows.stop - rows.start))
    is_held, is_plain = np.empty(coded.shape, bool), np.ones(coded.shape[1], bool)
    for i, (node, column) in enumerate(zip(tables.nodes, columns, strict=True)):
        places = column.places[rows]
        if node.gaussian:
            coded[i] = column.numbers[places]
            is_held[i] = ~np.isnan(coded[i])
            continue
        if node.bins is None:
            coded[i] = _codes(counts, node.name, column.values, places)
        else:
            coded[i] = _bin_codes(counts, node.name, column.numbers[places])
        is_held[i] = coded[i] >= 0
        is_plain &= coded[i] != _NEW
    for i in np.flatnonzero(~is_held.all(axis=1)):
        children = [k for k, n in enumerate(tables.nodes) if tables.nodes[i].name in n.parents]
        is_plain &= is_held[i] | ~is_held[children].any(axis=0)
    return coded, is_held, is_plain


def _codes(counts: NetCounts, name: str, values: list[Any], places: Any) -> Floats:
    if len(values) > len(places):  # as an id's are
        used, places = np.unique(places, return_inverse=True)
        values = [values[i] for i in used]
    codes = counts.tables.codes
    known = [_MISSING if v is None else codes.get((name, v), (0, _NEW))[1] for v in values]
    coded: Floats = np.array(known, np.float64).take(places)
    return coded


def _bin_codes(counts: NetCounts, name: str, numbers: Floats) -> Floats:
    coded = np.full(len(numbers), _NEW)
    if fitted := counts.bins.fitted.get(name):
        bins = (np.searchsorted(fitted.starts, numbers, "right") - 1).clip(0)
        coded = _codes(counts, name, fitted.starts, bins)
        if fitted.room:
            coded[~np.isin(numbers, fitted.starts)] = _NEW
    return np.where(np.isnan(numbers), _MISSING, coded)


def _note(counts: NetCounts, coded: Floats, is_held: Mask) -> None:
    seen = dict(zip(counts.nodes, np.count_nonzero(is_held, axis=1).tolist(), strict=True))
    mentions = {}
    for i, node in enumerate(counts.tables.nodes):
        if node.states is None and not node.gaussian:
            tally = np.bincount(coded[i, is_held[i]].astype(np.int64)).tolist()
            states = counts.tables.states[node.name]
            mentions |= {(node.name, state): n for state, n in zip(states, tally, strict=False)}
    counts.tally(coded.shape[1], +Counter(seen), mentions)


@kernel
def _count(
    coded: Floats, is_held: Mask, weights: Floats, start: int, end: int,
    layout: Ints, counts: Floats, clock: Floats,
) -> int:  # fmt: skip
    """Count records, a table at a time. It stops before one that ends an epoch, and says where."""
    gains, places = np.empty(end - start), np.empty(end - start)
    n = 0
    while start + n < end and not ends_epoch(clock, clock[APPLIED]):
        gains[n] = weights[start + n] * tick(clock, clock[APPLIED])[0]
        n += 1
    for node in range(len(layout)):
        for i in range(n):
            places[i] = layout[node, START]
        for k in range(layout[node, N_MEMBERS]):
            variable, stride = member(layout, node, k)
            codes = coded[variable, start:]
            for i in range(n):
                places[i] += stride * codes[i]
        is_gaussian, held = layout[node, GAUSSIAN], is_held[node, start:]
        for i in range(n):
            at = int(places[i])
            if held[i] and is_gaussian:
                observe(counts[at : at + CELL], coded[node, start + i], gains[i], zero() + 1)
            elif held[i]:
                counts[at] += gains[i]
    return start + n
