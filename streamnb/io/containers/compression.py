"""Undoing a file's compression, which is told by its first bytes. No block is ever large."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import lz4.block
import lz4.frame

from streamnb.errors import InputError
from streamnb.io.containers.streams import BLOCK_BYTES, Blocks, blocks_of, peeked, stream_of

MAX_WINDOW_BYTES = 1 << 28  # four times what `xz -9` needs

_SUFFIXES = re.compile(r"(\.(gz|gzip|bz2|xz|lzma|zst|zstd|lz4)){1,3}$")
_MAX_LAYERS = 3
_MAX_DOVECOT_CHUNK = 1 << 20


def decompressed(name: str, blocks: Blocks) -> tuple[bytes, Blocks]:
    """The head and all the blocks of what is inside. Plain bytes stay as they are."""
    for _ in range(_MAX_LAYERS + 1):
        head, blocks = peeked(blocks)
        if not (found := _MAGIC.match(head)):
            return head, blocks
        blocks = _checked(name, str(found.lastgroup), blocks)
    raise InputError(f"{name}: it is compressed over {_MAX_LAYERS} times; decompress it first")


def is_compressed(head: bytes) -> bool:
    return bool(_MAGIC.match(head))


def plain_name(name: str) -> str:
    """In lower case, and without the suffixes of compression."""
    return _SUFFIXES.sub("", name.lower())


def _checked(name: str, codec: str, blocks: Blocks) -> Blocks:
    try:
        yield from _CODECS[codec][1](blocks)
    except _FAULTS as error:
        if "memory" in str(error).lower():
            cause = f"its {codec} window needs too much memory; decompress it first"
            raise InputError(f"{name}: {cause}") from None
        raise InputError(f"{name}: its {codec} data is damaged or cut short: {error}") from None


def _gzip(blocks: Blocks) -> Blocks:
    return blocks_of(gzip.GzipFile(fileobj=stream_of(lambda: blocks), mode="rb"))


def _zstd(blocks: Blocks) -> Blocks:
    """Through Arrow, since `zstandard` takes a file that is cut short for a whole one."""
    import pyarrow as pa

    return blocks_of(pa.CompressedInputStream(stream_of(lambda: blocks), "zstd"))


def _frames(new_decoder: Callable[[], Any], blocks: Blocks) -> Blocks:
    """`bz2.open` and `lzma.open` would end without a word at padding, or at a damaged frame."""
    decoder = None
    for data in blocks:
        while data := data if decoder else data.lstrip(b"\0"):
            decoder = decoder or new_decoder()
            yield decoder.decompress(data, BLOCK_BYTES)
            while not (decoder.eof or decoder.needs_input):
                yield decoder.decompress(b"", BLOCK_BYTES)
            data, decoder = (decoder.unused_data or b"", None) if decoder.eof else (b"", decoder)
    if decoder:
        raise EOFError("it ends inside a frame")


def _dovecot_lz4(blocks: Blocks) -> Blocks:
    """A header of 19 bytes, and then chunks, each after its size."""
    file = stream_of(lambda: blocks)
    file.read(19)
    while size := file.read(4):
        chunk = file.read(min(int.from_bytes(size), 2 * _MAX_DOVECOT_CHUNK))
        yield lz4.block.decompress(chunk, _MAX_DOVECOT_CHUNK)


_CODECS: dict[str, tuple[bytes, Callable[[Blocks], Blocks]]] = {
    "gzip": (rb"\x1f\x8b", _gzip),
    "bzip2": (rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)", partial(_frames, bz2.BZ2Decompressor)),
    "xz": (
        rb"\xfd7zXZ\0|\]\0\0..\xff{8}",  # the second is its forerunner, .lzma
        partial(_frames, partial(lzma.LZMADecompressor, memlimit=MAX_WINDOW_BYTES)),
    ),
    "zstd": (rb"\(\xb5/\xfd|[P-_]\*M\x18", _zstd),  # pzstd starts with a frame to be skipped
    "lz4": (rb'\x04"M\x18', partial(_frames, lz4.frame.LZ4FrameDecompressor)),
    "Dovecot": (rb"Dovecot-LZ4\r\*\x9b\xc5", _dovecot_lz4),
}
_MAGIC = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), magic) for name, (magic, _) in _CODECS.items()),
    re.DOTALL,
)
_FAULTS = (EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError, lz4.block.LZ4BlockError)
