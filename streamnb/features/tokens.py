"""A message's tokens, as 64-bit hashes.

A word is a run of letters and digits, or a single ideograph, symbol or punctuation mark. The
tokens, each counted once in a message, are:

- the words, and the first four characters of each (`clai` joins `claim` and `claims`);
- the pairs of neighbouring words, where the message's start and end count as words;
- the shape of each word that holds digits (`150p` gives `000a`);
- last, the message's rough length.

Every function here takes `plain` text, which is sound UTF-8. Stored models and journals hold these
hashes: any change to them needs a new `VERSION`.
"""

import numpy as np
from numpy.typing import NDArray

from streamnb.features.characters import (
    DIGIT,
    HIDDEN,
    IDEOGRAPH,
    LETTER,
    MARK,
    SPACE,
    TABLE,
    TABLE_END,
    code_at,
    shown,
)
from streamnb.features.hashing import fold, seed
from streamnb.utils.kernel import Hashes, Ints, inlined, inner, kernel, lean

VERSION = "tokens-1"

# Reading stops after this many words, which bounds a lesson's size. Counting words, and not
# characters, means that padding with spaces hides nothing.
MAX_WORDS = 1000
MAX_TOKENS = 4 * MAX_WORDS + 2
STEM_LENGTH = 4

# The kinds of token; each seeds its own hashes. The last two are the spam filter's alone.
WORD, STEM, PAIR, SHAPE, LENGTH, EDGE, PATTERN, COPY = range(8)

# The columns in which `scan` lists the words. A word's role is that of its first character, or
# `DIGIT` if it holds any.
HASH, ROLE, CHARACTERS, START, END = range(5)

Places = NDArray[np.int32]

_SEEN = 1 << 14  # slots in which to spot a message's repeated tokens


@inner
def character(text: bytes, at: int) -> tuple[int, int, int]:
    """The character that starts here, as it is read; its role; and where the next one starts."""
    if text[at] < 0x80:
        return int(text[at]), int(TABLE[text[at], 0]), at + 1
    code, end = code_at(text, at)
    if code >= TABLE_END:
        return code, IDEOGRAPH, end
    return int(TABLE[code, 1]) or code, int(TABLE[code, 0]), end


@inner
def _word(
    text: bytes, start: int, limit: int
) -> tuple[int, int, int, np.uint64, np.uint64, np.uint64]:
    """The word at `start`: its end, length, role and hash, and its stem's and shape's hashes, or 0.

    Combining marks stay with the character before them. A space has a length of 0.
    """
    code, first, end = character(text, start)
    word, stem, length = fold(seed(WORD), code), np.uint64(0), int(SPACE < first < HIDDEN)
    spelled, digits = first <= DIGIT or first == MARK, int(first == DIGIT)
    while length and end < limit:
        code, role, after = character(text, end)
        if role != MARK and not (spelled and LETTER <= role <= DIGIT):
            if role != HIDDEN:
                break
            end = after
            continue
        word, end, length = fold(word, code), after, length + 1
        digits |= int(role == DIGIT) << min(length - 1, 62)
        stem = word if length == STEM_LENGTH else stem
    stem = fold(seed(STEM), stem) if stem else stem
    shape = fold(fold(seed(SHAPE), digits), length) if digits else np.uint64(0)
    return end, length, DIGIT if digits else first, word, stem, shape


@inner
def place_of(token: np.uint64, tokens: Hashes, first: int, n: int, seen: Places) -> int:
    """A token's place in `tokens[first:n]`. If it has none, it is written to `tokens[n]`.

    `seen` is a hash table of places in `tokens`, where any place before `first` is free.
    """
    mask = len(seen) - 1
    slot = int(np.int64(token >> np.uint64(8))) & mask
    while seen[slot] >= first:
        if tokens[seen[slot]] == token:
            return int(np.int64(seen[slot]))
        slot = (slot + 1) & mask
    seen[slot], tokens[n] = n, token or np.uint64(1)  # to a table, 0 is no token
    return n


@lean
def scan(
    text: bytes,
    start: int,
    limit: int,
    tokens: Hashes,
    first: int,
    seen: Places,
    words: Ints,
    spans: Ints,
) -> tuple[int, int]:
    """Write a message's distinct tokens from `tokens[first]` on, and list its `words`.

    Returns where the tokens end, and the number of words. If `spans` has rows, it gets each token's
    kind, start and end. The first pair's start is ~start.
    """

    def put(n: int, token: np.uint64, kind: int, start: int, end: int) -> int:
        if place_of(token, tokens, first, n, seen) < n:
            return n
        if len(spans):
            spans[n, 0], spans[n, 1], spans[n, 2] = kind, start, end
        return n + 1

    n, i, characters = first, 0, 0
    last, last_start, last_end = seed(EDGE), ~start, 0
    while start < limit and i < MAX_WORDS:
        end, length, role, word, stem, shape = _word(text, start, limit)
        if length == 1 or (length and word != last):  # a word said twice in a row is said once
            n = put(n, word, WORD, start, end)
            if stem:
                n = put(n, stem, STEM, start, end)
            if shape:
                n = put(n, shape, SHAPE, start, end)
            n = put(n, pair(last, word), PAIR, last_start, end)
            words[i, HASH], words[i, ROLE], words[i, CHARACTERS] = np.int64(word), role, length
            words[i, START], words[i, END] = start, end
            i, characters = i + 1, characters + length + 1
            last, last_start, last_end = word, start, end
        start = end + (end < limit and text[end] == 32)
    if i:
        n = put(n, pair(last, seed(EDGE)), EDGE, last_start, last_end)
    half_octaves = 0
    while 1 << half_octaves <= characters * characters:
        half_octaves += 1
    return put(n, fold(seed(LENGTH), half_octaves), LENGTH, 0, half_octaves), i


@inner
def pair(first: np.uint64, second: np.uint64) -> np.uint64:
    return fold(fold(seed(PAIR), first), second)


@inlined
def most_tokens(n_bytes: int) -> int:
    return min(3 * n_bytes + 2, MAX_TOKENS)


@inlined
def scratch(n_bytes: int) -> tuple[Places, Ints]:
    """The `seen` and `words` that `scan` needs for texts of up to this length."""
    slots = 64
    while slots < min(4 * n_bytes + 3, _SEEN):
        slots *= 2
    return np.full(slots, -1, np.int32), np.empty((min(n_bytes, MAX_WORDS), END + 1), np.int64)


def words(text: bytes) -> tuple[Hashes, Ints]:
    """Every word, repeats too: its token, and its start and end."""
    return words_between(text, 0, len(text))


@kernel
def words_between(text: bytes, start: int, limit: int) -> tuple[Hashes, Ints]:
    n, most = 0, min(limit - start, MAX_WORDS)
    tokens, spans = np.empty(most, np.uint64), np.empty((most, 2), np.int64)
    while start < limit and n < most:
        end, length, _, tokens[n], _, _ = _word(text, start, limit)
        spans[n, 0], spans[n, 1] = start, end
        n, start = n + (length > 0), end
    return tokens[:n], spans[:n]


def names(text: bytes) -> list[str]:
    """A printable name for each of the tokens that `scan` finds."""
    return [name(text, *span) for span in _spans(text).tolist()]


@kernel
def _spans(text: bytes) -> Ints:
    tokens, spans = np.empty(MAX_TOKENS, np.uint64), np.empty((MAX_TOKENS, 3), np.int64)
    seen, words = scratch(len(text))
    return spans[: scan(text, 0, len(text), tokens, 0, seen, words, spans)[0]]


def name(text: bytes, kind: int, start: int, end: int) -> str:
    if kind == LENGTH:
        return f"(about {int(2 ** (end / 2 - 0.25))} characters)"
    part = shown(text, max(start, ~start), end)[:80]
    if kind == SHAPE:
        return f"(shape {''.join('0' if c.isnumeric() else 'a' for c in part)})"
    if kind == STEM:
        return f"{part[:STEM_LENGTH]}…"
    return f"(start) {part}" if start < 0 else f"{part} (end)" if kind == EDGE else part
