"""A text as a bag of term frequencies: its words and their pairs, less the stop words."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from streamnb.errors import InputError
from streamnb.features import tokens
from streamnb.features.bags import BagReader, batch_of, texts_of
from streamnb.features.batch import Batch
from streamnb.features.characters import plain, shown
from streamnb.features.facts import NO_FACTS
from streamnb.features.folding import plain_many
from streamnb.utils.kernel import Hashes, Ints, kernel
from streamnb.wording import brief


class TermReader(BagReader):
    """A bag has a length of 1, so that each document has an equal say in its centroid."""

    settings: str

    def __init__(self, stop_words: str | Iterable[str] | None) -> None:
        try:
            listed = stop_words.split() if isinstance(stop_words, str) else stop_words or ()
            self.settings = " ".join(sorted(listed))
        except TypeError:
            raise InputError(f"stop_words must be words, got {brief(stop_words)}") from None
        stopped = (tokens.words(plain(word))[0] for word in self.settings.split())
        self._stopped = np.array(sorted(word[0] for word in stopped if len(word) == 1), np.uint64)

    def one(self, x: Any) -> Hashes:
        return _bags(text := plain(x), np.array([len(text)]), self._stopped)[0]

    def many(self, data: Any) -> Batch:
        return batch_of(*_bags(*plain_many(NO_FACTS.split(data)[0]), self._stopped))

    def term_names(self, xs: Sequence[Any], batch: Batch, records: Ints, places: Ints) -> list[str]:
        (texts, bounds), chosen = texts_of(xs), batch.words[batch.bounds[records] + places]
        spans = _spans(texts, bounds, self._stopped, records, chosen)
        return [shown(texts, start, end) for start, end in spans.tolist()]


@kernel
def _terms(words: Hashes, stopped: Hashes) -> Hashes:
    """Each word and then each pair, with 0 for those that are or hold a stop word."""
    terms = np.zeros(max(2 * len(words) - 1, 0), np.uint64)
    for i, word in enumerate(words):
        at = np.searchsorted(stopped, word)
        if at == len(stopped) or stopped[at] != word:
            terms[i] = word
            if i and terms[i - 1]:
                terms[len(words) + i - 1] = tokens.pair(words[i - 1], word)
    return terms


@kernel
def _spans(texts: bytes, bounds: Ints, stopped: Hashes, records: Ints, chosen: Hashes) -> Ints:
    """Where each of the chosen terms first starts and ends in its record's text."""
    found, i = np.empty((len(chosen), 2), np.int64), 0
    while i < len(chosen):
        text = records[i]
        words, spans = tokens.words_between(texts, bounds[text, 0], bounds[text, 1])
        terms = _terms(words, stopped)
        while i < len(chosen) and records[i] == text:
            at = 0
            while at + 1 < len(terms) and terms[at] != chosen[i]:
                at += 1
            first, last = (at, at) if at < len(words) else (at - len(words), at - len(words) + 1)
            found[i, 0], found[i, 1], i = spans[first, 0], spans[last, 1], i + 1
    return found


@kernel
def _bags(texts: bytes, lengths: Ints, stopped: Hashes) -> tuple[Hashes, Ints]:
    room = longest = start = 0
    for length in lengths:
        room, longest = room + 4 * min(length, tokens.MAX_WORDS), max(longest, length)
    bags, bounds = np.empty(room, np.uint64), np.zeros(len(lengths) + 1, np.int64)
    seen, counts = tokens.scratch(longest)[0], np.empty(2 * tokens.MAX_WORDS)
    for i, length in enumerate(lengths):
        first = n = bounds[i]
        for term in _terms(tokens.words_between(texts, start, start + length)[0], stopped):
            if term:
                counts[n - first], place = 0.0, tokens.place_of(term, bags, first, n, seen)
                counts[place - first], n = counts[place - first] + 1, n + (place == n)
        squares = 0.0
        for count in counts[: n - first]:
            squares += count * count
        for j in range(n - first):
            bags[n + j] = np.float64(counts[j] / math.sqrt(squares)).view(np.uint64)
        bounds[i + 1], start = 2 * n - first, start + length
    return bags[: bounds[-1]], bounds
