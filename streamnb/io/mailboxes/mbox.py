"""Splitting an mbox, a block at a time.

A mail opens with a postmark, a line that starts `From `. Not every writer escapes such a line in a
body, so it counts only if it has a postmark's shape and headers follow it.
"""

import re
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from streamnb.io.containers.streams import Blocks
from streamnb.io.mailboxes.mail import Mail
from streamnb.mail.parser import MAX_BYTES, is_mail
from streamnb.utils.encoding import with_lf

_REACH = 20_000  # how far past a postmark's start it is judged
_MOST_JOINED = 100

# A line that starts `From `, with any escaped copies of it, and then a header that is no link.
_OPENING = re.compile(
    rb"(From [^\n]{0,1000})\n(?:>+From [^\n]*\n|\r?\n){0,5}(?=[!-9;-~]++[ \t]*:(?!//))"
)
_FROM = re.compile(b"From ")  # which searches twice as fast as `bytes.find`
_USUAL = re.compile(
    rb"From (?:-?\s*$|(?:- )?(?:\"[^\"]*\")?\S*(?: at \S+)? +(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? +"
    rb"(?:[A-Z][a-z]{2} +\d|\d\d? [A-Z][a-z]{2} ).*\d:\d\d)"
)
_UNUSUAL = re.compile(rb"From (?:(?:[^\s@]*@\S*|MAILER.DAEMON|nobody|root)\s*$|\S+ .*\d:\d\d)")
_LENGTH = re.compile(rb"\nContent-[Ll]ength: *(\d{1,7})\s")
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_ESCAPED = re.compile(rb"\n>(>*From )")
_OF_THE_SERVER = re.compile(rb"From MAILER.DAEMON ")


class _Piece(NamedTuple):
    line: int
    size: int
    data: bytes  # no more than the first `MAX_BYTES`


def is_mbox(head: bytes) -> bool:
    return _opens_mail(
        _with_newlines(head, head).removeprefix(BOM_UTF8).lstrip(), 0, any_shape=True
    )


def mails_in(name: str, head: bytes, blocks: Blocks) -> Iterator[Mail]:
    first = with_lf(head.removeprefix(BOM_UTF8).lstrip()[:1000]).partition(b"\n")[0]
    any_shape = first.startswith(b"From ") and not _USUAL.match(first)
    pieces = _pieces((_with_newlines(head, block) for block in blocks), any_shape)
    for line, _, data in _joined(pieces):
        data = with_lf(data.removesuffix(BOM_UTF8))  # which joined files leave
        start = opening.end() if (opening := _OPENING.match(data)) else 0
        if not (opening or is_mail(data)):  # what stands before the first postmark
            continue
        raw = data[start:].strip()
        # Some IMAP servers keep their own data in a first mail.
        if line > 1 or not (_OF_THE_SERVER.match(data) and b"\nX-IMAP: " in raw[:1000]):
            yield Mail(
                name, line, _ESCAPED.sub(rb"\n\1", raw) if _FROM.search(raw) else raw, data[:start]
            )


def _with_newlines(head: bytes, data: bytes) -> bytes:
    """An old Mac ends each line with a bare CR."""
    return data.replace(b"\r", b"\n") if re.match(rb"[^\r\n]*\r+[^\r\n]", head) else data


def _opens_mail(data: bytes, at: int, any_shape: bool) -> bool:
    """`any_shape` is for a file whose very first postmark is not of the usual shape."""
    if not (opening := _OPENING.match(data, at, at + _REACH)):
        return False
    if _USUAL.match(opening[1]):
        return True
    if not (any_shape or _UNUSUAL.match(opening[1])):
        return False
    return is_mail(
        data[opening.end() : at + _REACH].partition(b"\nFrom ")[0].partition(BOM_UTF8)[0]
    )


def _pieces(blocks: Blocks, any_shape: bool) -> Iterator[_Piece]:
    """Up to the first postmark, and from each to the next."""
    kept, size, line, next_line = b"", 0, 1, 1
    for part, is_postmark in _parts(blocks, any_shape):
        if is_postmark:
            yield _Piece(line, size, kept)
            kept, size, line = b"", 0, next_line
        kept += part[: MAX_BYTES - len(kept)]
        size, next_line = size + len(part), next_line + part.count(b"\n")
    yield _Piece(line, size, kept)


def _parts(blocks: Blocks, any_shape: bool) -> Iterator[tuple[bytes, bool]]:
    """All the bytes, cut at least before each postmark, and whether each part starts with one."""
    data, start, opens = b"\n", 1, False
    for block in chain(blocks, [None]):
        data += block or b""
        stop = len(data) if block is None else max(len(data) - _REACH, start)
        for at in map(re.Match.start, _FROM.finditer(data, start, stop + 4)):
            if data.endswith((b"\n", b"\n" + BOM_UTF8), 0, at) and _opens_mail(data, at, any_shape):
                yield data[start:at], opens
                start, opens = at, True
        yield data[start:stop], opens
        data, start, opens = data[max(stop - 4, 0) :], min(stop, 4), False


def _joined(pieces: Iterator[_Piece]) -> Iterator[_Piece]:
    """Some writers escape nothing and state a Content-Length, so that a body may hold postmarks.

    A sender can state one too, so it is believed only if it ends just where a later piece does.
    """
    ahead: deque[_Piece] = deque()
    while piece := ahead.popleft() if ahead else next(pieces, None):
        missing, n = _stated_size(piece.data) - piece.size, 0
        while missing > 0 and n < _MOST_JOINED:
            ahead.extend(islice(pieces, n == len(ahead)))
            if n == len(ahead):
                break
            missing, n = missing - ahead[n].size, n + 1
        if n and -2 <= missing <= 0:  # a blank line may follow the body
            piece = piece._replace(
                data=piece.data + b"".join(ahead.popleft().data for _ in range(n))
            )
        yield piece


def _stated_size(data: bytes) -> int:
    end = _END_OF_HEAD.search(data)
    length = end and _LENGTH.search(data, 0, end.end())
    return end.end() + int(length[1]) if end and length else 0
