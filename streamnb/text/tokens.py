"""A message's tokens, as 64-bit hashes.

A word is a run of letters and digits, or a single ideograph, symbol or punctuation mark. The
tokens, each counted once in a message, are:

- the words, and the first four characters of each (`clai` joins `claim` and `claims`);
- the pairs of neighbouring words, where the message's start and end count as words;
- the shape of each word that holds digits (`150p` gives `000a`);
- the message's rough length.

Stored models and journals hold these hashes: any change to them needs a new `VERSION`.
"""

import numpy as np
from numpy.typing import NDArray

from streamnb.core.kernel import Hashes, Ints, inlined, kernel
from streamnb.text.characters import DIGIT, LETTER, MARK, ROLES, SINGLE, SPACE, encoded

VERSION = "tokens-1"

# Reading stops after this many words, which bounds a lesson's size. Counting words, and not
# characters, means that padding with spaces hides nothing.
MAX_WORDS = 1000
MAX_TOKENS = 4 * MAX_WORDS + 2
STEM_LENGTH = 4

Characters = NDArray[np.uint32]

WORD, STEM, PAIR, SHAPE, LENGTH, EDGE = range(6)  # the kinds of token; each seeds its own hashes


@inlined
def _role(character: int) -> int:
    return int(ROLES[character]) if character < len(ROLES) else SINGLE


@inlined
def _fold(state: np.uint64, value: int | np.uint64) -> np.uint64:
    """One step of the hash: x = (state xor value) × an odd constant, then x xor (x >> 32)."""
    x = (state ^ np.uint64(value)) * np.uint64(0xBF58476D1CE4E5B9)
    return x ^ (x >> np.uint64(32))


@inlined
def _seed(kind: int) -> np.uint64:
    return _fold(np.uint64(0x9E3779B97F4A7C15), kind)


@kernel
def _word(text: Characters, start: int) -> tuple[int, np.uint64, np.uint64, np.uint64]:
    """The end of the word at `start`, its hash, and its stem's and shape's (0 if it has none).

    Combining marks stay with the character before them.
    """
    word, stem, shape, has_digit = _seed(WORD), np.uint64(0), _seed(SHAPE), False
    spelled = _role(text[start]) != SINGLE
    end = start
    while end < len(text):
        role = _role(text[end])
        if end > start and role != MARK and not (spelled and LETTER <= role <= DIGIT):
            break
        word, shape = _fold(word, text[end]), _fold(shape, np.uint64(role == DIGIT))
        has_digit |= role == DIGIT
        end += 1
        if end - start == STEM_LENGTH:
            stem = _fold(_seed(STEM), word)
    return end, word, stem, shape if has_digit else np.uint64(0)


@kernel
def _scan(text: Characters, tokens: Hashes, spans: Ints) -> int:
    """Write the distinct tokens in order of first appearance, and return how many there are.

    If `spans` has rows, it gets each token's kind, start and end.
    """
    mask = 63
    while mask < min(4 * len(text), 3 * MAX_TOKENS):
        mask = 2 * mask + 1
    seen = np.zeros(mask + 1, np.uint64)

    def put(n: int, token: np.uint64, kind: int, start: int, end: int) -> int:
        slot = np.int64(token & np.uint64(mask))
        while seen[slot] != token and seen[slot] != 0:
            slot = (slot + 1) & mask
        if seen[slot] == token:  # a repeat, or the token 0, which stands for none
            return n
        seen[slot] = tokens[n] = token
        if len(spans):
            spans[n, 0], spans[n, 1], spans[n, 2] = kind, start, end
        return n + 1

    n = words = length = start = 0
    last, last_start, last_end = _seed(EDGE), -1, 0
    while start < len(text) and words < MAX_WORDS:
        if _role(text[start]) == SPACE:
            start += 1
            continue
        end, word, stem, shape = _word(text, start)
        if word != last or end - start == 1:  # a word said twice in a row is said once; `!!` stays
            n = put(n, word, WORD, start, end)
            n = put(n, stem, STEM, start, start + STEM_LENGTH)
            n = put(n, shape, SHAPE, start, end)
            n = put(n, _fold(_fold(_seed(PAIR), last), word), PAIR, last_start, end)
            words, length = words + 1, length + end - start + 1
            last, last_start, last_end = word, start, end
        start = end
    if words:
        n = put(n, _fold(_fold(_seed(PAIR), last), _seed(EDGE)), EDGE, last_start, last_end)
    half_octaves = 0
    while 1 << half_octaves <= length * length:
        half_octaves += 1
    return put(n, _fold(_seed(LENGTH), half_octaves), LENGTH, 0, half_octaves)


@inlined
def _most_tokens(characters: int) -> int:
    return min(3 * characters + 2, MAX_TOKENS)


@kernel
def _characters(data: bytes) -> Characters:
    return np.frombuffer(data, np.uint32)[1:]


@kernel
def tokenise(data: bytes) -> Hashes:
    """The tokens of `encoded` text."""
    text = _characters(data)
    tokens = np.empty(_most_tokens(len(text)), np.uint64)
    return tokens[: _scan(text, tokens, np.empty((0, 3), np.int64))]


@kernel
def _tokenise_many(data: bytes, lengths: Ints) -> tuple[Hashes, Ints]:
    text, no_spans = _characters(data), np.empty((0, 3), np.int64)
    room = 0
    for length in lengths:
        room += _most_tokens(length)
    tokens, bounds = np.empty(room, np.uint64), np.zeros(len(lengths) + 1, np.int64)
    start = 0
    for i, length in enumerate(lengths):
        found = _scan(text[start : start + length], tokens[bounds[i] :], no_spans)
        bounds[i + 1] = bounds[i] + found
        start += length
    return tokens, bounds


def hashes(text: str) -> Hashes:
    """The tokens of `plain` text."""
    return tokenise(encoded(text))


def hashes_of_many(texts: list[str]) -> tuple[Hashes, Ints]:
    """The tokens of `plain` texts, end to end: text i has `tokens[bounds[i]:bounds[i + 1]]`."""
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    return _tokenise_many(encoded("".join(texts)), lengths)


def names(text: str) -> list[str]:
    """A printable name for each of `hashes(text)`."""
    tokens, spans = np.empty(MAX_TOKENS, np.uint64), np.empty((MAX_TOKENS, 3), np.int64)
    n = _scan(_characters(encoded(text)), tokens, spans)
    return [_name(text, *span) for span in spans[:n].tolist()]


def _name(text: str, kind: int, start: int, end: int) -> str:
    if kind == LENGTH:
        return f"(about {int(2 ** (end / 2 - 0.25))} characters)"
    part = text[max(start, 0) : end]
    if kind == SHAPE:
        return f"(shape {''.join('0' if c.isnumeric() else 'a' for c in part)})"
    part = " ".join("".join(c if c.isprintable() else " " for c in part).split())
    if start < 0:
        return f"(start) {part}"
    return part + {STEM: "…", EDGE: " (end)"}.get(kind, "")
