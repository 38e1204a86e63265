"""The k-dependence Bayesian classifier."""

from collections.abc import Mapping, Sequence
from typing import Any

from streamnb.models import loop, reasons, tabular
from streamnb.models.counting import Counting
from streamnb.models.semi_naive import deep_pairs, views
from streamnb.models.semi_naive.deep_pairs import DeepPairs
from streamnb.models.semi_naive.pairs import Smoothing
from streamnb.models.semi_naive.structured import add_log_likelihoods, terms
from streamnb.stats import bins
from streamnb.utils.kernel import Floats, Hashes, inlined, kernel


class KDB(Counting[DeepPairs]):
    """Naive Bayes in which each feature also has up to k parents.

    Features are ranked by what they say of the class. Each takes as parents those above it that say
    most of it, given the class. `parents` shows them, and `net` is the model as a `BayesNet`.

    Parameters
    ----------
    k
        The most parents for a feature, besides the class.
    structure
        Each feature's parents, by name, if they are known.
    settle_after
        The structure and the bins are fitted to this many first lessons, which the model holds
        whole until then. A feature that first comes later has no parents.
    alpha, shrinkage, bins, max_values, max_bytes, half_life
        These mean the same as in `AODE`.

    Examples
    --------
    >>> model = KDB(k=2)
    >>> for i in range(64):
    ...     x = dict(zip("abc", f"{i % 8:03b}"))
    ...     model.learn_one(x, "odd" if f"{i % 8:b}".count("1") % 2 else "even")
    >>> model.predict_one({"a": "1", "b": "1", "c": "1"})
    'odd'
    """

    kind = "kdb"
    reads = "fields"
    fixed = Counting.fixed | {"bins", "k", "structure"}
    parents = property(views.parents)
    net = property(views.net)
    to_net = views.to_net

    def __init__(
        self,
        k: int = 2,
        structure: Mapping[Any, Sequence[Any]] | None = None,
        alpha: float = 1.0,
        shrinkage: float = 3.0,
        bins: bins.Setting = 10,
        settle_after: int = 5000,
        max_values: int = 100,
        max_bytes: int = 250_000_000,
        half_life: float | None = None,
    ) -> None:
        shared = alpha, shrinkage, bins, settle_after, max_values, max_bytes, half_life
        super().__init__(DeepPairs(k, structure, *shared))

    def _loop(self, job: loop.Job, *why: reasons.Why) -> int:
        return (_explain if why else _loop)(job, self._counts.arrays, self._counts.smoothing, *why)


@inlined
def _score(
    table: Any, smoothing: Smoothing, found: Any, _: Floats, fade: float, scores: Floats
) -> None:
    add_log_likelihoods(table[0], found[3], smoothing, found[1], fade, scores)


@inlined
def _tally(table: Any, found: Any, column: int, w: float, sign: int) -> None:
    tabular.tally(table, found[0], column, w, sign)
    deep_pairs.tally(table, found, column, w, sign)


@kernel
def _loop(job: loop.Job, table: Any, smoothing: Smoothing) -> int:
    return loop.run(deep_pairs.look_up, _score, _tally, job, table, smoothing)


@inlined
def _terms(
    look_up: Any, _: Any, table: Any, smoothing: Any, record: Hashes, classes: Floats, fade: float
) -> Floats:
    codes, family, _found, deep = look_up(table, record)[0]
    return terms(table[0], deep, smoothing, codes, family, fade, len(classes))


@kernel
def _explain(job: loop.Job, table: Any, smoothing: Smoothing, why: reasons.Why) -> int:
    return reasons.run(_loop, _terms, deep_pairs.look_up, _score, job, table, smoothing, why)
