"""What `KDB` has learned: pairs, a structure, and the rows of two or more parents.

Those deep rows are sparse, so they are counted as tokens: a hash of the parents' values with the
feature's value for the count n, and with the feature itself for the total N.
"""

import graphlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import msgspec
import numpy as np

from streamnb.base import Lesson
from streamnb.errors import InputError
from streamnb.features.cells import key_of
from streamnb.features.hashing import fold, seed
from streamnb.first_lessons import FirstLessons
from streamnb.models import loop, tabular
from streamnb.models.semi_naive import information, orphans
from streamnb.models.semi_naive.structured import Deep, Structure, StructuredPairs, by_feature
from streamnb.stats import bag_counts
from streamnb.stats.bag_counts import BagCounts, Bags
from streamnb.stats.key_index import number_at
from streamnb.stats.token_table import SUMS, Arrays, Index
from streamnb.stats.value_counts import FEATURE, HASH, WatchedCounts
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Hashes, Ints, inlined, kernel
from streamnb.utils.packed import pack
from streamnb.wording import brief

_MAX_DEEP_ROWS = 1_000_000


class _Dump(msgspec.Struct):
    counts: msgspec.Raw
    parents: list[tuple[Any, list[Any]]]


class DeepPairs(StructuredPairs):
    store = WatchedCounts
    values: WatchedCounts

    def __init__(self, k: int, structure: Mapping[Any, Sequence[Any]] | None, *shared: Any) -> None:
        super().__init__(*shared)
        self._k = checks.whole("k", k, 0, 10)
        self._given = None if structure is None else _checked(structure, self._k)
        self.settings |= {"k": self._k, "structure": self._given}
        self._use_structure(self._given or {})
        if structure is None:
            self.first = FirstLessons(self.first.limit, needed=True)
        self._deep = BagCounts(_MAX_DEEP_ROWS)
        self.stores.append(self._deep)

    @property
    def arrays(self) -> tuple[Any, ...]:
        return *super().arrays, self._names, self._deep.arrays

    @property
    def parents(self) -> Structure:
        return self._parents

    @property
    def most_parents(self) -> int:
        return self._k

    @property
    def choices(self) -> list[Any]:
        if self._given is not None:
            return super().choices
        families = ([name, *own] for name, own in self._parents.items())
        structure = sorted([*map(checks.order, family)] for family in families)
        return self.first.with_stage([*self.bins.choices, *structure])

    def count(self, features: Fields, column: int, w: float, sign: int) -> None:
        categories = self.categories(features)
        if sign < 0:  # while the values still have their codes
            self._count_deep(categories, column, w, sign)
        self.values.count(categories, column, w, sign)
        if sign > 0:
            self._count_deep(categories, column, w, sign)
        if self.values.gone:
            self._drop_orphans()

    def dump(self) -> Any:
        return _Dump(tabular.nested(super().dump()), list(self._parents.items()))

    def load(self, data: bytes) -> Iterable[Any]:
        dump = msgspec.msgpack.decode(data, type=_Dump)
        structure = {checks.feature_name(name): parents for name, parents in dump.parents}
        self._use_structure(_checked(structure, self._k))
        lessons = super().load(bytes(dump.counts))
        self._drop_orphans()
        return lessons

    def _drop_orphans(self) -> None:
        orphans.drop(self._deep.table, self._parents, self.values)

    def _deep_rows(self, family: Index) -> Deep:
        return _deep_rows(family, self.values.about, self._deep.arrays)[1]

    def _count_deep(self, categories: Fields, column: int, w: float, sign: int) -> None:
        values = self.values
        family = _family(values.known(categories), values.about, values.index.arrays, self._names)
        self._deep.count(_keys(family, self.values.about)[0], column, w, sign)

    def _use_structure(self, parents: Structure) -> None:
        """`_names` has a row for each feature: the keys of its name and its parents', or 0."""
        self._parents = parents
        names = np.zeros((len(parents), 1 + max([1, *map(len, parents.values())])), np.int64)
        for row, (name, own) in zip(names, parents.items(), strict=True):
            row[: 1 + len(own)] = [key_of(pack([each])) for each in (name, *own)]
        self._names = names.view(np.uint64)

    def _start_afresh(self) -> None:
        super()._start_afresh()
        self._use_structure(self._given or {})

    def _refit(self, lessons: list[Lesson]) -> bool:
        changed, before = super()._refit(lessons), self._parents
        self.values.gone.clear()  # any that went were counted again, and so are the deep rows now
        if self._given is None:
            self._use_structure(self._best_parents())
        if changed or self._parents != before:
            self._deep.clear()
            self._count_again(lessons, lambda job: _recount(job, self.arrays), self._count_deep)
        return changed

    def _best_parents(self) -> Structure:
        names, between = information.conditional(self.values, self.classes.total)
        telling = information.of_class(self.values, names, self.classes.total)
        ranked = sorted(range(len(names)), key=lambda i: -telling[i])
        parents = {}
        for rank, i in enumerate(ranked):
            closest_first = sorted(ranked[:rank], key=(-between[i]).tolist().__getitem__)
            parents[names[i]] = [names[j] for j in closest_first[: self._k]]
        return parents

    def _merge_sums(self, other: Self, base: Self | None) -> None:
        parents = self.parents if self.n_lessons else other.parents
        if any(m is not None and m.n_lessons and m.parents != parents for m in (other, base)):
            raise InputError(
                "cannot merge models that settled on different structures: give each the same "
                "structure=, or start both from one model that has settled"
            )
        super()._merge_sums(other, base)
        self._use_structure(parents)
        self._drop_orphans()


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
def _family(codes: Index, about: Ints, index: Arrays, names: Hashes) -> Index:
    """A row for each of a record's values: its code, and those of its parents' values or 0."""
    value_of, row_of = by_feature(codes, about), np.zeros(len(about), np.int64)
    family = np.zeros((len(codes), names.shape[1]), np.uint32)
    for i, code in enumerate(codes):
        family[i, 0], row_of[about[code, FEATURE]] = code, i
    for own in names:
        feature = number_at(index, own[0])
        for level in range(1, len(own) if value_of[feature] else 0):
            family[row_of[feature], level] = value_of[number_at(index, own[level])]
    return family


@kernel
def _keys(family: Index, about: Ints) -> tuple[Hashes, Index]:
    """The deep rows' bag, and the place of each of its tokens among the `Deep` rows."""
    levels, n = family.shape[1] - 2, 0
    bag = np.empty(4 * len(family) * levels, np.uint64)
    places = np.empty(2 * len(family) * levels, np.uint32)
    for i in range(len(family)):
        code, row = family[i, 0], seed(0)
        for level in range(-1, levels):
            if not (code and family[i, level + 2]):
                break
            row = fold(row, about[family[i, level + 2], HASH])
            for j in range(2 if level >= 0 else 0):
                bag[n] = fold(row, about[about[code, FEATURE] if j else code, HASH])
                places[n] = 2 * (i * levels + level) + j
                n += bag[n] != 0
    bag[n : 2 * n] = np.float64(1).view(np.uint64)
    return bag[: 2 * n], places[:n]


@kernel
def _deep_rows(family: Index, about: Ints, deep: Bags) -> tuple[bag_counts.Found, Deep, bool]:
    bag, places = _keys(family, about)
    found, fits = bag_counts.look_up(deep, bag)
    rows = np.zeros(2 * len(family) * (family.shape[1] - 2), np.uint32)
    for i, place in enumerate(places):
        rows[place] = found[2][i]
    return found, (deep[0][SUMS], rows), fits


@inlined
def look_up(table: Any, record: Hashes) -> tuple[Any, bool]:
    codes, fits = tabular.look_up(table, record)
    family = _family(codes, table[0][0], table[1][0], table[3])
    found, rows, deep_fits = _deep_rows(family, table[0][0], table[4])
    return (codes, family, found, rows), fits and deep_fits


@inlined
def tally(table: Any, found: Any, column: int, w: float, sign: int) -> None:
    """Count the deep rows alone."""
    bag_counts.tally(table[4], found[2], column, w, sign)


@kernel
def _recount(job: loop.Job, table: Any) -> int:
    return loop.run(look_up, loop.no_score, tally, job, table, None)
