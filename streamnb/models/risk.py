"""Decisions by least expected loss."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from streamnb.errors import InputError
from streamnb.utils import checks
from streamnb.wording import brief, listing

Loss = Mapping[Any, float | Mapping[Any, float]]


class Costs:
    """`loss[action][class]`. A cell that is left out is 0, and a bare number is a whole row."""

    def __init__(self, loss: Loss, as_class: Callable[[Any], Any] = lambda y: y) -> None:
        if not isinstance(loss, Mapping) or len(loss) < 2:
            raise InputError(f"a loss matrix needs two or more actions, got {brief(loss)}")
        self.loss: dict[Any, float | dict[Any, float]] = {
            checks.scalar(action, "an action"): {as_class(y): _cost(c) for y, c in row.items()}
            if isinstance(row, Mapping)
            else _cost(row)
            for action, row in loss.items()
        }
        rows = [row for row in self.loss.values() if isinstance(row, dict)]
        self._classes = frozenset().union(*rows)
        self._costed = {checks.loosely(y): y for row in rows for y in row}

    def risks(self, proba: Mapping[Any, float]) -> dict[Any, float]:
        """Each action's expected loss. A class may be spelled as text, in any letter case."""
        if not self._classes.issubset(proba):
            by_name = {checks.loosely(y): p for y, p in proba.items()}
            proba = {y: proba.get(y, by_name.get(checks.loosely(y), 0)) for y in self._classes}

        def risk(row: dict[Any, float]) -> float:
            return sum([cost * proba[y] for y, cost in row.items()])

        return {a: risk(row) if isinstance(row, dict) else row for a, row in self.loss.items()}

    def check(self, classes: Collection[Any]) -> None:
        """Refuse a cost for any other class: if it is misspelt, the real one would cost nothing."""
        if self._classes.issubset(classes):
            return
        known = set(map(checks.loosely, classes))
        if unknown := [y for name, y in self._costed.items() if name not in known]:
            raise InputError(
                f"there is a cost for {brief(unknown[0])}, but the model has no such class; "
                f"it has: {listing(map(brief, classes))}"
            )

    def name_all(self, classes: Collection[Any]) -> bool:
        """Whether each of these classes has a cost of its own."""
        return all(checks.loosely(y) in self._costed for y in classes)

    def decide(self, proba: Mapping[Any, float]) -> Any:
        """The action of least risk. A tie goes to the one that was listed first."""
        risks = self.risks(proba)
        return min(risks, key=risks.__getitem__)

    def least(self, proba: Mapping[Any, Any]) -> Any:
        """That action's place, for columns of probabilities. On one record NumPy is far slower."""
        return np.argmin(np.broadcast_arrays(*self.risks(proba).values()), axis=0)


def _cost(value: object) -> float:
    return checks.number("a cost", value, -checks.LARGEST)
