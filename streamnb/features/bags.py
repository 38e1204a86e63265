"""Records as bags: the tokens' 64-bit hashes, and then a float amount for each.

A lesson keeps its bag as bytes.
"""

import abc
import math
import re
import struct
from array import array
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np

from streamnb.errors import InputError
from streamnb.features import token_names, tokens
from streamnb.features.batch import WHOLE, Batch
from streamnb.features.characters import plain
from streamnb.features.facts import NO_FACTS
from streamnb.features.folding import plain_many
from streamnb.features.hashing import fold, seed
from streamnb.utils import checks, frames
from streamnb.utils.checks import LARGEST
from streamnb.utils.kernel import Floats, Hashes, Ints, inlined, kernel, lean
from streamnb.utils.vectors import Strings, bounds_of
from streamnb.wording import brief

COUNTS_VERSION = f"names-1 {tokens.VERSION}"

_NAME = 99  # the kind of token, apart from those of `tokens`
_UNFIT = re.compile("[\0\ud800-\udfff]")  # the separator of names, and what UTF-8 cannot hold
_NOT_PLAIN = TypeError, AttributeError, ValueError, OverflowError, struct.error


class BagReader(abc.ABC):
    settings: object = None

    @abc.abstractmethod
    def one(self, x: Any) -> Hashes: ...

    @abc.abstractmethod
    def many(self, data: Any) -> Batch: ...

    @abc.abstractmethod
    def term_names(
        self, xs: Sequence[Any], batch: Batch, records: Ints, places: Ints
    ) -> list[str]: ...

    def features(self, x: Any) -> bytes:
        return self.one(x).tobytes()

    def kept(self, features: list[Any]) -> Batch | None:
        if {*map(type, features)} - {bytes}:
            return None
        data, bounds = bytearray().join(features), bounds_of(features)
        if (bounds % 16).any():
            return None
        batch = Batch(np.frombuffer(data, np.uint64), bounds // 8, features.__getitem__)
        return batch if _are_sound(batch.words, batch.bounds) else None

    def is_sound(self, features: Any) -> bool:
        whole = isinstance(features, bytes) and len(features) % 16 == 0
        return whole and _are_sound(words_of(features), WHOLE)

    def tokens_named(self, names: Iterable[Any]) -> Hashes:
        """The tokens that a record with these fields would have, if its fields are tokens."""
        return np.zeros(0, np.uint64)


class TextReader(BagReader):
    """The spam filter's tokens, less the last: a text's length says nothing of its topic."""

    def __init__(self, amount: float = 1.0) -> None:
        self._amount = amount

    def one(self, x: Any) -> Hashes:
        return _bag_of_text(plain(x), self._amount)

    def many(self, data: Any) -> Batch:
        return batch_of(*_bags_of_texts(*plain_many(NO_FACTS.split(data)[0]), self._amount))

    def term_names(self, xs: Sequence[Any], batch: Batch, records: Ints, places: Ints) -> list[str]:
        return token_names.names(*texts_of(xs), np.column_stack([records, places]))


class CountReader(BagReader):
    """A record is a dict of amounts, as `BagOfWords` and `TFIDF` give, or else a text.

    With a `threshold`, an amount becomes 1 if it is above that, and otherwise 0. Only then may it
    be negative.
    """

    def __init__(self, threshold: float | None = None) -> None:
        self.settings = threshold
        self._threshold = math.nan if threshold is None else threshold
        self._least = 0.0 if threshold is None else -LARGEST
        self._texts = TextReader(float(threshold is None or threshold < 1))

    def one(self, x: Any) -> Hashes:
        if isinstance(x, str):
            return self._texts.one(x)
        try:  # most records are plain, and need no cleaning
            bag, amounts = np.empty(2 * len(x), np.uint64), _packer(len(x))(*x.values())
            if _fill(bag, WHOLE, "\0".join(x).encode(), amounts, self._threshold):
                return bag
        except _NOT_PLAIN:
            pass
        return self.one(_cleaned(x, self._least))

    def many(self, data: Any) -> Batch:
        if isinstance(data, Strings):
            return self._texts.many(data)
        if entries := frames.entries(data):
            columns, places, amounts, bounds = entries
            names = np.array(list(map(_plain_name, columns)), object)[places].tolist()
            if batch := self._filled(names, amounts.tobytes(), 2 * bounds):
                return batch
        xs = frames.items(data)
        if (kinds := {*map(type, xs)}) == {str}:
            return self._texts.many(xs)
        if all(issubclass(kind, dict) for kind in kinds):
            with suppress(*_NOT_PLAIN):
                given = array("d", list(chain.from_iterable([x.values() for x in xs])))
                names = list(chain.from_iterable(xs))
                if batch := self._filled(names, given.tobytes(), bounds_of(xs, 2)):
                    return batch
        bags = list(map(self.one, xs))
        return batch_of(np.concatenate(bags), bounds_of(bags))

    def term_names(self, xs: Sequence[Any], batch: Batch, records: Ints, places: Ints) -> list[str]:
        if isinstance(xs, Strings) or {*map(type, xs)} == {str}:
            return self._texts.term_names(xs, batch, records, places)
        sizes = (np.diff(batch.bounds) // 2).tolist()

        @lru_cache(1)
        def names_in(i: int) -> list[Any]:
            if isinstance(x := xs[i], str):
                return tokens.names(plain(x))
            return list(x if type(x) is dict and len(x) == sizes[i] else _cleaned(x, self._least))

        pairs = zip(records.tolist(), places.tolist(), strict=True)
        return [_plain_name(names_in(i)[place]).removeprefix("\1") for i, place in pairs]

    def tokens_named(self, names: Iterable[Any]) -> Hashes:
        bag = self.one(dict.fromkeys(names, 1))
        return bag[: len(bag) // 2]

    def _filled(self, names: list[str], amounts: bytes, bounds: Ints) -> Batch | None:
        words = np.empty(bounds[-1], np.uint64)
        plain = _fill(words, bounds, "\0".join(names).encode(), amounts, self._threshold)
        return batch_of(words, bounds) if plain else None


def batch_of(words: Hashes, bounds: Ints) -> Batch:
    return Batch(words, bounds, lambda i: words[bounds[i] : bounds[i + 1]].tobytes())


def texts_of(xs: Sequence[Any]) -> tuple[bytes, Ints]:
    """`plain` texts end to end, and a row with the start and the end of each."""
    texts, lengths = plain_many(NO_FACTS.split(xs)[0])
    return texts, np.column_stack([lengths.cumsum() - lengths, lengths.cumsum()])


def words_of(bag: bytes) -> Hashes:
    """A copy, since Numba would compile every kernel once more for an array that is read-only."""
    return np.frombuffer(bytearray(bag), np.uint64)


@lru_cache(1000)
def _packer(n: int) -> Callable[..., bytes]:
    return struct.Struct(f"{n}d").pack


def _cleaned(x: Any, least: float) -> dict[str, float]:
    """The record without its missing values, and with a plain name for each odd one."""
    if not hasattr(x, "items"):
        raise InputError(f"a record must be a dict of counts, or a text, got {brief(x)}")
    cleaned = {}
    for name, given in x.items():
        if (amount := checks.scalar(given, f"the count of {brief(name)}")) is not None:
            name = _plain_name(name)
            cleaned[name] = checks.number(f"the count of {brief(name)}", amount, least)
    return cleaned


def _plain_name(name: Any) -> str:
    if isinstance(name, str) and not _UNFIT.search(name):
        return name
    return "\1" + ascii(name.item() if isinstance(name, np.generic) else name)


@inlined
def opened(bag: Hashes) -> tuple[Hashes, Floats]:
    """A bag's tokens and amounts."""
    n = len(bag) // 2
    return bag[:n], bag[n:].view(np.float64)


@lean
def _are_sound(words: Hashes, bounds: Ints) -> bool:
    sound = True
    for i in range(len(bounds) - 1):
        hashes, amounts = opened(words[bounds[i] : bounds[i + 1]])
        for j in range(len(hashes)):
            sound &= hashes[j] != 0 and 0 <= amounts[j] <= LARGEST
    return sound


@kernel
def _fill(words: Hashes, bounds: Ints, names: bytes, given: bytes, threshold: float) -> bool:
    """Fill in bags, from names with zero bytes between them. False if anything is amiss.

    With a `threshold` of NaN, the amounts stay as they are.
    """
    numbers, at = np.frombuffer(given, np.float64), 0
    least = 0.0 if math.isnan(threshold) else -LARGEST
    if 2 * len(numbers) != len(words):
        return False
    for i in range(len(bounds) - 1):
        hashes, amounts = opened(words[bounds[i] : bounds[i + 1]])
        for j in range(len(hashes)):
            state, x = seed(_NAME), numbers[bounds[i] // 2 + j]
            while at < len(names) and names[at]:
                state, at = fold(state, names[at]), at + 1
            if not least <= x <= LARGEST:
                return False
            hashes[j], at = state or np.uint64(1), at + 1
            amounts[j] = x if math.isnan(threshold) else 1.0 * (x > threshold)
    return len(words) == 0 or at > len(names)


@inlined
def _close(words: Hashes, start: int, end: int, amount: float) -> int:
    """Make a bag, in place, of the tokens from `start` to `end`. Returns where the bag ends."""
    words[end : 2 * end - start] = np.float64(amount).view(np.uint64)
    return 2 * end - start


@kernel
def _bag_of_text(text: bytes, amount: float) -> Hashes:
    bag = np.empty(2 * tokens.most_tokens(len(text)), np.uint64)
    seen, words = tokens.scratch(len(text))
    end = tokens.scan(text, 0, len(text), bag, 0, seen, words, words[:0])[0] - 1
    return bag[: _close(bag, 0, end, amount)]


@kernel
def _bags_of_texts(texts: bytes, lengths: Ints, amount: float) -> tuple[Hashes, Ints]:
    room = longest = start = 0
    for length in lengths:
        room, longest = room + 2 * tokens.most_tokens(length), max(longest, length)
    bags, bounds = np.empty(room, np.uint64), np.zeros(len(lengths) + 1, np.int64)
    seen, words = tokens.scratch(longest)
    for i, length in enumerate(lengths):
        end = tokens.scan(texts, start, start + length, bags, bounds[i], seen, words, words[:0])[0]
        bounds[i + 1], start = _close(bags, bounds[i], end - 1, amount), start + length
        if bounds[i + 1] == bounds[i]:
            seen[:] = -1  # it points at the token that was left out, where the next bag starts
    return bags, bounds
