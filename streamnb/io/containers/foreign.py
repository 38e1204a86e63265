"""Containers and formats that are known, but are not read."""

import re
from typing import NamedTuple


class Foreign(NamedTuple):
    magic: bytes
    what: str
    remedy: str


_UNPACK, _DECRYPT = "unpack it first", "decrypt it first"
_EXPORT = "save its rows as CSV, JSON Lines or Parquet"
_OLE = rb"\xd0\xcf\x11\xe0"  # an xls file starts so too
_KINDS = [
    Foreign(rb"7z\xbc\xaf'\x1c", "a 7z archive", "unpack it first, as with `7z x`"),
    Foreign(rb"Rar!\x1a\x07", "a RAR archive", "unpack it first, as with `unrar x`"),
    Foreign(rb"PK\x07\x08PK", "a part of a split zip archive", _UNPACK),
    Foreign(rb"MSCF\0\0\0\0", "a cabinet archive", _UNPACK),
    Foreign(rb"\x1f\x9d", "a .Z file", "unpack it first, as with `gzip -d`"),
    Foreign(rb"LZIP\x01", "an lzip file", _UNPACK),
    Foreign(rb"\x89LZO\0", "an lzop file", _UNPACK),
    Foreign(rb"\x02!L\x18", "a file in lz4's legacy format", _UNPACK),
    Foreign(rb"\xff\x06\0\0sNaPpY", "a Snappy file", _UNPACK),
    Foreign(rb"age-encryption\.org/", "a file encrypted with age", _DECRYPT),
    Foreign(rb"-----BEGIN PGP MESSAGE-----", "a file encrypted with PGP", _DECRYPT),
    Foreign(rb"CRYPTED\x03\x07", "a mail that Dovecot encrypted", "export it with `doveadm`"),
    Foreign(rb"!BDN(?!....SO)", "an Outlook .pst file", "make mbox files of it, as with `readpst`"),
    Foreign(rb"!BDN....SO", "an Outlook .ost file", "make mbox files of it, as with `readpst`"),
    Foreign(rb"SQLite format 3\0", "an SQLite database", _EXPORT),
    Foreign(rb"Obj\x01", "an Avro file", _EXPORT),
    Foreign(rb"%PDF-", "a PDF file", _EXPORT),
    Foreign(rb"\{\\rtf", "an RTF file", "save it as plain text"),
    Foreign(
        _OLE + b".*?" + re.escape("__substg1.0_".encode("utf-16-le")),
        "an Outlook .msg file",
        "save it as .eml, or convert it with `msgconvert`",
    ),
]
_MAGIC = re.compile(b"|".join(b"(%s)" % kind.magic for kind in _KINDS), re.DOTALL)


def foreign(name: str, head: bytes) -> Foreign | None:
    if found := _MAGIC.match(head):
        return _KINDS[(found.lastindex or 0) - 1]
    # A .msg file's directory may lie past its head.
    return _KINDS[-1] if name.lower().endswith(".msg") and re.match(_OLE, head) else None
