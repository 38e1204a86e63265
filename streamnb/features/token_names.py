"""Printable names for the spam filter's tokens, of which a model keeps only the hashes."""

import numpy as np

from streamnb.features import tokens
from streamnb.features.characters import DIGIT, LETTER, SPACE, SYMBOL, shown
from streamnb.features.hashing import fold
from streamnb.features.spam_tokens import has_pattern, kind_of, pattern_of, room_for
from streamnb.features.tokens import END, LENGTH, PATTERN, ROLE, START
from streamnb.utils.kernel import Hashes, Ints, inner, kernel

# A token's row has its kind, and then its start and end. A pattern's has those for each of its
# three words, or for one that is no symbol, 0 and the word's kind below zero.
_WIDTH = 7
_KINDS = {-DIGIT: "0", -LETTER: "a"}


def names(texts: bytes, bounds: Ints, chosen: Ints) -> list[str]:
    """Of some tokens of `plain` texts, each of which lies between a pair of `bounds`.

    A row of `chosen` has a text's number and a token's place in it. Rows go in the texts' order.
    """
    rows, keys = _described(texts, bounds, chosen)
    _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
    distinct = [_name(texts, *row) for row in rows[first].tolist()]
    return list(map(distinct.__getitem__, codes.tolist()))


def _name(text: bytes, kind: int, *spans: int) -> str:
    if kind != PATTERN:
        return tokens.name(text, kind, *spans[:2])
    parts = zip(spans[::2], spans[1::2], ("start", "", "end"), strict=True)
    words = (shown(text, a, b)[:20] if b > 0 else _KINDS.get(b, edge) for a, b, edge in parts)
    return f"(pattern {' '.join(words)})"


@kernel
def _described(texts: bytes, bounds: Ints, chosen: Ints) -> tuple[Ints, Hashes]:
    """Each token's row, and a key that is the same for tokens that are spelled the same."""
    rows, keys = np.empty((len(chosen), _WIDTH), np.int64), np.empty(len(chosen), np.uint64)
    i = 0
    while i < len(chosen):
        text = chosen[i, 0]
        hashes, spans = _scanned(texts, bounds[text, 0], bounds[text, 1])
        while i < len(chosen) and chosen[i, 0] == text:
            row, key = spans[chosen[i, 1]], hashes[chosen[i, 1]]
            for k in range(_WIDTH):
                rows[i, k] = row[k]
            keys[i] = key if row[0] == LENGTH else _with_spelling(key, texts, row)
            i += 1
    return rows, keys


@kernel
def _scanned(text: bytes, start: int, limit: int) -> tuple[Hashes, Ints]:
    """A text's tokens, in the filter's order, and their rows."""
    room, (seen, words) = room_for(limit - start), tokens.scratch(limit - start)
    hashes, spans = np.empty(room, np.uint64), np.empty((room, _WIDTH), np.int64)
    n, n_words = tokens.scan(text, start, limit, hashes, 0, seen, words, spans)
    for i in range(n):
        spans[i, 4] = spans[i, 6] = 0
    words = words[:n_words]
    for i in range(n_words):
        is_centre = has_pattern(words[i, ROLE])
        if is_centre and tokens.place_of(pattern_of(words, i), hashes, 0, n, seen) == n:
            spans[n, 0] = PATTERN
            for k in range(3):
                spans[n, 2 * k + 1], spans[n, 2 * k + 2] = _span(words, i + k - 1)
            n += 1
    return hashes, spans


@inner
def _span(words: Ints, i: int) -> tuple[int, int]:
    if not 0 <= i < len(words):
        return 0, -SPACE
    if words[i, ROLE] == SYMBOL:
        return words[i, START], words[i, END]
    return 0, -kind_of(words, i)


@inner
def _with_spelling(key: np.uint64, text: bytes, row: Ints) -> np.uint64:
    for k in range(1, _WIDTH, 2):
        if row[k + 1] > 0:
            for at in range(max(row[k], ~row[k]), row[k + 1]):
                key = fold(key, text[at])
    return key
