"""A raw e-mail as fields of text."""

import re

from streamnb.errors import InputError
from streamnb.features.characters import joined
from streamnb.mail import hosts, verdicts
from streamnb.mail.budget import MAX_TEXT, Budget
from streamnb.mail.mime import HEADERS, Part, head_of, shown_parts, tidied
from streamnb.wording import brief

MAX_BYTES = 10_000_000

_MOST_LISTED = 20
_COMMON = re.compile(rb"^(from|to|subject|date|received|message-id):", re.IGNORECASE | re.MULTILINE)


def is_mail(raw: bytes) -> bool:
    """Whether this starts with a mail's headers, two common ones among them."""
    return len({name.lower() for name in _COMMON.findall(head_of(tidied(raw[:20_000])))}) >= 2


def parse_mail(raw: bytes) -> dict[str, str]:
    """Turn a raw e-mail into the fields that `SpamFilter` and the other text models take.

    A broken mail is read as well as it can be, and raises no error.

    Parameters
    ----------
    raw
        The whole mail with its headers, as it is stored in an .eml file. Only the first 10 MB are
        read.

    Returns
    -------
    A dict of texts. It has the decoded headers that count as evidence, such as `subject` and
    `from`. `body` is the text that a reader would see, `links` has the hosts that the mail links
    to, and `relays` has those that it passed through. `attachments` has the names of attached
    files, and `types` has the content types of the parts that are not plain text. A field that
    would be empty is left out.

    Examples
    --------
    >>> parse_mail(b"Subject: =?utf-8?q?=C2=A35_off?=\\n\\nSee https://shop.example/sale")
    {'subject': '£5 off', 'body': 'See https://shop.example/sale', 'links': 'shop.example'}
    """
    if not isinstance(raw, (bytes, bytearray, memoryview)):
        raise InputError(f"a raw e-mail must be bytes, got {brief(raw)}")
    budget = Budget()
    mail = verdicts.unwrapped(Part(tidied(bytes(raw[:MAX_BYTES])), budget))
    texts, addresses, names, types = [], [], [], []
    for part in shown_parts(mail.roots):
        if part.filename:
            names.append(part.filename)
        if part.type != "text/plain":
            types.append(part.type)
        if part.is_text:
            text, links = _read(part, budget)
            texts.append(_spaced(text))
            addresses += links
    if mail.reports:
        texts.insert(0, _spaced(verdicts.remarks(mail.reports, texts)))
    fields = _header_fields(mail.heads)
    fields["body"] = body = "\n".join(filter(None, texts))[:MAX_TEXT].strip()
    fields["links"] = _listed(hosts.of_links(addresses, body))
    fields["attachments"], fields["types"] = _listed(names), _listed(types)
    return {name: text for name, text in fields.items() if text}


def mail_text(raw: bytes) -> str:
    """One text, which a model reads just as it does the fields of `parse_mail`."""
    return joined(parse_mail(raw))


def _header_fields(heads: list[Part]) -> dict[str, str]:
    """A wrapper repeats the original's headers. Where it does not, a reader sees the wrapper's."""
    fields: dict[str, str] = {}
    for head in heads:
        for name in filter(head.headers.__contains__, HEADERS):
            value = verdicts.untagged(head.header(name)) if name == "subject" else head.header(name)
            if name in fields and value != fields[name]:
                value = f"{fields[name]} {value}".strip()
            fields[name] = value[:300]
    received = [value for head in heads for value in head.headers.get("received", ())]
    fields["relays"] = _listed(hosts.of_relays(received))
    return fields


def _read(part: Part, budget: Budget) -> tuple[str, list[str]]:
    """A part's text, and the addresses in its markup."""
    if part.type != "text/html":
        return part.text, []
    from streamnb.mail.html import read_html  # plain mail does not pay for these imports

    return read_html(part.text, budget)


def _spaced(text: str) -> str:
    return " ".join(text.split(None, MAX_TEXT // 2))[:MAX_TEXT]


def _listed(items: list[str]) -> str:
    if not items:
        return ""
    return " ".join([item[:100] for item in dict.fromkeys(items) if item][:_MOST_LISTED])
