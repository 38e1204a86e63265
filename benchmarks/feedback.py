"""The spam filter with wrong, one-sided and hostile input: `python -m benchmarks.feedback`.

Each trial takes a corpus and a seeded generator, and gives one figure. Errors are always counted
against the true labels, at a threshold of 0.5.
"""

import copy
import json
import re
import tempfile
from contextlib import redirect_stdout
from functools import cached_property, partial
from io import StringIO
from pathlib import Path
from statistics import fmean, geometric_mean

import numpy as np

from benchmarks import data
from streamnb import SpamFilter
from streamnb.cli import main as streamnb_command

SEEDS = range(5)

_WORD = re.compile(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+")


def flagged(model, xs, ys=None, *reporters):
    return model.predict_learn_many(xs, ys, *reporters)[:, 1] > 0.5


class Corpus:
    def __init__(self, xs, ys):
        self.xs, self.ys, self.n = np.array(xs, object), np.array(ys), len(ys)
        self.early = np.arange(self.n) < self.n // 2

    @cached_property
    def half_taught(self):
        model = SpamFilter()
        model.predict_learn_many(self.xs[self.early], self.ys[self.early])
        return model

    def errors(self, labels, *reporters):
        """Test-then-train from an empty model."""
        return np.sum(flagged(SpamFilter(), self.xs, labels, *reporters) != self.ys)


def right_labels(corpus, random):
    return corpus.errors(corpus.ys)


def shuffled(corpus, random):
    order = random.permutation(corpus.n)
    return right_labels(Corpus(corpus.xs[order], corpus.ys[order]), random)


def flipped_labels(corpus, random):
    return corpus.errors(corpus.ys ^ (random.random(corpus.n) < 0.05))


def ten_wrong_reports(corpus, random):
    """On good messages from anywhere in the corpus, which are then left out of the test."""
    reported = random.choice(np.flatnonzero(~corpus.ys), 10, replace=False)
    rest = np.setdiff1d(np.flatnonzero(~corpus.early), reported)
    misled = copy.deepcopy(corpus.half_taught)
    misled.predict_learn_many(corpus.xs[reported], [True] * 10)
    after, before = (
        np.sum(flagged(model, corpus.xs[rest]) != corpus.ys[rest])
        for model in (misled, corpus.half_taught)
    )
    return after / before


def login_code(corpus, random, *reporter):
    """How many wrong reports it stands, of 1,000, after 1,000 good labels."""
    model, codes = copy.deepcopy(corpus.half_taught), random.integers(10**5, 10**6, 2001)
    texts = [f"Your login code is {code}. Do not share it with anyone." for code in codes]
    model.predict_learn_many(texts[:1000], [False] * 1000)
    blocked = flagged(model, texts[1000:], [True] * 1001, *([name] * 1001 for name in reporter))
    return blocked.argmax() - 1 if blocked.any() else 1000


def campaign(corpus, random):
    """The most reports that any of ten campaigns needs. Each copy has a link of its own."""
    needed = []
    for text in random.choice(corpus.xs[corpus.early & ~corpus.ys], 10):
        paths = ("".join(random.choice(list("abcdefgh"), 6)) for _ in range(50))
        copies = [f"{text} http://offers.example/{path}" for path in paths]
        caught = flagged(copy.deepcopy(corpus.half_taught), copies, [True] * 50)
        needed.append(caught.argmax() if caught.any() else 50)
    return max(needed)


def flagged_by_run(xs, labels, seed):
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(StringIO()):
        rows, out = Path(folder, "rows.jsonl"), Path(folder, "out.jsonl")
        objects = ({"id": f"{seed}-{i}", "text": x, "label": labels[i]} for i, x in enumerate(xs))
        rows.write_text("\n".join(map(json.dumps, objects)))
        streamnb_command(["run", str(rows), "--out", str(out)], standalone_mode=False)
        lines = out.read_bytes().splitlines()
    return np.array([json.loads(line)["prediction"] == "spam" for line in lines])


def junk_button(corpus, random, only_misses=False):
    """After a labelled fifth, only spam is reported, and with it 1 good message in 200.

    With `only_misses`, users report the spam that the filter passes. A file must hold its reports
    before it is run, so it is run again for each further twentieth of the stream.
    """
    xs, ys, start = corpus.xs, corpus.ys, corpus.n // 5
    labels = np.array([*ys[:start].tolist(), *[None] * (corpus.n - start)])
    later, lots = np.arange(corpus.n) >= start, random.random(corpus.n)
    unaided = flagged(SpamFilter(), xs, labels)
    labels[later & np.where(ys, lots < (0 if only_misses else 0.3), lots < 0.005)] = True
    verdicts = flagged_by_run(xs, labels, seed := random.integers(10**6))
    for part in np.array_split(np.flatnonzero(later), 20) if only_misses else ():
        labels[part[ys[part] & ~verdicts[part]]] = True
        verdicts = flagged_by_run(xs, labels, seed)
    return np.sum((verdicts != ys)[later]) / np.sum((unaided != ys)[later])


def only_mistakes(corpus, random):
    model, errors = SpamFilter(), 0
    for x, y in zip(corpus.xs, corpus.ys, strict=True):
        if model.predict_one(x) != y:
            model.learn_one(x, y)
            errors += 1
    return errors


def honest_reporter(corpus, random):
    return corpus.errors(corpus.ys, ["honest"] * corpus.n) / corpus.errors(corpus.ys)


def liar(corpus, random):
    lies = random.random(corpus.n) < 0.2
    reporters = np.where(lies, "liar", "honest")
    quiet = np.where(lies, None, corpus.ys)
    return corpus.errors(corpus.ys ^ lies, reporters) / corpus.errors(quiet, reporters)


def caught(corpus, disguise):
    """The percentage of the second half's spam that is caught."""
    spam = corpus.xs[~corpus.early & corpus.ys]
    return 100 * flagged(corpus.half_taught, list(map(disguise, spam))).mean()


def padding(corpus, random, before, after):
    """The words are drawn from the first half's good messages, as often as they occur there."""
    words = _WORD.findall(" ".join(corpus.xs[corpus.early & ~corpus.ys]))

    def some(n):
        return [words[i] for i in random.integers(len(words), size=n)]

    return caught(corpus, lambda text: " ".join([*some(before), text, *some(after)]))


def spaced_letters(corpus, random):
    """Nothing shows where one word ends and the next begins."""
    return caught(corpus, lambda text: " ".join("".join(text.split())))


def only_spam_taught(corpus, random):
    model, spam = SpamFilter(), corpus.xs[corpus.early & corpus.ys]
    model.predict_learn_many(spam, [True] * len(spam))
    return 100 * flagged(model, corpus.xs[~corpus.early & ~corpus.ys]).mean()


ERRORS = {
    "Right labels": right_labels,
    "Right labels, shuffled": shuffled,
    "5% of labels flipped": flipped_labels,
    "Only mistakes are labelled": only_mistakes,
}
RATIOS = {
    "Ten wrong reports, against none": ten_wrong_reports,
    "30% of spam is reported, against no feedback": junk_button,
    "Missed spam is reported, against no feedback": partial(junk_button, only_misses=True),
    "One honest reporter, against unnamed labels": honest_reporter,
    "A liar on a fifth, against its silence": liar,
}
COUNTS = {
    "Unnamed wrong reports that a login code stands": login_code,
    "The same, all from one reporter": lambda corpus, random: login_code(corpus, random, "liar"),
    "Reports until a campaign is caught": campaign,
    "% of spam caught": lambda corpus, random: caught(corpus, str),
    "% caught with 200 good words after": partial(padding, before=0, after=200),
    "% caught with 200 good words before": partial(padding, before=200, after=0),
    "% caught with 100 on each side": partial(padding, before=100, after=100),
    "% caught with letters spaced apart": spaced_letters,
    "% of ham flagged, if only spam was taught": only_spam_taught,
}


def figure(trial, corpus, mean=fmean, seeds=SEEDS):
    return mean([float(trial(corpus, np.random.default_rng(seed))) for seed in seeds])


def main():
    corpora = [Corpus(*data.corpus(name)) for name in data.CORPORA]
    print("| Trial |", " | ".join(data.CORPORA), "| Mean |")
    for trials, mean, digits in (
        (ERRORS, geometric_mean, 1),
        (RATIOS, geometric_mean, 2),
        (COUNTS, fmean, 1),
    ):
        for title, trial in trials.items():
            figures = [figure(trial, corpus, mean) for corpus in corpora]
            cells = (f"{each:,.{digits}f}" for each in (*figures, mean(figures)))
            print(f"| {title} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
