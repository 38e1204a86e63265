"""Predict-and-learn speed against River: `python -m benchmarks.models`. Compiling is not timed.

Further arguments choose among the parts: `one`, `batches`, `odd`, `frames`, `lessons`, `classes`.
"""

import copy
import random
import sys
from functools import cache, partial
from itertools import cycle

import pandas as pd
import polars as pl
import pyarrow as pa
from river import feature_extraction, naive_bayes

import streamnb
from benchmarks import data
from benchmarks.accuracy import river_bayes
from benchmarks.rounds import chosen, compare, timed

BATCH = 1000
ROUNDS = 3
PEER_RECORDS = 2000  # River's cost for a record does not fall as it learns, so these stand for all

messages, table = cache(data.messages), cache(data.table)


class RiverMixed:
    """River has no model for both kinds of feature, so this is one of each, side by side."""

    def __init__(self):
        self._models = naive_bayes.CategoricalNB(), naive_bayes.GaussianNB()

    def _parts(self, x):
        words = {name: value for name, value in x.items() if type(value) is str}
        return zip(self._models, (words, {name: x[name] for name in x.keys() - words}), strict=True)

    def predict_proba_one(self, x):
        return [model.predict_proba_one(part) for model, part in self._parts(x)]

    def learn_one(self, x, y):
        for model, part in self._parts(x):
            model.learn_one(part, y)


def one_at_a_time(model, xs, ys):
    for x, y in zip(xs, ys, strict=True):
        model.predict_proba_one(x)
        model.learn_one(x, y)


def in_batches(model, xs, ys, size=BATCH):
    for start in range(0, len(xs), size):
        model.predict_learn_many(xs[start : start + size], ys[start : start + size])


def cost(make, work, xs, ys):
    """Seconds a record, from an empty model."""
    return timed(work, make(), xs, ys) / len(ys)


def race(title, peer, ours, records, work=in_batches, most=PEER_RECORDS):
    xs, ys = records
    ours().warm_up()
    work(ours(), xs[:100], ys[:100])
    theirs = partial(cost, peer, one_at_a_time, xs[:most], ys[:most])
    compare(title, theirs, partial(cost, ours, work, xs, ys), ROUNDS if most else 7)


@cache
def bags():
    texts, labels = messages("sms")
    return list(map(feature_extraction.BagOfWords().transform_one, texts)), labels


@cache
def wide():
    """36 categorical features: mushroom's records, each beside one of nursery's and of car's."""
    (xs, ys), (nursery, _), (cars, _) = table("mushroom"), table("nursery"), table("car")
    return [a | b | c for a, b, c in zip(xs, nursery, cycle(cars), strict=False)], ys


def namesakes():
    """River's classes of the same name. Two of them slow down as the vocabulary grows."""
    for name, source, records, most in [
        ("MultinomialNB", "sms", bags(), PEER_RECORDS),
        ("BernoulliNB", "sms", bags(), 300),
        ("ComplementNB", "sms", bags(), 300),
        ("GaussianNB", "elec2", table("elec2"), PEER_RECORDS),
        ("CategoricalNB", "mushroom", table("mushroom"), PEER_RECORDS),
    ]:
        yield (
            f"{name}, {source}",
            getattr(naive_bayes, name),
            getattr(streamnb, name),
            records,
            most,
        )


def one():
    sms, title = messages("sms"), "SpamFilter, sms, one at a time"
    race(title, river_bayes, streamnb.SpamFilter, sms, one_at_a_time, None)
    for title, peer, ours, (xs, ys), most in namesakes():
        race(f"{title}, one at a time", peer, ours, (xs[:most], ys[:most]), one_at_a_time, most)
    title = "AODE, mushroom, one at a time (CategoricalNB)"
    race(title, naive_bayes.CategoricalNB, streamnb.AODE, table("mushroom"), one_at_a_time)


def batches():
    sms, spam = messages("sms"), streamnb.SpamFilter
    race("SpamFilter, sms, in batches", river_bayes, spam, sms, most=None)
    race("The same, half-life 1,000", river_bayes, partial(spam, half_life=1000), sms, most=None)
    race("SpamFilter, enron1, in batches", river_bayes, spam, messages("enron1"))
    for ours in streamnb.TextClassifier, streamnb.CosineClassifier:
        race(f"{ours.__name__}, sms, in batches", river_bayes, ours, sms)
    for title, peer, ours, records, most in namesakes():
        race(f"{title}, in batches", peer, ours, records, most=most)
    title = "MixedNB, adult, in batches (CategoricalNB and GaussianNB)"
    race(title, RiverMixed, streamnb.MixedNB, table("adult"))
    for ours in streamnb.AODE, streamnb.SPODE, streamnb.TAN, streamnb.KDB:
        title = f"{ours.__name__}, 36 features, in batches (CategoricalNB)"
        race(title, naive_bayes.CategoricalNB, ours, wide())


def odd():
    """Inputs that are not the usual ones, in batches."""
    categorical, (xs, ys), gaps = naive_bayes.CategoricalNB, table("mushroom"), random.Random(0)
    gappy = [{name: v for name, v in x.items() if gaps.random() < 0.7} for x in xs], ys
    ids = [x | {"id": f"id{i}"} for i, x in enumerate(xs)], ys
    fading = partial(streamnb.CategoricalNB, half_life=1000)
    for title, peer, ours, records in [
        ("TextClassifier, 10 topics", river_bayes, streamnb.TextClassifier, data.topics()),
        ("GaussianNB, 26 classes", naive_bayes.GaussianNB, streamnb.GaussianNB, table("letter")),
        ("AODE, 26 classes", categorical, streamnb.AODE, table("letter")),
        ("CategoricalNB, half-life 1,000", categorical, fading, (xs, ys)),
        ("CategoricalNB, 30% missing", categorical, streamnb.CategoricalNB, gappy),
        ("TAN, 30% missing", categorical, streamnb.TAN, gappy),
        ("CategoricalNB, an id in each record", categorical, streamnb.CategoricalNB, ids),
        ("CategoricalNB, 435 records", categorical, streamnb.CategoricalNB, table("vote")),
    ]:
        race(title, peer, ours, records, most=1000)
    title, tens = "SpamFilter, sms, in batches of 10", partial(in_batches, size=10)
    race(title, river_bayes, streamnb.SpamFilter, messages("sms"), tens)


def frames():
    """A whole frame at once, against the same records as dicts."""
    xs, ys = table("adult")
    whole = partial(in_batches, size=len(ys))
    streamnb.MixedNB().warm_up()
    frame = pd.DataFrame(xs)
    for library, same in (
        ("pandas", frame),
        ("polars", pl.DataFrame(xs)),
        ("Arrow", pa.table(frame)),
    ):
        costs = (partial(cost, streamnb.MixedNB, whole, each, ys) for each in (xs, same))
        compare(f"MixedNB, adult, a frame of {library} (dicts)", *costs, ROUNDS)


def lessons():
    """Another worker's lessons, all at once against one by one."""

    def by_one(model, lessons):
        for lesson in lessons:
            model.apply(lesson)

    def run(title, make, records):
        taught = list(make().predict_learn(*records)[1])
        make().apply_many(taught)
        works = by_one, lambda model, lessons: model.apply_many(lessons)
        costs = (lambda work=work: timed(work, make(), taught) / len(taught) for work in works)
        compare(f"{title}, apply_many (apply)", *costs, ROUNDS)

    run("SpamFilter, sms", streamnb.SpamFilter, messages("sms"))
    full, words = streamnb.SpamFilter(), iter(range(10**9))
    while full.fill < 0.9:
        texts = [" ".join(f"w{next(words)}" for _ in range(50)) for _ in range(BATCH)]
        full.learn_many(texts, [True, False] * (BATCH // 2))
    run(
        f"SpamFilter of {full.n_tokens:,} tokens, sms",
        partial(copy.deepcopy, full),
        messages("sms"),
    )
    run("TextClassifier, sms", streamnb.TextClassifier, messages("sms"))
    run("MixedNB, adult", streamnb.MixedNB, table("adult"))


def classes():
    """The cost of each class that doubles the number, from 400 classes against from 40."""

    def new_class(make, xs, n):
        model, known = make(), list(range(n)) * (len(xs) // n)
        model.learn_many(xs[: len(known)], known)
        return timed(lambda: [model.learn_one(xs[i], n + i) for i in range(n)]) / n

    for make, (xs, _) in [
        (streamnb.TextClassifier, messages("sms")),
        (streamnb.CategoricalNB, table("mushroom")),
        (streamnb.GaussianNB, table("letter")),
    ]:
        make().warm_up()
        costs = (partial(new_class, make, xs[:2000], n) for n in (40, 400))
        compare(f"{make.__name__}, a new class at 400 (at 40)", *costs, ROUNDS)


def main(wanted=()):
    for part in chosen(wanted, one, batches, odd, frames, lessons, classes):
        part()


if __name__ == "__main__":
    main(sys.argv[1:])
