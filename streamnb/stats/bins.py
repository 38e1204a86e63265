"""Numbers as categories. A bin is named by its least value, and the first also takes all below.

Bins are fitted to a model's first lessons, which are kept until it settles. A feature with few
distinct values, or one that first comes later, stays open: each new value gets a bin of its own,
until there are twice as many as were asked for. A classifier's bins are also cut where they would
hide a class.
"""

import math
import sys
from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from streamnb.errors import InputError
from streamnb.stats import bands
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats, Ints
from streamnb.wording import brief

Setting = int | Mapping[Any, int | Sequence[float]] | None

BELOW_ALL = -checks.LARGEST


class Fitted(msgspec.Struct):
    starts: list[float]
    room: int = 0  # for further bins


def checked(bins: Setting) -> Any:
    """A number of bins for every feature, or by name a number or a list of cut points."""
    if not isinstance(bins, Mapping):
        return None if bins is None else checks.whole("bins", bins, 2, 1000)
    return {
        name: sorted({checks.number("a cut point", cut, -1e74, 1e74) for cut in each})
        if isinstance(each, Iterable)
        else checks.whole(f"the bins of {brief(name)}", each, 2, 1000)
        for name, each in bins.items()
    }


class Bins:
    """`others` is the number of bins for features that a dict does not name; `None` skips them."""

    def __init__(self, setting: Any, others: int | None = None) -> None:
        self.setting = setting
        self.named = setting if isinstance(setting, dict) else {}
        self.others = setting if isinstance(setting, int) else others
        self._given = {
            name: Fitted([BELOW_ALL, *cuts])
            for name, cuts in self.named.items()
            if isinstance(cuts, list)
        }
        self.fitted: dict[Any, Fitted] = dict(self._given)

    @property
    def learns(self) -> bool:
        """Whether any feature's bins are left to the data."""
        return self.others is not None or len(self._given) < len(self.named)

    @property
    def choices(self) -> list[Any]:
        """The bins that were not given, with 0 in place of −0."""
        return sorted(
            (checks.order(name), [start + 0.0 for start in fitted.starts], fitted.room)
            for name, fitted in self.fitted.items()
            if name not in self._given
        )

    def wanted(self, name: Any) -> int | None:
        """How many bins the feature should have, if it is to have any."""
        wanted = self.named.get(name, self.others)
        return len(wanted) + 1 if isinstance(wanted, list) else wanted

    def binned(self, x: Fields) -> Fields:
        """The record with its bins in place of its numbers."""
        binned = dict(x)
        for name in self.fitted.keys() & x.keys():
            if checks.is_number(x[name]):
                binned[name] = self.fitted[name].starts[self.index(name, x[name])]
        return binned

    def index(self, name: Any, value: float) -> int:
        return max(bisect(self.fitted[name].starts, float(value)) - 1, 0)

    def admit(self, x: Fields) -> list[Any]:
        """Give each new value of an open feature its bin. Returns the features that got one."""
        changed = []
        for name, value in x.items():
            if checks.is_number(value) and (wanted := self.wanted(name)):
                fitted = self.fitted.setdefault(name, Fitted([], 2 * wanted))
                if fitted.room and float(value) not in fitted.starts:
                    insort(fitted.starts, float(value))
                    fitted.room -= 1
                    changed.append(name)
        return changed

    def fit(
        self, records: Iterable[Fields], labels: Sequence[Any] = (), cap: int = sys.maxsize
    ) -> bool:
        """Choose the bins afresh. Returns whether they changed.

        With `labels`, a class's bands get bins too, while a feature has fewer than `cap`.
        """
        columns, rows = defaultdict(list), defaultdict(list)
        for row, x in enumerate(records):
            for name, value in x.items():
                if type(value) is float or type(value) is int:  # `is_number`, without a call
                    columns[name].append(value)
                    rows[name].append(row)
        ranks = {y: rank for rank, y in enumerate(sorted({*labels}, key=checks.order))}
        classes = np.array([*map(ranks.__getitem__, labels)], np.int64)
        before, self.fitted = self.fitted, dict(self._given)
        for name, values in columns.items():
            if name not in self._given and (wanted := self.wanted(name)):
                numbers = np.array(values, np.float64)
                fitted = self.fitted[name] = _fit(numbers, wanted)
                if labels and not fitted.room:
                    _add_bands(fitted.starts, numbers, classes[rows[name]], min(2 * wanted, cap))
        return self.fitted != before

    def release(self, x: Fields, held: Container[tuple[Any, Any]]) -> list[Any]:
        """Undo `admit` for those of the record's values that no lesson holds any more."""
        changed = []
        for name in self.fitted.keys() & x.keys():
            fitted = self.fitted[name]
            if fitted.room and x[name] in fitted.starts and (name, x[name]) not in held:
                fitted.starts.remove(x[name])
                fitted.room += 1
                changed.append(name)
                if not fitted.starts:
                    del self.fitted[name]
        return changed

    def keep(self, names: Iterable[Any]) -> None:
        """Forget the bins of all other features, whose values were evicted."""
        self.fitted = {name: self.fitted[name] for name in self.fitted.keys() & names} | self._given

    def united(self, other: "Bins", base: "Bins | None" = None) -> dict[Any, Fitted]:
        """Bins in which the counts of both are right, less those of the base."""
        if base is not None:
            other.united(base)
        united = {name: Fitted(list(f.starts), f.room) for name, f in other.fitted.items()}
        for name, ours in self.fitted.items():
            theirs = united.get(name, ours)
            starts = sorted({*ours.starts, *theirs.starts})
            rooms = [len(f.starts) + f.room - len(starts) for f in (ours, theirs)]
            if min(rooms) < 0:
                raise InputError(
                    f"cannot merge models that settled on different bins for {brief(name)}: give "
                    "each the same cut points in bins=, or start both from one that has settled"
                )
            united[name] = Fitted(starts, min(rooms))
        return united

    def dump(self) -> list[tuple[Any, Fitted]]:
        return sorted(self.fitted.items(), key=lambda item: checks.order(item[0]))

    def load(self, dumped: list[tuple[Any, Fitted]]) -> None:
        for name, fitted in dumped:
            ordered = fitted.starts and fitted.starts == sorted(set(fitted.starts))
            if not (isinstance(name, checks.Value) and ordered and self.wanted(name)):
                raise InputError("its bins are not in order")
            self.fitted[name] = fitted


def _add_bands(starts: list[float], values: Floats, labels: Ints, cap: int) -> None:
    if (most := min(cap - len(starts), bands.MOST_CUTS)) > 0:
        order = values.argsort()
        starts += bands.cuts(values[order], labels[order], starts, most)
        starts.sort()


def _fit(values: Floats, wanted: int) -> Fitted:
    """Bins of about equal weight. A value that fills one alone, as 0 often does, is kept apart."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= min(2 * wanted, max(len(values) / 2, 2)):
        return Fitted(distinct.tolist(), 2 * wanted - len(distinct))
    bins = min(wanted, max(math.ceil(math.sqrt(len(values)) / 2), 2))
    size = len(values) / bins
    for _ in range(bins):
        spikes = counts >= size
        size = max(counts[~spikes].sum(), 1) / max(bins - spikes.sum(), 1)
    starts, filled = [], math.inf
    for value, count in zip(distinct.tolist(), counts.tolist(), strict=True):
        if filled >= size or count >= size:
            starts.append(value)
            filled = 0
        filled += count
    return Fitted(starts)
