"""GeNIe's XDSL. In a table, the child varies fastest, and then the last parent."""

import math
import re
import warnings
from collections.abc import Iterator
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape

import numpy as np

from streamnb.errors import InputError
from streamnb.network import nodes, noisy
from streamnb.network.formats import layout, shapes
from streamnb.network.formats.markup import words
from streamnb.network.nodes import Written
from streamnb.utils.kernel import Floats
from streamnb.wording import brief

_TRUE_STATE = "streamnb_state_"
_LAST_AGRUM = [3, 3, 1]  # that was seen to list a node's parents backwards
_LOOKS = '<interior color="e5f6f7" /><outline color="000080" /><font color="000000" name="Arial" size="8" />'  # noqa: E501


def parse(root: Element) -> list[Written]:
    if root.find("DYNAMIC/*") is not None:
        raise InputError("it is a dynamic network; unroll it in GeNIe first")
    elements, written = root.findall("NODES/*"), []
    for element in elements:
        name, states = element.get("ID", ""), [s.get("ID", "") for s in element.findall("STATE")]
        if element.tag not in _READERS:
            raise shapes.not_chance(name, element.tag.lower())
        written.append(Written(name, words(element, "PARENTS"), states, None))
    if any(each.parents[1:] for each in written) and _lists_parents_backwards(root):
        for each in written:
            each.parents.reverse()
    by_name, true_names = {each.name: each.states for each in written}, {}
    sizes = [shapes.of(each.name, each.parents, by_name) for each in written]
    if sum(map(math.prod, sizes)) > nodes.MAX_ENTRIES:
        raise InputError(f"its tables together have more than {nodes.MAX_ENTRIES:,} entries")
    for each, element, shape in zip(written, elements, sizes, strict=True):
        each.table = _READERS[element.tag](each, element, shape)
        notes = {note.get("ID"): note.text or "" for note in element.findall("PROPERTY")}
        each.states = [notes.get(_TRUE_STATE + state, state) for state in each.states]
        true_names[each.name] = notes.get(layout.TRUE_NAME, "")
    return layout.renamed(written, true_names)


def _lists_parents_backwards(root: Element) -> bool:
    """aGrUM writes tables in which the first parent varies fastest, and signs its files."""
    app = "".join(each.get("APP", "") for each in root.findall("EXTENSIONS/GENIE"))
    if not app.startswith("aGrUM"):
        return False
    if list(map(int, re.findall(r"\d{1,9}", app)[:3])) > _LAST_AGRUM:
        warnings.warn(
            f"the file is from {brief(app)}, and is read as aGrUM 3.3 writes it, with each node's "
            "parents in the reverse of GeNIe's order; check a table, or use a .bif or .net file",
            stacklevel=1,
        )
    return True


def _plain(each: Written, element: Element, shape: list[int]) -> Floats:
    return shapes.table(each.name, words(element, "PROBABILITIES"), shape)


def _deterministic(each: Written, element: Element, shape: list[int]) -> Floats:
    results, codes = words(element, "RESULTINGSTATES"), {s: i for i, s in enumerate(each.states)}
    shapes.check_count(each.name, results, math.prod(shape[:-1]))
    if strange := [state for state in results if state not in codes]:
        raise InputError(f"{brief(each.name)} has no state {brief(strange[0])}")
    table = np.zeros((len(results), shape[-1]))
    table[range(len(results)), [codes[state] for state in results]] = 1
    return table


def _noisy_max(each: Written, element: Element, shape: list[int]) -> Floats:
    """Each parent has a row for each state, in the order of its `strengths`. The leak's is last."""
    *widths, k = shape
    rows = shapes.table(each.name, words(element, "PARAMETERS"), [sum(widths) + 1, k])
    if not ((rows >= 0).all() and np.allclose(rows.sum(axis=1), 1, rtol=0, atol=0.02)):
        raise InputError(f"the parameters of {brief(each.name)} must be rows that sum to 1")
    rows /= rows.sum(axis=1, keepdims=True)
    strengths = words(element, "STRENGTHS") or [str(i) for width in widths for i in range(width)]
    causes, start = [], 0
    for width in widths:
        order = strengths[start : start + width]
        if len(strengths) != sum(widths) or set(order) != set(map(str, range(width))):
            raise InputError(f"the strengths of {brief(each.name)} must order each parent's states")
        causes.append(rows[start + np.argsort(list(map(int, order)))])
        start += width
    return noisy.noisy_max(causes, rows[-1])


_READERS = {"CPT": _plain, "DETERMINISTIC": _deterministic, "NOISYMAX": _noisy_max}


def lines(written: list[Written]) -> Iterator[str]:
    by_name, places = {each.name: each for each in written}, layout.places(written)
    ids = layout.identifiers(by_name)
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<smile version="1.0" id="unknown">\n<nodes>'
    for each in map(by_name.__getitem__, places):  # GeNIe needs parents first
        states = layout.identifiers(each.states)
        yield f'  <cpt id="{ids[each.name]}">'
        yield from (f'    <state id="{word}" />' for word in states.values())
        if each.parents:
            yield f"    <parents>{' '.join(ids[parent] for parent in each.parents)}</parents>"
        numbers = " ".join(map(repr, np.ravel(each.table).tolist()))
        yield f"    <probabilities>{numbers}</probabilities>"
        notes = {_TRUE_STATE + word: state for state, word in states.items() if word != state}
        notes |= {} if ids[each.name] == each.name else {layout.TRUE_NAME: each.name}
        yield from (f'    <property id="{k}">{escape(v)}</property>' for k, v in notes.items())
        yield "  </cpt>"
    yield '</nodes>\n<extensions>\n<genie version="1.0" app="streamnb" name="unknown">'
    for name, (x, y) in places.items():
        yield f'  <node id="{ids[name]}">\n    <name>{escape(name)}</name>\n    {_LOOKS}'
        yield f"    <position>{x} {y} {x + 100} {y + 40}</position>\n  </node>"
    yield "</genie>\n</extensions>\n</smile>"


def doubtful(written: list[Written]) -> Iterator[str]:
    """Names that become other identifiers."""
    for names in ([each.name for each in written], *(each.states for each in written)):
        yield from (name for name, word in layout.identifiers(names).items() if word != name)
