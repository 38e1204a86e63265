"""Apple Mail's files: a line with the mail's length, the mail, and a property list."""

import re

from streamnb.io.containers.streams import HEAD_BYTES, Blocks
from streamnb.io.mailboxes.mail import Mail
from streamnb.mail.parser import MAX_BYTES, is_mail

_LENGTH = re.compile(rb"(?:\xef\xbb\xbf)?\s*(\d{1,12}) *(?:\r\n?|\n)")
_PROPERTIES = re.compile(rb"<\?xml[^>]*>\s*(?:<!DOCTYPE[^>]*>\s*)?<plist")
_FLAGS = re.compile(rb"<key>flags</key>\s*<integer>(\d{1,20})</integer>")


def is_emlx(name: str, head: bytes) -> bool:
    length = _LENGTH.match(head)
    return length is not None and (name.endswith(".emlx") or is_mail(head[length.end() :]))


def mail_in(name: str, blocks: Blocks) -> Mail:
    """A .partial.emlx lacks only the contents of its attachments, which no model reads."""
    data, tail, size = b"", b"", 0
    for block in blocks:
        data += block[: MAX_BYTES - len(data)]
        tail, size = (tail + block)[-HEAD_BYTES:], size + len(block)
    length = _LENGTH.match(data)
    assert length
    end, flags = length.end() + int(length[1]), None
    # A tool that changes line ends leaves a wrong length. But if the file ends just where the mail
    # should, then what looks like a property list is the sender's.
    at = tail.rfind(b"<?xml")
    if end != size and at >= 0 and _PROPERTIES.match(tail, at):
        end, flags = size - len(tail) + at, _FLAGS.search(tail, at)
    return Mail(name, 1, data[length.end() : end].strip(), flags=int(flags[1]) if flags else 0)
