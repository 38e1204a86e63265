"""What is known of a network before any record, checked and as plain data."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from streamnb.errors import InputError, TooLargeError
from streamnb.network import graph
from streamnb.stats import bins, sums
from streamnb.utils import checks
from streamnb.utils.kernel import Floats
from streamnb.wording import brief, listing

MAX_ENTRIES = 20_000_000  # in all the tables together
MAX_PARENTS = 24
EXPERT_ESS = 10.0  # by default. One record then takes an expert's 0.10 to 0.18.

_ROW_TOLERANCE = 0.02  # files round their numbers: three times 0.33 is a row


class Node(msgspec.Struct):
    """A variable. `states` is `None` if they are to be discovered; `table` is the expert's."""

    name: str
    parents: list[str] = []
    states: list[Any] | None = None
    table: bytes | None = None
    ess: float = 1.0
    bins: int | list[float] | None = None
    gaussian: bool = False


class Written(msgspec.Struct):
    """A variable as a file has it. `table` is in any form that `set_tables` takes."""

    name: str
    parents: list[str]
    states: list[str]
    table: Any


def node(
    name: str,
    parents: Iterable[str] = (),
    states: int | Iterable[Any] | None = None,
    ess: float = 1.0,
    cuts: Any = None,
    gaussian: bool = False,
) -> Node:
    for each in (name, *(parents := list(parents))):
        if not (isinstance(each, str) and each and checks.scalar(each, "a variable's name")):
            raise InputError(f"a variable's name must be text, got {brief(each)}")
    if (states is not None) + (cuts is not None) + gaussian > 1:
        raise InputError(f"{brief(name)} can have states or bins, or be Gaussian: only one of them")
    if len(set(parents)) != len(parents) or len(parents) > MAX_PARENTS:
        raise InputError(f"the parents of {brief(name)} must differ, and be {MAX_PARENTS} at most")
    cuts = None if cuts is None else bins.checked({name: cuts})[name]
    listed = [bins.BELOW_ALL, *cuts] if isinstance(cuts, list) else _states(name, states)
    return Node(name, parents, listed, None, checks.number("ess", ess), cuts, gaussian)


def checked(nodes: Sequence[Node]) -> dict[str, Node]:
    """By name. Refuses nodes that do not form a network."""
    by_name = {each.name: each for each in nodes}
    for each in nodes:
        if by_name[each.name] is not each:
            raise InputError(f"there are two variables named {brief(each.name)}")
        for parent in each.parents:
            if named(by_name, parent).gaussian:
                raise InputError(f"{brief(parent)} is Gaussian, so it can have no children")
    graph.parents_first({each.name: each.parents for each in nodes})
    check_size(nodes, {each.name: len(each.states or [0]) for each in nodes})
    return by_name


def check_size(nodes: Iterable[Node], sizes: Mapping[str, int]) -> None:
    entries = {n.name: math.prod(max(sizes[m], 1) for m in [*n.parents, n.name]) for n in nodes}
    if sum(entries.values()) > MAX_ENTRIES:
        largest = max(entries, key=entries.__getitem__)
        raise TooLargeError(
            f"the table of {brief(largest)} would have {entries[largest]:,} entries, "
            f"and the limit for all tables together is {MAX_ENTRIES:,}"
        )


def named(nodes: Mapping[str, Node], name: object) -> Node:
    if isinstance(name, str) and name in nodes:
        return nodes[name]
    raise InputError(f"there is no variable {brief(name)}; the network has: {listing(nodes)}")


def set_tables(nodes: dict[str, Node], cpts: Mapping[str, Any]) -> None:
    """Give nodes their expert's tables. A row that is a dict declares its variable's states."""
    for name, table in cpts.items():
        each, row = named(nodes, name), table
        if each.parents and isinstance(table, Mapping):
            row = next(iter(table.values()), None)
        if each.states is None and isinstance(row, Mapping) and not (each.gaussian or each.bins):
            each.states = _states(name, row)
    checked(list(nodes.values()))
    for name, table in cpts.items():
        family = [nodes[member] for member in [*nodes[name].parents, name]]
        if unknown := [member.name for member in family if member.states is None]:
            raise InputError(f"the table of {brief(name)} needs the states of {brief(unknown[0])}")
        states = {member.name: labels(member) for member in family}
        rows = table(states) if callable(table) else table  # as from `noisy_or`
        nodes[name].table = sums.packed(_table(name, rows, list(states.values())))


def default_ess(nodes: Iterable[Node]) -> dict[str, float]:
    """An expert's row outweighs a few records, and a uniform one gives way to the first."""
    return {each.name: 1.0 if each.table is None else EXPERT_ESS for each in nodes}


def set_ess(nodes: dict[str, Node], ess: float | Mapping[str, float] | None) -> None:
    ess = default_ess(nodes.values()) if ess is None else ess
    for name, value in (ess if isinstance(ess, Mapping) else dict.fromkeys(nodes, ess)).items():
        named(nodes, name).ess = checks.number("ess", value)


def labels(each: Node, states: Sequence[Any] | None = None) -> list[Any]:
    """States as users see them: bins are `below_5`, `from_5`, `from_12`."""
    states = (each.states or []) if states is None else states
    if each.bins is None:
        return list(states)
    cuts = [checks.spelled(start) for start in states[1:]]
    if not cuts:
        return ["any"] if states else []
    return [f"below_{cuts[0]}", *(f"from_{cut}" for cut in cuts)]


def cuts_in(states: Sequence[str]) -> list[float] | None:
    """The cut points, if these are the `labels` of bins."""
    try:
        cuts = [float(state.removeprefix("from_")) for state in states[1:]]
        binned = node("x", cuts=cuts)
    except ValueError:
        return None
    return cuts if cuts and labels(binned) == list(states) else None


def _states(name: str, states: int | Iterable[Any] | None) -> list[Any] | None:
    if states is None:
        return None
    if isinstance(states, str) or not isinstance(states, Iterable):
        n = checks.whole(f"the states of {brief(name)}, if not a list,", states, 1, 10**4)
        return list(range(n))
    listed = [checks.scalar(state, f"a state of {brief(name)}") for state in states]
    if not listed or None in listed or len(set(listed)) < len(listed):
        raise InputError(
            f"the states of {brief(name)} must be distinct values, got {brief(listed)}"
        )
    return listed


def _table(name: str, table: Any, states: list[list[Any]]) -> Floats:
    """Rows by the parents' states, or an array with an axis for each parent and then the child."""
    keys = list(itertools.product(*states[:-1]))
    if isinstance(table, Mapping):
        given = {(): table} if len(states) == 1 else table
        rows = {key if isinstance(key, tuple) else (key,): row for key, row in given.items()}
        if strange := rows.keys() - set(keys):
            raise InputError(f"{_place(name, strange.pop())} does not name states of its parents")
        if missing := [key for key in keys if key not in rows]:
            raise InputError(f"{_place(name, missing[0])} is missing")
        table = [_row(name, key, rows[key], states[-1]) for key in keys]
    try:
        array = np.array(table, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"the table of {brief(name)} must hold rows of numbers") from None
    if array.size != len(keys) * len(states[-1]) or array.shape[-1:] != (len(states[-1]),):
        raise InputError(
            f"the table of {brief(name)} needs {len(keys)} rows of {len(states[-1])} numbers"
        )
    array = array.reshape(len(keys), -1)
    with np.errstate(all="ignore"):
        totals = array.sum(axis=1, keepdims=True)
        sound = (array >= 0).all(axis=1) & (abs(totals[:, 0] - 1) <= _ROW_TOLERANCE)
    if not sound.all():
        i = sound.argmin()
        raise InputError(
            f"{_place(name, keys[i])} must be probabilities that sum to 1, "
            f"but {brief(array[i].tolist())} sums to {totals[i, 0]:g}"
        )
    normalised: Floats = array / totals
    return normalised


def _row(name: str, key: tuple[Any, ...], row: Any, states: list[Any]) -> Any:
    if isinstance(row, Mapping) and row.keys() == set(states):
        return [row[state] for state in states]
    if isinstance(row, Mapping) or np.shape(row) != (len(states),):
        raise InputError(f"{_place(name, key)} needs a number for each of {brief(states)}")
    return row


def _place(name: str, key: tuple[Any, ...]) -> str:
    row = f"the row ({', '.join(map(str, key))})" if key else "the row"
    return f"{row} of {brief(name)}"
