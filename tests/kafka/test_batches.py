"""Record batches, sound and damaged, against kafka-python's own builder and reader."""

import random
import re
import struct
import tracemalloc
import zlib

import lz4.frame
import pytest
import snappy
from crc32c import crc32c
from hypothesis import given
from hypothesis import strategies as st
from kafka import TopicPartition, codec
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.legacy_records import LegacyRecordBatchBuilder
from kafka.record.util import encode_varint

from streamnb.errors import BrokerError
from streamnb.kafka import wire
from streamnb.kafka.fetched import Fetched

LOG_APPEND_TIME, TRANSACTIONAL, CONTROL = 0x08, 0x10, 0x20
CODECS = {
    "none": (0, bytes),
    "gzip": (1, codec.gzip_encode),
    "snappy": (2, snappy.compress),
    "snappy in blocks": (2, lambda body: codec.snappy_encode(body, xerial_blocksize=100)),
    "lz4": (3, codec.lz4_encode),
    "zstd": (4, codec.zstd_encode),
}
DAMAGED = r"^cannot read t partition 3: the record batch at offset -?\d+ is damaged \(.+\)$"

edges = st.sampled_from([62, 63, 64, 65, 8191, 8192]).map(lambda size: b"x" * size)
fields = st.none() | st.binary(max_size=20) | edges
headers = st.lists(st.tuples(st.text(max_size=5), fields), max_size=3)


def varints(*numbers):
    out = bytearray()
    for number in numbers:
        encode_varint(number, out.append)
    return bytes(out)


def framed(base, body, count, last=None, flags=0, producer=-1, times=(0, 0)):
    last = count - 1 if last is None else last
    checked = struct.pack(">hiqqqhii", flags, last, *times, producer, 0, 0, count) + body
    return struct.pack(">qiibI", base, len(checked) + 9, 7, 2, crc32c(checked)) + checked


def batch(base, rows, compression="none", flags=0, **header):
    """Each row is an offset delta, a time, a key, a value and headers."""
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 2**30)
    for row in rows:
        builder.append(*row)
    number, compress = CODECS[compression]
    own = {"last": rows[-1][0], "times": (rows[0][1], max(row[1] for row in rows))}
    body = compress(bytes(builder.build()[61:]))
    return framed(base, body, len(rows), flags=flags | number, **own | header)


def plain(base, *values, **header):
    return batch(base, [(i, 5, b"k", value, []) for i, value in enumerate(values)], **header)


def marker(offset, producer, *, commit):
    row = 0, 5, struct.pack(">hh", 0, commit), bytes(6), []
    return batch(offset, [row], flags=TRANSACTIONAL | CONTROL, producer=producer)


def old(magic, compression, base, values):
    builder = LegacyRecordBatchBuilder(magic, compression, 2**30)
    for i, value in enumerate(values):
        builder.append(i if magic and compression else base + i, 1000 + i, None, value)
    data = bytes(builder.build())
    return struct.pack(">q", base + len(values) - 1) + data[8:] if compression else data


def read(data, position=0, aborted=()):
    fetched, rows = Fetched(TopicPartition("t", 3), position, data, aborted), []
    while fetched:
        rows += [(r.offset, r.time, r.key, r.value) for r in fetched.take()]
    return rows, fetched.position


def values(data, *more):
    rows, position = read(data, *more)
    return [row[-1] for row in rows], position


@st.composite
def logs(draw):
    """Batches with the gaps that compaction leaves, and the offset after them."""
    record = st.tuples(st.integers(1, 200), st.integers(0, 10**12), fields, fields, headers)
    data, end = b"", draw(st.integers(0, 2**40))
    for records in draw(st.lists(st.lists(record, min_size=1, max_size=5), min_size=1, max_size=4)):
        rows, delta = [], -1
        for step, *rest in records:
            rows.append((delta := delta + step, *rest))
        last, flags = delta + draw(st.integers(0, 2)), draw(st.sampled_from([0, LOG_APPEND_TIME]))
        data += batch(end, rows, draw(st.sampled_from(list(CODECS))), flags, last=last)
        end += last + 1
    return data, end


@given(logs(), st.integers(1, 1000), st.integers(0, 67))
def test_a_fetch_reads_as_the_client_reads_it(log, behind, truncated):
    data, end = log
    theirs = [(r.offset, r.timestamp, r.key, r.value) for b in MemoryRecords(data) for r in b]
    start = max(end - behind, 0)
    wanted = [row for row in theirs if row[0] >= start]
    assert read(data + plain(end, b"cut short")[:truncated], start) == (wanted, end)


@given(st.lists(st.tuples(fields, fields, headers)), st.integers(0, 20_000), st.booleans())
def test_records_are_packed_as_the_client_packs_them(rows, room, with_headers):
    rows = [(key, value, own if with_headers else []) for key, value, own in rows * 9]
    builders = []
    for row in rows:
        if not (builders and builders[-1].append(builders[-1]._num_records, 5, *row)):
            builders.append(DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 61 + room))
            builders[-1].append(0, 5, *row)
    keys, texts, own = ([row[i] for row in rows] for i in range(3))
    ours = wire.pack(texts, keys, own if with_headers else None, room)
    assert list(ours) == [(each.build()[61:], each._num_records) for each in builders]


@pytest.mark.parametrize("time", [-1, 2**62])
def test_a_missing_or_future_time_is_now(time, monkeypatch):
    monkeypatch.setattr("time.time", lambda: 12.0)
    assert read(batch(0, [(0, time, None, None, [])])) == ([(0, 12_000, None, None)], 1)


def test_aborted_records_and_markers_are_passed():
    one, two = ({"flags": TRANSACTIONAL, "producer": producer} for producer in (1, 2))
    log = [
        plain(0, b"a", **one), marker(1, 1, commit=True),
        plain(2, b"aborted", **one), plain(3, b"b", **two), plain(4, b"c", producer=1),
        plain(5, b"aborted", **one), marker(6, 2, commit=True), marker(7, 1, commit=False),
        plain(8, b"d", **one), plain(9, b"aborted", **two), marker(10, 1, commit=True),
        marker(11, 2, commit=False),
    ]  # fmt: skip
    assert values(b"".join(log), 0, [(9, 2), (2, 1)]) == ([b"a", b"b", b"c", b"d"], 12)
    assert values(b"".join(log[5:]), 5, [(9, 2), (2, 1)]) == ([b"d"], 12)


@pytest.mark.parametrize("flags", [0, 1, TRANSACTIONAL, TRANSACTIONAL | CONTROL])
@pytest.mark.parametrize("aborted", [[], [(1, 1)]])
def test_the_position_passes_a_batch_that_compaction_emptied(flags, aborted):
    emptied = framed(1, b"", 0, last=8, flags=flags, producer=1)
    assert values(plain(0, b"a") + emptied, 0, aborted) == ([b"a"], 10)


@pytest.mark.parametrize("compression", range(3))
def test_format_v0(compression):
    data = old(0, compression, 10, [b"a", None, b"c"]) + plain(13, b"d")
    assert values(data, 11) == ([None, b"c", b"d"], 14)


@pytest.mark.parametrize("compression", range(4))
def test_format_v1(compression):
    data = old(1, compression, 10, [b"a", None, b"c"]) + plain(13, b"d")
    wanted = [(11, 1001, None, None), (12, 1002, None, b"c"), (13, 5, b"k", b"d")]
    assert read(data, 11) == (wanted, 14)


def test_batches_that_expand_hugely_are_opened_a_few_at_a_time():
    data = b"".join(plain(i, bytes(3_000_000), compression="zstd") for i in range(50))
    fetched = Fetched(TopicPartition("t", 3), 0, data)
    assert [(fetched.take().offsets, fetched.position) for _ in "ab"] == [([0, 1], 2), ([2, 3], 4)]


def test_a_batch_of_very_many_records_is_taken_in_parts():
    [(body, count)] = wire.pack([None] * 60_000, [None] * 60_000, None, 2**30)
    data = framed(0, bytes(body), count)
    fetched = Fetched(TopicPartition("t", 3), 0, data)
    assert len(fetched.take()) == fetched.position < count
    assert [row[0] for row in read(data)[0]] == list(range(count))


def record(*numbers):
    """Attributes, time delta, offset delta, key size, value size and header count."""
    return varints(len(body := varints(*numbers))) + body


SOUND = record(0, 0, 0, -1, -1, 0)
HUGE_LZ4 = lz4.frame.LZ4FrameCompressor().begin(source_size=2**40)
FAULTS = {
    "checksum": plain(9, b"a")[:-2] + b"b\0",
    "negative length": struct.pack(">qi", 9, -12) + plain(9, b"a")[12:],
    "short length": struct.pack(">qi", 9, 20) + plain(9, b"a")[12:],
    "unknown format": plain(9, b"a")[:16] + b"\3" + plain(9, b"a")[17:],
    "unknown codec": framed(9, SOUND, 1, flags=7),
    "huge count": framed(9, SOUND, 2**31 - 1),
    "negative count": framed(9, SOUND, -1, last=0),
    "records left over": framed(9, SOUND * 2, 1),
    "negative last offset": framed(9, SOUND, 1, last=-5),
    "repeated offset": framed(9, SOUND * 2, 2),
    "offset past the last": framed(9, record(0, 0, 1, -1, -1, 0), 1),
    "negative record": framed(9, varints(-7) + SOUND, 1),
    "huge record": framed(9, varints(2**63 - 1) + SOUND, 1),
    "huge key": framed(9, record(0, 0, 0, 2**63 - 1, -1, 0), 1),
    "huge value": framed(9, record(0, 0, 0, -1, 2**31, 0), 1),
    "endless varint": framed(9, b"\xff" * 50, 1),
    "huge snappy": framed(9, b"\xff\xff\xff\xff\x0f\0a", 1, flags=2),
    "negative snappy block": framed(9, codec.snappy_encode(b"") + b"\xff\xff\xff\xfc", 1, flags=2),
    "huge lz4": framed(9, HUGE_LZ4, 1, flags=3),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_damaged_batch_is_named(fault):
    read(plain(0, b"so that the kernel is compiled"))
    tracemalloc.start()
    try:
        with pytest.raises(BrokerError, match="t partition 3: the record batch at offset 9 is dam"):
            read(plain(0, b"a") + FAULTS[fault])
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def mutated(data, rng):
    at = rng.randrange(len(data))
    new = rng.choice([rng.randbytes(1), b"\xff" * 4, b"\x7f\xff\xff\xff", b"\xff\xff\xff\xf4"])
    return rng.choice(
        [data[:at], data[:at] + new + data[at + len(new) :], data[:at] + new + data[at:]]
    )


def count_refusals(fetches):
    refusals = []
    for data in fetches:
        try:
            rows, position = read(data, 0, [(0, 1)])
        except BrokerError as error:
            refusals.append(str(error))
        else:
            offsets = [-1, *(row[0] for row in rows), position]
            assert offsets == sorted(set(offsets))
    assert all(re.match(DAMAGED, refusal) for refusal in refusals)
    return len(refusals)


@pytest.mark.parametrize("compression", CODECS)
@pytest.mark.parametrize("flags", [0, TRANSACTIONAL | CONTROL])
def test_any_damage_gives_records_or_a_clear_error(compression, flags):
    def sealed(data):
        data = data.ljust(21)
        return data[:8] + struct.pack(">iibI", len(data) - 12, 0, 2, crc32c(data[21:])) + data[21:]

    rng, rows = random.Random(0), [(i, i, b"key", b"value" * i, [("h", b"v")]) for i in range(4)]
    sound = batch(9, rows, compression, flags, producer=1)
    assert count_refusals(sealed(mutated(sound, rng)) for _ in range(1500)) > 500


@pytest.mark.parametrize("magic", [0, 1])
@pytest.mark.parametrize("wrapped", [False, True])
def test_any_damage_to_an_old_format_gives_records_or_a_clear_error(magic, wrapped):
    def sealed(data):
        if wrapped:
            value = zlib.compress(data, wbits=31)
            head = struct.pack(">q8xbb", 9, magic, 1) + bytes(8 * magic)
            data = head + struct.pack(">ii", -1, len(value)) + value
        data = data.ljust(17)
        return data[:8] + struct.pack(">iI", len(data) - 12, zlib.crc32(data[16:])) + data[16:]

    rng, sound = random.Random(0), old(magic, 0, 0, [b"value"] * (1 + wrapped))
    assert count_refusals(sealed(mutated(sound, rng)) for _ in range(1500)) > 200
