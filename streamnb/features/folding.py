"""`plain` for a whole batch, by a table of what it makes of each character.

The table is filled as characters come. A text goes through `plain` itself if it has one that is
new, or whose form depends on its neighbours.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamnb.errors import InputError
from streamnb.features.characters import MAX_CHARACTERS, TABLE_END, code_at, plain
from streamnb.features.disguises import stands_alone
from streamnb.utils.kernel import Bytes, Ints, inlined, lean
from streamnb.utils.vectors import Strings

_MAX_BATCH_BYTES = 500_000_000  # so that its tokens can be counted in 32 bits

# For each character: the length of its form, or one of these two; and then the form's bytes.
_UNSEEN, _NOT_ALONE = 0, 255
_FORMS = np.zeros((TABLE_END + 1, 5), np.uint8)
_FORMS[TABLE_END, 0] = _NOT_ALONE  # it stands for all later ones
_GROWTH = 2  # a form has at most four bytes, and only ASCII has fewer than two


def plain_many(xs: Sequence[Any]) -> tuple[bytes, Ints]:
    """`plain` messages end to end, and their lengths."""
    try:
        pieces, lengths = _folded(xs, xs if isinstance(xs, Strings) else Strings.of(xs))
    except (TypeError, UnicodeError):  # some are fields, or hold half a surrogate pair
        pieces = list(map(plain, xs))
        lengths = np.fromiter(map(len, pieces), np.int64, len(pieces))
    if lengths.sum() > _MAX_BATCH_BYTES:
        raise InputError(f"a batch may hold {_MAX_BATCH_BYTES:,} bytes of text: split it")
    return b"".join(pieces), lengths


def _folded(xs: Sequence[str], texts: Strings) -> tuple[list[Any], Ints]:
    out, lengths = np.empty(_GROWTH * len(texts.data), np.uint8), np.empty(len(xs), np.int64)
    end = _fold(np.frombuffer(texts.data, np.uint8), texts.bounds, _FORMS, out, lengths)
    if not len(left := np.flatnonzero(lengths < 0)):
        return [out.data[:end]], lengths
    lengths[left] = 0
    pieces, done = list[Any](), 0
    for i, at in zip(left.tolist(), lengths.cumsum()[left].tolist(), strict=True):
        pieces += out.data[done:at], plain(xs[i])
        done = at
    lengths[left] = list(map(len, pieces[1::2]))
    for character in set().union(*(xs[i] for i in left[:: 1 + len(left) // 1000].tolist())):
        _learn(character)
    return [*pieces, out.data[done:end]], lengths


def _learn(character: str) -> None:
    """The length is written last, since another thread may be reading."""
    if (code := ord(character)) < TABLE_END and _FORMS[code, 0] == _UNSEEN:
        form = plain(character) if stands_alone(character) else b""
        _FORMS[code, 1 : 1 + len(form[:4])] = list(form[:4])
        _FORMS[code, 0] = len(form) if 0 < len(form) <= 4 else _NOT_ALONE


@lean
def _fold(data: Bytes, bounds: Ints, forms: Bytes, out: Bytes, lengths: Ints) -> int:
    """Returns where the texts end in `out`. One that is left to `plain` gets a length of −1."""
    end = 0
    for i in range(len(lengths)):
        text, rest, bits = data[bounds[i] : bounds[i + 1]], out[end:], 0
        for k in range(len(text)):
            rest[k] = text[k] + 32 * (ord("A") <= text[k] <= ord("Z"))
            bits |= text[k]
        n = len(text) if bits < 0x80 else _by_table(text, forms, rest)
        lengths[i] = n if len(text) <= MAX_CHARACTERS else -1
        end += max(lengths[i], 0)
    return end


@inlined
def _by_table(text: Any, forms: Bytes, out: Bytes) -> int:
    at = n = 0
    while at < len(text):
        code, at = code_at(text, at)
        row = min(code, TABLE_END)
        if forms[row, 0] == _UNSEEN or forms[row, 0] == _NOT_ALONE:
            return -1
        for k in range(forms[row, 0]):
            out[n + k] = forms[row, 1 + k]
        n += forms[row, 0]
    return n
