"""Structure search against pyAgrum's greedy hill climbing: `python -m benchmarks.structure`.

Both use BDeu, at most four parents, and one thread. From a frame, streamnb also counts the tables.
"""

import math
from statistics import fmean

import numpy as np
import pyagrum

from benchmarks import data
from benchmarks.networks import f1
from benchmarks.rounds import report, timed
from streamnb import StructureLearner
from streamnb.network import scores, search, structure

NETWORKS = ("sachs", "child", "alarm", "insurance", "water", "hepar2")
RECORDS, SEEDS, MAX_PARENTS = 20_000, range(5), 4


def their_learner(frame, threads):
    learner = pyagrum.BNLearner(frame)
    learner.setNumberOfThreads(threads)
    learner.useGreedyHillClimbing()
    learner.useScoreBDeu()
    learner.setMaxIndegree(MAX_PARENTS)
    return learner


def theirs(frame, true, threads=1):
    """Seconds for the search alone, seconds from the frame on, and F1."""
    made, names = [], frame.columns
    reading = timed(lambda: made.append(their_learner(frame, threads)))
    alone = timed(lambda: made.append(made[0].learnDAG()))
    edges = [(names[parent], names[child]) for parent, child in made[1].arcs()]
    return alone, reading + alone, f1(edges, true.edges)


def ours(frame, true):
    ranks = ({s: i for i, s in enumerate(frame[v].value_counts().index)} for v in frame)
    codes = np.array([frame[v].map(r) for v, r in zip(frame, ranks, strict=True)], np.int16)
    widths, n = codes.max(axis=1).astype(np.int64) + 1, len(codes)
    empty, learner = np.zeros((n, n), bool), StructureLearner(max_parents=MAX_PARENTS)
    rules = search.Rules(
        ~np.eye(n, dtype=bool) & np.outer(widths > 1, widths > 1), empty, MAX_PARENTS
    )
    arguments = rules, empty, structure.UPSETS * n, np.random.default_rng(0), math.inf
    alone = timed(lambda: search.best(scores.sample(codes, widths, 1.0), *arguments))
    return alone, timed(learner.learn_many, frame), f1(learner.net.edges, true.edges)


def main(networks=NETWORKS):
    warm = data.network("asia")
    ours(warm.sample(100, 0, frame="pandas"), warm)
    for name in networks:
        true = data.network(name)
        frames = [true.sample(RECORDS, seed, frame="pandas").astype(str) for seed in SEEDS]
        rounds = [list(zip(theirs(f, true), ours(f, true), strict=True)) for f in frames]
        alone, whole, found = zip(*rounds, strict=True)
        report(f"Structure search, {name} (pyAgrum)", alone, "ms", 1e3)
        on_two = [(theirs(f, true, threads=2)[0], ours(f, true)[0]) for f in frames]
        report(f"The same, {name} (pyAgrum on two threads)", on_two, "ms", 1e3)
        report(f"The same from a frame, {name} (pyAgrum)", whole, "ms", 1e3)
        peer, own = map(fmean, zip(*found, strict=True))
        print(f"| F1 of the skeleton, {name} (pyAgrum) | {peer:.3f} | {own:.3f} | |", flush=True)


if __name__ == "__main__":
    main()
