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

from streamnb.core.hashing import fold, seed
from streamnb.core.kernel import Hashes, Ints, inlined, kernel, lean
from streamnb.text.characters import (
    DIGIT,
    LETTER,
    MARK,
    SINGLE,
    SPACE,
    TABLE,
    TABLE_END,
    UNSEEN,
    shown,
)

VERSION = "tokens-1"

# Reading stops after this many words, which bounds a lesson's size. Counting words, and not
# characters, means that padding with spaces hides nothing.
MAX_WORDS = 1000
MAX_TOKENS = 4 * MAX_WORDS + 2
STEM_LENGTH = 4

WORD, STEM, PAIR, SHAPE, LENGTH, EDGE = range(6)  # the kinds of token; each seeds its own hashes

Places = NDArray[np.int32]

_SEEN = 1 << 14  # slots in which to spot a message's repeated tokens


@inlined
def _character(text: bytes, at: int) -> tuple[int, int, int]:
    """The character that starts here, as it is read; its role; and where the next one starts."""
    code, size = int(text[at]), 1
    if code < 0x80:
        return code, int(TABLE[code, 0]), at + 1
    size = 2 if code < 0xE0 else 3 if code < 0xF0 else 4
    code &= 0x7F >> size
    for i in range(at + 1, at + size):
        code = code << 6 | text[i] & 0x3F
    if code >= TABLE_END:
        return code, SINGLE, at + size
    return int(TABLE[code, 1]) or code, int(TABLE[code, 0]), at + size


@inlined
def _word(text: bytes, start: int, limit: int) -> tuple[int, int, np.uint64, np.uint64, np.uint64]:
    """The word at `start`: its end, its length, its hash, and its stem's and shape's, or 0.

    Combining marks stay with the character before them. A space has a length of 0.
    """
    code, role, end = _character(text, start)
    word, stem, length = fold(seed(WORD), code), np.uint64(0), int(SPACE < role < UNSEEN)
    spelled, digits = role != SINGLE, int(role == DIGIT)
    while length and end < limit:
        code, role, after = _character(text, end)
        if role != MARK and not (spelled and LETTER <= role <= DIGIT):
            if role != UNSEEN:
                break
            end = after
            continue
        word, end, length = fold(word, code), after, length + 1
        digits |= int(role == DIGIT) << min(length - 1, 62)
        stem = word if length == STEM_LENGTH else stem
    stem = fold(seed(STEM), stem) if stem else stem
    shape = fold(fold(seed(SHAPE), digits), length) if digits else np.uint64(0)
    return end, length, word, stem, shape


@lean
def _scan(
    text: bytes,
    start: int,
    limit: int,
    tokens: Hashes,
    first: int,
    seen: Places,
    spans: Ints | None,
) -> int:
    """Write a message's distinct tokens from `tokens[first]` on, and return where they end.

    `seen` is a hash table of places in `tokens`, where any place before `first` is free. If `spans`
    is given, it gets each token's kind, start and end.
    """
    mask = len(seen) - 1

    def put(n: int, token: np.uint64, kind: int, start: int, end: int) -> int:
        slot = int(np.int64(token >> np.uint64(8))) & mask
        while seen[slot] >= first:
            if tokens[seen[slot]] == token:
                return n
            slot = (slot + 1) & mask
        seen[slot], tokens[n] = n, token or np.uint64(1)  # to a table, 0 is no token
        if spans is not None:
            spans[n, 0], spans[n, 1], spans[n, 2] = kind, start, end
        return n + 1

    n, words, characters = first, 0, 0
    last, last_start, last_end = seed(EDGE), -1, 0
    while start < limit and words < MAX_WORDS:
        end, length, word, stem, shape = _word(text, start, limit)
        if length == 1 or (length and word != last):  # a word said twice in a row is said once
            n = put(n, word, WORD, start, end)
            if stem:
                n = put(n, stem, STEM, start, end)
            if shape:
                n = put(n, shape, SHAPE, start, end)
            n = put(n, _pair(last, word), PAIR, last_start, end)
            words, characters = words + 1, characters + length + 1
            last, last_start, last_end = word, start, end
        start = end + (end < limit and text[end] == 32)
    if words:
        n = put(n, _pair(last, seed(EDGE)), EDGE, last_start, last_end)
    half_octaves = 0
    while 1 << half_octaves <= characters * characters:
        half_octaves += 1
    return put(n, fold(seed(LENGTH), half_octaves), LENGTH, 0, half_octaves)


@inlined
def _pair(first: np.uint64, second: np.uint64) -> np.uint64:
    return fold(fold(seed(PAIR), first), second)


@inlined
def _most_tokens(n_bytes: int) -> int:
    return min(3 * n_bytes + 2, MAX_TOKENS)


@inlined
def _nothing_seen(n_bytes: int) -> Places:
    slots = 64
    while slots < min(4 * n_bytes, _SEEN):
        slots *= 2
    return np.full(slots, -1, np.int32)


@kernel
def hashes(text: bytes) -> Hashes:
    tokens = np.empty(_most_tokens(len(text)), np.uint64)
    return tokens[: _scan(text, 0, len(text), tokens, 0, _nothing_seen(len(text)), None)]


@kernel
def hashes_of_many(texts: bytes, lengths: Ints) -> tuple[Hashes, Ints]:
    """The tokens of texts that lie end to end: text i has `tokens[bounds[i]:bounds[i + 1]]`."""
    room = longest = 0
    for length in lengths:
        room, longest = room + _most_tokens(length), max(longest, length)
    tokens, bounds = np.empty(room, np.uint64), np.zeros(len(lengths) + 1, np.int64)
    seen, start = _nothing_seen(longest), 0
    for i, length in enumerate(lengths):
        bounds[i + 1] = _scan(texts, start, start + length, tokens, bounds[i], seen, None)
        start += length
    return tokens, bounds


@kernel
def words(text: bytes) -> tuple[Hashes, Ints]:
    """Every word, repeats too: its token, and its start and end."""
    tokens, spans = np.empty(MAX_WORDS, np.uint64), np.empty((MAX_WORDS, 2), np.int64)
    n = start = 0
    while start < len(text) and n < MAX_WORDS:
        end, length, tokens[n], _, _ = _word(text, start, len(text))
        spans[n, 0], spans[n, 1] = start, end
        n, start = n + (length > 0), end
    return tokens[:n], spans[:n]


@kernel
def pairs(words: Hashes) -> Hashes:
    """The token of each two neighbouring words."""
    tokens = np.empty(max(len(words) - 1, 0), np.uint64)
    for i in range(len(tokens)):
        tokens[i] = _pair(words[i], words[i + 1])
    return tokens


def names(text: bytes) -> list[str]:
    """A printable name for each of `hashes(text)`."""
    tokens, spans = np.empty(MAX_TOKENS, np.uint64), np.empty((MAX_TOKENS, 3), np.int64)
    n = _scan(text, 0, len(text), tokens, 0, np.full(_SEEN, -1, np.int32), spans)
    return [_name(text, *span) for span in spans[:n].tolist()]


def _name(text: bytes, kind: int, start: int, end: int) -> str:
    if kind == LENGTH:
        return f"(about {int(2 ** (end / 2 - 0.25))} characters)"
    part = shown(text, max(start, 0), end)[:80]
    if kind == SHAPE:
        return f"(shape {''.join('0' if c.isnumeric() else 'a' for c in part)})"
    if kind == STEM:
        return f"{part[:STEM_LENGTH]}…"
    return f"(start) {part}" if start < 0 else f"{part} (end)" if kind == EDGE else part
