"""Bytes as a run of blocks, and such a run as a file."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import IO, Any

from streamnb.errors import TooLargeError

HEAD_BYTES = 1 << 16  # by which a file's kind is told
BLOCK_BYTES = 1 << 18
MAX_WHOLE_BYTES = 50_000_000

Blocks = Iterator[bytes]


def blocks_of(file: IO[bytes] | io.BufferedIOBase, size: int = BLOCK_BYTES) -> Blocks:
    return iter(partial(file.read, size), b"")


def peeked(blocks: Blocks) -> tuple[bytes, Blocks]:
    """The first `HEAD_BYTES`, and still all the blocks."""
    head = b""
    for block in blocks:
        if len(head := head + block) >= HEAD_BYTES:
            break
    return head[:HEAD_BYTES], chain([head], blocks)


def first_bytes(blocks: Blocks, most: int) -> bytes:
    parts, size = [], 0
    for block in blocks:
        parts.append(block)
        if (size := size + len(block)) >= most:
            break
    return b"".join(parts)[:most]


def stream_of(blocks: Callable[[], Blocks]) -> IO[bytes]:
    """A file that holds one block at a time. To seek backwards, it reads from the start again."""
    return io.BufferedReader(_Stream(blocks))


class _Stream(io.RawIOBase):
    def __init__(self, blocks: Callable[[], Blocks]) -> None:
        self._restart, self._blocks = blocks, blocks()
        self._block, self._start, self._at = b"", 0, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        while whence == io.SEEK_END and self._advance():
            pass
        self._at = max(offset + (0, self._at, self._start + len(self._block))[whence], 0)
        return self._at

    def readinto(self, buffer: Any) -> int:
        if self._at < self._start:
            self._blocks, self._block, self._start = self._restart(), b"", 0
        while self._at >= self._start + len(self._block):
            if not self._advance():
                return 0
        part = memoryview(self._block)[self._at - self._start :][: len(buffer)]
        buffer[: len(part)] = part
        self._at += len(part)
        return len(part)

    def readall(self) -> bytes:
        """For a reader that holds a whole file, and can only have checked its size on disk."""
        blocks = iter(partial(self.read, BLOCK_BYTES), b"")
        if len(data := first_bytes(blocks, MAX_WHOLE_BYTES + 1)) > MAX_WHOLE_BYTES:
            raise TooLargeError(f"it unfolds to over {MAX_WHOLE_BYTES:,} bytes")
        return data

    def _advance(self) -> bool:
        if (block := next(self._blocks, None)) is not None:
            self._block, self._start = block, self._start + len(self._block)
        return block is not None
