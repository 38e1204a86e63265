"""Test-then-train errors and exact AUC on the message sets: `python -m benchmarks.accuracy`."""

import numpy as np
from river import feature_extraction, naive_bayes
from sklearn.metrics import roc_auc_score

from benchmarks import data
from streamnb import SpamFilter


def river_bayes():
    return feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()


def one_at_a_time(model, xs, ys):
    scores = []
    for x, y in zip(xs, ys, strict=True):
        scores.append(model.predict_proba_one(x).get(True, 0.0))
        model.learn_one(x, y)
    return np.array(scores)


def errors_and_auc(scores, ys):
    """Errors at a threshold of 0.5, and 1 − AUC in percent."""
    return int(((scores > 0.5) != ys).sum()), 100 * (1 - roc_auc_score(ys, scores))


def main():
    print("| Set | Messages | streamnb | River's naive Bayes |\n|---|---|---|---|")
    for name in data.MESSAGE_SETS:
        xs, ys = data.messages(name)
        ours = errors_and_auc(SpamFilter().predict_learn_many(xs, ys)[:, 1], ys)
        theirs = errors_and_auc(one_at_a_time(river_bayes(), xs, ys), ys)
        print(
            f"| {name} | {len(xs):,} | {ours[0]} / {ours[1]:.3f} | {theirs[0]} / {theirs[1]:.3f} |"
        )


if __name__ == "__main__":
    main()
