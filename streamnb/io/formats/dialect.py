"""How a CSV or TSV file is delimited and quoted."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Self

from streamnb.io.cells import key
from streamnb.io.columns import KNOWN_NAMES, TEXT_NAMES

_INSIDE = '(?:[^"]++|"")*+'  # a cell's quotes
_CSV = ",;"
_DELIMITERS = "\t;,|"  # of two that fit equally well, the first wins: 1,5;2,5 has two cells
_NO_DELIMITER = "\x1f"  # for a file of one column, where a comma is text
_ENOUGH = 100  # quotes, to tell how a file uses them


@dataclass
class Dialect:
    """Quotes may first appear late in a file, so it `notes` them while it is read."""

    delimiter: str
    width: int
    cells: int = 0  # that are in quotes
    strays: int = 0  # lines with other quotes
    padded: bool = False  # with spaces before opening quotes

    @classmethod
    def of(cls, lines: list[str]) -> Self:
        """The delimiter is the one that gives the most of these lines the same width."""
        bare = _cell(_DELIMITERS).sub("", "\n".join(lines)).split("\n")
        fits = {d: Counter(line.count(d) + 1 for line in bare if d in line) for d in _DELIMITERS}
        delimiter = max(fits, key=lambda d: max(fits[d].values(), default=0))
        [(width, n)] = fits[delimiter].most_common(1) or [(1, 0)]
        rows = [[key(cell.strip('" ')) for cell in line.split(delimiter)] for line in lines[:10]]
        has_header = any(row[1:] and not KNOWN_NAMES.isdisjoint(row) for row in rows[:2])
        has_text_header = any(len(row) == 1 and row[0] in TEXT_NAMES for row in rows[:1])
        is_table = has_header or (2 * n > len(bare) and not has_text_header)
        return cls(delimiter, width) if is_table else cls(_NO_DELIMITER, 1)

    @property
    def is_quoted(self) -> bool:
        """If not, a quote is text like any other, as in a pure TSV."""
        return self.delimiter in _CSV or self.cells > self.strays

    def note(self, data: bytes) -> None:
        if self.cells + self.strays < _ENOUGH and b'"' in data:
            text = "\n".join([line for line in data.decode().split("\n") if '"' in line][:_ENOUGH])
            cells = (cell := _cell(self.delimiter)).findall(text)
            self.cells += len(cells)
            self.strays += sum('"' in line for line in cell.sub("", text).split("\n"))
            self.padded |= any(each[0] == " " for each in cells)

    def tidied(self, data: bytes, is_last: bool) -> bytes:
        """Without padding. Unless it is a CSV, a quote that opens no sound cell is made text."""
        if self.is_quoted and self.padded:
            opening = f'(?<![^\n{self.delimiter}]) *("{_INSIDE}"?)'
            data = re.sub(opening.encode(), rb"\1", data)
        if self.is_quoted and self.delimiter not in _CSV:
            other, runs_on = f"[^\n{self.delimiter}]", "" if is_last else r"|\Z"
            cell = f'"(?<!{other}")(?:{_INSIDE}(?:" *(?!{other}){runs_on})|({other}*))'
            data = re.sub(cell.encode(), _literal, data)
        return data


def _literal(cell: re.Match[bytes]) -> bytes:
    return cell[0] if cell[1] is None else b'"%s"' % cell[0].replace(b'"', b'""')


def _cell(delimiters: str) -> re.Pattern[str]:
    return re.compile(f'(?<![^\n{delimiters}]) *+"{_INSIDE}" *(?![^\n{delimiters}])')
