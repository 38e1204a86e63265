"""How well networks are learned, on alarm: `python -m benchmarks.networks`."""

import random
from statistics import fmean

from benchmarks import data
from streamnb import BayesNet, StructureLearner

SEEDS = range(5)


def with_gaps(records, share, seed=0):
    rng = random.Random(seed)
    return [{name: v for name, v in record.items() if rng.random() >= share} for record in records]


def shortfall(net, true):
    """Held-out log-likelihood below the true network's, in nats a record."""
    return fmean(true.log_prob(x) - net.log_prob(x) for x in true.sample(20_000, seed=1000))


def skeleton_f1(net, true):
    ours, theirs = (set(map(frozenset, each.edges)) for each in (net, true))
    return 2 * len(ours & theirs) / (len(ours) + len(theirs))


def learned(true, gaps, seed):
    learner = StructureLearner()
    for record in with_gaps(true.sample(20_000, seed), gaps, seed):
        learner.learn_one(record)
    return learner.net


def counted(true, gaps, seed):
    net = BayesNet(true.edges, true.states)
    for record in with_gaps(true.sample(50_000, seed), gaps, seed):
        net.learn_one(record)
    return net


def main():
    true = data.network("alarm")
    for learn, gaps in [(counted, 0), (counted, 0.3), (learned, 0), (learned, 0.1)]:
        nets = [learn(true, gaps, seed) for seed in SEEDS]
        short, f1 = ([measure(net, true) for net in nets] for measure in (shortfall, skeleton_f1))
        print(
            f"{'tables' if learn is counted else 'graph and tables'}, {gaps:.0%} missing: "
            f"{fmean(short):.4f} nats short (at most {max(short):.4f}), "
            f"F1 {fmean(f1):.3f} (at least {min(f1):.3f})"
        )


if __name__ == "__main__":
    main()
