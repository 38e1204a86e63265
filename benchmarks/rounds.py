"""Timing contenders side by side."""

import os
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from statistics import median


def timed(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def chosen(wanted, *parts):
    """The functions that are named, or else all."""
    known = {part.__name__: part for part in parts}
    if unknown := [name for name in wanted if name not in known]:
        sys.exit(f"There is no part {unknown[0]}. There are: {', '.join(known)}")
    return [known[name] for name in wanted or known]


def compare(title, peer, ours, rounds=7):
    """Print the ratio of the peer's cost to ours. Each is a function that returns seconds an item.

    A round runs both in turn, so that a slow spell of the machine falls on both alike.
    """
    report(title, [(peer(), ours()) for _ in range(rounds)])


def report(title, costs, unit="µs", per_second=1e6):
    """A row of the table, from the peer's cost and ours in each round."""
    ratios = [theirs / own for theirs, own in costs]
    medians = map(median, zip(*costs, strict=True))
    theirs, own = (f"{each * per_second:,.1f} {unit}" for each in medians)
    spread = f" ({_short(min(ratios))} to {_short(max(ratios))})" if len(costs) > 1 else ""
    print(f"| {title} | {theirs} | {own} | **{_short(median(ratios))}**{spread} |", flush=True)


def _short(ratio):
    return f"{ratio:,.{0 if ratio >= 20 else 1 if ratio >= 2 else 2}f}"


@cache
def peer_python():
    """Quix Streams and Vowpal Wabbit pin their own dependencies, so they get an environment."""
    folder = Path(os.environ.get("STREAMNB_PEERS") or Path(__file__).parents[1] / ".venv" / "peers")
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    packages = ["--disable-pip-version-check", "quixstreams", "river", "vowpalwabbit"]
    subprocess.run([folder / "bin" / "pip", "install", "--quiet", *packages], check=True)
    return folder / "bin" / "python"
