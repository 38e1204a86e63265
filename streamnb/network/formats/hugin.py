"""Hugin's NET language, as Hugin, SamIam, bnlearn and aGrUM write it.

In a table, the child varies fastest, and then the last parent.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from streamnb.errors import InputError
from streamnb.network.formats import layout, shapes
from streamnb.network.formats.tokens import Tokens, quoted
from streamnb.network.nodes import Written
from streamnb.utils.kernel import Floats
from streamnb.wording import brief

START = re.compile(r"\s*+(%|(net|node|class|potential|discrete|continuous|decision|utility)\b)")

_TOKEN = re.compile(r'\s+|%[^\r\n]*|("(?:[^"\\]|\\.)*+"|[^\s{}(),;|"=%]+|.)', re.DOTALL)
_OTHER_KINDS = ("continuous", "decision", "utility", "function", "instance", "temporal")
_KEYWORDS = {*_OTHER_KINDS, "net", "node", "class", "potential", "discrete", "data"}

Attributes = dict[str, list[str]]


def parse(text: str) -> list[Written]:
    tokens, declared, tables = Tokens(text, _TOKEN), dict[str, Attributes](), {}
    if in_class := tokens.skip("class"):
        tokens.name()
        tokens.expect("{")
    while tokens.next != ("}" if in_class else ""):
        tokens.skip("discrete")
        if tokens.skip("net"):
            _attributes(tokens)
        elif tokens.skip("node"):
            if (name := tokens.name()) in declared:
                raise tokens.error(f"there are two variables named {brief(name)}")
            declared[name] = _attributes(tokens)
        elif tokens.skip("potential"):
            child, *parents = _family(tokens)
            if child in tables:
                raise tokens.error(f"{brief(child)} has two tables")
            tables[child] = parents, _attributes(tokens)
        elif tokens.next.lower() in _OTHER_KINDS:
            kind = tokens.take()
            tokens.skip("node")
            raise shapes.not_chance(tokens.name(), kind)
        elif in_class:
            _attribute(tokens)
        else:
            raise tokens.unexpected("net, node or potential")
    if tokens.skip("}") and tokens.next:
        raise tokens.error("there is more than one class; save the network without instances")
    return _network(declared, tables)


def _network(
    declared: dict[str, Attributes], tables: dict[str, tuple[list[str], Attributes]]
) -> list[Written]:
    states = {name: _states(attributes) for name, attributes in declared.items()}
    written = {name: Written(name, [], listed, None) for name, listed in states.items()}
    for child, (parents, attributes) in tables.items():
        shape = shapes.of(child, parents, states)
        written[child].parents = parents
        if "data" in attributes:
            written[child].table = shapes.table(child, attributes["data"], shape)
        elif "model_data" in attributes:
            raise InputError(f"{brief(child)} has expressions and no table; save it with its table")
    true_names = {name: "".join(each.get(layout.TRUE_NAME, ())) for name, each in declared.items()}
    return layout.renamed(list(written.values()), true_names)


def _states(attributes: Attributes) -> list[str]:
    """Hugin leaves a state's label empty if it has a value, or if nobody named it."""
    labels, values = attributes.get("states", []), attributes.get("state_values", [])
    if attributes.get("subtype") == ["interval"]:
        values = [f"{low} - {high}" for low, high in pairwise(values)]
    elif attributes.get("subtype") == ["boolean"]:
        values = ["false", "true"]
    if labels and len(values) != len(labels):
        values = list(map(str, range(len(labels))))
    return [label or value for label, value in zip(labels or values, values, strict=True)]


def _family(tokens: Tokens) -> list[str]:
    tokens.expect("(")
    family = [tokens.name()]
    if tokens.skip("|"):
        while tokens.next != ")":
            family.append(tokens.name())
    tokens.expect(")")
    return family


def _attributes(tokens: Tokens) -> Attributes:
    tokens.expect("{")
    attributes = {}
    while not tokens.skip("}"):
        name, values = _attribute(tokens)
        if name in attributes and name in ("states", "data"):
            raise tokens.error(f"{name} is given twice")
        attributes[name] = values
    return attributes


def _attribute(tokens: Tokens) -> tuple[str, list[str]]:
    """Its name and its values, however they are nested."""
    name, values = tokens.name(), []
    tokens.expect("=")
    while not tokens.skip(";"):
        if tokens.next in ("", "{", "}", '"') or (tokens.next == "=" and name != "model_data"):
            raise tokens.unexpected(f"a value of {brief(name)} or ';'")
        if tokens.next in "(),|":
            tokens.take()
        else:
            values.append(tokens.name())
    return name, values


def lines(written: list[Written]) -> Iterator[str]:
    ids, places = _identifiers(written), layout.places(written)
    top = max((y for _, y in places.values()), default=0)  # Hugin's y runs upwards
    yield "net\n{\n  node_size = (100 40);\n}"
    for each in written:
        x, y = places[each.name]
        yield f"node {ids[each.name]}\n{{\n  label = {quoted(each.name)};"
        yield f"  position = ({x} {top - y});\n  states = ({' '.join(map(quoted, each.states))});"
        if ids[each.name] != each.name:
            yield f"  {layout.TRUE_NAME} = {quoted(each.name)};"
        yield "}"
    for each in written:
        parents = f" | {' '.join(ids[parent] for parent in each.parents)}" if each.parents else ""
        yield f"potential ({ids[each.name]}{parents})\n{{\n  data = {_nested(each.table)};\n}}"


def doubtful(written: list[Written]) -> Iterator[str]:
    """Names that become other identifiers, and states that aGrUM garbles."""
    yield from (name for name, word in _identifiers(written).items() if word != name)
    states = (state for each in written for state in each.states)
    yield from (state for state in states if not state.isascii() or quoted(state)[1:-1] != state)


def _identifiers(written: list[Written]) -> dict[str, str]:
    return layout.identifiers((each.name for each in written), _KEYWORDS)


def _nested(table: Floats) -> str:
    parts = map(repr, table.tolist()) if table.ndim == 1 else map(_nested, table)
    return "(" + (" " if table.ndim == 1 else "\n    ").join(parts) + ")"
