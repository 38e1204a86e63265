"""A user's file as bytes, whether it is plain, compressed or piped in."""

import gzip
import hashlib
import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO

from streamnb.errors import InputError

HEAD_BYTES = 1 << 16


class File:
    """Can be read any number of times, one reading at a time. `encoding` is the user's choice."""

    def __init__(self, name: str, file: IO[bytes], encoding: str | None) -> None:
        self.name = name.encode(errors="replace").decode()
        self.size = file.seek(0, io.SEEK_END)
        self._file, self.encoding = file, encoding

    @property
    def bytes_read(self) -> int:
        return self._file.tell()

    def is_named(self, *suffixes: str) -> bool:
        return self.name.lower().removesuffix(".gz").endswith(suffixes)

    def rewind(self) -> None:
        self._file.seek(0)

    @cached_property
    def digest(self) -> str:
        with self.binary() as data:
            return hashlib.file_digest(data, "sha256").hexdigest()  # type: ignore[arg-type]

    @cached_property
    def head(self) -> bytes:
        with self.binary() as data:
            return data.read(HEAD_BYTES)

    @contextmanager
    def binary(self) -> Iterator[IO[bytes] | gzip.GzipFile]:
        self._file.seek(0)
        zipped = self._file.read(2) == b"\x1f\x8b"
        self._file.seek(0)
        try:
            yield gzip.GzipFile(fileobj=self._file, mode="rb") if zipped else self._file
        except (EOFError, gzip.BadGzipFile, zlib.error, UnicodeError) as error:
            raise InputError(f"{self.name}: damaged or cut short: {error}") from None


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
