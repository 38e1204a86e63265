"""The messages that Telegram Desktop exports as JSON, from one chat or from a whole account."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from streamnb.engine.documents import Document
from streamnb.engine.parsed import Objects

MESSAGES = re.compile(r'"messages"\s*:\s*\[')
ACCOUNT = re.compile(r'\s*\{\s*"about"\s*:\s*"[^"]*Telegram')  # its chats come late in the file
_FIELDS = re.compile(r'"(?:text_entities|date_unixtime)"\s*:|"from_id"\s*:\s*"(?:user|channel)')


def is_export(head: str) -> bool:
    return head.lstrip().startswith(("{", "[")) and bool(
        ACCOUNT.match(head) or _FIELDS.search(head)
    )


def messages(read: Callable[[], Iterator[Objects]]) -> Iterator[Objects]:
    """A notice, such as that someone has joined, is no message."""
    for parsed in read():
        notices = [i for i, document in enumerate(parsed.documents) if _is_notice(document)]
        for document in parsed.documents:
            document.pop("text_entities", None)
            if isinstance(pieces := document.get("text"), list):
                document["text"] = "".join(map(_text, pieces))
        yield parsed.without(notices)


def _is_notice(document: Document) -> bool:
    return document.get("type") == "service" and not document.get("text")


def _text(piece: Any) -> str:
    """A link's address follows its words."""
    if not isinstance(piece, dict):
        return str(piece)
    return str(piece.get("text", "")) + (f" {piece['href']} " if "href" in piece else "")
