"""Why a model gave a score."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from streamnb.utils.kernel import Floats
from streamnb.wording import clipped, printable

MAX_NAME_LENGTH = 100  # of a reason

PRIOR = "(prior)"

_SHOWN = 15
_LARGEST = 1e308


class Reason(msgspec.Struct, gc=False):
    """A piece of a record's evidence, and its share of the log-odds as `Explanation` has it."""

    name: str
    weight: float

    @classmethod
    def many(cls, names: list[str], weights: Floats) -> list["Reason"]:
        """With short names, and finite weights, since JSON has no infinity."""
        if max(map(len, names), default=0) > MAX_NAME_LENGTH:
            names = [clipped(name, MAX_NAME_LENGTH) for name in names]
        return list(map(cls, names, weights.clip(-_LARGEST, _LARGEST).tolist()))


@dataclass(frozen=True, repr=False)
class Explanation:
    """Named parts that add up to the log-odds of `towards` against `against`, strongest first."""

    towards: str = ""
    against: str = ""
    probability: float = 0.0
    parts: tuple[tuple[str, float], ...] = ()

    @classmethod
    def of(
        cls,
        names: list[str],
        proba: Floats,
        terms: Iterable[tuple[str, Floats]],
        towards: int | None = None,
    ) -> "Explanation":
        """From terms that add up to each class's score. By default, the best against the next."""
        ranked = np.argsort(-proba, kind="stable").tolist()
        a = ranked[0] if towards is None else towards
        b = next((c for c in ranked if c != a), a)
        pairs = ((name, term.item(a), term.item(b)) for name, term in terms)
        parts = [(name, float(own - other)) for name, own, other in pairs if own != other]
        return cls(names[a], names[b], float(proba[a])).with_parts(parts)

    def with_parts(self, parts: Iterable[tuple[str, float]]) -> "Explanation":
        """The same, with further parts."""
        ranked = sorted([*self.parts, *parts], key=lambda part: -abs(part[1]))
        return replace(self, parts=tuple(ranked))

    @property
    def log_odds(self) -> float:
        return sum(value for _, value in self.parts)

    def strongest(self, n: int) -> list[tuple[str, float]]:
        """The first n parts, and the sum of any others."""
        rest = [value for _, value in self.parts[n:]]
        return list(self.parts[:n]) + ([(f"({len(rest):,} more)", sum(rest))] if rest else [])

    def reasons(self, n: int) -> list[Reason]:
        """The n strongest parts, without the prior, which is the same for any record."""
        parts = [part for part in self.parts[: n + 1] if part[0] != PRIOR][:n]
        return [Reason(clipped(name, MAX_NAME_LENGTH), finite(value)) for name, value in parts]

    def __repr__(self) -> str:
        if not self.towards:
            return "The model holds no lesson."
        lines = [
            f"P({self.towards}) = {self.probability:.4f}; "
            f"log-odds against {self.against} {self.log_odds:+.3f}"
        ]
        lines += [f"{value:+8.3f}  {name}" for name, value in self.strongest(_SHOWN)]
        return "\n".join(map(printable, lines))


def finite(value: float) -> float:
    """JSON has no infinity."""
    return max(min(value, _LARGEST), -_LARGEST) if value == value else 0.0
