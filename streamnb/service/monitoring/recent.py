"""Counts over a recent stretch of time, and the gauge of each verdict's share in them."""

import threading
from collections import Counter, deque
from collections.abc import Iterable
from time import monotonic
from typing import Generic, TypeVar

from prometheus_client.core import GaugeMetricFamily

K = TypeVar("K")

MOST_CLASSES = 32
OTHERS = "(other)"

_SLICES = 60
_VERDICT_MINUTES = 10


class Recent(Generic[K]):
    """Counts that leave after so many minutes, to within a sixtieth. Threads may share it."""

    def __init__(self, minutes: int) -> None:
        self._step, self._lock = 60 * minutes / _SLICES, threading.Lock()
        self._slices: deque[tuple[float, Counter[K]]] = deque(maxlen=_SLICES)
        self._totals = Counter[K]()

    def add(self, counts: Iterable[tuple[K, int]]) -> None:
        with self._lock:
            now = monotonic() // self._step
            if not self._slices or self._slices[-1][0] != now:
                self._slices.append((now, Counter()))
            for key, n in counts:
                self._slices[-1][1][key] += n
                self._totals[key] += n

    def read(self) -> tuple[Counter[K], Counter[K]]:
        """The recent counts, and those since the start."""
        with self._lock:
            too_old = monotonic() // self._step - _SLICES
            kept = (counts for number, counts in self._slices if number > too_old)
            return sum(kept, Counter[K]()), self._totals.copy()


class Classes:
    """The first classes to come keep their names. The rest share one, which bounds the series."""

    def __init__(self) -> None:
        self._named: set[str] = set()

    def name(self, name: str) -> str:
        if len(self._named) < MOST_CLASSES:
            self._named.add(name)
        return name if name in self._named else OTHERS


class RecentVerdicts:
    """No verdict, as from an empty model, counts as `none`."""

    def __init__(self) -> None:
        self._recent, self._classes = Recent[str](_VERDICT_MINUTES), Classes()

    def add(self, counts: Iterable[tuple[str | None, int]]) -> None:
        self._recent.add((self._classes.name(verdict or "none"), n) for verdict, n in counts)

    def gauge(self, name: str) -> GaugeMetricFamily:
        """It has each verdict that ever came, unless none came of late."""
        meaning = f"Each verdict's share of the messages of the last {_VERDICT_MINUTES} minutes"
        family = GaugeMetricFamily(name, meaning, labels=["verdict"])
        recent, ever = self._recent.read()
        for verdict in ever if (n := recent.total()) else ():
            family.add_metric([verdict], recent[verdict] / n)
        return family
