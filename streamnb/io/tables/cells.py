"""What a table's cells mean: numbers however they are written, categories, and missing values."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import compress, repeat
from typing import Any, NamedTuple
from unicodedata import normalize

from streamnb.errors import InputError
from streamnb.utils.checks import is_number, spelled
from streamnb.wording import brief

MISSING = {"", "?"}
NO_NUMBER = MISSING | {"na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "."}
_BOOLEANS = {"true": True, "false": False}
_FEW_VALUES = 20
_MOST_SPELLINGS = 10_000

_WRAPPED = re.compile(r"""(?:b?(['"]))?(.*?\w.*?)\.?(?(1)\1)""", re.DOTALL)
_JOINT = re.compile(r"(?<=[^\W\d_])(?:[\s_]++|-)(?=[^\W_])")
_WHOLE = re.compile(r"^([-+]?\d+)\.0*$")

_TIDY = str.maketrans("−", "-", "$€£¥% \xa0\u202f'’")
_NEGATIVE = re.compile(r"^(?:\((.*)\)|([\d.,]+)-)$")  # as accountants write it
_PLAIN = {decimal: re.compile(rf"-?[0-9]{{1,15}}(?:[{decimal}][0-9]{{1,30}})?") for decimal in ".,"}
_PLAIN_SIGN = re.compile(  # it has no group where either sign fits, as in 12 and 1,234
    r"-?(?:[0-9]{1,15}|[1-9][0-9]{0,2}[.,][0-9]{3}|[0-9]{1,15}([.,])[0-9]{1,30})"
)
_NUMBERS = {
    decimal: re.compile(
        rf"[+-]?(?=[.,]?\d)(?:[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|\d*)(?:[{decimal}]\d*)?(?:e[+-]?\d+)?",
        re.IGNORECASE,
    )
    for decimal, group in (".,", ",.")
}


def key(name: str) -> str:
    """Names match whatever their case, spaces, dashes and underscores."""
    return re.sub(r"[\s_-]", "", normalize("NFKC", name)).casefold()


def trimmed(value: str) -> str:
    """With 1.0 as 1."""
    return _WHOLE.sub(r"\1", value.strip())


def value_key(value: object) -> str:
    """Equal for values that differ only in case, quotes, a last full stop, or what joins words."""
    return _bare(spelled(value)).casefold()


def _bare(value: str) -> str:
    text = trimmed(normalize("NFKC", value))
    if len(text) < 100 and (wrapped := _WRAPPED.fullmatch(text)):
        text = wrapped[2]
    return _JOINT.sub(" ", text)


def number(cell: Any, decimal: str) -> int | float | None:
    if not isinstance(cell, str):
        return cell if is_number(cell) else None
    if _PLAIN[decimal].fullmatch(cell):
        return float(cell.replace(",", ".")) if decimal in cell else int(cell)
    if cell[:1].isalpha():
        return None
    text = _NEGATIVE.sub(r"-\1\2", normalize("NFKC", cell[:200]).translate(_TIDY))
    if len(text) > 100 or not _NUMBERS[decimal].fullmatch(text):
        return None
    text = text.replace("," if decimal == "." else ".", "").replace(",", ".")
    return int(text) if text.lstrip("+-").isdigit() and len(text) < 18 else float(text)


def is_numeral(cell: Any) -> bool:
    return bool(_signs(cell))


def _signs(cell: Any) -> str:
    """The decimal signs that make a number of the cell."""
    if not isinstance(cell, str):
        return ".," * is_number(cell)
    if plain := _PLAIN_SIGN.fullmatch(cell):
        return plain[1] or ".,"
    return "".join([decimal for decimal in ".," if number(cell, decimal) is not None])


def is_word(cell: Any) -> bool:
    return isinstance(cell, str) and any(map(str.isalpha, cell)) and not is_numeral(cell)


def mostly_numbers(values: list[Any]) -> bool:
    present = [value for value in values[:200] if not (isinstance(value, str) and value in MISSING)]
    return 2 * sum(map(is_numeral, present)) > len(present)


class Spellings:
    """`Sunny`, `SUNNY` and `sunny.` are one value, spelled as it first was.

    In a value of one or two letters the case is kept, since it may be the point: `Aa`, `mW`.
    """

    def __init__(self, known: Iterable[str] = ()) -> None:
        self.spellings = set(known := list(known))
        self._first = {self._key(text): text for text in reversed(known)}

    def __call__(self, text: str) -> str:
        if (text := text.strip("\0")) in self.spellings:
            return text
        if (key := self._key(text)) not in self._first and len(self._first) < _MOST_SPELLINGS:
            self._first[key] = text
            self.spellings.add(text)
        return self._first.get(key, text)

    def _key(self, text: str) -> str:
        bare = _bare(text)
        return bare.casefold() if len(bare) > 2 or bare.lower() == "no" else bare


class Column:
    """Turns a feature's cells into values. `decimal` is `None` if they are categories."""

    def __init__(self, name: Any, decimal: str | None, known: Iterable[Any] = ()) -> None:
        self.name, self.decimal = name, decimal
        self._known = {spelled(value): value for value in known}
        self._spelling = Spellings(self._known)

    def __call__(self, cell: Any) -> Any:
        if cell is None or isinstance(cell, list) or (self.decimal and isinstance(cell, bool)):
            return cell
        if self.decimal is None:
            text = spelled(cell).strip()
            if text in self._known or (text := self._spelling(text)) in self._known:
                return self._known[text]
            return None if text in MISSING else _BOOLEANS.get(text.lower(), text)
        if (value := number(cell, self.decimal)) is not None or is_no_value(cell):
            return value
        raise InputError(
            f"{brief(self.name)} holds numbers with a decimal {self.decimal!r}, "
            f"but here {brief(cell)}"
        )


def decimals_of(samples: Mapping[str, list[Any]]) -> dict[str, tuple[str, bool]]:
    """Each column's decimal sign, and whether it is numeric at all, by its first cells.

    Where `1,234` could be either, the other columns say.
    """
    kinds = {name: _kind(cells) for name, cells in samples.items()}
    overall = sum(kind.vote for kind in kinds.values() if kind.is_numeric)
    return {
        name: ("," if (vote or overall or -only_commas) < 0 else ".", is_numeric)
        for name, (is_numeric, vote, only_commas) in kinds.items()
    }


def is_no_value(cell: Any) -> bool:
    return isinstance(cell, str) and cell.strip().lower() in NO_NUMBER


class _Kind(NamedTuple):
    is_numeric: bool
    vote: int  # the values that only a decimal point makes sense of, less those that need a comma
    only_commas: bool  # whether every value has a comma and no point, which is then no grouping


def _kind(cells: list[Any]) -> _Kind:
    """`2`, `4` and `more` are categories. Among many numbers, a word is a slip."""
    counts = Counter(compress(cells, map(isinstance, cells, repeat(str | int | float))))
    signs = list(map(_signs, counts))
    words = 0
    for cell in [cell for cell, fitting in zip(counts, signs, strict=True) if not fitting]:
        if is_no_value(cell):
            del counts[cell]
        words += counts[cell]
    many = len(counts) > _FEW_VALUES or 2 * len(counts) > counts.total() > _FEW_VALUES
    return _Kind(
        is_numeric=bool(counts) and (not words or (many and 5 * words < counts.total())),
        vote=signs.count(".") - signs.count(","),
        only_commas=bool(counts) and all("," in c and "." not in c for c in map(str, counts)),
    )
