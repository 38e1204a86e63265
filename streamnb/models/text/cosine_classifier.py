"""Topics by TF-IDF and the cosine to each class's centroid."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from streamnb.errors import InputError
from streamnb.features import tokens
from streamnb.features.characters import plain, shown
from streamnb.models.bag_model import BagModel
from streamnb.stats.bag_counts import FIRST, WEIGHT, BagCounts, bag_of, parts
from streamnb.utils import checks
from streamnb.utils.kernel import Floats, Hashes, Ints
from streamnb.utils.locking import locked
from streamnb.wording import brief

STOP_WORDS = "a an and are as at be by for in is it of on or that the this to was with 的 了 是 和"


class _Centroids(BagCounts):
    """Each class's sum m of term frequencies, and its length under today's IDF.

    With d = log(documents with the term) and D = log(documents), the squared length is
    Σ m²·(D − d)² = D²·Σm² − 2D·Σm²d + Σm²d². A lesson changes those sums only at its own terms.
    """

    def count(self, bag: bytes, column: int, w: float, sign: int) -> None:
        self._moments -= _moments(self.rows_of(bag))
        moments = self._moments
        super().count(bag, column, w, sign)
        if self._moments is moments:  # else an eviction has worked them out afresh
            self._moments += _moments(self.rows_of(bag))

    def _derive(self, rows: Floats) -> None:
        super()._derive(rows)
        self._moments = _moments(rows)

    def lengths(self, documents: float) -> Floats:
        """A centroid whose terms are all in every document has no direction: it is infinite."""
        big_d = math.log(documents)
        squares = np.array([big_d**2, -2 * big_d, 1]) @ self._moments
        noise = 1e-12 * (1 + big_d**2) * abs(self._moments[0])
        return np.sqrt(np.where(squares > noise, squares, np.inf))


def _moments(rows: Floats) -> Floats:
    known = rows[rows[:, WEIGHT] > 0]
    moments: Floats = np.log(known[:, WEIGHT]) ** [[0], [1], [2]] @ known[:, FIRST:] ** 2
    return moments


class CosineClassifier(BagModel):
    """Gives a text the class whose centroid is nearest, by the cosine of their TF-IDF weights.

    The terms are the spam filter's words and pairs of words. Term frequency is count/length, and
    IDF is log₂(documents/documents with the term), as it stands at the time of the question.

    Parameters
    ----------
    stop_words
        Words to ignore, as a list or with spaces between them. The default is a few of English
        and Chinese.
    sharpness
        The probabilities are the softmax of this times the cosines.
    max_tokens, half_life
        As for `TextClassifier`.

    Examples
    --------
    >>> model = CosineClassifier()
    >>> model.learn_one("Late goal wins the cup final", "sport")
    >>> model.learn_one("Shares fall as rates rise", "markets")
    >>> model.predict_one("Who scored the goal?")
    'sport'
    >>> model.weights("goal after goal after")
    {'goal': 0.5, 'after': 0.0}
    """

    kind = "cosine"
    reads = "text"
    features_version = tokens.VERSION
    _store_type = _Centroids
    _bags: _Centroids

    def __init__(
        self,
        stop_words: str | Iterable[str] | None = STOP_WORDS,
        sharpness: float = 50.0,
        max_tokens: int = 1_000_000,
        half_life: float | None = None,
    ) -> None:
        super().__init__(max_tokens, half_life)
        try:
            listed = stop_words.split() if isinstance(stop_words, str) else stop_words or ()
            self.stop_words = " ".join(sorted(listed))
        except TypeError:
            raise InputError(f"stop_words must be words, got {brief(stop_words)}") from None
        self.sharpness = checks.number("sharpness", sharpness, 1e-3, 1e6)
        stopped = (tokens.words(plain(word))[0].tolist() for word in self.stop_words.split())
        self._stopped = frozenset(word[0] for word in stopped if len(word) == 1)

    @locked
    def weights(self, text: Any) -> dict[str, float]:
        """Each word's TF-IDF. A stop word's is 0, and so is that of a word never learned."""
        text = plain(text)
        words, spans = tokens.words(text)
        hashes, tf = self._vector(text)[:2]
        idf = self._idf(self._bags.rows_of(bag_of(hashes, tf)))
        weight = dict(zip(hashes.tolist(), (tf * idf / math.log(2)).tolist(), strict=True))
        return {
            shown(text, start, end): weight.get(word, 0.0)
            for word, (start, end) in zip(words.tolist(), spans.tolist(), strict=True)
        }

    @locked
    def cosines(self, text: Any) -> dict[Any, float]:
        """The text's cosine to each class's centroid."""
        features = self._features(text)
        if not self._classes:
            return {}
        return dict(zip(self._classes, self._products(features).sum(axis=0).tolist(), strict=True))

    def _vector(self, text: bytes) -> tuple[Hashes, Floats, Ints]:
        """The distinct terms, their frequencies, and where each first stands."""
        words, spans = tokens.words(text)
        kept = np.array([word not in self._stopped for word in words.tolist()], bool)
        kept = np.concatenate([kept, kept[:-1] & kept[1:]])
        terms = np.concatenate([words, tokens.pairs(words)])[kept]
        spans = np.concatenate([spans, np.column_stack([spans[:-1, 0], spans[1:, 1]])])[kept]
        hashes, firsts, counts = np.unique(terms, return_index=True, return_counts=True)
        return hashes, counts / max(len(words), 1), spans[firsts]

    def _features(self, x: Any) -> bytes:
        """Of length 1, so that each document has an equal say in its centroid."""
        hashes, tf, _ = self._vector(plain(x))
        return bag_of(hashes, tf / math.sqrt(tf @ tf or 1))

    def _names(self, x: Any) -> list[str]:
        text = plain(x)
        return [shown(text, start, end) for start, end in self._vector(text)[2].tolist()]

    def _idf(self, rows: Floats) -> Floats:
        documents, holding = self._weights.sum() or 1.0, rows[:, WEIGHT]
        idf: Floats = np.log(documents / np.where(holding > 0, holding, documents))
        return np.where(idf > 1e-12, idf, 0.0)

    def _products(self, features: bytes) -> Floats:
        """Each term's part of each class's cosine."""
        rows = self._bags.rows_of(features)
        idf = self._idf(rows)
        query = parts(features)[1] * idf
        query /= math.sqrt(query @ query or 1)
        lengths = self._bags.lengths(self._weights.sum() or 1.0)
        products: Floats = (query * idf)[:, None] * rows[:, FIRST:] / lengths
        return products

    def _log_likelihoods(self, features: bytes) -> Floats:
        cosines: Floats = self._products(features).sum(axis=0)
        return self.sharpness * cosines

    def _terms(self, x: Any) -> Iterator[tuple[str, Floats]]:
        return zip(self._names(x), self.sharpness * self._products(self._features(x)), strict=True)

    def _prior(self) -> Floats:
        return self._tie_breaker()
