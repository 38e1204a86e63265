"""What every reader gives: a file's rows in chunks, with the lines that they start on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
import pyarrow as pa

from streamnb.engine.parsed import Parsed
from streamnb.io.arrow import Array, take
from streamnb.utils.kernel import Ints

CHUNK_ROWS = 2000  # for the readers that do not go by blocks of text
MAX_COLUMNS = 100_000
SAMPLE_ROWS, _SAMPLE_CHUNKS = 2000, 5


@dataclass
class Grid:
    """Rows of cells, by column. `misfits` have another width, and `faults` cannot be used."""

    lines: Ints
    columns: list[Array]
    misfits: dict[int, list[str]] = field(default_factory=dict)  # by line
    faults: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: dict[int, list[str]]) -> Self:
        """From rows of one width, by line."""
        columns = [pa.array(cells, pa.string()) for cells in zip(*rows.values(), strict=True)]
        return cls(np.array(list(rows), np.int64), columns)

    def __len__(self) -> int:
        return len(self.lines) + len(self.misfits)

    def rows(self, most: int | None = None) -> dict[int, list[Any]]:
        """The first rows that have no fault, by line."""
        cells = zip(*(column[:most].to_pylist() for column in self.columns), strict=True)
        rows = dict(zip(self.lines.tolist(), map(list, cells), strict=False)) | self.misfits
        return {line: rows[line] for line in sorted(rows.keys() - self.faults.keys())[:most]}

    def take(self, places: Ints) -> Self:
        columns = [take(column, places) for column in self.columns]
        return type(self)(self.lines[places], columns, self.misfits, self.faults)


Chunk = Grid | Parsed


@dataclass
class RowSource:
    """Rows that can be read any number of times, and what their format says of them."""

    name: str
    read: Callable[[], Iterator[Chunk]]
    digest: Callable[[], str]  # of the contents
    encoding: Callable[[], str] = lambda: "utf-8"
    header: Sequence[str] = ()  # unless it is among the rows
    categories: Sequence[str] = ()
    lists: Sequence[str] = ()  # columns that can be no feature
    samples: dict[object, dict[str, list[Any]]] = field(default_factory=dict)  # by header

    @cached_property
    def first_chunks(self) -> list[Chunk]:
        """Those that show which column is what. They are read once, however many models ask."""
        chunks: list[Chunk] = []
        for chunk in islice(self.read(), _SAMPLE_CHUNKS):
            chunks.append(chunk)
            if sum(map(len, chunks)) >= SAMPLE_ROWS:
                break
        return chunks
