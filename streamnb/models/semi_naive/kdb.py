"""The k-dependence Bayesian classifier."""

import graphlib
from collections.abc import Mapping, Sequence
from typing import Any, Self

import msgspec
import numpy as np

from streamnb.base import Lesson
from streamnb.errors import InputError
from streamnb.features.hashing import fold, seed
from streamnb.models.semi_naive.information import class_information, conditional_information
from streamnb.models.semi_naive.structured import Structure, StructuredModel, parent_codes
from streamnb.stats import bins
from streamnb.stats.bag_counts import FIRST, BagCounts, bag_of
from streamnb.stats.value_counts import FEATURE, HASH
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats, Hashes, Ints, kernel
from streamnb.utils.locking import locked
from streamnb.wording import brief

_MAX_DEEP_ROWS = 1_000_000


class _Counts(msgspec.Struct):
    counts: msgspec.Raw
    parents: list[tuple[Any, list[Any]]]


class KDB(StructuredModel):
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
        super().__init__(alpha, shrinkage, bins, settle_after, max_values, max_bytes, half_life)
        self.k = checks.whole("k", k, 0, 10)
        self.structure = None if structure is None else _checked(structure, self.k)
        self._parents: Structure = self.structure or {}
        if self.structure is None:
            self._first.reopen(needed=True)
        self._deep = BagCounts(_MAX_DEEP_ROWS)  # the rows of two or more parents, which are sparse
        self._stores.append(self._deep)

    @property
    @locked
    def parents(self) -> Structure:
        return {name: parents.copy() for name, parents in self._parents.items()}

    def _count(self, features: Fields, column: int, w: float, sign: int) -> None:
        if sign < 0:  # while the values still have their codes
            self._count_deep(features, column, w, sign)
        super()._count(features, column, w, sign)
        if sign > 0:
            self._count_deep(features, column, w, sign)

    def _count_deep(self, x: Fields, column: int, w: float, sign: int) -> None:
        names, codes = self._known(x)
        keys = _keys(codes, parent_codes(names, codes, self._parents), self._values.about).ravel()
        keys = keys[keys != 0]
        self._deep.count(bag_of(keys, np.ones(len(keys))), column, w, sign)

    def _deep_rows(self, codes: Ints, parents: Ints) -> Floats:
        keys = _keys(codes, parents, self._values.about)
        rows = self._deep.rows_of(bag_of(keys, np.zeros(keys.size)))[:, FIRST:]
        return np.ascontiguousarray(rows).reshape(*keys.shape, len(self._classes))

    def _start_afresh(self) -> None:
        super()._start_afresh()
        self._parents = self.structure or {}

    def _refit(self, lessons: list[Lesson]) -> None:
        super()._refit(lessons)
        if self.structure is None:
            self._parents = self._best_parents()
        self._deep.clear()
        for x, column, w in self._again(lessons):
            self._count_deep(x, column, w, 1)

    def _best_parents(self) -> Structure:
        total = self._weights.sum()
        names, information = conditional_information(self._values, total)
        telling = [class_information(self._values, name, total) for name in names]
        ranked = sorted(range(len(names)), key=lambda i: -telling[i])
        parents = {}
        for rank, i in enumerate(ranked):
            closest_first = sorted(ranked[:rank], key=(-information[i]).__getitem__)
            parents[names[i]] = [names[j] for j in closest_first[: self.k]]
        return parents

    def _merge_counts(self, other: Self, base: Self | None) -> None:
        parents = self._parents if self.n_lessons else other._parents
        if any(m is not None and m.n_lessons and m._parents != parents for m in (other, base)):
            raise InputError(
                "cannot merge models that settled on different structures: give each the same "
                "structure=, or start both from one model that has settled"
            )
        super()._merge_counts(other, base)
        self._parents = parents

    def _dump_counts(self) -> _Counts:
        counts = msgspec.Raw(msgspec.msgpack.encode(super()._dump_counts()))
        return _Counts(counts, list(self._parents.items()))

    def _load_counts(self, data: bytes) -> None:
        counts = msgspec.msgpack.decode(data, type=_Counts)
        super()._load_counts(bytes(counts.counts))
        self._parents = _checked({checks.scalar(n, "a name"): p for n, p in counts.parents}, self.k)


def _checked(structure: Mapping[Any, Sequence[Any]], k: int) -> Structure:
    if not isinstance(structure, Mapping):
        raise InputError(f"structure must be a dict of each feature's parents: {brief(structure)}")
    checked = {}
    for name, parents in structure.items():
        if not isinstance(parents, list | tuple) or len(parents) > k:
            raise InputError(f"the parents of {brief(name)} must be a list of at most k={k} names")
        checked[name] = list(dict.fromkeys(checks.scalar(p, "a parent") for p in parents))
    try:
        graphlib.TopologicalSorter(checked).prepare()
    except graphlib.CycleError as error:
        raise InputError(f"the structure has a cycle: {brief(error.args[1], 200)}") from None
    return checked


@kernel
def _keys(codes: Ints, parents: Ints, about: Ints) -> Hashes:
    """By feature and by parent after the first: a key for the count n, and one for the total N.

    They are 0 from the first missing parent on.
    """
    keys = np.zeros((len(codes), parents.shape[1] - 1, 2), np.uint64)
    for i, code in enumerate(codes):
        row = seed(0)
        for level, parent in enumerate(parents[i]):
            if parent == 0:
                break
            row = fold(row, about[parent, HASH])
            if level:
                keys[i, level - 1, 0] = fold(row, about[code, HASH])
                keys[i, level - 1, 1] = fold(row, about[about[code, FEATURE], HASH])
    return keys
