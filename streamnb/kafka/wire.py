"""The records inside a batch of Kafka's format v2, to and from columns.

    record = length, attributes, time delta, offset delta, key, value, header count, headers
    header = name, value

The attributes are one byte, and each number is a zigzag varint. A key, name or value is its size
and its bytes, or a negative size if it is null.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from streamnb.kafka.client import Headers
from streamnb.utils.kernel import Bytes, Ints, lean

SMALLEST_RECORD = 7
BATCH_FIELDS = 6
_LONGEST_VARINT = 10
_ALL_BUT_SIGN = 2**63 - 1


class MalformedError(ValueError):
    def __init__(self, offset: int, cause: str) -> None:
        super().__init__(f"the record batch at offset {offset} is damaged ({cause})")


def locate(data: bytes, batches: Sequence[int], start: int, now: int) -> Ints:
    """A row for each record from offset `start`: its offset, time, and key's and value's bounds.

    `data` is the records of some batches, and `batches` has for each of them: its size in `data`,
    record count, base offset, last offset delta, base time, and 1 if time deltas count.
    """
    heads = np.array(batches, np.int64).reshape(-1, BATCH_FIELDS)
    rows = np.empty((heads[:, 1].sum(), 6), np.int64)
    if (bad := _locate(np.frombuffer(data, np.uint8), heads, now, rows)) >= 0:
        raise MalformedError(heads[bad, 2], "its records do not match its header")
    return rows[rows[:, 0].searchsorted(start) :]


def cut(data: bytes, bounds: Ints) -> list[bytes | None]:
    """The keys or the values, given their two columns of `locate`."""
    starts, stops = bounds.T.tolist()
    return [data[i:j] if i >= 0 else None for i, j in zip(starts, stops, strict=True)]


def pack(
    values: Sequence[bytes | None], keys: Sequence[bytes | None],
    headers: Sequence[Headers] | None, room: int,
) -> Iterator[tuple[memoryview, int]]:  # fmt: skip
    """Each batch's records and their count. Only a lone record takes more than `room` bytes."""
    fields: list[bytes | None] = [None] * (2 * len(values))
    fields[::2], fields[1::2] = keys, values
    counts = np.zeros(len(values), np.int64)
    if headers:
        counts[:] = list(map(len, headers))
        fields += [part for own in headers for name, text in own for part in (name.encode(), text)]
    sizes = np.array([-1 if field is None else len(field) for field in fields], np.int64)
    data = np.frombuffer(b"".join(filter(None, fields)), np.uint8)
    out = np.empty(len(data) + _LONGEST_VARINT * (len(fields) + 4 * len(values)), np.uint8)
    starts = np.concatenate(([0], np.maximum(sizes, 0).cumsum()))
    cuts = np.zeros((len(values) + 1, 2), np.int64)
    n_batches = _pack(data, starts, sizes, counts, room, out, cuts)
    for (first, start), (last, stop) in pairwise(cuts[: n_batches + 1].tolist()):
        yield out.data[start:stop], last - first


def compile_kernels() -> None:
    locate(b"", [], 0, 0)
    list(pack([], [], None, 0))


@lean
def _locate(data: Bytes, heads: Ints, now: int, rows: Ints) -> int:
    """Fill `rows`. Returns the first batch that is malformed, or −1. Headers are passed over."""
    at = n = 0
    for b in range(len(heads)):
        end, previous = at + heads[b, 0], -1
        for _ in range(heads[b, 1]):
            start, stop = _read_field(data, at, end)
            if start < 0:
                return b
            time, at = _read_varint(data, start + 1, stop)
            delta, at = _read_varint(data, at, stop)
            rows[n, 2], rows[n, 3] = _read_field(data, at, stop)
            rows[n, 4], rows[n, 5] = _read_field(data, rows[n, 3], stop)
            if rows[n, 5] >= stop or not previous < delta <= heads[b, 3]:
                return b
            time = heads[b, 4] + time * heads[b, 5]
            rows[n, 0], rows[n, 1] = heads[b, 2] + delta, time if 0 <= time < now else now
            at, n, previous = stop, n + 1, delta
        if at != end:
            return b
    return -1


@lean
def _read_field(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Where its bytes start, or −1, and where it stops, which is past `end` if it does not fit."""
    size, at = _read_varint(data, at, end)
    if at > end or size > end - at:
        return -1, end + 1
    return (-1, at) if size < 0 else (at, at + size)


@lean
def _read_varint(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The number and where it stops, which is past `end` if it does not fit."""
    bits = 0
    for i in range(min(end - at, _LONGEST_VARINT)):
        bits |= (data[at + i] & 127) << 7 * i
        if data[at + i] < 128:
            return (bits >> 1 & _ALL_BUT_SIGN) ^ -(bits & 1), at + i + 1
    return 0, end + 1


@lean
def _pack(
    data: Bytes, starts: Ints, sizes: Ints, counts: Ints, room: int, out: Bytes, cuts: Ints
) -> int:
    """Fill `out`, and `cuts` with the record and the byte after each batch. Returns their number.

    The fields are each record's key and value, and then all the headers' names and values.
    """
    at, n_batches, header = 0, 0, 2 * len(counts)
    for i in range(len(counts)):
        headers = range(header, header + 2 * counts[i])
        rest = 2 + _field_size(sizes[2 * i]) + _field_size(sizes[2 * i + 1])
        rest += _varint_size(counts[i])
        for f in headers:
            rest += _field_size(sizes[f])
        delta = i - cuts[max(n_batches - 1, 0), 0]
        if i == 0 or at + _field_size(rest + _varint_size(delta)) > cuts[n_batches - 1, 1] + room:
            n_batches, delta = n_batches + 1, i - cuts[n_batches, 0]
        at = _write_varint(out, at, rest + _varint_size(delta))
        out[at] = out[at + 1] = 0  # no attributes, and the batch's own time
        at = _write_varint(out, at + 2, delta)
        for f in range(2 * i, 2 * i + 2):
            at = _write_field(out, at, data, starts[f], sizes[f])
        at = _write_varint(out, at, counts[i])
        for f in headers:
            at = _write_field(out, at, data, starts[f], sizes[f])
        header += 2 * counts[i]
        cuts[n_batches, 0], cuts[n_batches, 1] = i + 1, at
    return n_batches


@lean
def _write_field(out: Bytes, at: int, data: Bytes, start: int, size: int) -> int:
    at = _write_varint(out, at, size)
    for i in range(size):  # unsigned places cannot wrap around, so the loop is vectorised
        out[np.uint64(at + i)] = data[np.uint64(start + i)]
    return at + max(size, 0)


@lean
def _write_varint(out: Bytes, at: int, number: int) -> int:
    bits = number << 1 ^ number >> 63
    while bits > 127:
        out[at], at, bits = bits & 127 | 128, at + 1, bits >> 7
    out[at] = bits
    return at + 1


@lean
def _field_size(size: int) -> int:
    return _varint_size(size) + max(size, 0)


@lean
def _varint_size(number: int) -> int:
    """For a number of −1 or more."""
    size = 1
    while number >= 1 << 7 * size - 1:
        size += 1
    return size
