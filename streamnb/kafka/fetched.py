"""A partition's share of a fetch, read as a `read_committed` consumer must read it."""

import struct
import time
from collections.abc import Iterable

import numpy as np
from crc32c import crc32c
from kafka import TopicPartition

from streamnb.engine.records import Records
from streamnb.errors import BrokerError
from streamnb.kafka import legacy, wire
from streamnb.kafka.client import BATCH_BYTES, BATCH_RECORDS
from streamnb.kafka.compression import inflate

# Base offset, length, leader epoch, magic, CRC, attributes, last offset delta, first and latest
# time, producer id, and record count. The producer's epoch and sequence are passed over.
_HEADER = struct.Struct(">qiibIhiqqq6xi")
_FRAME = struct.Struct(">qi4xb")  # base offset, length and magic, which all formats share
_LENGTH_END, _CRC_END, HEADER_BYTES = 12, 21, _HEADER.size
_CODEC, _LOG_APPEND_TIME, _TRANSACTIONAL, _CONTROL = 0x07, 0x08, 0x10, 0x20
_ABORT = b"\0\0"  # the type in a marker's key, after its version

# These hold the whole of a usual fetch, and bound what a compressed one becomes at a time.
_MOST_RECORDS, _MOST_BYTES = 2 * BATCH_RECORDS, 2 * BATCH_BYTES


class Fetched:
    """`aborted` has the first offset and the producer's id of each aborted transaction."""

    def __init__(
        self, partition: TopicPartition, position: int, data: bytes,
        aborted: Iterable[tuple[int, int]] = (),
    ) -> None:  # fmt: skip
        self.partition, self.position, self.leader_epoch = partition, position, -1
        self._unopened, self._opened_to = memoryview(data), 0
        self._aborted, self._aborting = sorted(aborted, reverse=True), set[int]()
        self._data, self._rows = b"", np.empty((0, 6), np.int64)

    def __bool__(self) -> bool:
        """Whether there is more to take."""
        return bool(len(self._rows) or self._unopened)

    def take(self) -> Records:
        """The next records, which may be none. The position moves to the first that is left."""
        topic, number = self.partition
        if not len(self._rows):
            try:
                self._data, batches = self._open()
                now = int(time.time() * 1000)
                self._rows = wire.locate(self._data, batches, self.position, now)
            except wire.MalformedError as error:
                raise BrokerError(f"cannot read {topic} partition {number}: {error}") from error
        rows, self._rows = self._rows[:_MOST_RECORDS], self._rows[_MOST_RECORDS:]
        following = int(self._rows[0, 0]) if len(self._rows) else self._opened_to
        self.position = max(self.position, following)
        offsets, times = rows[:, :2].T.tolist()
        keys, values = wire.cut(self._data, rows[:, 2:4]), wire.cut(self._data, rows[:, 4:])
        return Records([topic] * len(rows), [number] * len(rows), offsets, times, keys, values)

    def _open(self) -> tuple[bytes, list[int]]:
        """The next batches that hold committed records, checked and inflated for `wire.locate`."""
        rest, bodies, batches, size = self._unopened, list[bytes | memoryview](), list[int](), 0
        try:
            while size < _MOST_BYTES and len(rest) >= _FRAME.size:
                offset, length, magic = _FRAME.unpack_from(rest)
                if (stop := _LENGTH_END + length) > len(rest):
                    break
                batch, rest = rest[: max(stop, 0)], rest[stop:]
                body, head = self._read(batch if magic == 2 else legacy.as_v2(batch, magic))
                bodies.append(body)
                batches += head
                size += len(body)
        except ValueError as error:
            raise wire.MalformedError(offset, str(error)) from error
        # A fetch may end in part of a batch, which the next one brings whole.
        self._unopened = rest if size >= _MOST_BYTES else rest[:0]
        return b"".join(bodies), batches

    def _read(self, batch: memoryview) -> tuple[bytes | memoryview, tuple[int, ...]]:
        if len(batch) < HEADER_BYTES:
            raise ValueError("it is shorter than a header")
        base, _, epoch, _, crc, flags, last, first_time, latest_time, producer, count = (
            _HEADER.unpack_from(batch)
        )
        if crc32c(batch[_CRC_END:]) != crc:
            raise ValueError("its checksum is wrong")
        if not self._opened_to <= base <= base + last < 2**63 - 1:
            raise ValueError("its offsets are out of order")
        self._opened_to, self.leader_epoch = base + last + 1, epoch
        aborted = flags & _TRANSACTIONAL and self._is_aborted(producer, base + last)
        # Of the markers, only one that may end an aborted transaction is read.
        if not count or bool(aborted) != bool(flags & _CONTROL):
            return b"", ()
        body: bytes | memoryview = batch[HEADER_BYTES:]
        if flags & _CODEC:
            body = inflate(flags & _CODEC, batch[HEADER_BYTES:])
        if not 0 < count * wire.SMALLEST_RECORD <= len(body):
            raise ValueError(f"it cannot hold {count} records")
        stamped = flags & _LOG_APPEND_TIME
        head = len(body), count, base, last, latest_time if stamped else first_time, not stamped
        if not aborted:
            return body, head
        if _is_abort_marker(bytes(body), head):
            self._aborting.remove(producer)
        return b"", ()

    def _is_aborted(self, producer: int, offset: int) -> bool:
        while self._aborted and self._aborted[-1][0] <= offset:
            self._aborting.add(self._aborted.pop()[1])
        return producer in self._aborting


def _is_abort_marker(body: bytes, head: tuple[int, ...]) -> bool:
    key = wire.cut(body, wire.locate(body, head, 0, 0)[:1, 2:4])[0]
    return key is not None and key[2:4] == _ABORT
