"""Values, counts and lists as messages show them."""

import math
from collections.abc import Iterable


def brief(value: object, limit: int = 60) -> str:
    """Quote a user's value for an error message: short, with control characters escaped."""
    return clipped(repr(value[:limit] if isinstance(value, str | bytes) else value), limit)


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def printable(text: str) -> str:
    """Users' text for a terminal, where no escape code in it takes effect."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def scale_name(half_life: float) -> str:
    return f"{half_life:,.0f}" if math.isfinite(half_life) else "forever"


def listing(items: Iterable[object], most: int = 40) -> str:
    """The first items, with commas between them, and how many were left out."""
    texts = list(map(str, items))
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if texts[most:] else "")
