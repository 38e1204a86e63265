"""The parts of a raw e-mail. Nothing here raises: what is broken is read as well as can be.

The standard library parses the MIME headers. The mail is cut into heads and parts here, because
the parsers that do so have no budget, and lose text that follows a stray line or a bad part.
"""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.message import Message
from functools import lru_cache

from streamnb.mail import charsets, transfer
from streamnb.mail.budget import MAX_TEXT, Budget
from streamnb.utils.encoding import with_lf

# No other header is evidence: above all, not another filter's verdict.
HEADERS = (
    *("subject", "from", "to", "cc", "reply-to", "sender", "return-path", "list-id"),
    *("message-id", "x-mailer", "user-agent"),
)
_KEPT = "|".join(["received", "content-(?:type|disposition|transfer-encoding)", *HEADERS])
_MAX_VALUE = 1000
_MAX_PARAMETERS = 50

_NAME, _VALUE = r"[!-9;-~]++", r".*+(?:\n[ \t].*+)*+"
_FIELD = rf"{_NAME}[ \t]*+:(?!//){_VALUE}\n?"
# Up to three stray lines may stand between two headers.
_HEAD = re.compile(rf"(?:From .*\n)?(?:{_FIELD}(?:(?:.++\n){{0,3}}?{_FIELD})*+)?".encode())
_FIELDS = re.compile(rf"\n((?ai:{_KEPT}))[ \t]*+:[ \t]*+({_VALUE})")
_QUOTED_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+"?)|(?<![^\s";])\([^()]*+\)')
_TOKEN = re.compile(r'[\s"]*+([^\s;("]*)')
_SOFT_BREAK = re.compile(r" \r?\n(?<!\n-- \n)(?:>++ ?| )?")
_CONTAINERS = ("multipart/", "message/rfc822", "message/global")
_READABLE = ("text/plain", "text/html", "multipart/")


class Part:
    """A mail, or a part of one, whose line ends are LF."""

    def __init__(self, raw: bytes, budget: Budget, default_type: str = "text/plain") -> None:
        head = head_of(raw, budget.header_bytes)
        budget.header_bytes -= len(head)
        self._budget, self.body = budget, raw[len(head) + raw.startswith(b"\n", len(head)) :]
        self.headers: dict[str, list[str]] = {}  # as they are written, in Latin-1
        for name, value in _FIELDS.findall("\n" + head.decode("latin-1")):
            self.headers.setdefault(name.lower(), []).append(value)
        declared, self.parameters = self._mime("content-type")
        self.type = declared if "/" in declared else default_type
        self._disposition, about = self._mime("content-disposition")
        name = about.get("filename") or self.parameters.get("name", "")
        self.filename = name and self._decoded(name)
        self._children: list[Part] | None = None

    def header(self, name: str) -> str:
        """All its values, decoded."""
        value = " ".join(self.headers.get(name, ())).replace("\n", "")[:_MAX_VALUE]
        return (value if value.isascii() and "=?" not in value else self._decoded(value)).strip()

    @property
    def is_text(self) -> bool:
        """Whether a mail reader shows it as text. That includes containers that hold no parts."""
        is_attached = self._disposition == "attachment" and self.filename
        return self.type.startswith(("text/", "multipart/", "message/")) and not is_attached

    @property
    def content(self) -> bytes:
        return transfer.decode_body(self.body, self._mime("content-transfer-encoding")[0])

    @property
    def text(self) -> str:
        content, label = self.content, self.parameters.get("charset", "")
        if self.type == "text/html" and label.lower() in ("", "us-ascii"):
            label = charsets.meta_charset(content)
        text = charsets.decode(content, label, self._budget)
        is_flowed = self.parameters.get("format", "").lower() == "flowed"
        if is_flowed and self.parameters.get("delsp", "").lower() == "yes":
            return _SOFT_BREAK.sub("", text, MAX_TEXT)
        return text

    @property
    def children(self) -> list["Part"]:
        if self._children is None:
            self._children = self._opened() if self.type.startswith(_CONTAINERS) else []
        return self._children

    def enclosed(self) -> "Part | None":
        """Its content, as a mail."""
        may_open = self._budget.may_open(self.body)
        return Part(tidied(self.content), self._budget) if may_open else None

    def _opened(self) -> list["Part"]:
        if not self.type.startswith("multipart/"):
            return [mail] if (mail := self.enclosed()) else []
        boundary = self.parameters.get("boundary", "").strip()
        if not boundary or not self._budget.may_open(self.body):
            return []
        default_type = "message/rfc822" if self.type == "multipart/digest" else "text/plain"
        return [Part(raw, self._budget, default_type) for raw in self._split(boundary)]

    def _split(self, boundary: str) -> list[bytes]:
        delimiter = b"\n--" + boundary.encode("latin-1", "replace")
        pieces = (b"\n" + self.body).split(delimiter, self._budget.parts)[1:]
        self._budget.parts -= len(pieces)
        parts: list[list[bytes]] = []
        current: list[bytes] = []
        for piece in pieces:
            rest_of_line, _, content = piece.partition(b"\n")
            if rest_of_line.strip() == b"--":
                current = []
            elif rest_of_line.strip():  # a longer boundary, which starts as this one does
                current.append(piece)
            else:
                parts.append(current := [content])
        return list(map(delimiter.join, parts))

    def _mime(self, name: str) -> tuple[str, Mapping[str, str]]:
        return _parsed(self.headers[name][0][:_MAX_VALUE]) if name in self.headers else ("", {})

    def _decoded(self, value: str) -> str:
        if not value.isascii():
            label = self.parameters.get("charset", "")
            value = charsets.decode(value.encode("latin-1"), label, self._budget)
        return transfer.decode_words(value, self._budget)


def tidied(raw: bytes) -> bytes:
    return with_lf(raw.removeprefix(b"\xef\xbb\xbf").lstrip())


def head_of(raw: bytes, limit: int = sys.maxsize) -> bytes:
    head = _HEAD.match(raw, 0, limit)
    return head[0] if head else b""


def shown_parts(roots: list[Part]) -> Iterator[Part]:
    """The leaves that a mail reader shows: of alternatives, only the last that has any text."""
    todo = roots[::-1]
    while todo:
        part = todo.pop()
        children = part.children
        if part.type == "multipart/alternative":
            readable = [c for c in children if c.type.startswith(_READABLE) and c.body.strip()]
            children = readable[-1:] or children
        todo += reversed(children)
        if not children:
            yield part


@lru_cache(256)
def _parsed(header: str) -> tuple[str, Mapping[str, str]]:
    """A MIME header's value in lower case, and its parameters, which are still bytes in Latin-1."""
    header = ";".join(header.replace("\n", "").split(";")[:_MAX_PARAMETERS])
    if "(" in header:
        header = _QUOTED_OR_COMMENT.sub(lambda found: found[1] or "", header)
    message, parameters = Message(), dict[str, str]()
    message["content-type"] = header
    with suppress(TypeError, ValueError):
        for name, value in message.get_params([])[1:]:
            if isinstance(value, tuple):  # RFC 2231: a charset, a language and bytes
                data = value[2].encode("latin-1", "replace")
                value = charsets.decode(data, value[0] or "", Budget(charset_guesses=0))
                value = value.encode().decode("latin-1")
            parameters.setdefault(name.lower(), value)
    token = _TOKEN.match(header)
    return token[1].lower()[:100] if token else "", parameters
