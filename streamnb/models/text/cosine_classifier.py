"""Topics by TF-IDF and the cosine to each class's centroid."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from streamnb.features import tokens
from streamnb.features.characters import plain, shown
from streamnb.features.terms import TermReader
from streamnb.models import loop, reasons
from streamnb.models.counting import Counting
from streamnb.models.vocabulary import Vocabulary
from streamnb.stats import bag_counts
from streamnb.stats import classes as cl
from streamnb.stats.bag_counts import FIRST, WEIGHT, BagCounts, Bags, Found
from streamnb.stats.sums import with_classes
from streamnb.stats.token_table import SUMS, Index
from streamnb.utils import checks
from streamnb.utils.kernel import Floats, Hashes, inlined, inner, kernel
from streamnb.utils.locking import locked

STOP_WORDS = "a an and are as at be by for in is it of on or that the this to was with 的 了 是 和"

_Arrays = tuple[Bags, Floats]


class _Centroids(BagCounts):
    """Each class's sum m of term frequencies, and its length under today's IDF.

    With d = log(documents with the term) and D = log(documents), the squared length is
    Σ m²·(D − d)² = D²·Σm² − 2D·Σm²d + Σm²d². A lesson changes those sums only at its own terms.
    """

    @property
    def arrays(self) -> _Arrays:
        return (self.table.arrays, self.totals), self._moments

    def add_class(self, n: int) -> None:
        self._moments: Floats = with_classes(self._moments, 1, n)
        super().add_class(n)

    def _derive(self, rows: Floats) -> None:
        super()._derive(rows)
        known = rows[rows[:, WEIGHT] > 0]
        self._moments = np.log(known[:, WEIGHT]) ** [[0], [1], [2]] @ known[:, FIRST:] ** 2

    def _count(self, bag: Hashes, column: int, w: float, sign: int) -> int:
        return _count(self.arrays, bag, column, w, sign)


class CosineClassifier(Counting[Vocabulary]):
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
        These mean the same as in `TextClassifier`.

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
    fixed = Counting.fixed | {"stop_words"}

    def __init__(
        self,
        stop_words: str | Iterable[str] | None = STOP_WORDS,
        sharpness: float = 50.0,
        max_tokens: int = 1_000_000,
        half_life: float | None = None,
    ) -> None:
        reader, classes = TermReader(stop_words), cl.Classes.without_prior()
        super().__init__(Vocabulary(reader, classes, max_tokens, half_life, _Centroids))
        self.stop_words = reader.settings
        self.sharpness = checks.number("sharpness", sharpness, 1e-3, 1e6)

    @locked
    def weights(self, text: Any) -> dict[str, float]:
        """Return the TF-IDF of each word of `text`. A stop word or an unknown word has 0."""
        counts = self._counts
        terms, _, rows = bag_counts.look_up(counts.bags.arrays[0], counts.reader.one(text))[0]
        idf = _idf(counts.bags.table.arrays[SUMS], rows, counts.classes.total)
        words, spans = tokens.words(text := plain(text))
        tf, bits = Counter(words.tolist()), (idf / math.log(2) / max(len(words), 1)).tolist()
        weight = {term: tf[term] * b for term, b in zip(terms.tolist(), bits, strict=True)}
        return {
            shown(text, start, end): weight.get(word, 0.0)
            for word, (start, end) in zip(words.tolist(), spans.tolist(), strict=True)
        }

    @locked
    def cosines(self, text: Any) -> dict[Any, float]:
        """Return the cosine between `text` and each class's centroid."""
        cosines = self._log_likelihoods(self._counts.reader.one(text)) / self.sharpness
        return dict(zip(self.classes, cosines.tolist(), strict=True))

    def _loop(self, job: loop.Job, *why: reasons.Why) -> int:
        return (_explain if why else _loop)(job, self._counts.bags.arrays, self.sharpness, *why)


@kernel
def _idf(sums: Floats, rows: Index, documents: float) -> Floats:
    """log(documents/documents with the term), or 0 for a term that is unknown."""
    idf = np.zeros(len(rows))
    for i, row in enumerate(rows):
        idf[i] = math.log(documents / sums[row, WEIGHT]) if sums[row, WEIGHT] > 0 else 0.0
        idf[i] = idf[i] if idf[i] > 1e-12 else 0.0
    return idf


@kernel
def _factors(
    arrays: _Arrays, sharpness: float, found: Found, classes: Floats
) -> tuple[Floats, Floats]:
    """Each term's x·idf², and for each class the sharpness over both vectors' lengths.

    A centroid of terms that are in every document has no length.
    """
    ((table, _totals), moments), (_tokens, x, rows) = arrays, found
    documents, query = classes[:, cl.WEIGHT].sum() or 1.0, 0.0
    idf, big_d = _idf(table[SUMS], rows, documents), math.log(documents)
    for i in range(len(rows)):
        query += (x[i] * idf[i]) ** 2
        idf[i] = x[i] * idf[i] ** 2
    scales = np.zeros(len(classes))
    for c in range(len(classes)):
        squares = big_d**2 * moments[0, c] - 2 * big_d * moments[1, c] + moments[2, c]
        if query > 0 and squares > 1e-12 * (1 + big_d**2) * abs(moments[0, c]):
            scales[c] = sharpness / math.sqrt(query) / math.sqrt(squares)
    return idf, scales


@inlined
def _score(
    arrays: _Arrays, sharpness: float, found: Found, classes: Floats, _: float, scores: Floats
) -> None:
    """Σ (x·idf)·(m·idf), over both lengths."""
    (weights, scales), sums = _factors(arrays, sharpness, found, classes), arrays[0][0][SUMS]
    for c in range(len(scores)):
        for i, row in enumerate(found[2]):
            scores[c] += weights[i] * sums[row, FIRST + c]
        scores[c] *= scales[c]


@inner
def _add_moments(sums: Floats, rows: Index, sign: float, moments: Floats) -> None:
    for row in rows:
        if sums[row, WEIGHT] > 0:
            d = math.log(sums[row, WEIGHT])
            for c in range(moments.shape[1]):
                square = sign * sums[row, FIRST + c] ** 2
                moments[0, c] += square
                moments[1, c] += square * d
                moments[2, c] += square * d * d


@inner
def _tally(arrays: _Arrays, found: Found, column: int, w: float, sign: int) -> None:
    bags, moments = arrays
    _add_moments(bags[0][SUMS], found[2], -1.0, moments)
    bag_counts.tally(bags, found, column, w, sign)
    _add_moments(bags[0][SUMS], found[2], 1.0, moments)


@inlined
def _look_up(arrays: _Arrays, bag: Hashes) -> tuple[Found, bool]:
    return bag_counts.look_up(arrays[0], bag)


@kernel
def _count(arrays: _Arrays, bag: Hashes, column: int, w: float, sign: int) -> int:
    return bag_counts.count(_tally, arrays, arrays[0], bag, column, w, sign)


@kernel
def _loop(job: loop.Job, arrays: _Arrays, sharpness: float) -> int:
    return loop.run(_look_up, _score, _tally, job, arrays, sharpness)


@inlined
def _terms(
    look_up: Any, _: Any, arrays: Any, sharpness: Any, bag: Hashes, classes: Floats, fade: float
) -> Floats:
    found, terms = look_up(arrays, bag)[0], reasons.blank(len(bag) // 2, len(classes))
    (weights, scales), sums = _factors(arrays, sharpness, found, classes), arrays[0][0][SUMS]
    for i, row in enumerate(found[2]):
        for c in range(len(classes)):
            terms[i, c] = weights[i] * sums[row, FIRST + c] * scales[c]
    return terms


@kernel
def _explain(job: loop.Job, arrays: _Arrays, sharpness: float, why: reasons.Why) -> int:
    return reasons.run(_loop, _terms, _look_up, _score, job, arrays, sharpness, why)
