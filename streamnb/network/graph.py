"""Questions about a directed acyclic graph, given as each variable's parents."""

import graphlib
from collections.abc import Iterable, Mapping, Sequence

from streamnb.errors import InputError
from streamnb.wording import brief

Parents = Mapping[str, Sequence[str]]


def from_edges(edges: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    graph: dict[str, list[str]] = {}
    for edge in edges:
        match edge:
            case (str(parent), str(child)):
                graph.setdefault(parent, [])
                if parent not in graph.setdefault(child, []):
                    graph[child].append(parent)
            case _:
                raise InputError(f"an edge must be a pair of names, got {brief(edge)}")
    return graph


def parents_first(graph: Parents) -> list[str]:
    try:
        return list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError as error:
        raise InputError(f"the edges form a cycle: {' → '.join(error.args[1])}") from None


def with_ancestors(graph: Parents, names: Iterable[str]) -> set[str]:
    found, todo = set(), list(names)
    while todo:
        if (name := todo.pop()) not in found:
            found.add(name)
            todo += graph[name]
    return found


def markov_blanket(graph: Parents, name: str) -> set[str]:
    """Its parents, its children and their other parents."""
    families = ({child, *parents} for child, parents in graph.items())
    return {member for family in families if name in family for member in family} - {name}


def d_separated(graph: Parents, a: set[str], b: set[str], given: set[str]) -> bool:
    """Whether `given` cuts every path from a to b in the moral graph of all their ancestors."""
    families = [{name, *graph[name]} - given for name in with_ancestors(graph, a | b | given)]
    reached = a - given
    while grown := [family for family in families if family & reached and family - reached]:
        reached = reached.union(*grown)
    return not reached & b
