"""What each character is to the tokeniser, and how a message becomes plain characters."""

import unicodedata
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from streamnb.errors import InputError, brief

SPACE, LETTER, DIGIT, SINGLE, MARK = range(5)

MAX_CHARACTERS = 100_000

# Scripts written without spaces, where each character is a word: Thai and Lao, Tibetan and
# Myanmar, Khmer, the CJK blocks with kana and Yi, compatibility ideographs, and later kana.
_UNSPACED = [
    (0x0E00, 0x10A0),
    (0x1780, 0x1800),
    (0x2E80, 0xA4D0),
    (0xF900, 0xFB00),
    (0x1AFF0, 0x1B300),
]
_TABLE_END = 0x20000  # past it there are only ideographs, tags and private characters


def _roles() -> NDArray[np.uint8]:
    by_category = {"L": LETTER, "N": DIGIT, "M": MARK, "Z": SPACE, "P": SINGLE, "S": SINGLE}
    roles = np.array(
        [
            SPACE if category in ("Cc", "Cf") else by_category.get(category[0], SINGLE)
            for category in map(unicodedata.category, map(chr, range(_TABLE_END)))
        ],
        np.uint8,
    )
    for start, end in _UNSPACED:
        block = roles[start:end]
        block[block == LETTER] = SINGLE
    return roles


ROLES = _roles()


def plain(x: object) -> str:
    """A message, given as a string or as text fields, in lower case and in Unicode's NFKC form."""
    text = (x if isinstance(x, str) else _joined(x))[:MAX_CHARACTERS]
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKC", text).casefold()[:MAX_CHARACTERS]


def _joined(fields: object) -> str:
    """The shortest field comes first, so that a long body cannot push a subject out of reach."""
    if not isinstance(fields, Mapping):
        raise InputError(f"a message must be a string or a dict of strings, got {brief(fields)}")
    texts = []
    for name, value in fields.items():
        if isinstance(value, str):
            texts.append(value)
        elif not (value is None or (isinstance(value, float) and np.isnan(value))):
            raise InputError(f"the field {brief(name)} must be text, got {brief(value)}")
    return "\n".join(sorted(texts, key=lambda text: (len(text), text)))


def encoded(text: str) -> bytes:
    """Text as kernels take it: a byte-order mark, then four bytes for each character."""
    return text.encode("utf-32", "surrogatepass")
