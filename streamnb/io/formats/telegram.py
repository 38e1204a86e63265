"""The messages that Telegram Desktop exports as JSON, from one chat or from a whole account."""

import re
from collections.abc import Iterator
from typing import Any

from streamnb.engine.parsed import Objects
from streamnb.io.formats.json_rows import json_values
from streamnb.io.text_file import TextFile

_STRING = r'"(?:[^"\\]|\\.)*+"'
OPENING = re.compile(
    r'\s*\{\s*(?:"about"\s*:\s*"[^"]*Telegram|'
    rf'(?:"name"\s*:\s*(?:{_STRING}|null)\s*,\s*)?"type"\s*:\s*"\w+"\s*,\s*"id"\s*:\s*-?\d+\s*,\s*'
    r'"messages"\s*:)'
)
_MESSAGES = re.compile(r'"messages"\s*:\s*\[')


def messages(file: TextFile) -> Iterator[Objects]:
    """A notice, such as that someone has joined, is no message."""
    for parsed in json_values(file, _MESSAGES):
        notices = [i for i, kind in enumerate(parsed.column("type")) if kind == "service"]
        for document in parsed.documents:
            document.pop("text_entities", None)
            if isinstance(pieces := document.get("text"), list):
                document["text"] = "".join(map(_text, pieces))
        yield parsed.without(notices)


def _text(piece: Any) -> str:
    """A link's address follows its words."""
    if not isinstance(piece, dict):
        return str(piece)
    return str(piece.get("text", "")) + (f" {piece['href']} " if "href" in piece else "")
