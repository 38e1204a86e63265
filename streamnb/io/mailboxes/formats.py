"""Telling whether a file holds mail, and in which format."""

import codecs
import re
from collections.abc import Iterator

from streamnb.io.containers.archives import is_tar
from streamnb.io.containers.compression import plain_name
from streamnb.io.containers.streams import Blocks, first_bytes, peeked
from streamnb.io.mailboxes import emlx, mbox
from streamnb.io.mailboxes.mail import Mail
from streamnb.mail.parser import MAX_BYTES, is_mail

_IN_MAILDIR = re.compile(  # any folder may be called new, so the file's name must fit too
    r"(?:^|[/\\])(?:cur|new)[/\\](?:[^/\\]*[:;!]2,\w*|\d+\.(?!(?:mbox|mbx|txt|csv|tsv)\b)[^/\\]+)$"
)
_MONTH = re.compile(r"[/\\]\d{1,8}\.[\d.]+$")  # as an mbox is named, where a Maildir has a host
_CONTROL = re.compile(rb"[\0-\x08\x10-\x1a]")
_HEADER = re.compile(rb"\s*(?:From |[A-Za-z][\w-]*:)")
_WIDE = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def is_in_maildir(name: str) -> bool:
    return bool(_IN_MAILDIR.search(name))


def holds_mail(name: str, head: bytes) -> bool:
    return mails_in(name, head, iter([head])) is not None


def mails_in(name: str, head: bytes, blocks: Blocks) -> Iterator[Mail] | None:
    """`None` if it holds something else. Only a mail's first `MAX_BYTES` are kept."""
    if head.startswith(_WIDE):  # as PowerShell saves whatever it prints
        head, blocks = peeked(t.encode() for t in codecs.iterdecode(blocks, "utf-16", "replace"))
    plain = plain_name(name)
    if emlx.is_emlx(plain, head):
        return iter([emlx.mail_in(name, blocks)])
    # Where a file is one mail, nothing in its body can part it.
    is_single = plain.endswith(".eml") and not _CONTROL.search(head, 0, 20)
    is_monthly = _MONTH.search(plain) and mbox.is_mbox(head)
    is_single = is_single or bool(is_in_maildir(plain) and _HEADER.match(head) and not is_monthly)
    if not is_single and (mbox.is_mbox(head) or plain.endswith(".mbox")):
        return mbox.mails_in(name, head, blocks)
    if is_single or (is_mail(head) and not is_tar(head)):
        raw = first_bytes(blocks, MAX_BYTES).strip()
        return iter([Mail(name, 1, raw)] if raw else [])
    return None
