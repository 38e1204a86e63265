"""Test-then-train accuracy on the public sets: `python -m benchmarks.accuracy`."""

import numpy as np
from river import feature_extraction, naive_bayes
from sklearn.metrics import roc_auc_score

import streamnb
from benchmarks import data, feedback

TABLES = ["mushroom", "nursery", "car", "vote", "letter", "adult", "elec2", "diabetes", "Iris"]


def river_bayes():
    return feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()


def predicted_then_learned(model, xs, ys):
    for x, y in zip(xs, ys, strict=True):
        yield model.predict_proba_one(x)
        model.learn_one(x, y)


def errors_and_auc(scores, ys):
    """Errors at a threshold of 0.5, and 1 − AUC in percent."""
    return int(((np.array(scores) > 0.5) != ys).sum()), 100 * (1 - roc_auc_score(ys, scores))


def accuracy(model, xs, ys):
    """In percent. A record that gets no verdict counts as an error."""
    verdicts = [max(p, key=p.get, default=None) for p in predicted_then_learned(model, xs, ys)]
    return 100 * np.mean([verdict == y for verdict, y in zip(verdicts, ys, strict=True)])


def row(*cells):
    print("|", " | ".join(f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells), "|")


def spam():
    row("Set", "Messages", "SpamFilter", "River's naive Bayes", "Ham among those above 0.99")
    for name in data.CORPORA:
        xs, ys = data.corpus(name)
        ours = streamnb.SpamFilter().predict_learn_many(xs, ys)[:, 1]
        theirs = [p.get(True, 0.0) for p in predicted_then_learned(river_bayes(), xs, ys)]
        figures = ("{} / {:.3f}".format(*errors_and_auc(p, ys)) for p in (ours, theirs))
        sure = np.array(ys)[ours > 0.99]
        row(name, f"{len(xs):,}", *figures, f"{(~sure).sum()} of {len(sure):,}")


def tables():
    models = [streamnb.MixedNB, streamnb.SPODE, streamnb.AODE, streamnb.TAN, streamnb.KDB]
    models.append(streamnb.AdaptiveBayes)
    row("Set", *(make.__name__ for make in models))
    for name in TABLES:
        row(name, *(accuracy(make(), *data.table(name)) for make in models))


def others():
    for model in (streamnb.TextClassifier(), streamnb.CosineClassifier(), river_bayes()):
        row("thucnews-titles", model, accuracy(model, *data.topics()))
    for model in (
        streamnb.GaussianNB(half_life=10),
        streamnb.GaussianNB(),
        naive_bayes.GaussianNB(),
    ):
        name = f"{type(model).__module__}, half-life {getattr(model, 'half_life', None)}"
        row("elec2", name, accuracy(model, *data.table("elec2")))


if __name__ == "__main__":
    for section in (spam, feedback.main, tables, others):
        section()
        print()
