"""Message formats v0 and v1, which a topic from before Kafka 0.11 can still hold."""

import struct
from collections.abc import Iterator
from typing import Any

from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.legacy_records import LegacyRecordBatch

from streamnb.kafka.compression import inflate

_LENGTH, _ATTRIBUTES = slice(8, 12), 17


class _Message(LegacyRecordBatch):  # type: ignore[misc]
    """Its value is left compressed: on damaged messages, the client's own unwrapping can hang."""

    compression_type = 0


def as_v2(message: memoryview, magic: int) -> memoryview:
    """A message, or those that it wraps, as a batch of today's format."""
    if magic not in (0, 1):
        raise ValueError(f"its format, {magic}, is unknown")
    try:
        records = _unwrapped(message, magic)
        base, batch = records[0][0], DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 2**31)
        for offset, time, record in records:
            batch.append(offset - base, -1 if time is None else time, record.key, record.value, [])
        return memoryview(struct.pack(">qii", base, batch.size() - 12, -1) + batch.build()[16:])
    except (struct.error, AssertionError, IndexError) as error:
        raise ValueError(f"it is no message of format {magic}") from error


def _unwrapped(message: memoryview, magic: int) -> list[tuple[int, int | None, Any]]:
    """Each record, with its true offset and time."""
    [outer] = _messages(message, magic)
    if not (codec := message[_ATTRIBUTES] & _Message.CODEC_MASK):
        return [(outer.offset, outer.timestamp, outer)]
    inner = list(_messages(memoryview(inflate(codec, memoryview(outer.value or b""))), magic))
    # In v1 their offsets are relative, and the wrapper has that of the last.
    shift = max(outer.offset - inner[-1].offset, 0) if magic else 0
    return [(r.offset + shift, (outer if outer.timestamp_type else r).timestamp, r) for r in inner]


def _messages(data: memoryview, magic: int) -> Iterator[Any]:
    while data:
        stop = _LENGTH.stop + int.from_bytes(data[_LENGTH])
        [record] = _Message(data[:stop], magic)
        if not record.validate_crc():
            raise ValueError("its checksum is wrong")
        yield record
        data = data[stop:]
