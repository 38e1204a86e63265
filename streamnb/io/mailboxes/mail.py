"""One mail as a mailbox stores it, and what its headers say of its time and identity."""

import calendar
import email.utils
import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from streamnb.utils.encoding import with_lf

_MAX_HEAD = 100_000
_HEADER = re.compile(
    rb"\n(received|date|message-id|from|to|subject|status"
    rb"|x-(?:status|mozilla-(?:status2?|keys)|evolution|keywords|gmail-labels)):"
    rb"([^\n]*+(?:\n[ \t][^\n]*+)*+)",
    re.IGNORECASE,
)
_OF_IDENTITY = (b"message-id", b"date", b"from", b"to", b"subject")


@dataclass
class Mail:
    """`postmark` is what opens it in an mbox, and `flags` are those of an .emlx file."""

    file: str
    line: int
    raw: bytes
    postmark: bytes = b""
    flags: int | None = None

    @property
    def id(self) -> str:
        return hashlib.sha256(self.postmark + self.raw).hexdigest()[:24]

    @cached_property
    def headers(self) -> dict[bytes, bytes]:
        """The first of each name that matters here, in the mail's order."""
        found: dict[bytes, bytes] = {}
        for name, value in _HEADER.findall(b"\n" + self._parts[0]):
            found.setdefault(name.lower(), value[:2000].strip())
        return found

    @property
    def date(self) -> float | None:
        """The receiving server's comes first, since a sender can write any."""
        received = self.headers.get(b"received", b"").rpartition(b";")[2]
        posted = self.postmark.partition(b"\n")[0][5:].partition(b" ")[2]
        for text in (received, self.headers.get(b"date", b""), posted):
            with suppress(ValueError, OverflowError, IndexError):
                if parts := email.utils.parsedate_tz(text[:100].decode("latin-1")):
                    return float(calendar.timegm(parts[:6]) - (parts[9] or 0))
        return None

    @property
    def identity(self) -> bytes:
        """The same for copies that differ only in what mailboxes add, escape or fold.

        The body counts too, since a sender can give two mails one Message-ID.
        """
        names = _OF_IDENTITY if b"message-id" in self.headers else (*_OF_IDENTITY, b"received")
        parts = [*(self.headers.get(name, b"") for name in names), self._parts[1]]
        return hashlib.sha256(b"\0".join(parts).translate(None, b" \t\n>")).digest()[:16]

    @cached_property
    def _parts(self) -> tuple[bytes, bytes]:
        raw = with_lf(self.raw)
        end = raw.find(b"\n\n", 0, _MAX_HEAD)
        return (raw[:_MAX_HEAD], raw) if end < 0 else (raw[:end], raw[end:])
