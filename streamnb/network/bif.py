"""The Bayesian Interchange Format, as bnlearn, JavaBayes, aGrUM and pgmpy write it."""

import itertools
import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from streamnb.errors import InputError
from streamnb.network.nodes import MAX_ENTRIES, Written
from streamnb.utils.kernel import Floats
from streamnb.wording import brief

_WORD = r'(?:[^\s{}()\[\],;|"/]|/(?![/*]))+'
_TOKEN = re.compile(rf'\s+|//[^\r\n]*|/\*.*?(?:\*/|\Z)|("(?:[^"\\\n]|\\.)*+"|{_WORD}|.)', re.DOTALL)
_MARKS = set("{}()[],;|")
_STARTS = {"property", "type", "table", "default", "(", "}"}  # of statements


class _Tokens:
    def __init__(self, text: str) -> None:
        self._text, self._matches = text, (m for m in _TOKEN.finditer(text) if m[1])
        self._start = self._end = 0
        self.next, self.on_new_line = "", False
        self.take()

    def take(self) -> str:
        """The next token. At the end of the file it is empty."""
        token, match = self.next, next(self._matches, None)
        start, end = match.span() if match else (len(self._text),) * 2
        self.on_new_line = "\n" in self._text[self._end : start]
        self.next, self._start, self._end = self._text[start:end], start, end
        return token

    def skip(self, token: str) -> bool:
        return self.next.lower() == token and bool(self.take())

    def expect(self, token: str) -> None:
        if not self.skip(token):
            raise self.unexpected(repr(token))

    def name(self) -> str:
        if self.next in _MARKS or self.next in ("", '"'):
            raise self.unexpected("a name")
        token = self.take()
        return re.sub(r'\\(["\\])', r"\1", token[1:-1]) if token[0] == '"' else token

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

    def unexpected(self, wanted: str) -> InputError:
        return self.error(f"expected {wanted}, got {brief(self.next) if self.next else 'the end'}")

    def error(self, message: str) -> InputError:
        line = self._text.count("\n", 0, self._start) + 1
        return InputError(f"line {line}: {message}")


def parse(text: str) -> list[Written]:
    tokens, states, blocks = _Tokens(text), dict[str, list[str]](), {}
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
        if unknown := [brief(name) for name in (child, *parents) if name not in states]:
            raise InputError(
                f"the table of {brief(child)} names {unknown[0]}, which is not declared"
            )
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
    n_rows, width = math.prod(map(len, states[:-1])), len(states[-1])
    if n_rows * width > MAX_ENTRIES // 10:
        raise InputError(f"the table of {brief(name)} has more than {MAX_ENTRIES // 10:,} entries")
    keys, table = list(itertools.product(*states[:-1])), {}
    if (default := rows.pop("default", None)) is not None:
        table = dict.fromkeys(keys, default)
    if (flat := rows.pop("table", None)) is not None:
        if len(flat) != n_rows * width:
            raise InputError(
                f"the table of {brief(name)} has {len(flat)} numbers, and needs {n_rows * width}"
            )
        table = {key: flat[i::n_rows] for i, key in enumerate(keys)}  # the child varies slowest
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


def _quoted(name: str) -> str:
    return name if re.fullmatch(_WORD, name) else '"' + re.sub(r'(["\\])', r"\\\1", name) + '"'
