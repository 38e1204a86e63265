"""Networks against pyAgrum and pgmpy: `python -m benchmarks.inference`."""

import logging
import random
import warnings
from functools import partial

import pandas as pd
import pyagrum

from benchmarks import data
from benchmarks.networks import with_gaps
from benchmarks.rounds import compare, timed

NETWORKS = ["alarm", "insurance", "hepar2", "asia", "sachs", "water", "munin1"]


def queries(name, fixed):
    """Each record shows half of the variables: the same half, or else a new one each time.

    pyAgrum keeps one engine with one target, and only updates evidence where the pattern stays.
    Our plans are forgotten before each round.
    """
    net, theirs = data.network(name), pyagrum.loadBN(str(data.ROOT / "networks" / f"{name}.bif"))
    target, *rest = random.Random(0).sample(net.variables, len(net.variables))
    records = net.sample(60 if name in ("water", "munin1") else 500, seed=0)
    records = [{n: x[n] for n in (rest[: len(rest) // 2] if fixed else rest)} for x in records]
    records = records if fixed else with_gaps(records, 0.5)

    def peer():
        engine = pyagrum.LazyPropagation(theirs)
        engine.addTarget(target)
        engine.setNumberOfThreads(1)  # faster than its default, on two cores
        for x in records:
            (engine.updateEvidence if fixed else engine.setEvidence)(x)
            engine.posterior(target)

    def ours():
        net.counts.tables.shape.plans.clear()
        for x in records:
            net.query(target, x)

    ours()
    title = f"Query, {name}, {'the same variables' if fixed else 'new variables each time'}"
    compare(title, *(partial(cost, work, len(records)) for work in (peer, ours)), rounds=3)


def marginals(name, share):
    """Each record shows a new `share` of the variables, and all the others are asked for."""
    net, theirs = data.network(name), pyagrum.loadBN(str(data.ROOT / "networks" / f"{name}.bif"))
    records = with_gaps(net.sample({"water": 20, "munin1": 5}.get(name, 200), seed=0), 1 - share)

    def peer():
        engine = pyagrum.LazyPropagation(theirs)
        engine.setNumberOfThreads(1)
        for x in records:
            engine.setEvidence(x)
            engine.makeInference()
            for variable in theirs.names() - x.keys():
                engine.posterior(variable)

    def ours():
        net.counts.tables.shape.plans.clear()
        for x in records:
            net.marginals(x)

    ours()
    title = f"All marginals, {name}, a new {share:.0%} observed each time"
    compare(title, *(partial(cost, work, len(records)) for work in (peer, ours)), rounds=3)


def updates(name):
    from pgmpy.readwrite import BIFReader

    net, theirs = data.network(name), BIFReader(data.ROOT / "networks" / f"{name}.bif").get_model()
    records = net.sample(2000, seed=0)
    frames = [pd.DataFrame([x]) for x in records[:5]]
    net.learn_one(records[0])
    update = partial(theirs.fit_update, n_prev_samples=1000)
    peer = partial(cost, lambda: list(map(update, frames)), len(frames))
    ours = partial(cost, lambda: list(map(net.learn_one, records)), len(records))
    compare(f"Update, {name} (pgmpy)", peer, ours, rounds=3)


def cost(work, n):
    return timed(work) / n


def main():
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for fixed in (True, False):
        for name in NETWORKS:
            queries(name, fixed)
    for share in (0.5, 0.1):
        for name in NETWORKS:
            marginals(name, share)
    for name in NETWORKS[:3]:
        updates(name)


if __name__ == "__main__":
    main()
