"""Predict-and-learn speed on sms, as a ratio to River: `python -m benchmarks.speed`.

Each round runs every contender once, from an empty model, so a slow spell of the machine falls on
all alike. Compiling is not timed.
"""

import time
from statistics import median

from benchmarks import data
from benchmarks.accuracy import river_bayes
from streamnb import SpamFilter

ROUNDS = 9
BATCH = 1000
PEER = "River BagOfWords | MultinomialNB"


def one_at_a_time(model, xs, ys):
    for x, y in zip(xs, ys, strict=True):
        model.predict_proba_one(x)
        model.learn_one(x, y)


def in_batches(model, xs, ys):
    for start in range(0, len(xs), BATCH):
        model.predict_learn_many(xs[start : start + BATCH], ys[start : start + BATCH])


CONTENDERS = {
    PEER: (river_bayes, one_at_a_time),
    "SpamFilter, one at a time": (SpamFilter, one_at_a_time),
    f"SpamFilter, batches of {BATCH:,}": (SpamFilter, in_batches),
}


def main():
    xs, ys = data.messages("sms")
    for make, work in CONTENDERS.values():
        work(make(), xs[:500], ys[:500])
    seconds = {name: [] for name in CONTENDERS}
    for _ in range(ROUNDS):
        for name, (make, work) in CONTENDERS.items():
            started = time.perf_counter()
            work(make(), xs, ys)
            seconds[name].append(time.perf_counter() - started)
    for name, times in seconds.items():
        ratios = [peer / own for peer, own in zip(seconds[PEER], times, strict=True)]
        print(
            f"{name:34}{median(times) / len(xs) * 1e6:7.1f} µs a message  "
            f"{median(ratios):5.1f} times River ({min(ratios):.1f} to {max(ratios):.1f})"
        )


if __name__ == "__main__":
    main()
