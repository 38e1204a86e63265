"""An append-only log of numbered rows, in segment files. Old rows go a segment at a time.

A row is a blob and a header of fixed width, and a segment has a file for each. Only an `Extent`
says how much of the files counts. So whatever was written after the last one that was saved is
forgotten, and a log can never be ahead of what its owner has committed.
"""

import os
import struct
import weakref
from bisect import bisect, bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from crc32c import crc32c
from numpy.typing import NDArray

# Every header opens with where its blob is among all the log's bytes, the blob's size, and its CRC.
_PLACE, _PLACE_FIELDS = struct.Struct("<QII"), [("at", "<u8"), ("size", "<u4"), ("crc", "<u4")]
_ERASED = b"\xc1"  # neither UTF-8 nor MessagePack has it, and a power cut leaves zeros
_SCAN_ROWS = 5000


class DamagedLogError(Exception):
    """A file is missing, short, or does not match its checksum."""


class Segment(msgspec.Struct, array_like=True):
    row: int  # its first
    at: int  # of that row's blob
    time: int  # when it was begun
    crc: int = 0  # of its headers


_first_row = attrgetter("row")


class Extent(msgspec.Struct, array_like=True):
    """The log holds the rows from `first` up to `end`."""

    first: int = 0
    end: int = 0
    n_bytes: int = 0  # of all the blobs that it ever had
    segments: list[Segment] = []


class SegmentLog:
    """Files are named `stem.ROW.heads` and `stem.ROW.blobs`. `fields` are further header fields.

    A segment is closed once it has `max_bytes`, or spans `max_time`.
    """

    def __init__(
        self, stem: Path, extent: Extent, max_bytes: int, max_time: int, *fields: tuple[Any, ...]
    ) -> None:
        self.extent, self._stem = extent, str(stem)
        self._max_bytes, self._max_time = max_bytes, max_time
        self._header = np.dtype([*_PLACE_FIELDS, *fields])
        self._width = self._header.itemsize
        self.sweep()
        for i, segment in enumerate(extent.segments):
            paths = (Path(f"{stem}.{segment.row}.{kind}") for kind in ("heads", "blobs"))
            if not all(map(Path.exists, paths)) or self._crc_of(i) != segment.crc:
                raise DamagedLogError(f"{stem}.{segment.row} is damaged")

    def append(self, blobs: list[bytes], time: int, /, **fields: Any) -> None:
        extent, n = self.extent, len(blobs)
        last = extent.segments[-1] if extent.segments else None
        if (
            not last
            or extent.n_bytes >= last.at + self._max_bytes
            or time > last.time + self._max_time
        ):
            extent.segments.append(last := Segment(extent.end, extent.n_bytes, time))
            for kind in ("heads", "blobs"):
                Path(f"{self._stem}.{last.row}.{kind}").write_bytes(b"")
        headers = np.zeros(n, self._header)
        headers["size"] = sizes = np.fromiter(map(len, blobs), np.int64, n)
        headers["crc"] = np.fromiter(map(crc32c, blobs), np.uint32, n)
        headers["at"] = extent.n_bytes + sizes.cumsum() - sizes
        for name, column in fields.items():
            headers[name] = column
        heads, data = headers.tobytes(), b"".join(blobs)
        _file(self._stem, last.row, "heads").write(heads, (extent.end - last.row) * self._width)
        _file(self._stem, last.row, "blobs").write(data, extent.n_bytes - last.at)
        last.crc = crc32c(heads, last.crc)
        extent.end, extent.n_bytes = extent.end + n, extent.n_bytes + len(data)

    def blob(self, row: int) -> bytes:
        """It is empty if the row was erased."""
        segment = self.extent.segments[self._place_of(row)]
        at, size, crc = _PLACE.unpack_from(self._heads(segment, row, 1))
        blob = _file(self._stem, segment.row, "blobs").read(size, at - segment.at)
        return blob if crc32c(blob) == crc else self._erased(segment, blob)

    def scan(
        self, start: int, end: int, holding: Collection[bytes] = (b"",)
    ) -> Iterator[list[tuple[int, bytes]]]:
        """These rows with their blobs, some at a time. It may skip those `holding` none of that."""
        for first, headers in self.headers(start, end):
            segment = self.extent.segments[self._place_of(first)]
            for i in range(0, len(headers), _SCAN_ROWS):
                places = headers[["at", "size", "crc"]][i : i + _SCAN_ROWS]
                low, high = int(places[0]["at"]), int(places[-1]["at"] + places[-1]["size"])
                data = _file(self._stem, segment.row, "blobs").read(high - low, low - segment.at)
                wanted = places.tolist() if any(part in data for part in holding) else []
                yield [
                    (row, blob)
                    for row, (at, size, crc) in enumerate(wanted, first + i)
                    if crc32c(blob := data[at - low : at - low + size]) == crc
                    or self._erased(segment, blob)
                ]

    def erase(self, rows: Iterable[int]) -> None:
        """Overwrite the blobs of those of these rows that are still on disk."""
        for row in rows:
            if self.first_on_disk <= row < self.extent.end:
                segment = self.extent.segments[self._place_of(row)]
                at, size, _ = _PLACE.unpack_from(self._heads(segment, row, 1))
                _file(self._stem, segment.row, "blobs").write(_ERASED * size, at - segment.at)

    def truncate(self) -> None:
        """Cut off what was written after each segment's last row, and then forgotten."""
        segments = self.extent.segments
        ends = [*(segment.at for segment in segments[1:]), self.extent.n_bytes]
        for segment, end in zip(segments, ends, strict=False):
            os.truncate(f"{self._stem}.{segment.row}.blobs", end - segment.at)

    @property
    def first_on_disk(self) -> int:
        """Rows that were dropped stay until their whole segment is."""
        return self.extent.segments[0].row if self.extent.segments else self.extent.end

    def header(self, row: int) -> Any:
        segment = self.extent.segments[self._place_of(row)]
        return np.frombuffer(self._heads(segment, row, 1), self._header)[0]

    def headers(self, start: int, end: int) -> Iterator[tuple[int, NDArray[Any]]]:
        """Those of these rows, a segment at a time, each with its first row."""
        while start < end:
            i = self._place_of(start)
            n = min(self._end_of(i), end) - start
            yield start, np.frombuffer(self._heads(self.extent.segments[i], start, n), self._header)
            start += n

    def n_bytes_from(self, row: int) -> int:
        """What the rows from this one on take on disk."""
        if row >= self.extent.end:
            return 0
        blobs = self.extent.n_bytes - int(self.header(row)["at"])
        return blobs + (self.extent.end - row) * self._width

    def search(self, is_past: Callable[[int], bool]) -> int:
        """The first row that is past a point, or else the end. It is quick if that is early."""
        first, end, step = self.extent.first, self.extent.end, 1
        while first + step <= end and not is_past(first + step - 1):
            first, step = first + step, 2 * step
        return bisect_left(range(end), True, first, min(first + step - 1, end), key=is_past)

    def drop_before(self, row: int) -> None:
        extent = self.extent
        extent.first = max(extent.first, row)
        while extent.segments and self._end_of(0) <= extent.first:
            del extent.segments[0]

    def drop_from(self, row: int) -> None:
        extent = self.extent
        if row < extent.end:
            kept = bisect_left(extent.segments, row, key=_first_row) if row > extent.first else 0
            extent.n_bytes = int(self.header(row)["at"]) if kept else extent.n_bytes
            del extent.segments[kept:]
            extent.first, extent.end = min(extent.first, row), row
            if kept:
                extent.segments[-1].crc = self._crc_of(kept - 1)

    def sweep(self) -> None:
        """Delete the files that the extent leaves out. That extent must have been saved."""
        held = {str(segment.row) for segment in self.extent.segments}
        stem = Path(self._stem)
        for path in stem.parent.glob(f"{stem.name}.*.*"):
            if path.name.split(".")[1] not in held:
                path.unlink()
        _file.cache_clear()

    def _erased(self, segment: Segment, blob: bytes) -> bytes:
        """In place of a blob that fails its checksum."""
        if blob.strip(_ERASED):
            raise DamagedLogError(f"{self._stem}.{segment.row} is damaged")
        return b""

    def _place_of(self, row: int) -> int:
        """Of the segment that holds it."""
        return bisect(self.extent.segments, row, key=_first_row) - 1

    def _end_of(self, i: int) -> int:
        segments = self.extent.segments
        return segments[i + 1].row if i + 1 < len(segments) else self.extent.end

    def _crc_of(self, i: int) -> int:
        segment = self.extent.segments[i]
        return crc32c(self._heads(segment, segment.row, self._end_of(i) - segment.row))

    def _heads(self, segment: Segment, row: int, n: int) -> bytes:
        width = self._width
        return _file(self._stem, segment.row, "heads").read(n * width, (row - segment.row) * width)


class _File:
    def __init__(self, stem: str, row: int, kind: str) -> None:
        self._path = f"{stem}.{row}.{kind}"
        self._descriptor = os.open(self._path, os.O_RDWR)
        weakref.finalize(self, os.close, self._descriptor)

    def read(self, size: int, at: int) -> bytes:
        data = os.pread(self._descriptor, size, at) if at >= 0 else b""
        if len(data) != size:
            raise DamagedLogError(f"{self._path} is cut short")
        return data

    def write(self, data: bytes, at: int) -> None:
        """A write that fills the disk is short, and only the next one fails."""
        while data:
            n = os.pwrite(self._descriptor, data, at)
            data, at = data[n:], at + n


_file = lru_cache(256)(_File)  # a worker with many partitions has more files than it may keep open
