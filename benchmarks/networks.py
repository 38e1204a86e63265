"""How well and how fast networks are learned: `python -m benchmarks.networks [PART]...`.

The parts are `frames`, `gaps` and `graphs`. Without one, it runs them all.
"""

import random
import sys
import time
import timeit
from statistics import fmean

import numpy as np

from benchmarks import data
from benchmarks.rounds import chosen, timed
from streamnb import BayesNet, StructureLearner
from streamnb.network import em
from streamnb.network.expectation import Expectation

NETWORKS = "asia", "sachs", "child", "alarm", "insurance", "hepar2"
SEEDS = range(5)


def with_gaps(records, share, seed=0):
    rng = random.Random(seed)
    return [{name: v for name, v in record.items() if rng.random() >= share} for record in records]


def with_telling_gaps(true, n, share, seed=0):
    """Missing at random given what is seen: as a cause is looked into after a failed check.

    A sixth of the variables are always seen, and are leaves as far as there are any. Each of the
    others is missing more often while one of those, a descendant if it has one, is in its commonest
    state. About `share` of the others' values are missing.
    """
    rng, records, parents = random.Random(seed), true.sample(n, seed), true.parents
    inner = {parent for listed in parents.values() for parent in listed}
    names = sorted(rng.sample(true.variables, len(parents)), key=inner.__contains__)
    checks, others = names[: len(names) // 6 + 1], names[len(names) // 6 + 1 :]

    def above(name):
        return {name}.union(*map(above, parents[name]))

    for name in others:
        check = rng.choice([each for each in checks if name in above(each)] or checks)
        usual, p = max(true.query(check).items(), key=lambda item: item[1])
        spread = 0.9 * min(share / p, (1 - share) / (1 - p))
        for record in records:
            if rng.random() < share + spread * ((record[check] == usual) - p):
                del record[name]
    return records


def coded(net, records):
    return np.array([net.counts.coded(x, net.counts.tables) for x in records])


def batch_em(true, records):
    """From uniform tables, until three steps gain under 1e-4 nats in all."""
    net = BayesNet(true.edges, true.states)
    values, weights = np.unique(
        np.nan_to_num(coded(net, records), nan=-1), axis=0, return_counts=True
    )
    values[values < 0], tables = np.nan, net.counts.tables
    tables.counts = em.Problem(tables, 1.0, values, weights * 1.0).climb(tables.counts, 3000).after
    return net


def log_likelihood(net, records):
    tables, values = net.counts.tables, coded(net, records)
    return Expectation(tables, values, np.full(len(values), 1 / len(values))).under(tables, 1.0)[1]


def shortfall(net, true):
    """Held-out log-likelihood below the true network's, in nats a record."""
    return fmean(true.log_prob(x) - net.log_prob(x) for x in true.sample(20_000, seed=1000))


def skeleton_f1(net, true):
    return f1(net.edges, true.edges)


def f1(edges, true_edges):
    """Of the skeleton, in which an edge has no direction."""
    ours, theirs = (set(map(frozenset, each)) for each in (edges, true_edges))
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


def gaps():
    for n in 2000, 20_000:
        _beside_batch_em(n)


def _beside_batch_em(n, names=NETWORKS, shares=(0.3, 0.55, 0.8)):
    print(f"After {n:,} records: held-out nats a record above batch EM / ms a record")
    print("| Network |", " | ".join(f"{share:.0%} missing" for share in shares), "|")
    stops = []
    for name in names:
        true, cells = data.network(name), []
        held_out = true.sample(10_000, seed=1000)
        for share in shares:
            records = with_telling_gaps(true, n, share)
            best = log_likelihood(batch_em(true, records), held_out)
            BayesNet(true.edges, true.states).learn_many(records[:5])  # which may compile
            net = BayesNet(true.edges, true.states)
            times = [timed(net.learn_one, record) for record in records]
            cells.append(f"{log_likelihood(net, held_out) - best:+.3f} / {fmean(times) * 1e3:.2f}")
            stops.append(max(times))
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
    print(f"The longest stop for a fit was {max(stops):.1f} s.")


def _pyagrum_seconds(frame, template):
    """To take in the frame, and then to learn from it."""
    import pyagrum

    start = time.perf_counter()
    learner = pyagrum.BNLearner(frame, template)
    learner.useSmoothingPrior(1)
    ready = time.perf_counter()
    learner.learnParameters(template.dag())
    return ready - start, time.perf_counter() - ready


def frames(names=NETWORKS, n=100_000):
    import pyagrum

    def best(work):
        return min(timeit.repeat(work, number=1, repeat=3))

    print(f"learn_many on {n:,} complete records, as a multiple of pyAgrum's speed")
    for name in names:
        true = data.network(name)
        frame, template = true.sample(n, 0, frame="pandas"), pyagrum.BayesNet()
        for variable, states in true.states.items():
            template.add(pyagrum.LabelizedVariable(variable, "", states))
        template.addArcs(true.edges)
        reading, counting = np.min([_pyagrum_seconds(frame, template) for _ in range(2)], axis=0)
        for kind, given in [("categories", frame), ("text", frame.astype(str))]:
            net = BayesNet(true.edges, true.states)
            ours = best(lambda: net.learn_many(given))  # noqa: B023
            print(
                f"{name}, columns of {kind}: {n / ours:,.0f} records/s, {counting / ours:.1f}× "
                f"learnParameters alone, {(reading + counting) / ours:.0f}× with reading the frame"
            )


def graphs():
    true = data.network("alarm")
    for learn, gaps in [(counted, 0), (learned, 0), (learned, 0.1)]:
        nets = [learn(true, gaps, seed) for seed in SEEDS]
        short, found = (
            [measure(net, true) for net in nets] for measure in (shortfall, skeleton_f1)
        )
        print(
            f"{'tables' if learn is counted else 'graph and tables'}, {gaps:.0%} missing: "
            f"{fmean(short):.4f} nats short (at most {max(short):.4f}), "
            f"F1 {fmean(found):.3f} (at least {min(found):.3f})"
        )


def main(wanted=()):
    for part in chosen(wanted, frames, gaps, graphs):
        part()


if __name__ == "__main__":
    main(sys.argv[1:])
