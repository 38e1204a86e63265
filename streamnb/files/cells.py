"""What a table's cells mean: numbers however they are written, categories, and missing values."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from streamnb.core.checks import is_number, spelled
from streamnb.errors import InputError, brief

MISSING = {"", "?"}
_NO_NUMBER = MISSING | {"na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "."}
_FEW_VALUES = 20
_MOST_SPELLINGS = 10_000

_TIDY = str.maketrans("−", "-", "$€£¥% \xa0\u202f'’")
_NUMBERS = {
    decimal: re.compile(
        rf"[+-]?(?=[.,]?\d)(?:[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|\d*)(?:[{decimal}]\d*)?(?:e[+-]?\d+)?",
        re.IGNORECASE,
    )
    for decimal, group in (".,", ",.")
}


def number(cell: Any, decimal: str) -> int | float | None:
    if not isinstance(cell, str):
        return cell if is_number(cell) else None
    text = cell.translate(_TIDY)
    if len(text) > 100 or not _NUMBERS[decimal].fullmatch(text):
        return None
    text = text.replace("," if decimal == "." else ".", "").replace(",", ".")
    return int(text) if text.lstrip("+-").isdigit() and len(text) < 18 else float(text)


def is_numeral(cell: Any) -> bool:
    return any(number(cell, decimal) is not None for decimal in _NUMBERS)


class Spellings:
    """`Sunny`, `SUNNY` and `sunny` are one value, spelled as it first was.

    In a value of one or two letters the case is kept, since it may be the point: `Aa`, `mW`.
    """

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._first: dict[str, str] = {}
        for text in known:
            self(text)

    def __call__(self, text: str) -> str:
        key = text.casefold()
        if len(key) < 3 and key != "no":
            return text
        if len(self._first) < _MOST_SPELLINGS:
            return self._first.setdefault(key, text)
        return self._first.get(key, text)


class Column:
    """Turns a feature's cells into values. `decimal` is `None` if they are categories."""

    def __init__(self, name: str, decimal: str | None, as_written: bool = False) -> None:
        self.name, self.decimal, self._as_written = name, decimal, as_written
        self._spelling = Spellings()

    def __call__(self, cell: Any) -> Any:
        if cell is None or isinstance(cell, list | bool):
            return cell
        if self.decimal is None:
            text = spelled(cell).strip()
            if text in MISSING or self._as_written:
                return None if text in MISSING else text
            return {"true": True, "false": False}.get(text.lower(), self._spelling(text))
        if (value := number(cell, self.decimal)) is not None or _is_no_number(cell):
            return value
        raise InputError(
            f"{brief(self.name)} holds numbers with a decimal {self.decimal!r}, but here "
            f"{brief(cell)}; if its values are categories, name it with --category-field"
        )


def columns_of(samples: Mapping[str, list[Any]], categories: Iterable[str]) -> dict[str, Column]:
    """Judged on each column's first cells. Where `1,234` could be either, the other columns say."""
    counts = {
        name: Counter(c for c in cells if isinstance(c, str | int | float) and not _is_no_number(c))
        for name, cells in samples.items()
    }
    numeric = [name for name in counts if name not in categories and _is_numeric(counts[name])]
    votes = {name: sum(_vote(cell) for cell in counts[name]) for name in numeric}
    overall = sum(votes.values())
    decimals = {name: "," if (votes[name] or overall) < 0 else "." for name in numeric}
    for name in (name for name in numeric if not (votes[name] or overall)):
        for cell in (cell for cell in counts[name] if isinstance(cell, str) and "," in cell):
            whole = any("," not in str(other) for other in counts[name])
            decimals[name] = "." if whole or "." in cell else ","  # 987 and 1,234 are thousands
    return {name: Column(name, decimals.get(name)) for name in samples}


def _is_no_number(cell: Any) -> bool:
    return isinstance(cell, str) and cell.strip().lower() in _NO_NUMBER


def _is_numeric(counts: Counter[Any]) -> bool:
    """`2`, `4` and `more` are categories. Among many numbers, a word is a slip."""
    words = sum(n for cell, n in counts.items() if not is_numeral(cell))
    many = len(counts) > _FEW_VALUES or 2 * len(counts) > counts.total() > _FEW_VALUES
    return bool(counts) and (not words or (many and 5 * words < counts.total()))


def _vote(cell: Any) -> int:
    """1 if only a decimal point makes sense of the cell, and −1 if only a comma does."""
    return (number(cell, ".") is not None) - (number(cell, ",") is not None)
