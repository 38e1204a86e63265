"""The hosts that a mail links to, and those that it passed through."""

import re
from urllib.parse import unquote

from streamnb.mail.budget import MAX_TEXT

_AUTHORITY = r"(?:[^\s/\\?#<>\"@]{0,200}+@)?([\w.%-]{1,200})"
# Each opens with fixed characters, which are quick to search for.
_URL = re.compile(rf"://(?:(?<=(?i:[tf]tp)://)|(?<=(?i:ttps)://)){_AUTHORITY}")
_WWW = re.compile(r"\.(?<=(?<![\w./@-])[wW]{3}\.)([\w-]{1,63}(?:\.[\w-]{1,63}){1,8})")
_LAX_START = re.compile(r"^ *+(?:https?:[/\\]*+|[/\\]{2,}+)", re.IGNORECASE | re.MULTILINE)
_RELAY = re.compile(r"[^A-Za-z0-9_-]([A-Za-z][A-Za-z0-9_-]*+(?:\.[A-Za-z0-9_-]++)++)")
_MOST_RELAYS = 20


def of_links(addresses: list[str], text: str) -> list[str]:
    """From the addresses in HTML, which a browser reads laxly, and from those in plain text."""
    if addresses:
        lines = (address[:1000].replace("\n", "").replace("\t", "") for address in addresses)
        text = _LAX_START.sub("http://", "\n".join(lines)[: 5 * MAX_TEXT]) + "\n" + text
    names = _WWW.findall(text) if "w." in text or "W." in text else []
    found = _URL.findall(text) + [f"www.{name}" for name in names]
    return [(unquote(host) if "%" in host else host).lower().rstrip(".") for host in found]


def of_relays(received: list[str]) -> list[str]:
    """From the sender's end. A filter's wrapper names the filter's host, which is no relay."""
    hops = [hop[:2000] for hop in received[:_MOST_RELAYS] if "with SpamAssassin" not in hop]
    return _RELAY.findall(" ".join(["", *hops]))[::-1]
