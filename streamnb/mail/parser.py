"""A raw e-mail as fields of text."""

import re
from collections.abc import Iterable

from streamnb.errors import InputError
from streamnb.features.characters import joined
from streamnb.mail.html import read_html
from streamnb.mail.mime import Part, head_of, shown_parts
from streamnb.wording import brief

MAX_BYTES = 10_000_000
MAX_TEXT = 100_000

# No other header is evidence: above all, not another filter's verdict.
_HEADERS = [
    *("subject", "from", "to", "cc", "reply-to", "sender", "return-path", "list-id"),
    *("message-id", "x-mailer", "user-agent"),
]
_MOST_LISTED = 20
_COMMON = re.compile(rb"^(from|to|subject|date|received|message-id):", re.IGNORECASE | re.MULTILINE)
_HOST = re.compile(r"(?:https?|ftp)://(?:[^\s/?#<>\"@]{0,200}@)?([\w.%-]{1,200})", re.IGNORECASE)
_RELAY = re.compile(r"(?<![\w-])[A-Za-z][\w-]*+(?:\.[\w-]+)+")


def is_mail(raw: bytes) -> bool:
    """Whether this starts with a mail's headers, two common ones among them."""
    return len({name.lower() for name in _COMMON.findall(head_of(_lines(raw[:20_000])))}) >= 2


def parse_mail(raw: bytes) -> dict[str, str]:
    """An e-mail as the fields that `SpamFilter` and the other text models take.

    They are the decoded headers, `body` (the text that a reader would see), `links` and `relays`
    (hosts), `attachments` (names) and `types` (of the parts). Empty ones are left out.
    Broken mail is read as well as can be, up to 10 MB, 200 parts and 20 levels of nesting.

    Examples
    --------
    >>> parse_mail(b"Subject: =?utf-8?q?=C2=A35_off?=\\n\\nSee https://shop.example/sale")
    {'subject': '£5 off', 'body': 'See https://shop.example/sale', 'links': 'shop.example'}
    """
    if not isinstance(raw, bytes | bytearray | memoryview):
        raise InputError(f"a raw e-mail must be bytes, got {brief(raw)}")
    mail = Part(_lines(bytes(raw[:MAX_BYTES])))
    texts, links, names, types = [], [], [], []
    for part in shown_parts(mail):
        names.append(part.filename)
        types.append(part.type if part.type != "text/plain" else "")
        if part.type.startswith(("text/", "multipart/", "message/")) and not part.attached:
            text, addresses = read_html(part.text) if part.type == "text/html" else (part.text, [])
            texts.append(" ".join(text.split()))
            links += _HOST.findall(" ".join([*addresses, text[:MAX_TEXT]]))
    fields = {name: " ".join(mail.headers(name))[:300] for name in _HEADERS}
    relays = _RELAY.findall(" ".join(mail.headers("received")))
    fields["relays"] = _listed(reversed(relays))  # from the sender's end
    fields["body"] = "\n".join(texts)[:MAX_TEXT].strip()
    fields["links"] = _listed(host.lower() for host in links)
    fields["attachments"], fields["types"] = _listed(names), _listed(types)
    return {name: text for name, text in fields.items() if text}


def mail_text(raw: bytes) -> str:
    """One text, which a model reads just as it does the fields of `parse_mail`."""
    return joined(parse_mail(raw))


def _lines(raw: bytes) -> bytes:
    return raw.removeprefix(b"\xef\xbb\xbf").lstrip().replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _listed(items: Iterable[str]) -> str:
    return " ".join(list(dict.fromkeys(item[:100] for item in items if item))[:_MOST_LISTED])
