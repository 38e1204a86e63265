"""XMLBIF 0.3, as Weka, AIspace and JavaBayes write it. In a table, the child varies fastest."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat
from xml.sax.saxutils import escape

import numpy as np

from streamnb.errors import InputError
from streamnb.network.nodes import Written
from streamnb.wording import brief


def parse(text: str) -> list[Written]:
    root, written = _tree(text), []
    for element in root.iter("VARIABLE"):
        name, kind = "".join(_texts(element, "NAME")), element.get("TYPE", "nature")
        if kind.lower() not in ("nature", "discrete", "chance"):
            raise InputError(f"{brief(name)} is a {brief(kind)} node; only chance nodes are read")
        states = _texts(element, "OUTCOME") or _texts(element, "VALUE")
        written.append(Written(name, [], states, None))
    by_name = {each.name: each for each in written}
    for element in [*root.iter("DEFINITION"), *root.iter("PROBABILITY")]:
        name = "".join(_texts(element, "FOR"))
        if name not in by_name or by_name[name].table is not None:
            raise InputError(f"{brief(name)} is not declared, or has two tables")
        each, width = by_name[name], len(by_name[name].states) or 1
        try:
            numbers = list(map(float, " ".join(_texts(element, "TABLE")).replace(",", " ").split()))
        except ValueError:
            raise InputError(f"the table of {brief(name)} must hold numbers") from None
        each.parents = _texts(element, "GIVEN")
        each.table = [numbers[i : i + width] for i in range(0, len(numbers), width)]
    return written


def _tree(text: str) -> Element:
    """With tags in capitals and without prefixes. No entity is expanded, or fetched."""

    def refuse(name: str, *_: object) -> None:
        raise InputError(f"it declares the XML entity {brief(name)}, and entities are not expanded")

    def plain(name: str) -> str:
        return name.rpartition(":")[2].upper()

    parser, tree = expat.ParserCreate(), TreeBuilder()
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse
    parser.StartElementHandler = lambda tag, attributes: tree.start(
        plain(tag), {plain(name): value for name, value in attributes.items()}
    )
    parser.EndElementHandler = lambda tag: tree.end(plain(tag))
    parser.CharacterDataHandler = tree.data
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        raise InputError(f"not well-formed XML: {error}") from None
    return tree.close()


def _texts(element: Element, tag: str) -> list[str]:
    return [(child.text or "").strip() for child in element.findall(tag)]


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
