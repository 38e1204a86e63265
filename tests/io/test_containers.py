import bz2
import gzip
import io
import lzma
import random
import tarfile
import tracemalloc
import zipfile

import lz4.block
import lz4.frame
import pandas as pd
import pytest
import zstandard

from streamnb import InputError
from streamnb.io.files import File
from streamnb.io.unpacking import unpacked
from tests.io import test_tables
from tests.support import cli, predictions_of
from tests.test_fuzz import damaged

TABLE = b"text,label\n" + b"".join(
    b"win a prize of %d,spam\nsee you at %d,ham\n" % (i, i) for i in range(20)
)
CODECS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zst": zstandard.ZstdCompressor(write_checksum=True).compress,
    "lz4": lambda data: lz4.frame.compress(data, content_checksum=True),
}
every_codec = pytest.mark.parametrize("compress", CODECS.values(), ids=CODECS)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files, form=tarfile.PAX_FORMAT):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w", format=form) as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def dovecot_lz4(data):
    chunks = [lz4.block.compress(part, store_size=False) for part in (data[:50], data[50:])]
    header = b"Dovecot-LZ4\x0d\x2a\x9b\xc5" + (65536).to_bytes(4)
    return header + b"".join(len(chunk).to_bytes(4) + chunk for chunk in chunks)


ARCHIVES = {
    "zip": zipped,
    "stored zip": lambda files: zipped(files, zipfile.ZIP_STORED),
    "bzip2 zip": lambda files: zipped(files, zipfile.ZIP_BZIP2),
    "lzma zip": lambda files: zipped(files, zipfile.ZIP_LZMA),
    "tar": tarred,
    "tar.gz": lambda files: gzip.compress(tarred(files, tarfile.GNU_FORMAT)),
    "tar.zst": lambda files: zstandard.compress(tarred(files)),
    "zip.gz": lambda files: gzip.compress(zipped(files)),
    "tar in zip": lambda files: zipped({"inner.tgz": gzip.compress(tarred(files))}),
}
every_archive = pytest.mark.parametrize("pack", ARCHIVES.values(), ids=ARCHIVES)


def opened(data, name="f"):
    return unpacked(File(name, io.BytesIO(data), None), "", False, set())


def contents(data):
    with opened(data).binary() as stream:
        return stream.read()


def verdicts(*arguments, input=None):
    return [(each["id"], each["proba"]) for each in predictions_of(*arguments, input=input)]


@every_codec
def test_a_compressed_table_is_the_table(compress):
    assert verdicts("-", input=compress(TABLE)) == verdicts("-", input=TABLE)


@every_codec
def test_frames_follow_each_other_and_a_read_is_never_short(compress):
    data = random.Random(0).randbytes(300_000) + bytes(600_000)
    frames = compress(data[:7]) + compress(b"") + compress(data[7:])
    with opened(frames).binary() as stream:
        assert [stream.read(400_000) for _ in range(4)] == [
            data[start : start + 400_000] for start in range(0, 1_600_000, 400_000)
        ]
        assert (stream.seek(-5, io.SEEK_END), stream.seek(3), stream.read(9)) == (
            len(data) - 5, 3, data[3:12],
        )  # fmt: skip


@pytest.mark.parametrize(
    "data",
    [
        CODECS["xz"](TABLE[:9]) + bytes(8) + CODECS["xz"](TABLE[9:]),
        gzip.compress(TABLE) + bytes(512),
        b"P*M\x18\x04\0\0\0size" + zstandard.compress(TABLE),
        lzma.compress(TABLE, lzma.FORMAT_ALONE),
        gzip.compress(gzip.compress(TABLE)),
        dovecot_lz4(TABLE),
    ],
    ids=["padded xz", "padded gzip", "pzstd", "lzma", "twice", "Dovecot"],
)
def test_other_forms_of_compression(data):
    assert contents(data) == TABLE


@every_codec
def test_a_file_that_is_cut_or_damaged_anywhere_is_refused(compress):
    frame = compress(TABLE)
    flipped = frame[:40] + bytes([frame[40] ^ 255]) + frame[41:]
    cuts = [frame[:n] for n in range(12, len(frame))]
    for data in (*cuts, flipped, frame + flipped, frame + frame[:3], frame + b"more,ham\n"):
        with pytest.raises(InputError, match=r"^f: .*damaged or cut short"):
            contents(data)


def test_a_name_is_seen_through_compression():
    assert opened(b"", "a.JSONL.zst").is_named(".jsonl")
    assert opened(zipped({"a.jsonl.bz2": bz2.compress(TABLE)})).is_named(".jsonl")
    assert contents(b"BZh9 is a text\n") == b"BZh9 is a text\n"


@every_archive
def test_an_archive_of_one_table_is_that_table(pack):
    beside = ["README.md", "__MACOSX/d/._a.csv", "d/LICENSE", "d/.DS_Store", "d/a.names", "readme"]
    files = dict.fromkeys([*beside, "dataset-metadata.json"], b"a,b\n1,2\n")
    for name in ("./d/a.csv", "d/SMSSpamCollection", "license_plates.csv"):
        assert contents(pack(files | {name: TABLE})) == TABLE
    assert verdicts("-", input=pack({"notes.txt": b"hi", "a.csv": TABLE})) == verdicts(
        "-", input=TABLE
    )


@pytest.mark.parametrize("pack", [zipped, ARCHIVES["tar.gz"]])
def test_of_several_tables_one_must_be_named(tmp_path, pack):
    (path := tmp_path / "data").write_bytes(pack({"a/train.csv": TABLE, "b/test.csv": TABLE * 2}))
    error = cli("run", path, ok=False).stderr
    assert "a/train.csv, b/test.csv" in error
    assert f"as in {path}/a/train.csv" in error
    assert len(predictions_of(path / "a/train.csv", path / "b")) == 120
    assert "there is no c.csv" in cli("run", path / "c.csv", ok=False).stderr
    assert "overwrite" in cli("run", path / "b", "--out", path, ok=False).stderr


def test_a_spreadsheet_is_no_archive():
    book = test_tables.FORMS["xlsx"]
    expected = verdicts("-", "--model", "nb", input=test_tables.FORMS["csv"])
    for data in (book, gzip.compress(book), zipped({"a.xlsx": book})):
        assert [p for _, p in verdicts("-", "--model", "nb", input=data)] == [
            p for _, p in expected
        ]


def test_parquet_is_read_where_it_cannot_seek_directly():
    table = pd.read_csv(io.BytesIO(TABLE)).to_parquet(row_group_size=7)
    for data in (zipped({"a.parquet": table}), zstandard.compress(table)):
        assert verdicts("-", input=data) == verdicts("-", input=table)


def test_a_bomb_is_not_taken_whole_for_a_spreadsheet():
    bomb = zstandard.compress(b"\xd0\xcf\x11\xe0" + bytes(60_000_000))
    assert "stdin: it unfolds to over" in cli("run", "-", input=bomb, ok=False).stderr


def with_zip_field(offset, value):
    data = bytearray(zipped({"a.csv": TABLE}))
    data[data.rindex(b"PK\x01\x02") + offset] = value
    return bytes(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"7z\xbc\xaf'\x1c\0\4", "a 7z archive.*unpack"),
        (b"Rar!\x1a\x07\1\0", "a RAR archive.*unpack"),
        (b"!BDN1234SM\x17\0", r"Outlook \.pst.*readpst"),
        (b"\xd0\xcf\x11\xe0\n" + "__substg1.0_0037".encode("utf-16-le"), r"Outlook \.msg"),
        (with_zip_field(8, 1), "encrypted with a password; unpack"),
        (with_zip_field(10, 9), "compression method.*unpack"),
        (with_zip_field(16, 0), "damaged"),
        (zipped({"a.csv": TABLE})[:-30], "cut short"),
        (tarred({"a.csv": TABLE, "b.csv": TABLE})[:1536], "cut short"),
        (tarred({"a.csv": TABLE})[:700], "cut short"),
        (gzip.compress(tarred({"a.csv": TABLE}))[:-4], "cut short"),
        (tarred({"a.csv": TABLE}) * 2, "more data follows"),
        (zipped({}), "there is no table"),
        (gzip.compress(tarred({"a" * 2_000_000: b""})), "a header is too large"),
        (zstandard.compress(zipped({f"{i:060000}": b"" for i in range(300)})), "header is too"),
        (gzip.compress(gzip.compress(gzip.compress(gzip.compress(TABLE)))), "over 3 times"),
        (zipped({"a": zipped({"b": zipped({"c": zipped({"d": TABLE})})})}), "nested too deep"),
        (b"]\0\0\0\x40" + b"\xff" * 8 + bytes(20), "needs too much memory"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(data, cause):
    with pytest.raises(InputError, match=cause):
        contents(data)


@pytest.mark.parametrize("kind", [*CODECS, "zip", "bzip2 zip", "tar.zst"])
def test_a_bomb_is_unfolded_a_block_at_a_time(kind):
    size = 30_000_000
    bomb = CODECS[kind](bytes(size)) if kind in CODECS else ARCHIVES[kind]({"a.csv": bytes(size)})
    contents(zstandard.compress(TABLE))  # so that imports are not counted
    tracemalloc.start()
    try:
        assert sum(map(len, opened(bomb).blocks())) == size
        assert tracemalloc.get_traced_memory()[1] < size / 5
    finally:
        tracemalloc.stop()


@every_archive
def test_a_damaged_archive_gives_a_result_or_a_clear_error(pack):
    errors = 0
    for data in damaged(pack({"README": b"hi", "d" * 120 + "/a.csv": TABLE}), 300):
        try:
            contents(data)
        except InputError:
            errors += 1
    assert errors
