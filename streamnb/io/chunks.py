"""What every reader gives: a file's rows in chunks, with the lines that they start on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from streamnb.engine.documents import Document
from streamnb.errors import InputError
from streamnb.io.text_file import TextFile

CHUNK_ROWS = 2000

Row = list[str] | Document | InputError  # cells, an object, or the error that makes it unusable
Numbered = tuple[int, Row]
Chunk = Iterable[Numbered]


@dataclass
class RowSource:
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


def in_chunks(file: TextFile, rows: Iterable[Numbered]) -> Iterator[list[Numbered]]:
    """A chunk also ends where the reader starts on the file's next block, which bounds its size."""
    chunk, block = [], file.blocks_read
    for row in rows:
        chunk.append(row)
        if file.blocks_read != block or len(chunk) == CHUNK_ROWS:
            yield chunk
            chunk, block = [], file.blocks_read
    yield chunk
