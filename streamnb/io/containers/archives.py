"""The files in a zip or tar archive, in its own order. Nothing is written to disk."""

import copy
import lzma
import math
import re
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, NamedTuple

from streamnb.errors import InputError
from streamnb.io.containers.compression import MAX_WINDOW_BYTES
from streamnb.io.containers.streams import BLOCK_BYTES, Blocks, blocks_of
from streamnb.io.files import File

_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_OF_A_DOCUMENT = {"[Content_Types].xml", "xl/workbook.xml", "META-INF/manifest.xml"}
_FRAMED = (zipfile.ZIP_BZIP2, 93, 95)  # zstd and xz: such a member is a compressed file as it is
_MAX_TAR_HEADER, _MAX_PACKED_LIST = 1 << 20, 1 << 24


class Member(NamedTuple):
    path: str
    blocks: Callable[[], Blocks]


def is_archive(file: File) -> bool:
    """A spreadsheet is a zip file too, but is no archive."""
    if not file.head.startswith(_ZIP_MAGIC):
        return is_tar(file.head) or (file.is_named(".tar", ".tgz") and b"\0" in file.head[:512])
    with _checked(file.name):
        return _OF_A_DOCUMENT.isdisjoint(_zip(file).namelist())


def is_tar(head: bytes) -> bool:
    return head.startswith((b"ustar\0", b"ustar  \0"), 257)


def members(file: File) -> Iterator[Member]:
    """Links and devices are left out."""
    with _checked(file.name):
        listed = _in_zip if file.head.startswith(_ZIP_MAGIC) else _in_tar
        for path, blocks in listed(file):
            path = "/".join(part for part in re.split(r"[/\\]", path) if part not in ("", "."))
            yield Member(path, partial(_read, f"{file.name}/{path}", blocks))


def _read(name: str, blocks: Callable[[], Blocks]) -> Blocks:
    with _checked(name):
        yield from blocks()


class _UnreadableError(Exception):
    """It is sound, but cannot be read here."""


@contextmanager
def _checked(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (_UnreadableError, NotImplementedError) as error:
        raise InputError(f"{name}: {error}; unpack the archive first") from None
    except (
        zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, struct.error,
        EOFError, OSError, ValueError, IndexError, OverflowError, RecursionError,
    ) as error:  # fmt: skip
        raise InputError(f"{name}: the archive is damaged or cut short: {error}") from None


def _zip(file: File) -> zipfile.ZipFile:
    """If the zip file was compressed again, its list of files may be a bomb."""
    watched: Any = _Watched(file.stream(), file.size + _MAX_PACKED_LIST)
    archive = zipfile.ZipFile(watched)
    watched.allowance = math.inf
    return archive


def _in_zip(file: File) -> Iterator[Member]:
    archive = _zip(file)
    for info in archive.infolist():
        is_link = info.external_attr >> 28 == 0o12
        if not (info.filename.endswith(("/", "\\")) or is_link):
            yield Member(info.filename, partial(_unzipped, archive, info))


def _unzipped(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Blocks:
    """`zipfile` bounds what one read may unfold to only for Deflate, the usual method."""
    if info.flag_bits & 1:
        raise _UnreadableError("it is encrypted with a password")
    if info.compress_type in _FRAMED:
        return blocks_of(_raw(archive, info))
    if info.compress_type != zipfile.ZIP_LZMA:
        return blocks_of(archive.open(info))
    if int.from_bytes(_raw(archive, info).read(9)[5:], "little") > MAX_WINDOW_BYTES:
        raise _UnreadableError("its LZMA window needs too much memory")
    return blocks_of(archive.open(info), 4096)


def _raw(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
    stored = copy.copy(info)
    stored.compress_type, stored.file_size = zipfile.ZIP_STORED, info.compress_size
    del stored.CRC  # which is of the unfolded bytes
    return archive.open(stored)


def _in_tar(file: File) -> Iterator[Member]:
    watched: Any = _Watched(data := file.stream(), _MAX_TAR_HEADER)
    archive: Any = tarfile.TarFile(fileobj=watched)
    while info := archive.next():
        archive.members.clear()  # or it would keep them all
        archive.pax_headers.clear()
        if info.isfile():
            yield Member(info.name, partial(_untarred, archive, info))
        watched.allowance = _MAX_TAR_HEADER
    if watched.last != bytes(tarfile.BLOCKSIZE):  # `tarfile` ends without a word at a bad header
        raise EOFError("its end is missing")
    for block in blocks_of(data):  # which also reaches the checksum of any compression
        if block.strip(b"\0"):
            raise _UnreadableError("more data follows the end of the tar archive")


def _untarred(archive: Any, info: tarfile.TarInfo) -> Blocks:
    for block in blocks_of(archive.extractfile(info)):
        archive.fileobj.allowance = _MAX_TAR_HEADER
        yield block


class _Watched:
    """`tarfile` and `zipfile` would read a header of any size into memory."""

    def __init__(self, data: IO[bytes], allowance: float) -> None:
        self._data, self.seek, self.tell, self.seekable = data, data.seek, data.tell, data.seekable
        self.allowance, self.last = allowance, b""

    def read(self, size: int = BLOCK_BYTES) -> bytes:
        """Only a zip file's last bytes are read with no size."""
        if not 0 <= size <= self.allowance:
            raise ValueError("a header is too large")
        self.allowance -= size
        self.last = self._data.read(size)
        return self.last
