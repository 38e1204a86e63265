"""The sweep's rows: each way to do some work beside the best way, and at ten times the size."""

import sys
from collections.abc import Callable
from typing import NamedTuple

MOST_GAP = 3.0
MOST_GROWTH = 1.5


class Way(NamedTuple):
    """`cost(scale)` gives the seconds for one item, in a job of `scale` times the usual size.

    `reason` says why this way may be over the limits, and `growth_reason` excuses only its growth.
    """

    name: str
    cost: Callable[[int], float]
    reason: str = ""
    growth_reason: str = ""


unexplained = []


def wanted(work):
    """Words on the command line choose the work whose title holds them all."""
    return all(word.lower() in work.lower() for word in sys.argv[1:])


def sweep(work, *ways, rounds=2):
    """Print a row for each way to do the same work. The least of the rounds counts, so that
    compiling and a busy machine do not."""
    if not wanted(work):
        return
    usual = list(
        map(min, zip(*([way.cost(1) for way in ways] for _ in range(rounds)), strict=True))
    )
    for way, cost in zip(ways, usual, strict=True):
        gap, growth = cost / min(usual), way.cost(10) / cost
        if growth > MOST_GROWTH:  # the machine may have slowed since, so time both sizes in turn
            growth = way.cost(10) / way.cost(1)
        is_over = gap > MOST_GAP or growth > MOST_GROWTH
        reason = way.reason or (way.growth_reason if gap <= MOST_GAP else "")
        if is_over and not reason:
            unexplained.append(f"{work}: {way.name}")
        reason = (reason or "**none**") if is_over else ""
        cells = work, way.name, f"{cost * 1e6:,.1f} µs", f"{gap:.1f}", f"{growth:.1f}", reason
        print("|", " | ".join(cells), "|", flush=True)


def run(*parts):
    """Fails if a way is over a limit without a reason."""
    print("| Work | Way | An item | Against the best | At ten times the size | Reason |")
    print("|---|---|---|---|---|---|")
    for part in parts:
        part()
    if unexplained:
        sys.exit("Too slow, with no reason given:\n" + "\n".join(unexplained))
