"""XMLBIF 0.3, as Weka, AIspace and JavaBayes write it. In a table, the child varies fastest."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape

import numpy as np

from streamnb.errors import InputError
from streamnb.network.formats import shapes
from streamnb.network.formats.markup import texts
from streamnb.network.nodes import Written
from streamnb.wording import brief


def parse(root: Element) -> list[Written]:
    written = []
    for element in root.iter("VARIABLE"):
        name, kind = "".join(texts(element, "NAME")), element.get("TYPE", "nature")
        if kind.lower() not in ("nature", "discrete", "chance"):
            raise shapes.not_chance(name, kind)
        listed = texts(element, "OUTCOME") or texts(element, "VALUE")
        written.append(Written(name, [], listed, None))
    by_name = {each.name: each for each in written}
    states = {each.name: each.states for each in written}
    for element in [*root.iter("DEFINITION"), *root.iter("PROBABILITY")]:
        name = "".join(texts(element, "FOR"))
        if name not in by_name or by_name[name].table is not None:
            raise InputError(f"{brief(name)} is not declared, or has two tables")
        each, numbers = by_name[name], " ".join(texts(element, "TABLE")).replace(",", " ").split()
        each.parents = texts(element, "GIVEN")
        each.table = shapes.table(name, numbers, shapes.of(name, each.parents, states))
    return written


def lines(written: list[Written]) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<BIF VERSION="0.3">\n<NETWORK>'
    yield "<NAME>unknown</NAME>"
    for each in written:
        yield f'<VARIABLE TYPE="nature">\n  <NAME>{escape(each.name)}</NAME>'
        yield from (f"  <OUTCOME>{escape(state)}</OUTCOME>" for state in each.states)
        yield "</VARIABLE>"
    for each in written:
        yield f"<DEFINITION>\n  <FOR>{escape(each.name)}</FOR>"
        yield from (f"  <GIVEN>{escape(parent)}</GIVEN>" for parent in each.parents)
        yield f"  <TABLE>{' '.join(map(repr, np.ravel(each.table).tolist()))}</TABLE>"
        yield "</DEFINITION>"
    yield "</NETWORK>\n</BIF>"


def doubtful(written: list[Written]) -> Iterator[str]:
    """XML holds any name."""
    yield from ()
