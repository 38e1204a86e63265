"""`AdaptiveBayes` beside River's forests and softmax regression: `python -m benchmarks.adaptive`.

A further argument is the generators' seed.
"""

import sys
from statistics import geometric_mean

import numpy as np
from river import compose, ensemble, forest, linear_model, preprocessing, tree
from sklearn.metrics import average_precision_score

import streamnb
from benchmarks import drifting
from benchmarks.accuracy import predicted_then_learned, row
from benchmarks.models import in_batches, one_at_a_time, race

FLOOR = 0.001  # of a probability in the log loss, so that one sure error does not decide it


def softmax(_):
    numbers = compose.SelectType(int, float, bool) | preprocessing.StandardScaler()
    categories = compose.SelectType(str) | preprocessing.OneHotEncoder(drop_zeros=True)
    return (numbers + categories) | linear_model.SoftmaxRegression()


def patches(nominal):
    """The tree has the settings of SRP's default one."""
    base = tree.HoeffdingTreeClassifier(grace_period=50, delta=0.01, nominal_attributes=nominal)
    return ensemble.SRPClassifier(base, seed=1)


PEERS = {
    "ARF": lambda nominal: forest.ARFClassifier(nominal_attributes=nominal, seed=1),
    "SRP": patches,
    "Softmax": softmax,
}


def nominal(xs):
    """River's trees must be told which features are categories."""
    return sorted({name for x in xs for name, v in x.items() if isinstance(v, str)}) or None


def scores(model, xs, ys):
    """Test-then-train accuracy in percent, log loss, and average precision for the class 1."""
    rows = list(predicted_then_learned(model, xs, ys))
    right = [max(p, key=p.get, default=None) == y for p, y in zip(rows, ys, strict=True)]
    loss = [-np.log(max(p.get(y, 0), FLOOR)) for p, y in zip(rows, ys, strict=True)]
    positive = [y == 1 for y in ys]
    ranking = any(positive) and average_precision_score(positive, [p.get(1, 0) for p in rows])
    return 100 * np.mean(right), np.mean(loss), ranking


def accuracy(seed=2):
    ratios = {}
    row("Stream", *PEERS, "`AdaptiveBayes`", "Lead", "Log loss against the best")
    for name in drifting.NAMES:
        xs, ys = drifting.stream(name, seed)
        theirs = np.array([scores(make(nominal(xs)), xs, ys) for make in PEERS.values()])
        right, loss, ranking = scores(streamnb.AdaptiveBayes(), xs, ys)
        ratios[name], lead = loss / theirs[:, 1].min(), right - theirs[:, 0].max()
        title = name + " †" * (name in drifting.CHOSEN_ON)
        row(title, *theirs[:, 0].tolist(), float(right), f"{lead:+.2f}", float(ratios[name]))
        if name == "1% positives":
            row("The same, average precision", *(f"{p:.3f}" for p in [*theirs[:, 2], ranking]))
    for title, names in [
        ("Generators and River's sets", [*drifting.GENERATORS, *drifting.RIVER_SETS]),
        ("Public tables", drifting.TABLES),
        ("Those without †", ratios.keys() - drifting.CHOSEN_ON),
    ]:
        row(f"{title}, geometric mean", geometric_mean(ratios[name] for name in names))


def main():
    """Speed, on ten numbers."""
    records, forests = drifting.stream("RBF, slow"), lambda: PEERS["ARF"](None)
    for how, work in [("in batches", in_batches), ("one at a time", one_at_a_time)]:
        race(f"AdaptiveBayes, {how} (ARF)", forests, streamnb.AdaptiveBayes, records, work, None)


if __name__ == "__main__":
    accuracy(*map(int, sys.argv[1:]))
    main()
