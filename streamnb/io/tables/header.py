"""Which row of a file is its header."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple, Self

from streamnb.errors import InputError
from streamnb.io.tables.cells import is_numeral, is_word, key, mostly_numbers
from streamnb.io.tables.columns import KNOWN_NAMES, TEXT_NAMES, Wanted
from streamnb.io.tables.schema import Schema
from streamnb.wording import brief


class Header(NamedTuple):
    names: list[str]  # none, for objects
    line: int = 0  # if it is one of the file's: neither it nor a title above it is data

    @classmethod
    def of(cls, names: Sequence[str], line: int = 0) -> Self:
        if twice := [name for name, n in Counter(names).items() if name and n > 1]:
            raise InputError(f"two columns are named {brief(twice[0])}")
        return cls(list(names), line)


def find_header(
    numbered: Iterable[tuple[int, list[str]]], schema: Schema, wanted: Wanted
) -> Header:
    """Among the first rows, by line. Unnamed columns count from 1, and a lone one is `text`."""
    stripped = ((line, list(map(str.strip, row))) for line, row in numbered)
    first = dict(islice(((line, row) for line, row in stripped if any(row)), 200))
    if not first:
        return Header([])
    lines, rows = list(first), list(first.values())
    known = KNOWN_NAMES | {key(name) for name in wanted.texts if is_word(name)}
    width = Counter(map(len, rows)).most_common(1)[0][0]
    filled = Counter(sum(map(bool, row)) for row in rows).most_common(1)[0][0]
    top = next(i for i, row in enumerate(rows) if sum(map(bool, row)) > filled * 0.6)
    for i, row in enumerate(rows[:10]):  # a title may be as wide as the table
        named = any(key(c) in known or (is_word(c) and schema.knows(c)) for c in row)
        wide = sum(map(bool, row)) >= min(filled, 2)
        if (
            named
            and wide
            and (width > 1 or not i)
            and not any(_is_data(rows, j, schema) for j in {i, *range(top + 1, i)})
        ):
            return Header.of(row, lines[i])
    if width == 1:
        return Header(["text"])
    counts_up = list(filter(None, rows[top])) == [str(i) for i in range(sum(map(bool, rows[top])))]
    if (counts_up and width > 2) or not _is_data(rows, top, schema):
        return Header.of(rows[top], lines[top])
    return Header([str(i + 1) for i in range(width)])


def _is_data(rows: list[list[str]], i: int, schema: Schema) -> bool:
    """A header has a word above numbers. Data has numbers, or values that come again."""
    row, others = rows[i], [other for other in rows[i + 1 :] if other != rows[i]]
    below = [[other[j] for other in others if j < len(other) and other[j]] for j in range(len(row))]
    cells = [(cell, column) for cell, column in zip(row, below, strict=True) if cell]
    if any(_is_new_word(cell, column) and mostly_numbers(column) for cell, column in cells):
        return False
    classes = set(map(key, schema.model.class_names if schema.model else ()))
    labels = [column for cell, column in cells if key(cell) in classes]
    may_be_labelled = bool(labels) and not TEXT_NAMES & set(map(key, row))
    if may_be_labelled and not classes.isdisjoint(map(key, labels[0])):
        return True
    last, values = cells[-1]
    if _is_new_word(last, values) and 0 < 4 * len(set(values)) <= len(values):
        return False
    if may_be_labelled:
        return True
    return 2 * sum(is_numeral(cell) or cell in column for cell, column in cells) >= len(cells)


def _is_new_word(cell: str, column: list[str]) -> bool:
    return is_word(cell) and cell not in column
