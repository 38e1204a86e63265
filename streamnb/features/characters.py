"""What each character is to the tokeniser, and how a message becomes plain characters."""

import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.errors import InputError
from streamnb.features.disguises import INVISIBLE, TWINS, undisguised
from streamnb.utils import checks
from streamnb.utils.kernel import inner
from streamnb.wording import brief

SPACE, LETTER, DIGIT, IDEOGRAPH, SYMBOL, MARK, HIDDEN = range(7)

MAX_CHARACTERS = 1_000_000

# Scripts written without spaces, where each character is a word.
_UNSPACED = [
    (0x0E00, 0x10A0),  # Thai, Lao, Tibetan, Myanmar
    (0x1780, 0x1800),  # Khmer
    (0x1950, 0x1C00),  # Tai Le, New Tai Lue, Buginese, Tai Tham, Balinese, Sundanese, Batak
    (0x2E80, 0xA4D0),  # ideographs, kana, bopomofo, Yi
    (0xA980, 0xAA00),  # Javanese, more Myanmar
    (0xAA60, 0xAAE0),  # more Myanmar, Tai Viet
    (0xF900, 0xFB00),  # compatibility ideographs
    (0x11700, 0x11750),  # Ahom
    (0x11F00, 0x11F60),  # Kawi
    (0x16FE0, 0x1B300),  # Tangut, Khitan, later kana, Nüshu
]
TABLE_END = 0x20000  # past it there are only ideographs, tags and private characters

_ROLES = {"L": LETTER, "N": DIGIT, "M": MARK, "Z": SPACE}
_CONTROLS = bytes(c for c in range(128) if INVISIBLE.match(chr(c)))


def _table() -> NDArray[np.uint8]:
    """For each character: its role, and the Latin letter that it stands for, or 0."""
    categories = map(unicodedata.category, map(chr, range(TABLE_END)))
    roles = np.array([SPACE if c == "Cc" else _ROLES.get(c[0], SYMBOL) for c in categories])
    for start, end in _UNSPACED:
        block = roles[start:end]
        block[block == LETTER] = IDEOGRAPH
    roles[list(_CONTROLS)] = HIDDEN
    roles[0x2800] = SPACE  # a Braille cell with no dots
    twins = np.zeros_like(roles)
    twins[list(map(ord, TWINS))] = list(map(ord, TWINS.values()))
    return np.column_stack([roles, twins]).astype(np.uint8)


TABLE = _table()


def plain(x: object) -> bytes:
    """A message, given as a string or as text fields, as UTF-8: in lower case, and undisguised.

    ASCII controls may remain, since the tokeniser passes over them for less than it costs here.
    """
    text = x if isinstance(x, str) else joined(x)
    if len(text) > MAX_CHARACTERS:
        text = text[:MAX_CHARACTERS]
    if text.isascii():
        return text.encode().lower()
    return undisguised(text).encode(errors="replace")


@inner
def code_at(text: bytes, at: int) -> tuple[int, int]:
    """The character that starts here in sound UTF-8, and where the next one starts."""
    code = int(text[at])
    if code < 0x80:
        return code, at + 1
    size = 2 if code < 0xE0 else 3 if code < 0xF0 else 4
    code &= 0x7F >> size
    for i in range(at + 1, at + size):
        code = code << 6 | text[i] & 0x3F
    return code, at + size


def shown(text: bytes, start: int, end: int) -> str:
    """A piece of `plain` text as it is read."""
    return " ".join(text[start:end].translate(None, _CONTROLS).decode().split())


def joined(fields: object) -> str:
    """The shortest field comes first, so that a long body cannot push a subject out of reach."""
    if not isinstance(fields, Mapping):
        raise InputError(f"a message must be a string or a dict of strings, got {brief(fields)}")
    return _joined(fields.items())


def joined_columns(columns: dict[Any, list[Any]], n: int) -> list[str]:
    """`joined`, for each of a frame's n rows."""
    if len(columns) == 1 and {*map(type, only := next(iter(columns.values())))} == {str}:
        return only
    rows = zip(*columns.values(), strict=True) if columns else [()] * n
    return [_joined(zip(columns, row, strict=True)) for row in rows]


def _joined(fields: Iterable[tuple[Any, Any]]) -> str:
    texts = []
    for name, value in fields:
        if isinstance(value, str):
            texts.append(value)
        elif not checks.is_missing(value):
            raise InputError(f"the field {brief(name)} must be text, got {brief(value)}")
    return "\n".join(sorted(texts, key=lambda text: (len(text), text)))
