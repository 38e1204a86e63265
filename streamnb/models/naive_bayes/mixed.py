"""Naive Bayes for categories and numbers together."""

from collections.abc import Mapping
from typing import Any

from streamnb.features.cells import CELL, KIND
from streamnb.models import loop, reasons, tabular
from streamnb.models.counting import Counting
from streamnb.models.naive_bayes import categorical, gaussian
from streamnb.models.tabular import BinnedTable
from streamnb.stats import bin_index, bins, moments
from streamnb.stats.classes import Classes, Prior
from streamnb.stats.token_table import Index
from streamnb.stats.value_counts import ValueCounts
from streamnb.utils import checks
from streamnb.utils.kernel import Floats, Hashes, inlined, kernel
from streamnb.utils.packed import ABSENT

_Found = tuple[Index, moments.Found]


class MixedNB(Counting[BinnedTable]):
    """Naive Bayes in which text and booleans are categories, and numbers are Gaussian or binned.

    Parameters
    ----------
    alpha, m, p, prior, prior_alpha, max_values, half_life
        These mean the same as in `CategoricalNB`.
    ddof, max_features
        These mean the same as in `GaussianNB`.
    bins
        By default numbers are Gaussian. A whole number puts each numeric feature in about that many
        bins. A dict does so for the features that it names, each with a number or with cut points.
    settle_after
        Bins are fitted to this many first lessons, which the model holds whole until then.

    Examples
    --------
    >>> model = MixedNB()
    >>> model.learn_one({"status": "married", "income": 120}, "repays")
    >>> model.learn_one({"status": "single", "income": 85}, "defaults")
    >>> model.predict_one({"status": None, "income": 110})
    'repays'
    """

    kind = "nb"
    reads = "fields"
    fixed = Counting.fixed | {"bins"}

    def __init__(
        self,
        alpha: float = 1.0,
        m: float | None = None,
        p: float | Mapping[Any, float] | None = None,
        ddof: int = 0,
        bins: bins.Setting = None,
        settle_after: int = 1000,
        prior: Prior = "learned",
        prior_alpha: float = 0.0,
        max_values: int = 100_000,
        max_features: int = 10_000,
        half_life: float | None = None,
    ) -> None:
        self._smoothing = smoothing = categorical.Smoothing(alpha, m, p)
        self.alpha, self.m, self.p = smoothing.alpha, smoothing.m, smoothing.p
        self.ddof = checks.whole("ddof", ddof, 0, 1)
        self.max_values = checks.whole("max_values", max_values, 2)
        self.max_features = checks.whole("max_features", max_features, 2)
        stores = ValueCounts(self.max_values), moments.Moments(self.max_features)
        classes = Classes(prior, prior_alpha)
        super().__init__(BinnedTable(*stores, classes, half_life, bins, None, settle_after))

    def _loop(self, job: loop.Job, *why: reasons.Why) -> int:
        table = self._counts
        settings = self._smoothing.of(table.classes), self.ddof
        arrays = *table.arrays, table.moments.cells, table.moments.index.arrays
        return (_explain if why else _loop)(job, arrays, settings, *why)


@inlined
def _look_up(arrays: Any, record: Hashes) -> tuple[_Found, bool]:
    codes, lacking, apart = bin_index.look_up(arrays[1][0], arrays[1][1], record)
    numbers = moments.look_up(arrays[3], record, False)[0]
    return (codes, numbers), lacking == 0 and len(numbers) == 2 * apart


@inlined
def _score(
    arrays: Any, settings: Any, found: _Found, classes: Floats, fade: float, scores: Floats
) -> None:
    categorical.score(arrays[0], settings[0], found[0], classes, fade, scores)
    gaussian.score(arrays[2], settings[1], found[1], classes, fade, scores)


@inlined
def _tally(arrays: Any, found: _Found, column: int, w: float, sign: int) -> None:
    tabular.tally(arrays, found[0], column, w, sign)
    moments.tally(arrays[2], found[1], column, w, sign)


@kernel
def _loop(job: loop.Job, arrays: Any, settings: Any) -> int:
    return loop.run(_look_up, _score, _tally, job, arrays, settings)


@inlined
def _terms(
    look_up: Any, _: Any, arrays: Any, settings: Any, record: Hashes, classes: Floats, fade: float
) -> Floats:
    """As `reasons.by_value`, but a category is not looked up again."""
    codes, values, cells, index = look_up(arrays, record)[0][0], arrays[0], arrays[2], arrays[3]
    terms, i = reasons.blank(len(codes), len(classes)), 0
    for at in range(0, len(record), CELL):
        if record[at + KIND] != ABSENT:
            term = terms[i, : len(classes)]
            if codes[i]:
                categorical.score(values, settings[0], codes[i : i + 1], classes, fade, term)
            else:
                number = moments.look_up(index, record[at : at + CELL], False)[0]
                gaussian.score(cells, settings[1], number, classes, fade, term)
            i += 1
    return terms


@kernel
def _explain(job: loop.Job, arrays: Any, settings: Any, why: reasons.Why) -> int:
    return reasons.run(_loop, _terms, _look_up, _score, job, arrays, settings, why)
