"""Text that opens with a mail's headers, but may be a chat message, all of which is seen."""

import re

from streamnb.mail.budget import MAX_TEXT
from streamnb.mail.mime import head_of, tidied

_FROM_A_MAIL_SYSTEM = re.compile(
    rb"^(?:received:\s*+(?:from|by|\()|message-id:\s*+<\S+>|mime-version:\s*+1\.0)",
    re.IGNORECASE | re.MULTILINE,
)
_SYNTAX = re.compile(
    r"^(?:From \S+ \w{3} \w{3} [\d :+-]++|date: (?:\w{3},)?[\d ]++\w{3} [\d :+-]++(?:GMT)?"
    r"|content-(?:type: text/plain(?:; charset=\S{1,16})?|transfer-encoding: [\w-]{1,16})"
    r"|(?:from|to|cc|reply-to|subject):)|=\?[\w-]{1,20}\?[bq]\?[^?\s]*+\?=|\ufeff|ï»¿",
    re.IGNORECASE | re.MULTILINE,
)


def unread_words(text: str, raw: bytes, parsed: str) -> str:
    """What was lost in parsing `text`, whose bytes are `raw`, unless it is plainly a real mail."""
    if _FROM_A_MAIL_SYSTEM.search(head_of(tidied(raw[:20_000]))):
        return ""
    lines = "\n".join(text[:MAX_TEXT].splitlines())
    read = set(parsed.split())
    return " ".join(word for word in _SYNTAX.sub(" ", lines).split() if word not in read)
