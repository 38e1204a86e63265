"""Taking values that have gone out of `KDB`'s deep rows.

A row's key is a hash, which does not tell its values. So the keys that a value could be in are
made again, parent by parent. A choice of parents' values that has no total N has no rows below it.
"""

from functools import cache

import numpy as np

from streamnb.features.hashing import fold, seed
from streamnb.models.semi_naive.structured import Structure
from streamnb.stats.bag_counts import LESSONS
from streamnb.stats.sums import plus
from streamnb.stats.token_table import SUMS, Arrays, TokenTable, remove, row_of
from streamnb.stats.value_counts import WatchedCounts, hash_of
from streamnb.utils.kernel import Ints, inner, kernel
from streamnb.utils.vectors import bounds_of


def drop(deep: TokenTable, structure: Structure, values: WatchedCounts) -> None:
    """Remove each row that has a value in `values.gone`, and clear that."""
    hashes = cache(values.hashes)
    for name, parents in structure.items():
        family = [*parents, name] if len(parents) > 1 else []
        for place, member in enumerate(family):
            if gone := values.gone.get(member):
                choices = [sorted(gone) if each == member else hashes(each) for each in family]
                flat = np.array([value for each in choices for value in each], np.int64)
                _drop(deep.arrays, flat, bounds_of(choices), hash_of((name,)), place)
    values.gone.clear()


@kernel
def _drop(deep: Arrays, values: Ints, bounds: Ints, feature: int, gone: int) -> None:
    """`bounds` part the values by parent, and then the feature's. Those at `gone` have gone."""
    n_parents, own, prefixes = len(bounds) - 2, values[bounds[-2] :], [seed(0)]
    for level in range(n_parents):
        longer = prefixes[:0]
        for prefix in prefixes:
            for value in values[bounds[level] : bounds[level + 1]]:
                row = fold(prefix, value)
                if level == 0 or row_of(deep, fold(row, feature)):
                    longer.append(row)
        prefixes = longer
        if level and (gone <= level or gone == n_parents):
            for row in prefixes:
                _take_out(deep, row, own, feature, gone == n_parents)


@inner
def _take_out(deep: Arrays, row: np.uint64, values: Ints, feature: int, keeps_rest: bool) -> None:
    """Remove these values' counts n from a row and from its total N."""
    sums, total = deep[SUMS], fold(row, feature)
    for value in values:
        at = row_of(deep, fold(row, value))
        if at:
            of_total = row_of(deep, total)
            for column in range(sums.shape[1]):
                sums[of_total, column] = plus(sums[of_total, column], -sums[at, column])
            remove(deep, fold(row, value))
    if not keeps_rest or sums[row_of(deep, total), LESSONS] <= 0:
        remove(deep, total)
