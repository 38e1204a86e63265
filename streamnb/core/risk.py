"""Decisions by least expected loss."""

from collections.abc import Callable, Mapping
from typing import Any

from streamnb.core import checks
from streamnb.errors import InputError, brief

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

    def risks(self, proba: Mapping[Any, float]) -> dict[Any, float]:
        """Each action's expected loss. A class may be spelled as text, in any letter case."""
        proba = {_loosely(y): p for y, p in proba.items()} | dict(proba)
        return {
            action: sum(cost * proba.get(y, proba.get(_loosely(y), 0.0)) for y, cost in row.items())
            if isinstance(row, dict)
            else row
            for action, row in self.loss.items()
        }

    def decide(self, proba: Mapping[Any, float]) -> Any:
        """The action of least risk. A tie goes to the one that was listed first."""
        risks = self.risks(proba)
        return min(risks, key=risks.__getitem__)


def _loosely(y: object) -> tuple[str]:
    return (checks.spelled(y).casefold(),)


def _cost(value: object) -> float:
    return checks.number("a cost", value, -checks.LARGEST)
