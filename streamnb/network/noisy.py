"""Tables for causes that act independently: noisy-OR, and noisy-MAX, of which it is a case."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamnb.errors import InputError
from streamnb.utils import checks
from streamnb.utils.kernel import Floats
from streamnb.wording import brief, listing

_PRESENT_AND_ABSENT = [
    ("true", "false"), ("yes", "no"), ("1", "0"), ("present", "absent"), ("t", "f"), ("y", "n"),
]  # fmt: skip


def noisy_max(causes: Sequence[Floats], leak: Floats) -> Floats:
    """Each cause draws a state of the effect, as does the leak, and the earliest state wins.

    A cause has a row for each of its own states. P(effect ≥ j) = Π P(draw ≥ j).
    """
    tails = np.cumsum(leak[::-1])
    for rows in causes:
        tails = tails[..., None, :] * np.cumsum(rows[:, ::-1], axis=1)
    return np.diff(tails, prepend=0)[..., ::-1]


@dataclass(frozen=True)
class NoisyOr:
    """What `noisy_or` gives. It becomes a table once the states of its family are known."""

    causes: dict[str, float | dict[Any, float]]
    leak: float
    present: dict[str, Any]

    def __call__(self, family: Mapping[str, Sequence[Any]]) -> Floats:
        """`family` has the states of each parent, and then of the effect."""
        *parents, effect = family
        if set(parents) != set(self.causes):
            raise InputError(
                f"the noisy-OR of {brief(effect)} has the causes {brief(list(self.causes))}, "
                f"which must be its parents: {brief(parents)}"
            )
        if strange := [name for name in self.present if name not in family]:
            raise InputError(f"present names {brief(strange[0])}, which is no cause or effect")
        if len(family[effect]) != 2:
            raise InputError(f"{brief(effect)} must have two states, as the effect of a noisy-OR")
        chances = [self._chances(name, family[name]) for name in parents]
        causes = [np.column_stack([p, 1 - p]) for p in chances]
        table = noisy_max(causes, np.array([self.leak, 1 - self.leak]))
        return table[..., ::-1] if self._present(effect, family[effect]) else table

    def _chances(self, name: str, states: Sequence[Any]) -> Floats:
        given, chances = self.causes[name], np.zeros(len(states))
        if isinstance(given, dict):
            chances[[_position(name, state, states) for state in given]] = list(given.values())
        else:
            chances[self._present(name, states)] = given
        return chances

    def _present(self, name: str, states: Sequence[Any]) -> int:
        if name in self.present:
            return _position(name, self.present[name], states)
        spelled = list(map(checks.loosely, states))
        for pair in _PRESENT_AND_ABSENT:
            if sorted(spelled) == sorted(pair):
                return spelled.index(pair[0])
        raise InputError(
            f"which state of {brief(name)} means that it is present: {listing(states)}? "
            f"Give noisy_or present={{{brief(name)}: ...}}"
        )


def noisy_or(
    causes: Mapping[str, float | Mapping[Any, float]],
    leak: float = 0.0,
    present: Mapping[str, Any] | None = None,
) -> NoisyOr:
    """A table for an effect of two states, which any one of its parents may bring about.

    P(absent) = (1 − leak) · Π (1 − p), over the causes that are present.

    Parameters
    ----------
    causes
        By parent: the probability p that it brings the effect about, if it is present. For a parent
        of several degrees it is a dict by state, and a state that is left out has no effect.
    leak
        The probability of the effect when no cause is present.
    present
        By cause or effect: the state that means "present". Of two states it is otherwise `True`,
        `"yes"`, `1` or `"present"`, wherever that stands in the list.
    """
    if not (isinstance(causes, Mapping) and isinstance(present, Mapping | None)):
        raise InputError("noisy_or takes causes and present as dicts by variable")
    checked: dict[str, float | dict[Any, float]] = {}
    for name, given in causes.items():
        what = f"the probability for {brief(name)}"
        if isinstance(given, Mapping):
            checked[name] = {state: checks.number(what, p, 0, 1) for state, p in given.items()}
        else:
            checked[name] = checks.number(what, given, 0, 1)
    return NoisyOr(checked, checks.number("leak", leak, 0, 1), dict(present or {}))


def _position(name: str, state: Any, states: Sequence[Any]) -> int:
    if state in states:
        return states.index(state)
    found = [i for i, each in enumerate(states) if checks.loosely(each) == checks.loosely(state)]
    if len(found) != 1:
        raise InputError(f"{brief(name)} has no state {brief(state)}; it has: {listing(states)}")
    return found[0]
