"""What the four share: counts of pairs of values, and rows shrunk towards fewer parents.

    P(v | c)          = (n + α)/(N + α·k)                  for a feature of k values
    P(v | c, parents) = (n + m·P(v | c, one parent fewer))/(N + m)

N counts the records that have those parents' values and any value of the feature.
"""

from collections import defaultdict
from typing import Any

from streamnb.errors import InputError
from streamnb.models.tabular import Binned
from streamnb.stats import bins
from streamnb.stats.sums import share
from streamnb.stats.value_counts import FEATURE, HELD, ValueCounts
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats, Ints, inlined
from streamnb.utils.locking import locked

_DEFAULT_BINS = 10


class PairModel(Binned):
    _store_type = ValueCounts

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
        super().__init__(half_life)
        self.alpha = checks.number("alpha", alpha)
        self.shrinkage = checks.number("shrinkage", shrinkage)
        self.max_values = checks.whole("max_values", max_values, 2)
        self.max_bytes = checks.whole("max_bytes", max_bytes, 1000, 10**12)
        self._use_bins(bins, None if bins is None else _DEFAULT_BINS, settle_after)
        self._values = self._store_type(self.max_values, pairs=True)
        self._stores = [self._values]

    @property
    @locked
    def fill(self) -> float:
        return min(self._bytes(self._n_codes, len(self._classes)) / self.max_bytes, 1.0)

    @locked
    def contents(self) -> dict[str, Any]:
        return {"Features": self._values.sizes}

    def _count(self, features: Fields, column: int, w: float, sign: int) -> None:
        self._values.count(self._bins.binned(features), column, w, sign)

    def _known(self, x: Fields) -> tuple[list[Any], Ints]:
        """The names and the codes of the record's values that the model has seen."""
        x = self._bins.binned(x)
        return [item[0] for item in x.items() if item in self._values.codes], self._values.known(x)

    def _smoothing(self) -> tuple[float, float]:
        """α and m, on the scale of the stored counts."""
        return self.alpha / self._clock.fade, self.shrinkage / self._clock.fade

    @property
    def _n_codes(self) -> int:
        return 1 + len(self._values.codes) + len(self._values.features)

    @staticmethod
    def _bytes(codes: int, classes: int) -> int:
        return 8 * codes**2 * classes

    def _check_room(self, records: list[Fields], labels: list[Any]) -> None:
        super()._check_room(records, labels)
        values, codes, classes = self._values, self._n_codes, len(self._columns.keys() | labels)
        if self._bytes(codes + 2 * sum(map(len, records)), classes) <= self.max_bytes:
            return
        new = defaultdict(set)
        for x in records:
            for name, value in (self._bins.binned(x).items() | x.items()) - values.codes.keys():
                new[name].add(value)
        for name, unseen in new.items():
            held = int(values.about[values.features.get(name, 0), HELD])
            most, fitted = self.max_values, self._bins.fitted.get(name)
            if (wanted := self._bins.wanted(name)) and all(map(checks.is_number, unseen)):
                most = len(fitted.starts) + fitted.room if fitted else 2 * wanted
            codes += max(min(len(unseen), most - held), 0) + (not held)
        needed = self._bytes(codes, classes)
        if needed > max(self.max_bytes, self._bytes(self._n_codes, len(self._classes))):
            raise InputError(
                f"the table is too wide: pairs of {codes:,} values and features, for "
                f"{classes:,} classes, need {needed / 1e6:,.0f} MB, and max_bytes allows "
                f"{self.max_bytes / 1e6:,.0f} MB; raise it, or lower max_values or bins"
            )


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
