"""A file as text."""

import io
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain

from streamnb.engine.records import MAX_RECORD_BYTES
from streamnb.errors import InputError
from streamnb.io.files import File
from streamnb.utils.encoding import encoding_of

HEAD_LINES = 100  # by which a file's format is told

_BLOCK_CHARACTERS = 240_000  # with the rest of a line before it, a block is below a row's limit
_LEADING_MARK = re.compile("(?<![^\r\n])\ufeff")
_HEAD_BYTES = 1 << 16


class TextFile:
    """Can be read any number of times, one reading at a time."""

    def __init__(self, file: File) -> None:
        self.name, self.binary, self._given_encoding = file.name, file.binary, file.encoding
        self.size, self.is_named = file.size, file.is_named
        self.blocks_read = 0  # in all readings together
        self.all_decoded = True  # so far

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


def _is_unicode(text: str) -> bool:
    try:
        text.encode()
    except UnicodeError:
        return False
    return True
