"""A model's classes: their columns, their weights and their prior.

A new class takes the next column, so that no count has to move for it. Results and files list the
classes sorted, so that they do not depend on the lessons' order.
"""

import bisect
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from streamnb.errors import InputError
from streamnb.utils import checks
from streamnb.utils.kernel import Floats, inlined, lean
from streamnb.wording import brief

# A class's row. Its prior is proportional to (LEARNED·weight + BASE)^POWER.
LESSONS, WEIGHT, LEARNED, BASE, POWER = range(5)

_LEAST_PRIOR = 1e-300

Prior = str | Mapping[Any, float]


class Classes:
    def __init__(self, prior: Prior = "learned", alpha: float = 0.0, power: float = 1.0) -> None:
        self.prior, self.alpha = _checked(prior), checks.number("prior_alpha", alpha)
        self._power = power
        self.ranked: list[tuple[Any, int]] = []  # each class with its column, sorted
        self.columns: dict[Any, int] = {}
        self.by_column: list[Any] = []
        self.rows: Floats = np.zeros((0, POWER + 1))

    @classmethod
    def without_prior(cls) -> "Classes":
        """The prior is so faint that it only gives ties to the commoner class."""
        return cls(alpha=1.0, power=1e-11)

    def __len__(self) -> int:
        return len(self.ranked)

    @property
    def sorted(self) -> list[Any]:
        return [y for y, _ in self.ranked]

    @property
    def order(self) -> list[int]:
        """The column of each of `sorted`."""
        return [column for _, column in self.ranked]

    @property
    def total(self) -> float:
        """The stored weight of all lessons."""
        return float(self.rows[:, WEIGHT].sum())

    def checked(self, y: object) -> Any:
        """The class that a label stands for, whether or not it is known yet."""
        if type(y) in (str, bool, int) and y in self.columns:
            return self.by_column[self.columns[y]]
        self.check_prior([label := as_label(y)])
        return label

    def check_prior(self, labels: Iterable[Any]) -> None:
        for y in labels:
            if isinstance(self.prior, dict) and y not in self.prior:
                raise InputError(f"the class {brief(y)} is not in the given prior")

    def add(self, y: Any) -> int:
        """Give a new class its column. A lesson made under another prior may bring any class."""
        column = len(self)
        bisect.insort(self.ranked, (y, column), key=lambda item: checks.order(item[0]))
        self.by_column.append(y)
        self.columns[y] = column
        base = self.prior.get(y, _LEAST_PRIOR) if isinstance(self.prior, dict) else 1.0
        prior = (1.0, self.alpha) if self.prior == "learned" else (0.0, base)
        self.rows = np.concatenate([self.rows, [(0.0, 0.0, *prior, self._power)]])
        return column

    def drop(self, column: int) -> None:
        """The last class takes this one's column."""
        y, last = self.by_column[column], self.by_column[-1]
        self.by_column[column], self.columns[last], self.rows[column] = last, column, self.rows[-1]
        del self.by_column[-1], self.columns[y]
        self.ranked = [(each, self.columns[each]) for each in self.sorted if each != y]
        self.rows = self.rows[:-1].copy()

    def log_prior(self, fade: float) -> Floats:
        """In sorted order."""
        to_posterior(p := np.zeros(len(self)), self.rows, fade)
        with np.errstate(divide="ignore"):
            return np.log(p[self.order])


def as_label(y: object) -> Any:
    """A label as plain data, whatever the prior."""
    label = checks.scalar(y, "a label")
    if label is None or label == "" or len(str(label)) > 200:
        raise InputError(f"a label must name a class in 1 to 200 characters, got {brief(y)}")
    return label


def _checked(prior: Prior) -> str | dict[Any, float]:
    if isinstance(prior, Mapping) and prior:
        given = checks.fields(prior).items()
        return {y: checks.number(f"the prior of {brief(y)}", p, _LEAST_PRIOR) for y, p in given}
    if isinstance(prior, str) and prior in ("learned", "uniform"):
        return prior
    raise InputError(f"prior must be 'learned', 'uniform' or a dict by class, got {brief(prior)}")


@lean
def count_class(classes: Floats, column: int, w: float) -> None:
    classes[column, LESSONS] += 1
    classes[column, WEIGHT] += w


@inlined
def _log_prior(classes: Floats, c: int, fade: float) -> float:
    """Up to a constant."""
    prior = classes[c, LEARNED] * classes[c, WEIGHT] + classes[c, BASE] / fade
    return float(classes[c, POWER] * math.log(prior))


@lean
def to_posterior(p: Floats, classes: Floats, fade: float) -> None:
    """Turn log-likelihoods into prior × likelihood, normalised. If all are 0, the prior stands."""
    best = -math.inf
    for c in range(len(p)):
        p[c] += _log_prior(classes, c, fade)
        best = max(best, p[c])
    total = 0.0
    for c in range(len(p)):
        possible = best > -math.inf
        p[c] = math.exp(p[c] - best if possible else max(_log_prior(classes, c, fade), -690.0))
        total += p[c]
    for c in range(len(p)):
        p[c] /= total
