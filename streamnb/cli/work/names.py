"""Ids, keys, reporters and classes: as a command is given them, and as it shows them."""

import getpass
import re

from streamnb.engine.entries import Name
from streamnb.errors import InputError
from streamnb.stats.reporters import reporter_name
from streamnb.wording import brief


def utf8(text: str) -> str:
    """An argument can hold any bytes."""
    if text != text.encode(errors="replace").decode():
        raise InputError(f"{brief(text)} is not UTF-8")
    return text


def reporter_from(given: str | None) -> str:
    """As the workers store it. By default it is the user's login name."""
    try:
        name = reporter_name(utf8(getpass.getuser() if given is None else given))
    except (KeyError, OSError):
        raise InputError("this user has no login name: give --reporter") from None
    if not name:
        raise InputError("--reporter is empty")
    return name


def shown_key(key: bytes) -> str:
    return brief(key.decode(errors="backslashreplace"))


def shown_name(name: Name) -> str:
    return f"id {brief(name.id)}" + (f", key {shown_key(name.key)}" if name.key else "")


def shown_class(name: str) -> str:
    """In quotes, unless it is one plain word, so that none can pass for a command's own words."""
    return name if re.fullmatch(r"[\w.+-]{1,40}", name) else brief(name, 40)
