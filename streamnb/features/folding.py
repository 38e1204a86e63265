"""`plain` for a whole batch, by a table of what it makes of each character.

The table is filled as characters come. A text goes through `plain` itself if it has one that is
new, or one whose neighbours could change it: a mark that joins a letter, marks out of their order,
or a look-alike in a word with Latin letters.
"""

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamnb.errors import InputError
from streamnb.features.characters import MAX_CHARACTERS, TABLE_END, code_at, plain
from streamnb.features.disguises import INVISIBLE, may_be_latin, may_join, undisguised
from streamnb.utils.kernel import Bytes, Ints, inner, lean
from streamnb.utils.vectors import Strings

_MAX_BATCH_BYTES = 500_000_000  # so that its tokens can be counted in 32 bits

# A character's row: what it is to the word around it, the combining classes at the start and the
# end of its form, the form's length, and from there on the form's bytes.
_ROLE, _OPENS, _CLOSES, _LENGTH, _FORM = range(5)
_UNSEEN, _PLAIN, _LATIN, _LOOK_ALIKE = 0, 1, 2, 4
_NOT_ALONE = _PLAIN | _LATIN | _LOOK_ALIKE  # as a word that mixes the two is
_LONGEST_FORM = 8
_GROWTH = 2  # a form has at most this many times the bytes of its character

_FORMS = np.zeros((TABLE_END + 1, _FORM + _LONGEST_FORM), np.uint8)
_FORMS[TABLE_END, _ROLE] = _NOT_ALONE  # it stands for all later ones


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
    """The role is written last, since another thread may be reading."""
    if (code := ord(character)) >= TABLE_END or (row := _FORMS[code])[_ROLE] != _UNSEEN:
        return
    form = undisguised(character).encode()
    if len(form) > min(_GROWTH * len(character.encode()), _LONGEST_FORM) or may_join(character):
        row[_ROLE] = _NOT_ALONE
        return
    if not INVISIBLE.match(character):
        row[_OPENS] = unicodedata.combining(unicodedata.normalize("NFKD", character)[0])
        row[_CLOSES] = unicodedata.combining(unicodedata.normalize("NFKC", character)[-1])
    row[_LENGTH : _FORM + len(form)] = [len(form), *form]
    has_latin = form.upper() != form
    row[_ROLE] = _PLAIN | _LATIN * has_latin | _LOOK_ALIKE * may_be_latin(character)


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


@inner
def _by_table(text: Any, forms: Bytes, out: Bytes) -> int:
    at = n = word = closed = 0
    while at < len(text):
        code, at = code_at(text, at)
        row = forms[min(code, TABLE_END)]
        word = row[_ROLE] | word * (code > ord(" ") or not row[_LENGTH])
        if row[_ROLE] == _UNSEEN or word == _NOT_ALONE or 0 < row[_OPENS] < closed:
            return -1
        for k in range(row[_LENGTH]):
            out[n + k] = row[_FORM + k]
        n, closed = n + row[_LENGTH], row[_CLOSES] if row[_LENGTH] else closed
    return n
