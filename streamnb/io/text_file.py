"""A file as UTF-8 text with \\n line ends, in blocks of whole lines."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from streamnb.engine.records import MAX_RECORD_BYTES
from streamnb.errors import InputError
from streamnb.io import arrow
from streamnb.io.files import File
from streamnb.utils.encoding import encoding_of, with_lf
from streamnb.utils.kernel import Ints

TOO_LARGE = f"too large: the limit is {MAX_RECORD_BYTES:,} bytes"

_BLOCK_BYTES = 1 << 20
_NO_CUT = bytes([13, *range(0x30, 256)])  # a character or a line end may go on after these
_LEADING_MARK = re.compile(b"(?<![^\n])" + codecs.BOM_UTF8)  # files that were joined have several
_FENCE = re.compile(rb"^```\w*$", re.MULTILINE)


class Block(NamedTuple):
    """Whole lines: number `first + i` is `data[bounds[i]:bounds[i + 1]]`."""

    first: int
    data: bytes
    bounds: Ints
    faults: dict[int, str]  # by line

    @classmethod
    def of(cls, first: int, data: bytes, faults: dict[int, str]) -> Self:
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1
        return cls(first, data, np.append(0, ends), faults)

    @property
    def numbers(self) -> Ints:
        return np.arange(self.first, self.first + len(self.bounds) - 1)

    @property
    def lines(self) -> arrow.Array:
        return arrow.from_strings(self.data, self.bounds)

    def joined(self, more: "Block") -> "Block":
        if not self.data:
            return more
        return Block.of(self.first, self.data + more.data, self.faults | more.faults)

    def since(self, line: int) -> "Block":
        bounds = self.bounds[line - self.first :]
        faults = {n: cause for n, cause in self.faults.items() if n >= line}
        return Block(line, self.data[bounds[0] :], bounds - bounds[0], faults)


class TextFile:
    """Can be read any number of times, one reading at a time."""

    def __init__(self, file: File) -> None:
        self.name, self._file, head = file.name, file, file.head
        is_wide = head.startswith((codecs.BOM_LE, codecs.BOM_BE)) or head.count(0) > len(head) / 10
        self._throughout = file.encoding or (self._guess(head) if is_wide else None)
        self.encoding = self._throughout or "utf-8"  # as far as the file has been read

    def lines(self) -> Iterator[str]:
        """With their ends. What does not decode is U+FFFD."""
        for block in self.blocks():
            yield from block.lines.to_pylist()

    def blocks(self) -> Iterator[Block]:
        first, is_fenced = 1, False
        for data in self._whole_lines():
            if codecs.BOM_UTF8[:1] in data:
                data = _LEADING_MARK.sub(b"", data)
            if is_fenced := is_fenced or (first == 1 and bool(_FENCE.match(data))):
                data = _FENCE.sub(b"", data)
            yield (block := self._checked(Block.of(first, data, {})))
            first += len(block.bounds) - 1

    def pieces(self) -> Iterator[bytes]:
        """Cut between characters, where there is a choice. What did not decode is not UTF-8."""
        rest = b""
        with self._file.binary() as data:
            stream: Any = data
            if self._throughout:
                stream = codecs.EncodedFile(stream, "utf-8", self._throughout, "surrogateescape")
            for more in iter(partial(stream.read, _BLOCK_BYTES), b""):
                piece = rest + more
                end = len(piece.rstrip(_NO_CUT)) or len(piece) * (len(piece) > MAX_RECORD_BYTES)
                rest = piece[end:]
                yield self._tidied(piece[:end])
        yield self._tidied(rest)

    def fault(self, row: bytes) -> str | None:
        if len(row) > MAX_RECORD_BYTES:
            return TOO_LARGE
        if row.decode(errors="replace").encode() != row:
            return f"not {self.encoding} text; name the encoding with --encoding"
        return None

    def _whole_lines(self) -> Iterator[bytes]:
        """Of a line past the size limit, only its two ends are kept."""
        rest = b""
        for piece in self.pieces():
            if end := piece.rfind(b"\n") + 1:
                yield rest + memoryview(piece)[:end]
            rest = piece[end:] if end else rest + piece
            if len(rest) > MAX_RECORD_BYTES + 1000:
                rest = rest[:MAX_RECORD_BYTES] + rest[-1000:]
        if rest:
            yield rest + b"\n"

    def _checked(self, block: Block) -> Block:
        if _is_utf8(block.data) and np.diff(block.bounds).max() <= MAX_RECORD_BYTES:
            return block
        lines = enumerate(block.data.split(b"\n"), block.first)
        faults = {number: cause for number, line in lines if (cause := self.fault(line))}
        return Block.of(block.first, block.data.decode(errors="replace").encode(), faults)

    def _tidied(self, piece: bytes) -> bytes:
        """Text with more sound characters than stray bytes is UTF-8."""
        if not (self._throughout or _is_utf8(piece)):
            sound = piece.decode(errors="ignore")
            if len(sound) - len(piece.decode("ascii", "ignore")) < len(piece) - len(sound.encode()):
                self.encoding = self._guess(piece) if self.encoding == "utf-8" else self.encoding
                text = piece.decode(self.encoding, "surrogateescape")
                piece = text.encode(errors="surrogatepass")
        return _with_newlines(piece) if b"\r" in piece else piece

    def _guess(self, sample: bytes) -> str:
        if found := encoding_of(sample):
            return found
        raise InputError(f"{self.name}: not a text file, a spreadsheet, Parquet or mail")


def decoded(name: str, data: bytes, encoding: str | None) -> str:
    """All of a small file. One that `TextFile` would leave as it is need not pay for its blocks."""
    if not (encoding or data.startswith(b"`") or b"\0" in data or codecs.BOM_UTF8 in data):
        with suppress(UnicodeError):
            return with_lf(data).decode()
    return "".join(TextFile(File(name, io.BytesIO(data), encoding)).lines())


def _with_newlines(data: bytes) -> bytes:
    """`with_lf` for a block. Python takes a tenth of the time if it need only drop a byte."""
    octets = np.frombuffer(data + b"\0", np.uint8)
    if (octets[np.flatnonzero(octets == ord("\r")) + 1] == ord("\n")).all():
        return data.replace(b"\r", b"")
    return with_lf(data)


def _is_utf8(data: bytes) -> bool:
    try:
        arrow.from_strings(data, np.array([0, len(data)])).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
