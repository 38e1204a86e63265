"""Averaged one-dependence estimators."""

import math
from typing import Any

import numpy as np

from streamnb.models import loop, reasons
from streamnb.models.counting import Counting
from streamnb.models.semi_naive import super_parents
from streamnb.models.semi_naive.pairs import Pairs, Smoothing
from streamnb.models.semi_naive.super_parents import by_parent
from streamnb.models.tabular import look_up, tally
from streamnb.stats import bins
from streamnb.stats.token_table import Index
from streamnb.utils import checks
from streamnb.utils.kernel import Floats, kernel

_are_categories = frozenset({str, bool}).issuperset

_Settings = tuple[Smoothing, float]


class _Pairs(Pairs):
    def count_at_once(self, x: Any, column: int, w: float) -> bool | None:
        if self.bins.fitted:
            return None
        codes = self.values.familiar(x)
        if codes is None or not (
            self.bins.setting is None or _are_categories(map(type, x.values()))
        ):
            return False  # a number needs a bin, even if it equals a boolean that is known
        self.values.tally(codes, column, w, 1)
        return True


class AODE(Counting[Pairs]):
    """The average of the models in which each feature in turn is the parent of all the others.

    It has no structure to choose, which makes it steadier than `SPODE`, `TAN` and `KDB`.

    Parameters
    ----------
    min_support
        A value is a parent only if it was seen this often. With none, the model is naive Bayes.
    alpha
        This is added to each value's count in each class, where the value has no parent.
    shrinkage
        A value's probability given its parents is drawn towards its probability given one parent
        fewer, as if by this many records.
    bins
        About how many bins each numeric feature gets. A dict gives a number or a list of cut points
        for each feature that it names. With `None`, each number is a category.
    settle_after
        Bins are fitted to this many first lessons, which the model holds whole until then.
    max_values
        The most values to keep of each feature. Past it, the rarest are evicted.
    max_bytes
        A record that would take the counts of pairs past this size is refused.
    half_life
        After this many more lessons, a lesson counts half. By default nothing is forgotten.

    Examples
    --------
    >>> model = AODE()
    >>> for a, b in ["00", "01", "10", "11"] * 5:
    ...     model.learn_one({"a": a, "b": b}, "same" if a == b else "different")
    >>> model.predict_one({"a": "1", "b": "0"})
    'different'
    """

    kind = "aode"
    reads = "fields"
    fixed = Counting.fixed | {"bins"}

    def __init__(
        self,
        min_support: float = 1.0,
        alpha: float = 1.0,
        shrinkage: float = 3.0,
        bins: bins.Setting = 10,
        settle_after: int = 1000,
        max_values: int = 100,
        max_bytes: int = 250_000_000,
        half_life: float | None = None,
    ) -> None:
        pairs = _Pairs(alpha, shrinkage, bins, settle_after, max_values, max_bytes, half_life)
        super().__init__(pairs)
        self.min_support = checks.number("min_support", min_support)

    def _loop(self, job: loop.Job, *why: reasons.Why) -> int:
        return (_explain if why else _loop)(
            job, self._counts.arrays, (self._counts.smoothing, self.min_support), *why
        )


@kernel
def _score(
    table: Any, settings: _Settings, codes: Index, _: Floats, fade: float, scores: Floats
) -> None:
    """The log of the mean likelihood over the parents that have enough support."""
    counts, least = table[0][1], settings[1] / fade * (1 - 1e-9)  # weights may round down
    parents, n = np.zeros(len(codes) + 1, np.uint32), 0
    for code in codes:
        support = 0.0
        for c in range(len(scores)):
            support += counts[0, code, c]
        if code and support >= least:
            parents[n], n = code, n + 1
    parents = parents[: max(n, 1)]
    products, logs = by_parent(table[0], settings[0], codes, parents, fade, len(scores))
    for c in range(len(scores)):
        best, total = -1e300, 0.0
        for i in range(len(parents)):
            best = max(best, logs[c, i])
        for i in range(len(parents)):
            total += products[c, i] * (1.0 if logs[c, i] == best else math.exp(logs[c, i] - best))
        scores[c] += best + math.log(total / len(parents))


@kernel
def _loop(job: loop.Job, table: Any, settings: _Settings) -> int:
    return loop.run(look_up, _score, tally, job, table, settings)


@kernel
def _explain(job: loop.Job, table: Any, settings: _Settings, why: reasons.Why) -> int:
    return reasons.run(_loop, super_parents.terms, look_up, _score, job, table, settings, why)
