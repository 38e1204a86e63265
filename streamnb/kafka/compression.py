"""Kafka's codecs, for reading. None of them trusts the size that its input claims."""

import gzip
from collections.abc import Callable, Iterator

import lz4.frame
import snappy
from kafka.codec import zstd_decode
from kafka.record.util import decode_varint

_XERIAL_MAGIC, _XERIAL_HEADER_BYTES = b"\x82SNAPPY\0", 16
_SNAPPY_MOST_GROWTH = 22  # three bytes can stand for 64


def inflate(codec: int, data: memoryview) -> bytes:
    if codec not in _CODECS:
        raise ValueError(f"its codec, {codec}, is unknown")
    try:
        return _CODECS[codec](data)
    except Exception as error:  # each library has errors of its own
        raise ValueError("it cannot be decompressed") from error


def _snappy(data: memoryview) -> bytes:
    blocks = list(_snappy_blocks(data))
    # A block opens with its size, which is no zigzag varint and so reads as half of it.
    if any(2 * abs(decode_varint(b)[0]) > _SNAPPY_MOST_GROWTH * len(b) for b in blocks):
        raise ValueError("a block claims more than it can hold")
    return b"".join(map(snappy.decompress, blocks))


def _snappy_blocks(data: memoryview) -> Iterator[memoryview]:
    """librdkafka writes one bare block, and Java a header and blocks that each have a size."""
    if data[: len(_XERIAL_MAGIC)] != _XERIAL_MAGIC:
        yield data
        return
    data = data[_XERIAL_HEADER_BYTES:]
    while data:
        stop = 4 + int.from_bytes(data[:4])
        yield data[4:stop]
        data = data[stop:]


def _lz4(data: memoryview) -> bytes:
    return bytes(lz4.frame.LZ4FrameDecompressor().decompress(data))


_CODECS: dict[int, Callable[[memoryview], bytes]] = {
    1: gzip.decompress,
    2: _snappy,
    3: _lz4,
    4: zstd_decode,
}
