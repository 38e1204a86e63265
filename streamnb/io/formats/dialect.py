"""How a CSV or TSV file is delimited and quoted."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import Self

from streamnb.io.tables.cells import is_numeral, key
from streamnb.io.tables.columns import KNOWN_NAMES, TEXT_NAMES

_DELIMITERS = "\t;,|"  # of two that fit equally well, the first wins: 1,5;2,5 has two cells
_NO_DELIMITER = "\x1f"  # for a file of one column, where a comma is text
_INSIDE = '(?:[^"]++|"")*+'  # of a cell's quotes
_ENOUGH = 100  # rows to tell the delimiter by, and quotes to tell their use by


@dataclass
class Dialect:
    """Quotes may first appear late in a file, so it takes `note` of them while it is read."""

    delimiter: str
    width: int
    may_quote: bool = True
    padded: bool = False  # with spaces before opening quotes
    quotes_seen: int = 0
    quoting_votes: int = 0  # cells that only a writer of CSV would make, less stray quotes

    @classmethod
    def of(cls, head: str, is_named_csv: bool) -> Self:
        """The delimiter is one that makes a known header, and gives the most rows one width."""
        rows = _first_rows(head)
        widths = {d: Counter(row.count(d) + 1 for row in rows if d in row) for d in _DELIMITERS}
        with_header = [d for d in _DELIMITERS if _has_header(head, d)]
        delimiter = max(with_header or _DELIMITERS, key=lambda d: max([0, *widths[d].values()]))
        [(width, n_rows)] = widths[delimiter].most_common(1) or [(1, 0)]
        has_text_header = key(head.lstrip().partition("\n")[0].strip('"')) in TEXT_NAMES
        is_table = 2 * n_rows > len(rows) and not has_text_header and not _is_prose(rows, delimiter)
        if with_header or is_table:
            return cls(delimiter, width)
        return cls(_NO_DELIMITER, 1, may_quote=has_text_header or is_named_csv)

    @property
    def is_csv(self) -> bool:
        """Then a quote that opens a cell must close it."""
        return self.delimiter in ",;"

    @property
    def is_quoted(self) -> bool:
        """If not, a quote is text like any other, as in a pure TSV."""
        return self.is_csv or (self.may_quote and self.quoting_votes > 0)

    def note(self, data: bytes) -> None:
        if self.quotes_seen >= _ENOUGH or b'"' not in data:
            return
        text, other = data.decode(), f"[^\n{self.delimiter}]"
        quotes = re.finditer(rf'"(?:({_INSIDE})(?:" *(?!{other})|\Z)|{other}*)', text)
        is_all_quoted = all('"' in line for line in text.split("\n", 9)[:-1][1:] if line)
        needs_quotes = {'"', "\n", *(self.delimiter if self.width > 1 else _DELIMITERS)}
        for found in islice(quotes, _ENOUGH):
            self.quotes_seen += 1
            before = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
            is_cell = found[1] is not None and before.rstrip(" ")[-1:] in ("", self.delimiter)
            if not is_cell or self._spans_rows(before, found):
                self.quoting_votes -= 1
                continue
            self.padded |= before.endswith(" ")
            self.quoting_votes += is_all_quoted or not needs_quotes.isdisjoint(found[1])

    def tidied(self, data: bytes, is_last: bool) -> bytes:
        """Without padding. Unless it is a CSV, a quote that opens no sound cell is made text."""
        other = f"[^\n{self.delimiter}]"
        if self.is_quoted and self.padded:
            data = re.sub(f'(?<!{other}) *("{_INSIDE}"?)'.encode(), rb"\1", data)
        if self.is_quoted and not self.is_csv:
            closing = f'" *(?!{other})' + ("" if is_last else r"|\Z")  # a later block may close it
            cell_or_stray = f'"(?<!{other}")(?:{_INSIDE}(?:{closing})|({other}*))'
            data = re.sub(cell_or_stray.encode(), _with_stray_quoted, data)
        return data

    def _spans_rows(self, before: str, cell: re.Match[str]) -> bool:
        """Whether it has several lines that are each a whole row, as between two stray quotes."""
        after = cell.string[cell.end() : cell.string.find("\n", cell.end())]
        lines = (before + cell[0] + after).split("\n", _ENOUGH)[:_ENOUGH]
        whole = sum(line.count(self.delimiter) + 1 == self.width for line in lines if line)
        return self.width > 1 and len(lines) > 1 and whole > 0.9 * sum(map(bool, lines))


def _first_rows(head: str) -> list[str]:
    """Without their quoted cells. The last may be cut short inside one."""
    other = f"[^\n{_DELIMITERS}]"
    cell = rf'(?<!{other}) *+(?:"{_INSIDE}" *(?!{other})|("[^"\n]*+){_INSIDE}\Z)'
    rows = re.sub(cell, lambda found: found[1] or '""', head[:200_000]).split("\n")
    return [row for row in rows if row.strip()][:_ENOUGH]


def _has_header(head: str, delimiter: str) -> bool:
    """On the first line, or on the second if the first is a title."""
    for line in head.lstrip().split("\n", 2)[:2]:
        names = [key(cell.strip('" ')) for cell in line.split(delimiter)]
        if len(names) > 1 and not KNOWN_NAMES.isdisjoint(names):
            return True
        if any(map(line.__contains__, _DELIMITERS)):
            break
    return False


def _is_prose(rows: list[str], delimiter: str) -> bool:
    """A space follows most commas, and neither end of the rows is a column of labels or numbers."""
    if delimiter != "," or 2 * (text := "\n".join(rows)).count(", ") <= text.count(","):
        return False
    ends = ([row.split(",")[end].strip() for row in rows] for end in (0, -1))
    return not any(2 * len({*cells}) <= len(cells) or is_numeral(cells[-1]) for cells in ends)


def _with_stray_quoted(cell: re.Match[bytes]) -> bytes:
    return cell[0] if cell[1] is None else b'"%s"' % cell[0].replace(b'"', b'""')
