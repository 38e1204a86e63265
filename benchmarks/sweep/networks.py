"""Networks through each interface: `python -m benchmarks.sweep.networks [WORD]...`.

An item is a record, a question or a file. Ten times the size is ten times the variables, or where
a title says so, ten times the states. A larger item counts for as many as its work is larger.
"""

import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from click.testing import CliRunner

import streamnb
from benchmarks.networks import with_gaps
from benchmarks.sweep.table import Way, run, sweep
from streamnb import BayesNet, BayesNetClassifier, StructureLearner, cli

TARGET = "v0"
FOLDER = TemporaryDirectory()

ONE_BY_ONE = "Each record is a call from Python and a dict; a frame is counted by column"
DICTS = "Each value is looked up in a dict; a frame's categories are numbers already"
REBUILT = "Each new state lays the tables out again, unless a batch brings them all at once"
WIDER = "The tables are a hundred times as large, and each state is checked once a batch"
PAIRS = "A search weighs each pair of variables"
DOUBLING = "It also searches each time that the records double, to keep the graph current"
SOFT = "The weights are checked at each call, which takes longer than so small an answer"
STARTING = "The command also reads the network and the table, and sums up the run"
LABELS = "The labels are checked as Python objects, one by one"
TEXT = "The numbers are text, where a saved model copies them"


@cache
def generated(n_variables, n_states, n_parents):
    """Each variable's parents are among the four before it."""
    random, edges, cpts = np.random.default_rng(0), [], {}
    for i in range(n_variables):
        parents = random.permutation(range(max(i - 4, 0), i))[:n_parents]
        edges += [(f"v{parent}", f"v{i}") for parent in parents]
        cpts[f"v{i}"] = random.dirichlet([0.5] * n_states, n_states ** len(parents))
    return BayesNet(edges, dict.fromkeys(cpts, tuple(f"s{k}" for k in range(n_states))), cpts)


class Size(NamedTuple):
    """The network at each scale, and the power of the scale by which an item's work grows."""

    network: Callable[[int], BayesNet]
    power: int


VARIABLES = Size(lambda scale: generated(16 * scale, 3, 2), 1)
FEW_VARIABLES = Size(lambda scale: generated(6 * scale, 3, 2), 1)
STATES = Size(lambda scale: generated(8, 10 * scale, 1), 0)
ENTRIES = Size(STATES.network, 2)


def way(name, prepare, reason="", size=VARIABLES):
    """`prepare(true)` gives some work for that network, and how many items it is."""

    def cost(scale):
        work, n = prepare(size.network(scale))
        started = time.process_time()
        work()
        return (time.process_time() - started) / n / scale**size.power

    return Way(name, cost, reason)


@cache
def drawn(true, n, form="list", gaps=0.0):
    """Records as a list, as a pandas frame, or as the path of a CSV file."""
    if form == "csv":
        drawn(true, n, "frame", gaps).to_csv(path := file(true, f"{n}-{gaps}.csv"), index=False)
        return path
    if not gaps:
        return true.sample(n, 0, "pandas" if form == "frame" else None)
    records = with_gaps(drawn(true, n), gaps)
    return pd.DataFrame(records) if form == "frame" else records


def file(true, suffix):
    return str(Path(FOLDER.name) / f"{id(true)}.{suffix}")


def written(true, suffix="bif"):
    (true.save if suffix == "snb" else true.write)(path := file(true, suffix))
    return path


def each(function, *columns):
    return lambda: list(map(function, *columns))


def command(*words):
    if (result := CliRunner().invoke(cli.main, words)).exit_code:
        raise RuntimeError(result.output) from result.exception


def learning():
    def learn(form, n, true, gaps=0.0, declared=True, half_life=None):
        net = BayesNet(true.edges, true.states if declared else None, half_life=half_life)
        given = drawn(true, n, form, gaps)
        return each(net.learn_one, given) if form == "record" else partial(net.learn_many, given), n

    def ways(sizes=(2000, 5000, 50_000), size=VARIABLES, one_by_one=ONE_BY_ONE, **settings):
        forms = zip(
            ("record", "list", "frame"),
            sizes,
            (one_by_one, DICTS, WIDER * (size is STATES)),
            strict=True,
        )
        return [way(f"by {f}", partial(learn, f, n, **settings), why, size) for f, n, why in forms]

    def teach(true, n=50_000):
        frame = drawn(true, n, "frame")
        return partial(BayesNetClassifier(true, TARGET).learn_many, frame, frame[TARGET]), n

    sweep("Network, learning", *ways(), way("the classifier's learn_many", teach, LABELS))
    sweep("Network, learning with a half-life", *ways(half_life=1000))
    sweep("Network, learning with states to discover", *ways(declared=False))
    sweep("Network, learning, by states", *ways(size=STATES))
    sweep(
        "Network, learning with states to discover, by states",
        *ways(size=STATES, one_by_one=f"{ONE_BY_ONE}. {REBUILT}", declared=False),
    )
    sweep("Network, learning with 20% missing", *ways((300, 300, 300), gaps=0.2))


def asking():
    def ask(question, true, n=200):
        """Each question shows a new half of the variables, but never the target."""
        shown = [{k: v for k, v in x.items() if k != TARGET} for x in drawn(true, n, "list", 0.5)]
        weights = {TARGET: dict.fromkeys(true.states[TARGET], 0.5)}
        true.counts.tables.shape.plans.clear()
        return each(lambda x: question(true, x, weights), shown), n

    questions = [
        ("query", lambda net, x, _: net.query(TARGET, x), ""),
        ("log_prob", lambda net, x, _: net.log_prob(x), ""),
        ("marginals", lambda net, x, _: net.marginals(x), ""),
        ("with soft evidence", lambda net, x, soft: net.marginals(x, likelihood=soft), SOFT),
        ("most_probable", lambda net, x, _: net.most_probable(x), ""),
    ]
    for title, size in ("Network, asking", VARIABLES), ("Network, asking, by states", ENTRIES):
        sweep(title, *(way(name, partial(ask, q), why, size) for name, q, why in questions))

    def from_file(answer, *flags):
        return lambda true: (partial(answer, written(true), *flags), 1)

    sweep(
        "Network, all marginals from a file",
        way("Python", from_file(lambda path: BayesNet.read(path).marginals())),
        way("streamnb query", from_file(partial(command, "query"))),
        way("with --samples 1000", from_file(partial(command, "query"), "--samples", "1000")),
    )


def drawing(n=10_000):
    caches = "The drawn values outgrow the processor's cache"
    steps = "A draw bisects its row of a larger table, in seven steps in place of four"
    draws = [
        ("as a frame", lambda true: (partial(true.sample, n, 0, "pandas"), n), ""),
        ("as a list", lambda true: (partial(true.sample, n, 0), n), "Each record becomes a dict"),
        ("for an estimate", lambda true: (partial(true.estimate, TARGET, n=n), n), ""),
    ]
    for title, size, reason in ("", VARIABLES, caches), (", by states", STATES, steps):
        ways = (way(name, draw, why or reason, size) for name, draw, why in draws)
        sweep(f"Network, drawing records{title}", *ways)


def classifying():
    def classify(form, n, gaps, true):
        model, given = BayesNetClassifier(true, TARGET), drawn(true, n, form, gaps)
        ys = [x.get(TARGET) for x in drawn(true, n, "list", gaps)]

        def step(x, y):
            model.predict_proba_one(x)
            if y:
                model.learn_one(x, y)

        if form == "csv":
            return partial(command, "run", given, "--model", written(true), "--target", TARGET), n
        batch = partial(model.predict_learn_many, given, ys)
        return each(step, given, ys) if form == "record" else batch, n

    calls = "Each record is two calls from Python, which each check it"
    forms = [("by record", "record", calls), ("by list", "list", ""), ("by frame", "frame", "")]
    forms.append(("streamnb run", "csv", STARTING))
    for title, n, gaps in ("", 3000, 0.0), (" with 20% missing", 300, 0.2):
        ways = (way(name, partial(classify, form, n, gaps), why) for name, form, why in forms)
        sweep(f"Network classifier, scoring and learning{title}", *ways)


def editing():
    def edit(change, true):
        return partial(change, streamnb.load(written(true, "snb"))), 1

    twice = "A change of the graph lays the tables out twice, and moves every count"
    changes = [
        ("add_node", lambda net: net.add_node("new", TARGET, 3), ""),
        ("set_cpt", lambda net: net.set_cpt(TARGET, [0.2, 0.3, 0.5]), ""),
        ("add_edge", lambda net: net.add_edge(TARGET, "v9"), twice),
        ("remove_edge", lambda net: net.remove_edge(TARGET, "v1"), twice),
    ]
    sweep("Network, editing", *(way(name, partial(edit, f), why) for name, f, why in changes))


def searching(n=2000):
    def search(form, gaps, true):
        learner, given = StructureLearner(), drawn(true, n, form, gaps)
        if form == "record":
            return lambda: (each(learner.learn_one, given)(), learner.search()), n
        return partial(partial(command, "learn") if form == "csv" else learner.learn_many, given), n

    forms = [("by frame", "frame", PAIRS), ("by list", "list", PAIRS)]
    forms.append(("by record", "record", f"{PAIRS}. {DOUBLING}"))
    forms.append(
        ("streamnb learn", "csv", f"{PAIRS}. It reads the file, and ends with another search")
    )
    for title, gaps in ("", 0.0), (" with 5% missing", 0.05):
        ways = (way(name, partial(search, f, gaps), why, FEW_VARIABLES) for name, f, why in forms)
        sweep(f"Network, graph search{title}", *ways)


def files():
    def reading(suffix, true):
        read = streamnb.load if suffix == "snb" else BayesNet.read
        return partial(read, written(true, suffix)), 1

    def writing(suffix, true):
        return partial(written, true, suffix), 1

    suffixes = "snb", "bif", "xml", "net", "xdsl"
    for title, size in ("", VARIABLES), (", by states", ENTRIES):
        for prepare in reading, writing:
            ways = (way(f".{s}", partial(prepare, s), TEXT * (s != "snb"), size) for s in suffixes)
            sweep(f"Network, {prepare.__name__} a file{title}", *ways)


def main():
    for part in (learning, asking, drawing, classifying, editing, searching, files):
        part()


if __name__ == "__main__":
    run(main)
