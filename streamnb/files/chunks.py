"""What every reader gives: a file's rows in chunks, with the lines that they start on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from streamnb.errors import InputError
from streamnb.stream.documents import Document

CHUNK_ROWS = 2000

Row = list[str] | Document | InputError  # cells, an object, or the error that makes it unusable
Numbered = tuple[int, Row]
Chunk = Iterable[Numbered]


@dataclass
class Rows:
    """A source of rows, which can be read any number of times. `digest` is of its contents."""

    name: str
    read: Callable[[], Iterator[Chunk]]
    digest: str
    encoding: str = "utf-8"


@dataclass
class Grid:
    """A chunk whose rows are all of one width, so that it can be taken by column."""

    lines: Sequence[int]
    columns: Sequence[Sequence[str]]
    longest: int  # no row has more characters than this

    def __iter__(self) -> Iterator[Numbered]:
        return zip(self.lines, map(list, zip(*self.columns, strict=True)), strict=True)
