"""Which row of a file is its header."""

from collections import Counter

from streamnb.errors import InputError
from streamnb.io.cells import is_numeral, is_word, key, mostly_numbers
from streamnb.io.columns import KNOWN_NAMES, TEXT_NAMES
from streamnb.io.schema import Schema


def find_header(rows: list[list[str]], schema: Schema) -> tuple[list[str], int]:
    """The columns' names, and how many rows come before the data. Unnamed columns count from 1."""
    width = Counter(map(len, rows)).most_common(1)[0][0]
    filled = Counter(sum(map(bool, row)) for row in rows).most_common(1)[0][0]
    top = next(i for i, row in enumerate(rows) if sum(map(bool, row)) > filled * 0.6)
    for i, row in enumerate(rows[:10]):  # a title may be as wide as the table
        named = any(key(c) in KNOWN_NAMES or (is_word(c) and schema.knows(c)) for c in row)
        wide = sum(map(bool, row)) >= min(filled, 2)
        if named and wide and not any(_is_data(rows, j, schema) for j in {i, *range(top + 1, i)}):
            return row, i + 1
    counts_up = list(filter(None, rows[top])) == [str(i) for i in range(sum(map(bool, rows[top])))]
    if (counts_up and width > 2) or not _is_data(rows, top, schema):
        if width == 1:
            raise InputError("no header: a file of one column needs 'text' on its first line")
        return rows[top], top + 1
    return [str(i + 1) for i in range(width)], 0


def _is_data(rows: list[list[str]], i: int, schema: Schema) -> bool:
    """A header has a word above numbers. Data has numbers, or values that come again."""
    row, others = rows[i], [other for other in rows[i + 1 :] if other != rows[i]]
    below = [[other[j] for other in others if j < len(other) and other[j]] for j in range(len(row))]
    cells = [(cell, column) for cell, column in zip(row, below, strict=True) if cell]
    if any(_is_new_word(cell, column) and mostly_numbers(column) for cell, column in cells):
        return False
    last, labels = cells[-1]
    if _is_new_word(last, labels) and 0 < 4 * len(set(labels)) <= len(labels):
        return False
    model = schema.model
    classes = set(map(key, model.class_names if model else ()))
    if any(key(cell) in classes for cell in row) and not TEXT_NAMES & set(map(key, row)):
        return True
    return 2 * sum(is_numeral(cell) or cell in column for cell, column in cells) >= len(cells)


def _is_new_word(cell: str, column: list[str]) -> bool:
    return is_word(cell) and cell not in column
