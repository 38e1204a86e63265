"""Counts of pairs of values, and probabilities shrunk towards those with fewer parents.

    P(v | c)          = (n + α)/(N + α·k)                  for a feature of k values
    P(v | c, parents) = (n + m·P(v | c, one parent fewer))/(N + m)

N counts the records that have those parents' values and any value of the feature.
"""

from collections import defaultdict
from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np

from streamnb.errors import InputError
from streamnb.features.batch import Batch
from streamnb.models.loop import CLASS, UNLABELLED
from streamnb.models.tabular import BinnedTable, look_up
from streamnb.stats import bins
from streamnb.stats.classes import Classes
from streamnb.stats.sums import share
from streamnb.stats.value_counts import FEATURE, HELD, RankedCounts
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats, Hashes, Ints, Mask, inlined, kernel

_DEFAULT_BINS = 10

Smoothing = tuple[float, float]
"""α and m."""


class Pairs(BinnedTable):
    store: type[RankedCounts] = RankedCounts
    values: RankedCounts

    def __init__(
        self,
        alpha: float,
        shrinkage: float,
        bins: bins.Setting,
        settle_after: int,
        max_values: int,
        max_bytes: int,
        half_life: float | None,
    ) -> None:
        values = self.store(checks.whole("max_values", max_values, 2), pairs=True)
        others = None if bins is None else _DEFAULT_BINS
        super().__init__(values, None, Classes(), half_life, bins, others, settle_after)
        self.smoothing = checks.number("alpha", alpha), checks.number("shrinkage", shrinkage)
        self._max_bytes = checks.whole("max_bytes", max_bytes, 1000, 10**12)
        self.settings |= dict(zip(("alpha", "shrinkage"), self.smoothing, strict=True))
        self.settings |= {"max_values": values.cap, "max_bytes": self._max_bytes}

    @property
    def arrays(self) -> tuple[Any, ...]:
        return *super().arrays, self.values.ranked

    @property
    def fill(self) -> float:
        return min(_bytes(self._n_codes, len(self.classes)) / self._max_bytes, 1.0)

    def contents(self) -> dict[str, Any]:
        return {"Features": self.values.sizes}

    def check_change(self, before: Mapping[str, Any]) -> None:
        super().check_change(before)
        needed = _bytes(self._n_codes, len(self.classes))
        if self._max_bytes < min(needed, before.get("max_bytes", 0)):
            raise InputError(
                f"max_bytes cannot be {self._max_bytes:,}: the counts of pairs already take "
                f"{needed:,}, and only a lower max_values evicts any"
            )

    def check_batch(self, batch: Batch, steps: Floats, n_classes: int) -> None:
        most = 1 + len({*self.values.features, *batch.names}) * (self.values.cap + 1)
        if _bytes(most, n_classes) > self._max_bytes:  # were each feature to reach its cap
            grows = _grow(batch.words, batch.bounds, steps, self.arrays[:2])
            self.check_room(list(map(batch.features, grows.nonzero()[0].tolist())), n_classes)

    def check_room(self, records: list[Fields], n_classes: int) -> None:
        codes = self._n_codes
        if _bytes(codes + 2 * sum(map(len, records)), n_classes) <= self._max_bytes:
            return
        new = defaultdict(set)
        for name, value in {*chain.from_iterable(map(dict.items, records))}:
            new[name].add(value)
        for name, given in new.items():
            codes += self._most_new_codes(name, given)
        needed = _bytes(codes, n_classes)
        if needed > max(self._max_bytes, _bytes(self._n_codes, len(self.classes))):
            raise InputError(
                f"the table is too wide: pairs of {codes:,} values and features, for "
                f"{n_classes:,} classes, need {needed / 1e6:,.0f} MB, and max_bytes allows "
                f"{self._max_bytes / 1e6:,.0f} MB; raise it, or lower max_values or bins"
            )

    def _most_new_codes(self, name: Any, given: set[Any]) -> int:
        values, fitted = self.values, self.bins.fitted.get(name)
        held, most = int(values.about[values.features.get(name, 0), HELD]), values.cap
        unseen = [value for value in given if (name, value) not in values.codes]
        if (wanted := self.bins.wanted(name)) and all(map(checks.is_number, unseen)):
            most = len(fitted.starts) + fitted.room if fitted else 2 * wanted
        return max(min(len(unseen), most - held), 0) + (not held)

    @property
    def _n_codes(self) -> int:
        return 1 + len(self.values.codes) + len(self.values.features)


def _bytes(codes: int, classes: int) -> int:
    return 8 * codes**2 * classes


@kernel
def _grow(words: Hashes, bounds: Ints, steps: Floats, table: Any) -> Mask:
    """Which records are labelled, and have a value that needs a new code or bin."""
    grows = np.zeros(len(steps), np.bool_)
    for i in range(len(steps)):
        if steps[i, CLASS] != UNLABELLED:
            grows[i] = not look_up(table, words[bounds[i] : bounds[i + 1]])[1]
    return grows


@inlined
def naive(code: int, c: int, alpha: float, about: Ints, counts: Floats) -> float:
    """P(value | class)."""
    feature = about[code, FEATURE]
    k = about[feature, HELD]
    return share(counts[0, code, c], counts[0, feature, c], alpha, alpha * k, k)


@inlined
def shrunk(n: float, total: float, m: float, fewer: float) -> float:
    """A row's probability, given that of the row with one parent `fewer`."""
    return (n + m * fewer) / (max(total, n) + m) if total + m > 0 else fewer
