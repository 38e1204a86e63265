"""What Hugin and GeNIe need besides the tables: identifiers, and a place on the page for each node.

A name that is no identifier is written as one, and the true name goes in a note of the node's.
"""

import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping

from streamnb.network import graph
from streamnb.network.nodes import Written

TRUE_NAME = "streamnb_name"


def identifiers(names: Iterable[str], keywords: Container[str] = ()) -> dict[str, str]:
    """By name, distinct words of ASCII that start with a letter. Such a name stays as it is."""
    found = {name: re.sub(r"\W", "_", name, flags=re.ASCII) for name in names}
    for name, word in found.items():
        found[name] = word if word[:1].isalpha() and word not in keywords else f"x{word}"
    taken, tries = set(found), Counter[str]()
    for name, word in found.items():
        while word != name and found[name] in taken:
            tries[word] += 1
            found[name] = f"{word}_{tries[word] + 1}"
        taken.add(found[name])
    return found


def renamed(written: list[Written], true_names: Mapping[str, str]) -> list[Written]:
    for each in written:
        each.name, *each.parents = (true_names.get(n) or n for n in (each.name, *each.parents))
    return written


def places(written: list[Written]) -> dict[str, tuple[int, int]]:
    """Each node's x and y, parents first. A node is in the row after those of its parents."""
    parents = {each.name: each.parents for each in written}
    rows, filled, found = dict[str, int](), Counter[int](), {}
    for name in graph.parents_first(parents):
        row = rows[name] = max((rows[parent] + 1 for parent in parents[name]), default=0)
        found[name] = 20 + 140 * filled[row], 20 + 100 * row
        filled[row] += 1
    return found
