"""A file of text, whether it is plain, gzipped or piped in."""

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
from streamnb.stream.decoder import MAX_RECORD_BYTES

# With a free choice, chardet misreads short Windows-1252 files.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "windows-1252", "gb18030"]
_BLOCK = 1 << 16


class TextFile:
    """Can be read any number of times, one reading at a time."""

    def __init__(self, name: str, file: IO[bytes], encoding: str | None) -> None:
        self.name = name
        self.size = file.seek(0, io.SEEK_END)
        self._file, self._given_encoding = file, encoding

    @property
    def bytes_read(self) -> int:
        return self._file.tell()

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        with self._bytes() as data:
            while block := data.read(_BLOCK):
                digest.update(block)
        return digest.hexdigest()

    @cached_property
    def encoding(self) -> str:
        """Judged on the first block that is not plain ASCII, which may come late in a file."""
        if self._given_encoding:
            return self._given_encoding
        with self._bytes() as data:
            blocks = iter(lambda: data.read(_BLOCK), b"")
            sample = next((block for block in blocks if not block.isascii()), b"") + data.read(99)
        import chardet

        found = chardet.detect(
            sample, include_encodings=_ENCODINGS, no_match_encoding="utf-8", compat_names=False
        )["encoding"]
        if not found:
            raise InputError(f"{self.name}: not a text file; expected CSV, TSV or JSON Lines")
        return found

    def lines(self) -> Iterator[str]:
        """Lines with their ends. Undecodable bytes become surrogates, which `checked` refuses.

        Of a line past the size limit, only enough is kept to show that it is.
        """
        encoding = self.encoding
        with self._bytes() as data:
            text = io.TextIOWrapper(data, encoding, "surrogateescape", newline="")
            try:
                while line := (rest := text.readline(MAX_RECORD_BYTES + 2)):
                    while len(rest) > MAX_RECORD_BYTES and not rest.endswith(("\n", "\r")):
                        rest = text.readline(MAX_RECORD_BYTES + 2)
                    yield line
            finally:
                if not text.closed:
                    text.detach()

    def checked(self, text: str) -> bytes:
        """A row's text as UTF-8. Raises `InputError` if it did not decode, or is too large."""
        try:
            data = text.encode()
        except UnicodeError:
            raise InputError(
                f"not {self.encoding} text; name the encoding with --encoding"
            ) from None
        if len(data) > MAX_RECORD_BYTES:
            raise InputError(f"too large: the limit is {MAX_RECORD_BYTES:,} bytes")
        return data

    @contextmanager
    def _bytes(self) -> Iterator[IO[bytes] | gzip.GzipFile]:
        self._file.seek(0)
        zipped = self._file.read(2) == b"\x1f\x8b"
        self._file.seek(0)
        try:
            yield gzip.GzipFile(fileobj=self._file, mode="rb") if zipped else self._file
        except (EOFError, gzip.BadGzipFile, zlib.error, UnicodeError) as error:
            raise InputError(f"{self.name}: damaged or cut short: {error}") from None


@contextmanager
def open_text(path: str, encoding: str | None = None) -> Iterator[TextFile]:
    """Open a path, or standard input for `-`. A pipe is first read to its end, into a file."""
    if path != "-" and Path(path).is_file():
        with Path(path).open("rb") as file:
            yield TextFile(path, file, encoding)
        return
    with tempfile.TemporaryFile() as copy:
        with sys.stdin.buffer if path == "-" else Path(path).open("rb") as pipe:
            shutil.copyfileobj(pipe, copy)
        yield TextFile("stdin" if path == "-" else path, copy, encoding)
