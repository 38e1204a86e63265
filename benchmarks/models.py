"""Predict-and-learn speed against River: `python -m benchmarks.models`. Compiling is not timed."""

from functools import partial

from river import feature_extraction, naive_bayes

import streamnb
from benchmarks import data
from benchmarks.accuracy import river_bayes
from benchmarks.rounds import compare, timed

BATCH = 1000


def one_at_a_time(model, xs, ys):
    for x, y in zip(xs, ys, strict=True):
        model.predict_proba_one(x)
        model.learn_one(x, y)


def in_batches(model, xs, ys):
    for start in range(0, len(xs), BATCH):
        model.predict_learn_many(xs[start : start + BATCH], ys[start : start + BATCH])


def race(title, peer, ours, records, work=one_at_a_time, rounds=7):
    """Each round starts from empty models."""

    def cost(make, work):
        return timed(work, make(), *records) / len(records[0])

    work(ours(), *records)
    compare(title, partial(cost, peer, one_at_a_time), partial(cost, ours, work), rounds)


def main():
    sms, enron, spam = data.messages("sms"), data.messages("enron1"), streamnb.SpamFilter
    race("SpamFilter, sms, in batches", river_bayes, spam, sms, in_batches)
    race("SpamFilter, sms, one at a time", river_bayes, spam, sms)
    race("SpamFilter, enron1, in batches", river_bayes, spam, enron, in_batches, rounds=3)
    bags = list(map(feature_extraction.BagOfWords().transform_one, sms[0])), sms[1]
    mushroom, elec2 = data.table("mushroom"), data.table("elec2")
    for name, source, (xs, ys), n in [
        ("MultinomialNB", "sms", bags, None),
        ("BernoulliNB", "500 of sms", bags, 500),  # River's cost grows with the vocabulary
        ("ComplementNB", "500 of sms", bags, 500),
        ("GaussianNB", "5,000 of elec2", elec2, 5000),
        ("CategoricalNB", "mushroom", mushroom, None),
    ]:
        theirs, ours = getattr(naive_bayes, name), getattr(streamnb, name)
        race(f"{name}, {source}", theirs, ours, (xs[:n], ys[:n]), rounds=5)
    title = "AODE, mushroom (CategoricalNB)"
    race(title, naive_bayes.CategoricalNB, streamnb.AODE, mushroom, rounds=5)


if __name__ == "__main__":
    main()
