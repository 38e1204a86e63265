"""`AdaptiveBayes` beside River's forests and softmax regression: `python -m benchmarks.adaptive`."""

import numpy as np
from river import compose, ensemble, forest, linear_model, preprocessing, tree
from sklearn.metrics import average_precision_score

from benchmarks.accuracy import predicted_then_learned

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
