"""The Bayesian Interchange Format, as bnlearn, JavaBayes, aGrUM and pgmpy write it."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from streamnb.network.formats import shapes
from streamnb.network.formats.tokens import Tokens, quoted
from streamnb.network.nodes import Written
from streamnb.utils.kernel import Floats
from streamnb.wording import brief

_WORD = r'(?:[^\s{}()\[\],;|"/]|/(?![/*]))+'
_TOKEN = re.compile(rf'\s+|//[^\r\n]*|/\*.*?(?:\*/|\Z)|("(?:[^"\\\n]|\\.)*+"|{_WORD}|.)', re.DOTALL)
_STARTS = {"property", "type", "table", "default", "(", "}"}  # of statements
_KEYWORDS = {*_STARTS, "network", "variable", "probability", "discrete"}
_PORTABLE = re.compile(r"[A-Za-z_][\w.%-]*|[0-9]+[A-DF-Za-df-z_]\w*", re.ASCII)


class _Tokens(Tokens):
    def names(self, closing: str) -> list[str]:
        """With commas between them, a name may have spaces in it."""
        groups: list[list[str]] = [[]]
        while not self.skip(closing):
            if self.skip(","):
                groups.append([])
            else:
                groups[-1].append(self.name())
        return [" ".join(group) for group in groups if group] if groups[1:] else groups[0]

    def numbers(self) -> list[float]:
        numbers = []
        while not self.skip(";") and self.next != "}":
            try:
                numbers.append(float(self.next))
            except ValueError:
                raise self.unexpected("a probability or ';'") from None
            self.take()
            self.skip(",")
        return numbers

    def statements(self) -> Iterator[None]:
        """Stops before each statement of a block. Properties are skipped, and may lack a `;`."""
        self.expect("{")
        while not self.skip("}"):
            if self.skip("property"):
                while not (self.next in ("", ";") or (self.on_new_line and self.next in _STARTS)):
                    self.take()
            elif not self.skip(";"):
                yield


def parse(text: str) -> list[Written]:
    tokens, states, blocks = _Tokens(text, _TOKEN), dict[str, list[str]](), {}
    while tokens.next:
        if tokens.skip("network"):
            while tokens.next not in ("{", ""):
                tokens.take()
            for _ in tokens.statements():
                raise tokens.unexpected("a property")
        elif tokens.skip("variable"):
            if (name := tokens.name()) in states:
                raise tokens.error(f"there are two variables named {brief(name)}")
            states[name] = _states(tokens, name)
        elif tokens.skip("probability"):
            child, *parents = _family(tokens)
            if child in blocks:
                raise tokens.error(f"{brief(child)} has two tables")
            blocks[child] = parents, _rows(tokens, child, len(parents))
        else:
            raise tokens.unexpected("network, variable or probability")
    for child, (parents, _) in blocks.items():
        shapes.of(child, parents, states)
    written = [Written(name, [], listed, None) for name, listed in states.items()]
    for each in (each for each in written if each.name in blocks):
        each.parents, rows = blocks[each.name]
        each.table = _table(each.name, rows, [states[name] for name in (*each.parents, each.name)])
    return written


def _states(tokens: _Tokens, name: str) -> list[str]:
    states: list[str] = []
    for _ in tokens.statements():
        for token in ("type", "discrete", "["):
            tokens.expect(token)
        stated = tokens.name()
        for token in "]{":
            tokens.expect(token)
        states = tokens.names("}")
        if stated != str(len(states)):
            raise tokens.error(f"{brief(name)} has {len(states)} states, not {brief(stated)}")
    return states


def _family(tokens: _Tokens) -> list[str]:
    tokens.expect("(")
    child = tokens.name()
    tokens.skip("|")
    return [child, *tokens.names(")")]


def _rows(tokens: _Tokens, child: str, n_parents: int) -> dict[Any, list[float]]:
    """By the parents' states, or under `table` or `default`."""
    rows: dict[Any, list[float]] = {}
    for _ in tokens.statements():
        key: Any = "table"
        if tokens.skip("("):
            key = tuple(tokens.names(")"))
            key = (" ".join(key),) if n_parents == 1 else key
        elif tokens.skip("default"):
            key = "default"
        else:
            tokens.skip("table")
        if key in rows:
            raise tokens.error(f"{brief(child)} has the row {brief(key)} twice")
        if tokens.next in ("", "}"):
            raise tokens.unexpected("a probability")
        rows[key] = tokens.numbers()
    return rows


def _table(name: str, rows: dict[Any, list[float]], states: list[list[str]]) -> Any:
    keys, table = list(itertools.product(*states[:-1])), {}
    if (default := rows.pop("default", None)) is not None:
        table = dict.fromkeys(keys, default)
    if (flat := rows.pop("table", None)) is not None:
        shapes.check_count(name, flat, len(keys) * len(states[-1]))
        table = {
            key: flat[i :: len(keys)] for i, key in enumerate(keys)
        }  # the child varies slowest
    table |= rows
    return table if states[1:] else table.get((), [])


def lines(written: list[Written]) -> Iterator[str]:
    states = {each.name: list(map(_quoted, each.states)) for each in written}
    yield "network unknown {\n}"
    for name, listed in states.items():
        yield f"variable {_quoted(name)} {{"
        yield f"  type discrete [ {len(listed)} ] {{ {', '.join(listed)} }};\n}}"
    for each in written:
        parents = f" | {', '.join(map(_quoted, each.parents))}" if each.parents else ""
        yield f"probability ( {_quoted(each.name)}{parents} ) {{"
        table: Floats = np.reshape(each.table, (-1, len(each.states)))
        keys = itertools.product(*(states[parent] for parent in each.parents))
        for key, row in zip(keys, table.tolist(), strict=True):
            start = f"({', '.join(key)})" if key else "table"
            yield f"  {start} {', '.join(map(repr, row))};"
        yield "}"


def doubtful(written: list[Written]) -> Iterator[str]:
    """The names that aGrUM cannot read, quoted or not."""
    for each in written:
        listed = [each.name, *(s for s in each.states if not re.fullmatch("-?[0-9]+", s))]
        yield from (name for name in listed if name in _KEYWORDS or not _PORTABLE.fullmatch(name))


def _quoted(name: str) -> str:
    return name if re.fullmatch(_WORD, name) else quoted(name)
