"""What the spam filter reads in a text besides its tokens: its patterns and its fingerprint.

A pattern is a number or a symbol with the kinds of its two neighbours, so `win £500!` has `a£0`,
`£0!` and more. The fingerprint is one token that all copies of a message share.

Stored models and journals hold these hashes: any change to them needs a new `tokens.VERSION`.
"""

from typing import NamedTuple

import numpy as np

from streamnb.features import tokens
from streamnb.features.characters import DIGIT, LETTER, SPACE, SYMBOL
from streamnb.features.hashing import fold, seed
from streamnb.features.spacing import LEAST_RUN, continues_run
from streamnb.features.tokens import (
    CHARACTERS,
    COPY,
    END,
    HASH,
    MAX_WORDS,
    PATTERN,
    ROLE,
    START,
    Places,
)
from streamnb.utils.kernel import Hashes, Ints, Mask, inlined, inner, kernel, lean

MAX_TOKENS = tokens.MAX_TOKENS + MAX_WORDS

_SLASH, _EQUALS = b"/="


class Message(NamedTuple):
    """A message as the filter reads it."""

    tokens: Hashes  # the first `size` are those of any text model, and the rest are patterns
    size: int
    copy: np.uint64  # the fingerprint, or 0 if it is not known
    facts: Hashes  # the tenant and then each fact, with 0 for a missing one; or none at all


Packed = tuple[bytes, int, int, bytes]
"""A `Message` as a lesson holds it: the tokens, how many are patterns, `copy` signed, the facts."""


Columns = tuple[Hashes, Ints, Ints, Hashes, Mask, Hashes]
"""`Messages` as a plain tuple, which passes to and from a kernel far faster."""


class Messages(NamedTuple):
    """Messages by column: number i has `tokens[bounds[i]:bounds[i + 1]]`."""

    tokens: Hashes
    bounds: Ints
    sizes: Ints
    copies: Hashes
    spaced: Mask  # whether it has letters that are spaced apart
    facts: Hashes

    def packed(self, i: int) -> Packed:
        hashes, bounds, sizes, copies, _, facts = self
        own = hashes[bounds.item(i) : bounds.item(i + 1)]
        copy = (copies.item(i) ^ 2**63) - 2**63
        return own.tobytes(), len(own) - sizes.item(i), copy, facts[i].tobytes()


@inlined
def message_at(batch: Messages, i: int) -> Message:
    own = batch.tokens[batch.bounds[i] : batch.bounds[i + 1]]
    return Message(own, batch.sizes[i], batch.copies[i], batch.facts[i])


@kernel
def unpacked(packed: Packed) -> Message:
    features, patterns, copy, facts = packed
    own = np.frombuffer(features, np.uint64).copy()
    return Message(
        own, len(own) - patterns, np.uint64(copy), np.frombuffer(facts, np.uint64).copy()
    )


@inner
def kind_of(words: Ints, i: int) -> int:
    """Each symbol is a kind of its own. So are all numbers, all other words, and the two ends."""
    if not 0 <= i < len(words):
        return SPACE
    role = int(words[i, ROLE])
    return int(words[i, HASH]) if role == SYMBOL else DIGIT if role == DIGIT else LETTER


@inner
def pattern_of(words: Ints, i: int) -> np.uint64:
    before, kind, after = kind_of(words, i - 1), kind_of(words, i), kind_of(words, i + 1)
    return fold(fold(fold(seed(PATTERN), before), kind), after)


@inlined
def has_pattern(role: int) -> bool:
    return role in (DIGIT, SYMBOL)


@inner
def _opens_part_of_link(text: bytes, words: Ints, i: int) -> bool:
    """Whether this symbol is a lone `/` or a `=`, and the next word follows it at once."""
    symbol, is_joined = text[words[i, START]], 0 < i < len(words) - 1
    if not is_joined or words[i, END] != words[i + 1, START]:
        return False
    return bool(symbol == _EQUALS or (symbol == _SLASH and text[words[i - 1, START]] != _SLASH))


@lean
def _read(
    text: bytes, start: int, limit: int, out: Hashes, first: int, seen: Places, words: Ints
) -> tuple[int, int, np.uint64, bool]:
    """`scan`, and then the patterns. Returns their end, `size`, `copy` and `spaced`.

    Copies may differ in their numbers, and in the paths and queries of their links.
    """
    n, n_words = tokens.scan(text, start, limit, out, first, seen, words, words[:0])
    size, copy, words = n - first, seed(COPY), words[:n_words]
    varies, spaced, run, run_end = False, False, 0, 0
    for i in range(n_words):
        role = words[i, ROLE]
        copy = fold(copy, DIGIT if varies or role == DIGIT else words[i, HASH])
        varies = False
        if has_pattern(role):
            n += tokens.place_of(pattern_of(words, i), out, first, n, seen) == n
            varies = role == SYMBOL and _opens_part_of_link(text, words, i)
        elif role == LETTER and words[i, CHARACTERS] == 1:
            run = run + 1 if continues_run(text, run_end, words[i, START]) else 1
            spaced, run_end = spaced or run == LEAST_RUN, words[i, END]
    if n_words == MAX_WORDS:  # so that a long good message cannot vouch for what is added to it
        copy = fold(copy, (limit - words[-1, END]) // 8)
    return n, size, copy, spaced


@inlined
def room_for(n_bytes: int) -> int:
    return tokens.most_tokens(n_bytes) + min(n_bytes, MAX_WORDS)


@inlined
def read(text: bytes) -> tuple[Message, bool]:
    """A `plain` text as a message with no facts, and whether it has letters spaced apart."""
    out, (seen, words) = np.empty(room_for(len(text)), np.uint64), tokens.scratch(len(text))
    n, size, copy, spaced = _read(text, 0, len(text), out, 0, seen, words)
    return Message(out[:n], size, copy, out[:0]), spaced


def read_packed(text: bytes, facts: bytes) -> tuple[Packed, bool]:
    own, patterns, copy, spaced = _read_flat(text)
    return (own.tobytes(), patterns, copy, facts), spaced


@kernel
def _read_flat(text: bytes) -> tuple[Hashes, int, int, bool]:
    message, spaced = read(text)
    return message.tokens, len(message.tokens) - message.size, int(np.int64(message.copy)), spaced


def read_many(texts: bytes, lengths: Ints, facts: Hashes) -> Messages:
    """`read`, for texts that lie end to end. `facts` has a row for each."""
    return Messages(*_read_many(texts, lengths), facts)


@kernel
def _read_many(texts: bytes, lengths: Ints) -> tuple[Hashes, Ints, Ints, Hashes, Mask]:
    room = longest = start = 0
    for length in lengths:
        room, longest = room + room_for(length), max(longest, length)
    n, (seen, words) = len(lengths), tokens.scratch(longest)
    out, bounds = np.empty(room, np.uint64), np.zeros(n + 1, np.int64)
    sizes, copies, spaced = np.empty(n, np.int64), np.empty(n, np.uint64), np.empty(n, np.bool_)
    for i, length in enumerate(lengths):
        found = _read(texts, start, start + length, out, bounds[i], seen, words)
        bounds[i + 1], sizes[i], copies[i], spaced[i] = found
        start += length
    return out, bounds, sizes, copies, spaced
