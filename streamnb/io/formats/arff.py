"""Weka's ARFF. Its rows are rewritten as CSV, line for line, and read as that."""

import re
from collections.abc import Iterator
from contextlib import suppress

from streamnb.errors import InputError
from streamnb.io.formats import delimited
from streamnb.io.formats.dialect import Dialect
from streamnb.io.tables.chunks import Grid
from streamnb.io.text_file import Block, TextFile
from streamnb.wording import brief

OPENING = re.compile(r"(?:\s*+%.*+)*+\s*+@relation\b", re.IGNORECASE)

_QUOTED = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"\s*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_FIRST_VALUE = re.compile(rf"\{{\s*({_QUOTED}|[^,}}]*)")
_ENTRY = re.compile(rf"(\d+)\s+({_QUOTED}|[^,}}]+)")
_SPARSE_ROW = re.compile(rf"^[ \t]*+\{{((?:{_QUOTED}|[^}}\n])*+)\}}.*", re.MULTILINE)
_NOT_CSV = re.compile(rf"(?<![^\n,])[ \t]*+({_QUOTED})[ \t]*|(?<!\S)%.*")


class Arff:
    def __init__(self, file: TextFile) -> None:
        self._file, self.names, self.categories = file, list[str](), list[str]()
        self._zeros: list[str] = []  # what a sparse row means by the cells that it leaves out
        for number, line in enumerate(file.lines(), 1):
            if line.lstrip().lower().startswith("@data") and self.names:
                self._start = number + 1
                return
            if attribute := _ATTRIBUTE.match(line):
                self._declare(_unquoted(attribute[1]), attribute[2])
        raise InputError(f"{file.name}: ARFF with no @attribute or no @data")

    def grids(self) -> Iterator[Grid]:
        return delimited.grids(self._file.name, self._as_csv(), Dialect(",", len(self.names)))

    def _declare(self, name: str, kind: str) -> None:
        if kind.lower().startswith("relational"):
            raise InputError(f"{self._file.name}: {brief(name)} is relational, and not one cell")
        first = _FIRST_VALUE.match(kind)
        self.names.append(name)
        self.categories += [name] if first else []
        self._zeros.append(first[1] if first else "0")

    def _as_csv(self) -> Iterator[Block]:
        for block in self._file.blocks():
            if block.numbers[-1] >= self._start:
                block = block.since(max(self._start, block.first))
                for at in range(0, len(block.numbers), step := 1 + 2**20 // len(self.names)):
                    yield self._rewritten(block, at, step)  # in parts, since sparse rows grow

    def _rewritten(self, block: Block, at: int, n: int) -> Block:
        bounds, first = block.bounds[at : at + n + 1], block.first + at
        text = block.data[bounds[0] : bounds[-1]].decode()
        text = text if "," in text else text.replace("\t", ",")
        text = _SPARSE_ROW.sub(self._dense, text) if "{" in text else text
        text = _NOT_CSV.sub(_csv_cell, text) if any(mark in text for mark in "'\"%") else text
        faults = {line: cause for line, cause in block.faults.items() if 0 <= line - first < n}
        return Block.of(first, text.encode(), faults)

    def _dense(self, row: re.Match[str]) -> str:
        cells = self._zeros.copy()
        with suppress(IndexError, ValueError):
            for place, value in _ENTRY.findall(row[1]):
                cells[int(place)] = value
            return ",".join(cells)
        return ",".join([*cells, "?"])  # a cell too many


def _csv_cell(found: re.Match[str]) -> str:
    return '"{}"'.format(_unquoted(found[1]).replace('"', '""')) if found[1] else ""


def _unquoted(text: str) -> str:
    """An escaped line end or tab becomes a space."""
    if not text.startswith(("'", '"')):
        return text
    return re.sub(r"\\(?:[nrt]|(.))", lambda escape: escape[1] or " ", text[1:-1])
