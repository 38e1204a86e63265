"""The parts of a raw e-mail. Nothing here raises: what is broken is read as well as can be.

The standard library decodes headers and their parameters. The mail is split here, since its parser
has no limit on depth or parts, and takes all that follows one stray header line for the body.
"""

import binascii
import re
from collections.abc import Iterator
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from itertools import islice

from streamnb.utils.encoding import encoding_of

MAX_DEPTH = 20
MAX_PARTS = 200
_MAX_HEAD = 100_000
_MAX_VALUE = 2000

_FIELD = rb"([!-9;-~]++)[ \t]*+:([^\n]*+(?:\n[ \t][^\n]*+)*+)(?:\n|\Z)"
_HEADER = re.compile(b"^" + _FIELD, re.MULTILINE)
# Up to three stray lines may stand between two headers.
_HEAD = re.compile(rb"(?:From [^\n]*\n)?(?:%s(?:(?:[^\n]++\n){0,3}?%s)*+)?" % (_FIELD, _FIELD))
_BASE64 = re.compile(rb"[ \t]*+[A-Za-z0-9+/=]*+[ \t]*")
_MIME_HEADERS = {"content-type", "content-disposition", "content-transfer-encoding"}
_READABLE = ("text/plain", "text/html", "multipart/")
# What senders mean when they name these.
_SUPERSETS = {
    **{"gb2312": "gb18030", "gbk": "gb18030", "big5": "cp950", "ks_c_5601-1987": "cp949"},
    **{"shift_jis": "cp932", "windows-874": "cp874", "iso-8859-8-i": "iso-8859-8"},
}
_META = re.compile(rb"<meta[^<>]*charset=[\"']?([\w-]+)", re.IGNORECASE)
_NO_CLAIM = {"us-ascii", "iso-8859-1", "windows-1252", "latin1"}


class Part:
    def __init__(self, raw: bytes) -> None:
        end = len(head_of(raw))
        self.body = raw[end:].removeprefix(b"\n")
        self._headers: dict[str, list[str]] = {}
        for name, value in _HEADER.findall(raw[: min(end, _MAX_HEAD)]):
            unfolded = value[:_MAX_VALUE].replace(b"\n", b"").strip()
            self._headers.setdefault(name.lower().decode(), []).append(unfolded.decode("latin-1"))
        self._mime = Message()  # it searches all its headers for each, so it gets only its own
        for name in self._headers.keys() & _MIME_HEADERS:
            self._mime[name] = self._headers[name][0]
        self.type, self._charset = self._mime.get_content_type()[:100], self.parameter("charset")

    def headers(self, name: str) -> list[str]:
        return [self._decoded(value) for value in self._headers.get(name, [])[:20]]

    def parameter(self, name: str, header: str = "content-type") -> str:
        try:
            value = self._mime.get_param(name, "", header)
        except (TypeError, ValueError):
            return ""
        if isinstance(value, tuple):  # RFC 2231: a charset, a language and bytes
            return as_text(value[2].encode("latin-1", "replace"), value[0])
        return value

    @property
    def filename(self) -> str:
        name = self.parameter("filename", "content-disposition") or self.parameter("name")
        return self._decoded(name) if max(name, default="") <= "\xff" else name

    @property
    def attached(self) -> bool:
        return self._mime.get_content_disposition() == "attachment" and bool(self.filename)

    @property
    def content(self) -> bytes:
        encoding = self._mime.get("content-transfer-encoding", "").strip().lower()
        if encoding == "quoted-printable":
            return binascii.a2b_qp(self.body)
        if encoding != "base64":
            return self.body
        # A list's footer may follow in plain text, and some senders only claim base64.
        lines = self.body.strip().split(b"\n")
        n = next((i for i, line in enumerate(lines) if not _BASE64.fullmatch(line)), len(lines))
        chunks = [chunk for chunk in b"".join(b"".join(lines[:n]).split()).split(b"=") if chunk]
        decoded = (binascii.a2b_base64(c[: len(c) - (len(c) % 4 == 1)] + b"==") for c in chunks)
        return b"\n".join([b"".join(decoded), *lines[n:]])

    @property
    def text(self) -> str:
        meta = _META.search(content := self.content, 0, 2000)
        return as_text(content, self._charset or (meta[1].decode() if meta else None))

    def children(self) -> Iterator["Part"]:
        if self.type == "message/rfc822":
            yield Part(self.content)
        elif self.type.startswith("multipart/") and (boundary := self.parameter("boundary")):
            marker = re.escape(boundary.strip().encode("latin-1", "replace"))
            pieces = re.split(
                rb"\n--" + marker + rb"(--)?[ \t]*(?=\n|\Z)", b"\n" + self.body, maxsplit=MAX_PARTS
            )
            for closing, piece in zip(pieces[1::2], pieces[2::2], strict=True):
                if not closing:
                    yield Part(piece[1:])

    def _decoded(self, value: str) -> str:
        try:
            pieces = decode_header(value)
        except (HeaderParseError, ValueError):
            pieces = [(value, None)]
        text = ""
        for piece, charset in pieces:
            data = piece.encode("latin-1", "replace") if isinstance(piece, str) else piece
            text += as_text(data, charset or self._charset)
        return text.strip()


def head_of(raw: bytes) -> bytes:
    head = _HEAD.match(raw)
    return head[0] if head else b""


def shown_parts(root: Part) -> Iterator[Part]:
    """The leaves that a mail reader shows: of alternatives, only the last that has any text."""
    todo, opened = [(root, 0)], 0
    while todo:
        part, depth = todo.pop()
        children = list(islice(part.children(), MAX_PARTS - opened)) if depth < MAX_DEPTH else []
        opened += len(children)
        if part.type == "multipart/alternative":
            readable = [c for c in children if c.type.startswith(_READABLE) and c.body.strip()]
            children = readable[-1:] or children
        todo += [(child, depth + 1) for child in reversed(children)]
        if not children:
            yield part


def as_text(data: bytes, charset: str | None) -> str:
    """By the stated charset. If that is unknown, mostly fails, or is a default, chardet decides."""
    charset = (charset or "us-ascii").strip().lower()
    if data.isascii() and not charset.startswith(("iso-2022", "utf-7", "utf-16", "hz")):
        return data.decode()
    try:
        if charset not in _NO_CLAIM:
            text = data.decode(_SUPERSETS.get(charset, charset), "replace")
            if 2 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore")):
                return text.encode(errors="replace").decode()
    except (LookupError, ValueError):
        pass
    return data.decode(encoding_of(data) or "windows-1252", "replace")
