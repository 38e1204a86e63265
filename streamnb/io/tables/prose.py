"""Telling a file of messages from a table of features, whatever its columns are called."""

from statistics import fmean
from typing import Any
from unicodedata import east_asian_width

from streamnb.io.tables.cells import is_word, key, mostly_numbers
from streamnb.io.tables.columns import TEXT_NAMES
from streamnb.io.tables.table import Table

_JUDGED_CELLS, _JUDGED_CHARACTERS = 200, 100
_SENTENCE, _PHRASE = 6, 2  # in words
_FEW_ROWS = 10  # among which even a category may not repeat


def holds_messages(table: Table) -> bool:
    """Whether it has a column of text, or too little else for a model of tables to learn from."""
    layout = table.layout
    columns = {
        name: values[:_JUDGED_CELLS]
        for name, values in table.sample.items()
        if name not in (layout.id_field, *layout.ignored)
    }
    if len(columns) < 2 or any(key(name) in TEXT_NAMES for name in columns):
        return True
    words = [v for v in columns.values() if any(map(is_word, v)) and not mostly_numbers(v)]
    ids = [values for values in words if len(values) >= _FEW_ROWS and _hardly_repeat(values)]
    is_pair = len(words) == len(columns) == 2 and not all(map(_are_categories, words))
    return is_pair or len(ids) >= len(columns) - 1 or any(map(_is_text, words))


def _is_text(values: list[Any]) -> bool:
    """A category may be a phrase too, but it comes again."""
    return fmean(map(_n_words, values)) >= (_PHRASE if _hardly_repeat(values) else _SENTENCE)


def _are_categories(values: list[Any]) -> bool:
    return 4 * len(set(map(str, values))) <= len(values) and fmean(map(_n_words, values)) < _PHRASE


def _hardly_repeat(values: list[Any]) -> bool:
    return 4 * len(set(map(str, values))) > 3 * len(values)


def _n_words(value: object) -> float:
    """Chinese and Japanese have no spaces, so three wide characters count as a word."""
    text = str(value)[:_JUDGED_CHARACTERS]
    wide = 0 if text.isascii() else sum(east_asian_width(c) == "W" for c in text)
    return max(sum(map(is_word, text.split())), wide / 3)
