"""The k-dependence Bayesian classifier."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from streamnb.models import loop, tabular
from streamnb.models.counting import Counting
from streamnb.models.semi_naive import deep_pairs
from streamnb.models.semi_naive.deep_pairs import DeepPairs
from streamnb.models.semi_naive.pairs import Smoothing
from streamnb.models.semi_naive.structured import Structure, add_log_likelihoods
from streamnb.stats import bins
from streamnb.utils.kernel import Floats, inlined, kernel
from streamnb.utils.locking import locked

if TYPE_CHECKING:
    from streamnb.network.net import BayesNet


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
        As for `AODE`.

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

    @property
    @locked
    def parents(self) -> Structure:
        """Each feature's parents besides the class, as they stand, the strongest first."""
        return {name: parents.copy() for name, parents in self._counts.parents.items()}

    @property
    def net(self) -> "BayesNet":
        """The model as it stands, as a network. The class is the variable `class`."""
        return self.to_net()

    @locked
    def to_net(self, target: str = "class") -> "BayesNet":
        """The network has the model's counts, and its smoothing as the prior."""
        return self._counts.to_net(target)

    def _terms(self, x: Any) -> Iterator[tuple[str, Floats]]:
        return self._counts.terms(x)

    def _loop(self, job: loop.Job) -> int:
        return _loop(job, self._counts.arrays, self._counts.smoothing)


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
