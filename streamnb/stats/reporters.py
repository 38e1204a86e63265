"""Who gives labels, and how often each of them is wrong. A reputation is two sums of lessons."""

import heapq
import math
from collections.abc import Iterable, Mapping

import numpy as np

from streamnb.errors import InputError
from streamnb.stats.sums import KEPT_SHARE, ROUNDING
from streamnb.utils import checks
from streamnb.utils.kernel import Floats, lean

MAX_REPORTERS = 50_000
MAX_NAME_LENGTH = 320  # that of an e-mail address

_PRIOR_LABELS = 10  # a new reporter counts as having given this many, with the usual noise

Reputation = tuple[float, float]
"""The weight of a reporter's labels, and the weight of the doubt in them."""

UNKNOWN: Reputation = (0.0, 0.0)


@lean
def excess_noise(n: float, doubts: float, usual: float) -> float:
    """How far a reporter's ε = (doubts + 10·usual)/(n + 10) is above the usual one."""
    return max((doubts - usual * n) / (n + _PRIOR_LABELS), 0.0)


def reporter_name(value: object) -> str | None:
    """A reporter as text, so that 7 and "7" are one. A blank one is `None`."""
    name = checks.as_name(value, "a reporter")
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"a reporter's name may have {MAX_NAME_LENGTH} characters at most")
    return name or None


class Reporters:
    """Past the cap it forgets the least doubted, so a flood of new names clears no liar."""

    def __init__(self, cap: int) -> None:
        self._cap = cap
        self._known: dict[str, Reputation] = {}

    def __len__(self) -> int:
        return len(self._known)

    def of(self, name: str | None) -> Reputation:
        return self._known.get(name, UNKNOWN) if name else UNKNOWN

    def rows_of(self, names: Iterable[str]) -> Floats:
        """For a kernel to add to: no one's reputation, theirs, and the room for new reporters."""
        return np.array([UNKNOWN, *map(self.of, names), (self._cap - len(self), 0.0)])

    def take_back(self, names: Iterable[str], rows: Floats) -> None:
        for name, (n, doubts) in zip(names, rows.tolist()[1:], strict=False):
            if n:
                self._known[name] = n, doubts

    def add(self, name: str, n: float, doubts: float) -> None:
        """Negative amounts take away."""
        held, doubted = self.of(name)
        if held + n > -n * ROUNDING:
            self._known[name] = held + n, max(doubted + doubts, 0.0)
        else:
            self._known.pop(name, None)

    def trim(self) -> None:
        if len(self) > self._cap:
            kept = int(self._cap * KEPT_SHARE)
            self._known = dict(heapq.nlargest(kept, self._known.items(), _by_doubt))

    def rescale(self, factor: float) -> None:
        scaled = ((name, n * factor, doubts * factor) for name, (n, doubts) in self._known.items())
        self._known = {name: (n, doubts) for name, n, doubts in scaled if n}

    def dump(self) -> dict[str, Reputation]:
        return dict(sorted(self._known.items()))

    def absorb(self, others: Mapping[str, Reputation], sign: int) -> None:
        """Add or subtract a dump, which may come from anywhere."""
        for name, (n, doubts) in others.items():
            if not (name and 0 < n < math.inf and 0 <= doubts < math.inf):
                raise InputError("it holds an impossible count")
            self.add(name, sign * n, sign * doubts)

    def least_reliable(self, most: int, usual: float, fade: float) -> dict[str, float]:
        """Those whose labels are wrong more often than is usual, with how often, worst first."""
        rates = {
            name: usual + excess_noise(fade * n, fade * doubts, usual)
            for name, (n, doubts) in self.dump().items()
            if doubts > usual * n
        }
        return dict(heapq.nlargest(most, rates.items(), lambda item: item[1]))


def _by_doubt(item: tuple[str, Reputation]) -> tuple[float, str]:
    name, (_, doubts) = item
    return doubts, name
