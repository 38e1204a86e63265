"""A user's file as bytes, whether it is plain, compressed, in an archive or piped in."""

import hashlib
import io
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, cast

from streamnb.errors import InputError, TooLargeError
from streamnb.io.containers import compression
from streamnb.io.containers.foreign import foreign
from streamnb.io.containers.streams import BLOCK_BYTES, HEAD_BYTES, Blocks, stream_of


class File:
    """Can be read any number of times, one reading at a time. `encoding` is the user's choice.

    `size` and `bytes_read` are of what is on disk, and all else is of the decompressed contents.
    """

    def __init__(
        self, name: str, file: IO[bytes], encoding: str | None,
        member: Callable[[], Blocks] | None = None,
    ) -> None:  # fmt: skip
        """If the file is an archive, `member` gives the blocks of the one that is meant."""
        self.name = encodable(name)
        self.size = file.seek(0, io.SEEK_END)
        self._file, self.encoding, self._member = file, encoding, member

    @property
    def bytes_read(self) -> int:
        return self._file.tell()

    def is_named(self, *suffixes: str) -> bool:
        return compression.plain_name(self.name).endswith(suffixes)

    def rewind(self) -> None:
        self._file.seek(0)

    def inside(self, path: str, member: Callable[[], Blocks]) -> "File":
        return File(f"{self.name}/{path}", self._file, self.encoding, member)

    @cached_property
    def digest(self) -> str:
        """It may be asked for in the middle of a reading."""
        place = self._file.tell()
        found = hashlib.file_digest(cast(io.BufferedReader, self.stream()), "sha256")
        self._file.seek(place)
        return found.hexdigest()

    @cached_property
    def head(self) -> bytes:
        head = self.stream().read(HEAD_BYTES)
        if kind := foreign(self.name, head):
            raise InputError(f"{self.name} is {kind.what}, which cannot be read; {kind.remedy}")
        return head

    def blocks(self) -> Blocks:
        return compression.decompressed(self.name, (self._member or self._stored)())[1]

    def stream(self) -> IO[bytes]:
        """It can seek, though backwards only slowly unless the file is a plain one."""
        self.rewind()
        is_plain = not (self._member or compression.is_compressed(self._file.read(32)))
        self.rewind()
        return self._file if is_plain else stream_of(self.blocks)

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        """The stream, for a reader that may decode it."""
        try:
            yield self.stream()
        except TooLargeError as error:
            raise InputError(f"{self.name}: {error}, and would have to be held whole") from None
        except UnicodeError as error:
            raise InputError(f"{self.name}: damaged or cut short: {error}") from None

    def _stored(self) -> Blocks:
        for start in range(0, self.size, BLOCK_BYTES):
            self._file.seek(start)
            yield self._file.read(BLOCK_BYTES)


def encodable(name: str) -> str:
    """A file's name may hold bytes that are no text."""
    return name.encode(errors="replace").decode()


@contextmanager
def open_file(path: str, encoding: str | None = None) -> Iterator[File]:
    """Open a path, or standard input for `-`. A pipe is first read to its end, into a file."""
    if path != "-" and Path(path).is_file():
        with Path(path).open("rb") as file:
            yield File(path, file, encoding)
        return
    with tempfile.TemporaryFile() as copy:
        with sys.stdin.buffer if path == "-" else Path(path).open("rb") as pipe:
            shutil.copyfileobj(pipe, copy)
        yield File("stdin" if path == "-" else path, copy, encoding)
