"""How mailboxes mark mail as deleted, as trash or as junk.

A mark in a file's name or in a property list is the mailbox's own. One in a header may be the
sender's, who would like its spam to be neither scored nor learned.
"""

import re
from contextlib import suppress
from email.errors import MessageError
from email.header import decode_header, make_header
from enum import StrEnum
from functools import lru_cache
from unicodedata import normalize

from streamnb.io.containers.compression import plain_name
from streamnb.io.mailboxes.formats import is_in_maildir
from streamnb.io.mailboxes.mail import Mail


class Mark(StrEnum):
    DELETED = "deleted"  # it is no longer shown: it may well have been moved to another folder
    JUNK = "junk"
    TRASH = "trash"


_JUNK = (
    "spam, junk, $junk, junk mail, junk email, junk e-mail, junk-e-mail, bulk mail, spamverdacht, "
    "courrier indésirable, indésirables, pourriel, correo no deseado, correu brossa, "
    "posta indesiderata, lixo eletrônico, ongewenste e-mail, skräppost, søppelpost, roskaposti, "
    "nevyžádaná pošta, спам, нежелательная почта, 垃圾邮件, 垃圾郵件, 迷惑メール, 스팸함, 스팸"
)
_TRASH = (
    "trash, bin, deleted, deleted items, deleted messages, papierkorb, gelöschte elemente, "
    "corbeille, éléments supprimés, papelera, elementos eliminados, paperera, cestino, lixeira, "
    "lixo, prullenbak, papperskorgen, papirkurv, roskakori, kosz, koš, kuka, çöp kutusu, корзина, "
    "кошик, 已删除邮件, 已删除, 垃圾桶, ゴミ箱, 휴지통"
)
_BY_NAME = dict.fromkeys(_JUNK.split(", "), Mark.JUNK) | dict.fromkeys(
    _TRASH.split(", "), Mark.TRASH
)
_FOLDER = re.compile(
    r"(?:(?:inbox|\[(?:gmail|google mail)\])\.)?(.*?)(?:\.(?:mbox|mbx|sbd))?", re.DOTALL
)
_IMAP_UTF7 = re.compile(r"&([A-Za-z0-9+,]+)-")  # how servers write letters outside ASCII

# Maildir's flag T, after a colon or what stands for one on other systems, and MH's prefixes.
_DELETED_FILE = re.compile(r"[\W_]2,[A-S]*T[A-Za-z]*$|(?:^|/)[,#]\d+$")
_EMLX_DELETED, _EMLX_JUNK, _EMLX_NOT_JUNK = 1 << 1, 1 << 24, 1 << 25
_MOZILLA_DELETED = {b"x-mozilla-status": 0x8, b"x-mozilla-status2": 0x200000}
_EVOLUTION_DELETED, _EVOLUTION_JUNK = 0x2, 0x80
_OF_THUNDERBIRD = (b"From - ", b"From -\n", b"From \n")
_DELETED_STATUS = re.compile(rb"[A-Z ]*D[A-Z ]*")
_MOZILLA = re.compile(b"X-Mozilla-Status")  # a quick test, which spares most mail its headers
_HEX = re.compile(rb"[0-9a-fA-F]{1,8}")


def is_surely_deleted(mail: Mail) -> bool:
    """By a mark that no sender can have made."""
    if _DELETED_FILE.search(mail.file) or (mail.flags or 0) & _EMLX_DELETED:
        return True
    if not mail.postmark or not _MOZILLA.search(mail.raw, 0, 20_000):
        return False
    names = list(mail.headers)
    if not mail.postmark.startswith(_OF_THUNDERBIRD):  # a sender's are below the server's
        names = names[: names.index(b"received")] if b"received" in names else []
    return any(_bits(mail, name) & bit for name, bit in _MOZILLA_DELETED.items() if name in names)


def mark_of(mail: Mail) -> Mark | None:
    """By any mark, whoever made it."""
    has_own_flags = mail.flags is not None or is_in_maildir(mail.file)
    if is_surely_deleted(mail) or (not has_own_flags and _says_deleted(mail)):
        return Mark.DELETED
    if (mail.flags or 0) & (_EMLX_JUNK | _EMLX_NOT_JUNK) == _EMLX_JUNK:
        return Mark.JUNK
    if not has_own_flags and _says_junk(mail):
        return Mark.JUNK
    return _labelled(mail.headers.get(b"x-gmail-labels", b""))


def mark_of_place(path: str) -> Mark | None:
    """By the name of a folder or an mbox on the way to a file."""
    path = normalize("NFC", _IMAP_UTF7.sub(_from_utf7, path))
    names = (_FOLDER.fullmatch(part) for part in plain_name(path).split("/"))
    return min((_BY_NAME[n[1]] for n in names if n and n[1] in _BY_NAME), default=None)


def _from_utf7(run: re.Match[str]) -> str:
    return f"+{run[1].replace(',', '/')}-".encode().decode("utf-7", "replace")


def _says_deleted(mail: Mail) -> bool:
    return (
        any(_bits(mail, name) & bit for name, bit in _MOZILLA_DELETED.items())
        or any(
            _DELETED_STATUS.fullmatch(mail.headers.get(n, b"")) for n in (b"status", b"x-status")
        )
        or bool(_bits(mail, b"x-evolution") & _EVOLUTION_DELETED)
    )


def _says_junk(mail: Mail) -> bool:
    lists = (mail.headers.get(name, b"") for name in (b"x-keywords", b"x-mozilla-keys"))
    words = set(b" ".join(lists).lower().replace(b"$", b"").replace(b",", b" ").split())
    is_junk = b"junk" in words and words.isdisjoint((b"nonjunk", b"notjunk"))
    return is_junk or bool(_bits(mail, b"x-evolution") & _EVOLUTION_JUNK)


def _bits(mail: Mail, name: bytes) -> int:
    """Evolution's follow a number and a dash."""
    found = _HEX.match(mail.headers.get(name, b"").split(b"-", 1)[-1])
    return int(found[0], 16) if found else 0


@lru_cache(1000)
def _labelled(header: bytes) -> Mark | None:
    """Gmail names its labels in the user's language."""
    text = header.decode(errors="replace").replace("\n", "")
    with suppress(MessageError, LookupError, ValueError):
        text = str(make_header(decode_header(text)))
    labels = re.findall(r'"[^"]*"|[^,]+', text.lower())
    return min(filter(None, (_BY_NAME.get(label.strip()) for label in labels)), default=None)
