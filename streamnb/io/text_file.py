"""A file of text, whether it is plain, gzipped or piped in."""

import gzip
import hashlib
import io
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO

from streamnb.engine.records import MAX_RECORD_BYTES
from streamnb.errors import InputError
from streamnb.utils.encoding import encoding_of

HEAD_LINES = 100  # by which a file's format is told

_BLOCK_CHARACTERS = 240_000  # with the rest of a line before it, a block is below a row's limit
_LEADING_MARK = re.compile("(?<![^\r\n])\ufeff")
_HEAD_BYTES = 1 << 16


class TextFile:
    """Can be read any number of times, one reading at a time."""

    def __init__(self, name: str, file: IO[bytes], encoding: str | None) -> None:
        self.name = name.encode(errors="replace").decode()
        self.size = file.seek(0, io.SEEK_END)
        self._file, self._given_encoding = file, encoding
        self.blocks_read = 0  # in all readings together
        self.all_decoded = True  # so far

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
    def encoding(self) -> str:
        """Judged on the first block that is not plain ASCII, which may come late in a file."""
        if self._given_encoding:
            return self._given_encoding
        with self.binary() as data:
            blocks = iter(lambda: data.read(_HEAD_BYTES), b"")
            sample = next((block for block in blocks if not block.isascii()), b"") + data.read(99)
        if not (found := encoding_of(sample) if sample else "utf-8"):
            raise InputError(f"{self.name}: not a text file; expected CSV, JSON, xlsx or mail")
        return found

    @cached_property
    def head(self) -> bytes:
        with self.binary() as data:
            return data.read(_HEAD_BYTES)

    def lines(self) -> Iterator[str]:
        """Lines with their ends."""
        return chain.from_iterable(io.StringIO(text, newline="") for text in self.blocks_of_lines())

    def blocks(self) -> Iterator[str]:
        """Undecodable bytes become surrogates, which `checked` refuses."""
        encoding = self.encoding
        with self.binary() as data:
            text = io.TextIOWrapper(data, encoding, "surrogateescape", newline="")
            try:
                for block in iter(lambda: text.read(_BLOCK_CHARACTERS), ""):
                    self.blocks_read += 1
                    self.all_decoded &= block.isascii() or _is_unicode(block)
                    yield block
            finally:
                if not text.closed:
                    text.detach()

    def blocks_of_lines(self) -> Iterator[str]:
        """Whole lines, without the byte-order marks that joined files leave at their starts.

        Of a line past the size limit, only enough is kept to show that it is.
        """
        rest = ""
        for block in self.blocks():
            text = rest + block
            if "\ufeff" in text:
                text = _LEADING_MARK.sub("", text)
            end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1  # a last \r may have its \n
            rest = text[end:]
            if len(rest) > MAX_RECORD_BYTES + 2:
                rest = rest[:MAX_RECORD_BYTES] + rest[-2:]
            if end:
                yield text[:end]
        if rest:
            yield rest

    def checked(self, text: str) -> bytes:
        """A row's text as UTF-8. Raises `InputError` if it did not decode, or is too large."""
        if not (self.all_decoded or _is_unicode(text)):
            raise InputError(f"not {self.encoding} text; name the encoding with --encoding")
        if len(data := text.encode()) > MAX_RECORD_BYTES:
            raise InputError(f"too large: the limit is {MAX_RECORD_BYTES:,} bytes")
        return data

    @contextmanager
    def binary(self) -> Iterator[IO[bytes] | gzip.GzipFile]:
        self._file.seek(0)
        zipped = self._file.read(2) == b"\x1f\x8b"
        self._file.seek(0)
        try:
            yield gzip.GzipFile(fileobj=self._file, mode="rb") if zipped else self._file
        except (EOFError, gzip.BadGzipFile, zlib.error, UnicodeError) as error:
            raise InputError(f"{self.name}: damaged or cut short: {error}") from None


def _is_unicode(text: str) -> bool:
    try:
        text.encode()
    except UnicodeError:
        return False
    return True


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
