"""What `streamnb review` is worth against labels at random: `python -m benchmarks.review`.

A corpus goes through a worker's join, with its silence rule, into an empty spam filter. After every
200 messages a moderator gives 10 right labels, one at a time, under a name that is not trusted. No
other message has a label. The moderator takes either review's choice, at its default of recent
messages, or 10 of those 200 at random. The errors are those of all the first verdicts, and a
message that came before the first label counts as passed.
"""

import tempfile
from pathlib import Path
from statistics import fmean, geometric_mean

import numpy as np

from benchmarks import data
from streamnb import SpamFilter
from streamnb.cli.moderate import RECENT
from streamnb.engine.batch import Batch
from streamnb.engine.choice import Pool
from streamnb.engine.join import Join
from streamnb.engine.output import Tally
from streamnb.engine.records import Label, Message, at_line
from streamnb.engine.scoring import Extras
from streamnb.engine.silence import Silence
from streamnb.engine.store.join_store import JoinStore

ROUND, LABELS = 200, 10
SEEDS = range(5)


def by_review(model, messages, labelled, random):
    """The places to label, among the messages so far. Each is learned before the next is chosen."""
    start = max(len(messages) - RECENT, 0)
    pool = Pool(model, [m.id for m in messages[start:]], [m.x for m in messages[start:]])
    done = labelled[start : len(messages)]
    for _ in range(LABELS):
        if choice := pool.choose(model, done, np.zeros_like(done)):
            yield start + choice.place


def at_random(model, messages, labelled, random):
    return (len(messages) - ROUND + random.choice(ROUND, LABELS, replace=False)).tolist()


def errors(xs, ys, moderator, seed=0):
    model, random, verdicts = SpamFilter(), np.random.default_rng(seed), []
    messages = [Message(f"{seed}-{i}", x, None, at_line("", i)) for i, x in enumerate(xs)]
    labelled = np.zeros(len(xs), bool)
    with tempfile.TemporaryDirectory() as folder:
        store = JoinStore(Path(folder), 2**62, 10**6)
        join = Join(model, Extras(), store, 10**6, 0, Tally(), Silence())
        for end in range(ROUND, len(xs) + ROUND, ROUND):
            for scored in join.process(Batch.of(messages[end - ROUND : end]), [], 0).scored:
                verdicts += scored.verdicts
            for i in moderator(model, messages[:end], labelled, random) if end < len(xs) else ():
                label = Label(messages[i].id, None, ys[i], at_line("", i), "moderator")
                assert not join.process(Batch.of([]), [(end, label)], 0).rejects
                labelled[i] = True
    return sum((verdict == "spam") != y for verdict, y in zip(verdicts, ys, strict=True))


def shuffled(xs, ys, seed):
    order = np.random.default_rng(seed).permutation(len(xs)).tolist()
    return [xs[i] for i in order], [ys[i] for i in order]


def main():
    """A seed gives the random choice, the order if that is shuffled, and the ids.

    The ids break review's ties, which are all its choice before the first lesson.
    """
    corpora = {name: data.corpus(name) for name in data.CORPORA}
    print("| Errors |", " | ".join(corpora), "| Geometric mean |")
    for order, arranged in ("As given", lambda xs, ys, seed: (xs, ys)), ("Shuffled", shuffled):
        means = []
        for title, moderator in ("at random", at_random), ("by review", by_review):
            runs = [
                [errors(*arranged(*corpus, seed), moderator, seed) for seed in SEEDS]
                for corpus in corpora.values()
            ]
            means.append(list(map(fmean, runs)))
            cells = [f"{fmean(each):.0f} ({min(each)} to {max(each)})" for each in runs]
            _row(f"{order}, {title}", [*cells, f"{geometric_mean(means[-1]):.0f}"])
        ratios = [ours / theirs for theirs, ours in zip(*means, strict=True)]
        _row(f"{order}, ratio", [f"{each:.2f}" for each in (*ratios, geometric_mean(ratios))])


def _row(title, cells):
    print(f"| {title} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
