"""The classifiers' Python interface: `python -m benchmarks.sweep.models [WORD ...]`.

Each model stands for a code path. Unless a row says otherwise, an item is a record, and the model
has already learned as many others.
"""

import copy
import gc
import pickle
import random
from functools import cache, partial
from itertools import accumulate, cycle

import pandas as pd
import polars as pl
from river import evaluate, feature_extraction, metrics, preprocessing

import streamnb
from benchmarks.models import in_batches, one_at_a_time
from benchmarks.rounds import timed
from benchmarks.sweep.table import Way, run, sweep
from streamnb import catalog
from streamnb.models.min_risk import without_costs

USUAL = 2000
LATIN, CYRILLIC = "abcdefghijklmnopqrstuvwxyz", "абвгдежзиклмнопрстуфхцчшыэюя"
CHINESE = "".join(map(chr, range(0x4E00, 0x5A00)))

CALLS = "Each of Python's calls takes some µs, which a batch shares among its records"
CHECKS = "Python checks the lesson and looks up its values, for each call"
REASONS = "Each token or value is scored apart, and each reason needs a name and an object"
EVERY_PART = "It names every token or value, by a batch's steps for one record"
SORTED = "A file's counts are sorted and checked, and a copy's are not"
COPIED = "The counts are copied under the lock, and then written and read"
PAIRS = "It counts each pair of values"
CLASSES = "Each class is scored"
IDS = "Python gives each new value its code, and evicts; ids are best left out"
MEMORY = "A larger table of tokens needs fresh memory, and outgrows the processor's cache"
ABSENCES = "BernoulliNB sums over the tokens' distinct counts, and forgetting makes most distinct"
OBJECTS = "Each lesson is an object, and the collector visits all that are kept"
EVICTIONS = "Each eviction goes through the whole table, to free an eighth of it"


@cache
def texts(n, words=15, letters=LATIN, classes=2):
    """Words follow Zipf's law, and one in three depends on the class."""
    draw, (shortest, longest) = random.Random(0), (1, 2) if letters == CHINESE else (2, 9)
    known = [
        "".join(draw.choices(letters, k=draw.randint(shortest, longest))) for _ in range(30_000)
    ]
    weights = list(accumulate(1 / rank for rank in range(1, len(known) + 1)))

    def text(y):
        ranks = draw.choices(range(len(known)), cum_weights=weights, k=words)
        return " ".join(known[rank - y * (rank % 3 == 0)] for rank in ranks)

    ys = draw.choices(range(classes), k=n)
    return list(map(text, ys)), ys


@cache
def rows(n, width=12, classes=2, kinds=(str, float)):
    """The columns take turns to be of each kind, and each says a little of the class."""
    draw = random.Random(0)

    def value(kind, y):
        x = draw.gauss(y % 5 / 2, 2)
        return f"v{round(x) % 6}" if kind is str else x

    ys, columns = draw.choices(range(classes), k=n), [f"x{i}" for i in range(width)]
    return [{name: value(kind, y) for name, kind in zip(columns, cycle(kinds))} for y in ys], ys


@cache
def bags(n):
    xs, ys = texts(n)
    return list(map(feature_extraction.BagOfWords().transform_one, xs)), ys


categories, numbers = partial(rows, kinds=(str,)), partial(rows, kinds=(float,))


def with_field(records, name, distinct):
    """One more field, with about so many values."""

    def widened(n):
        (xs, ys), draw = records(n), random.Random(0)
        fields = ({"text": x} if type(x) is str else x for x in xs)
        return [x | {name: f"{name}{draw.randrange(distinct)}"} for x in fields], ys

    return widened


def way(make, records, name, work, reason="", given=None, n=USUAL, items=1):
    """`work(model, xs, ys)`, after `given` has put the records in another form."""

    def cost(scale):
        (xs, ys), size, model = records(2 * n * scale), n * scale, make()
        model.learn_many(xs[size:], ys[size:])
        xs, ys = xs[:size], ys[:size]
        xs = given(model, xs, ys) if given else xs
        gc.freeze()  # or the collector would visit the inputs of every row so far
        return timed(work, model, xs, ys) / size / items

    has_tokens = without_costs(make()).reads != "fields"
    return Way(name, cost, reason, MEMORY if has_tokens else "")


def at_once(model, xs, ys):
    model.predict_learn_many(xs, ys)


def with_reasons(model, xs, ys):
    model.predict_learn_why(xs, ys, None, 3)


def evaluated(model, xs, ys):
    evaluate.progressive_val_score(zip(xs, ys, strict=True), model, metrics.Accuracy())


def whole(verb):
    return lambda model, xs, _: getattr(model, verb)(xs)


def each(verb):
    return lambda model, xs, _: list(map(getattr(model, verb), xs))


def in_pandas(_, xs, ys):
    return pd.Series(xs) if type(xs[0]) is str else pd.DataFrame(xs)


def in_polars(_, xs, ys):
    return pl.Series(xs) if type(xs[0]) is str else pl.DataFrame(xs)


def as_lessons(model, xs, ys):
    return list(copy.deepcopy(model).predict_learn(xs, ys)[1])


def as_applied(model, xs, ys):
    return list(model.predict_learn(xs, ys)[1])


def as_bytes(model, xs, ys):
    return model.to_bytes()


def opened(_, data, ys):
    catalog.from_bytes(data, "the model")


def deciding(make):
    return lambda: streamnb.MinRisk(make(), {"pass": {1: 1}, "block": {0: 10}, "review": 0.2})


def learning(make, records):
    timing, title = partial(way, make, records), make.__name__
    sweep(
        f"{title}, score and learn",
        timing("a list", at_once),
        timing("pandas", at_once, given=in_pandas),
        timing("polars", at_once, given=in_polars),
        timing("handing out the lessons", as_applied, reason=OBJECTS),
        timing("3 reasons each", with_reasons, reason=REASONS),
        timing("lists of 10", partial(in_batches, size=10), reason=CALLS),
        timing("one at a time", one_at_a_time, reason=CALLS),
        timing("River's evaluate", evaluated, reason=CALLS),
    )
    sweep(
        f"{title}, learn",
        timing("learn_many", lambda m, xs, ys: m.learn_many(xs, ys)),
        timing("with weights", lambda m, xs, ys: m.learn_many(xs, ys, [0.5 + y for y in ys])),
        timing("apply_many", whole("apply_many"), given=as_lessons),
        timing("learn_one", lambda m, xs, ys: list(map(m.learn_one, xs, ys)), reason=CALLS),
        timing("apply", each("apply"), given=as_lessons, reason=CHECKS),
        timing("retract", each("retract"), given=as_applied, reason=CHECKS),
    )


def predicting(make, records):
    timing, costed = partial(way, make, records), partial(way, deciding(make), records)
    scores = "joint_log_likelihood_many"
    sweep(
        f"{make.__name__}, predict",
        timing("a list", whole("predict_learn_many")),
        timing("predict_proba_many", whole("predict_proba_many"), given=in_pandas),
        timing("predict_many", whole("predict_many"), given=in_pandas),
        timing(scores, whole(scores), given=in_pandas),
        costed("MinRisk.predict_many", whole("predict_many"), given=in_pandas),
        timing("predict_one", each("predict_one"), reason=CALLS),
        costed("MinRisk.predict_one", each("predict_one"), reason=CALLS),
        timing("debug_one", each("debug_one"), n=200, reason=EVERY_PART),
    )


def keeping(make, records):
    timing = partial(way, make, records)
    sweep(
        f"{make.__name__}, keep",
        timing("to_bytes", lambda m, *_: m.to_bytes(), reason=SORTED),
        timing("from_bytes", opened, given=as_bytes, reason=SORTED),
        timing("deepcopy", lambda m, *_: copy.deepcopy(m)),
        timing("pickle", lambda m, *_: pickle.loads(pickle.dumps(m)), reason=COPIED),
        timing("merge", whole("merge"), given=lambda m, *_: copy.deepcopy(m), reason=SORTED),
    )


def briefly(make, records):
    timing, fading = partial(way, make, records), partial(make, half_life=500)
    reason = ABSENCES if make is streamnb.BernoulliNB else ""
    sweep(
        f"{make.__name__}, score and learn",
        timing("a list", at_once, reason),
        way(fading, records, "half_life=500", at_once, reason),
        timing("3 reasons each", with_reasons, reason=REASONS),
        timing("one at a time", one_at_a_time, reason=CALLS),
    )


def shapes_of_text(make):
    timing = partial(way, work=at_once, items=0.15)
    sweep(
        f"{make.__name__}, 100 words",
        timing(make, texts, "15 to a text"),
        timing(make, partial(texts, words=600), "600 to a text", n=50, items=6),
        timing(make, partial(texts, letters=CYRILLIC), "Cyrillic"),
        timing(make, partial(texts, letters=CHINESE), "Chinese"),
        timing(partial(make, half_life=500), texts, "half_life=500"),
        timing(partial(make, max_tokens=5000), texts, "a full table", reason=EVICTIONS),
    )


def shapes_of_table(make):
    timing = partial(way, make, work=at_once)
    sweep(
        f"{make.__name__}, 12 values",
        timing(rows, "12 to a record"),
        timing(partial(rows, width=120), "120 to a record", n=200, items=10, reason=PAIRS),
        timing(partial(rows, classes=50), "50 classes", n=1000, reason=CLASSES),
        timing(with_field(rows, "id", 10**9), "and an id", n=1000, reason=IDS),
    )


def feedback():
    by_tenant = partial(streamnb.SpamFilter, tenant="to")

    def reported(model, xs, ys):
        model.predict_learn_many(xs, ys, [f"user{i * 7 % 1000}" for i in range(len(ys))])

    sweep(
        "SpamFilter, feedback",
        way(streamnb.SpamFilter, texts, "none", at_once),
        way(streamnb.SpamFilter, texts, "1,000 reporters", reported),
        way(by_tenant, with_field(texts, "to", 10), "10 tenants", at_once),
        way(by_tenant, with_field(texts, "to", 100_000), "100,000 tenants", at_once),
    )


def pipelines():
    def piped(step):
        return lambda model, xs, ys: one_at_a_time(step() | model, xs, ys)

    for make, records, step in [
        (streamnb.MultinomialNB, texts, feature_extraction.BagOfWords),
        (streamnb.GaussianNB, numbers, preprocessing.StandardScaler),
    ]:
        sweep(
            f"{make.__name__}, one at a time",
            way(make, records, "alone", one_at_a_time),
            way(make, records, f"after {step.__name__}", piped(step)),
        )


def main():
    for make, records in [
        (streamnb.SpamFilter, texts),
        (streamnb.TextClassifier, texts),
        (streamnb.MixedNB, rows),
        (streamnb.AdaptiveBayes, rows),
    ]:
        for part in learning, predicting, keeping:
            part(make, records)
    for make, records in [
        (streamnb.CosineClassifier, texts),
        (streamnb.MultinomialNB, bags),
        (streamnb.BernoulliNB, bags),
        (streamnb.CategoricalNB, categories),
        (streamnb.GaussianNB, numbers),
        *((make, rows) for make in (streamnb.AODE, streamnb.SPODE, streamnb.TAN, streamnb.KDB)),
    ]:
        briefly(make, records)
    for make in streamnb.SpamFilter, streamnb.TextClassifier:
        shapes_of_text(make)
    for make in streamnb.MixedNB, streamnb.AODE, streamnb.TAN, streamnb.KDB, streamnb.AdaptiveBayes:
        shapes_of_table(make)
    feedback()
    pipelines()


if __name__ == "__main__":
    run(main)
