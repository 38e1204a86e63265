"""The estimators as River's users meet them."""

import datetime
import itertools
import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import checks, datasets, evaluate, feature_extraction, linear_model, metrics, naive_bayes

import streamnb
from streamnb import catalog
from streamnb.utils import frames
from tests.models.zoo import every_model
from tests.support import IS_SPAM, TEXTS

NETWORK = next(streamnb.BayesNetClassifier._unit_test_params())
ESTIMATORS = [
    *(catalog.create(kind, {}) for kind in catalog.KINDS),
    streamnb.BayesNetClassifier(**NETWORK),
    streamnb.MinRisk(**next(streamnb.MinRisk._unit_test_params())),
]
FIELDS = [dict(zip("abcd", [*text.split(" ", 3), "", "", ""], strict=False)) for text in TEXTS]

SKIPPED_ON_TEXT = {
    "check_learn_many_matches_learn_one": "it calls float() on every field; see the frame tests",
    "check_predict_proba_one_binary": "it wants two classes before any label, not River's usual {}",
}


def named(model):
    return type(model).__name__


@pytest.mark.filterwarnings("ignore:there is a cost for", "ignore:nothing was learned")
@pytest.mark.parametrize("model", ESTIMATORS, ids=named)
def test_rivers_checks(model):
    if "text input" not in model._tags:
        checks.check_estimator(model)
        return
    for check in checks.yield_checks(model):  # River's own data sets are all numbers
        on_text = {"dataset": list(zip(FIELDS, IS_SPAM, strict=True))[:100]}
        if check.__name__ not in SKIPPED_ON_TEXT:
            check(model.clone(), **on_text if hasattr(check, "keywords") else {})


@pytest.mark.parametrize("model", ESTIMATORS, ids=named)
def test_progressive_validation(model):
    stream = (
        zip(TEXTS, IS_SPAM, strict=True) if "text input" in model._tags else datasets.Phishing()
    )
    assert evaluate.progressive_val_score(stream, model.clone(), metrics.Accuracy()).get() > 0.68


@every_model
@pytest.mark.parametrize("library", [pd, pl])
def test_frames_equal_records_and_stay_untouched(case, library):
    records = [{"text": x} if isinstance(x, str) else x for x in case.records]
    frame, labels = library.DataFrame(records), [i % 3 == 0 for i in range(len(records))]
    before, weights = str(frame.to_numpy()), [1 + i % 2 for i in range(len(records))]
    batch, single = case.make(), case.make()
    assert batch.predict_proba_many(frame).shape[1] == 0
    batch.learn_many(frame, library.Series(labels), library.Series(weights))
    for record in zip(records, labels, weights, strict=True):
        single.learn_one(*record)
    case.assert_alike(batch, single)
    for model in (batch, single):
        model.learn_one(records[0], np.True_)
        assert [type(y) for y in model.classes] == [bool, bool]
    expected = [list(single.predict_proba_one(x).values()) for x in records]
    np.testing.assert_allclose(batch.predict_proba_many(frame).to_numpy(), expected, atol=1e-9)
    assert list(batch.predict_many(frame)) == [single.predict_one(x) for x in records]
    assert batch.joint_log_likelihood_many(frame).shape == (len(records), 2)
    assert str(frame.to_numpy()) == before


@pytest.mark.parametrize("name", ["MultinomialNB", "BernoulliNB", "ComplementNB"])
@pytest.mark.parametrize("extractor", [feature_extraction.BagOfWords, feature_extraction.TFIDF])
def test_count_models_follow_rivers_extractors_and_agree_on_known_tokens(name, extractor):
    ours, theirs = (extractor() | getattr(module, name)() for module in (streamnb, naive_bayes))
    for text, spam in zip(TEXTS[:60], IS_SPAM, strict=False):
        ours.learn_one(text, spam)
        theirs.learn_one(text, spam)
    for text in TEXTS[:10]:
        assert ours.predict_proba_one(text) == pytest.approx(
            theirs.predict_proba_one(text), abs=1e-6
        )
    assert ours[-1].predict_proba_one({"free": 1, "qqq": 5}) == ours[-1].predict_proba_one(
        {"free": 1}
    )


@every_model
@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_a_frame_by_column_gives_the_rows_and_lessons_of_its_records(case, library):
    records = [{"text": x} if isinstance(x, str) else x for x in case.records]
    names = dict.fromkeys(name for x in records for name in x)
    columns = {name: [x.get(name) for x in records] for name in names}
    columns = {
        name: [float(v) if type(v) is int else v for v in each] for name, each in columns.items()
    }
    records = [dict(zip(names, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    labels = [case.labels[i % 2] if i % 5 else None for i in range(len(records))]
    (expected, lessons), model = case.make().predict_learn(records, labels), case.make()
    rows, found = model.predict_learn(frame := library(columns), pa.array(labels))
    assert (rows == expected).all()
    assert list(found) == list(lessons)
    verdicts = [model.predict_one(x) for x in records]
    assert frames.items(model.predict_many(frame)) == verdicts
    assert len(model.predict_proba_many(frame)) == len(records)


@pytest.mark.parametrize(
    "make", [streamnb.SpamFilter, streamnb.TextClassifier, streamnb.BernoulliNB]
)
@pytest.mark.parametrize("series", [pd.Series, pl.Series, pa.array, tuple, np.array])
def test_a_series_of_texts_equals_a_list(make, series):
    expected = make().predict_learn_many(TEXTS[:30], IS_SPAM[:30])
    assert (make().predict_learn_many(series(TEXTS[:30]), series(IS_SPAM[:30])) == expected).all()


@pytest.mark.parametrize("make", [streamnb.MixedNB, streamnb.GaussianNB, streamnb.MultinomialNB])
@pytest.mark.parametrize("bad", [math.inf, datetime.date(2020, 1, 1), [1], b"x"])
def test_one_bad_cell_in_a_frame_stops_it_all(make, bad):
    model = make()
    with pytest.raises(streamnb.InputError, match="'b'"):
        model.learn_many(pd.DataFrame({"a": [1, 2], "b": [1.0, bad]}), ["p", "q"])
    assert model.n_lessons == 0


def test_a_pipeline_takes_sparse_batches_and_word_pairs():
    batch, single = (
        feature_extraction.BagOfWords(ngram_range=(1, 2)) | streamnb.MultinomialNB() for _ in "ab"
    )
    batch.learn_many(pd.Series(TEXTS[:50]), pd.Series(IS_SPAM[:50]))
    for text, spam in zip(TEXTS[:50], IS_SPAM, strict=False):
        single.learn_one(text, spam)
    found = batch.predict_proba_many(pd.Series(TEXTS[50:60], index=range(5, 15)))
    assert list(found.index) == list(range(5, 15))
    np.testing.assert_allclose(
        found[True], [single.predict_proba_one(t)[True] for t in TEXTS[50:60]]
    )


def test_min_risk_wraps_one_of_rivers_own_classifiers():
    model = streamnb.MinRisk(
        linear_model.LogisticRegression(), {"act": {False: 9}, "wait": {True: 1}}
    )
    for x, y in datasets.Phishing():
        assert model.predict_one(x) == ("act" if model.predict_proba_one(x)[True] > 0.9 else "wait")
        model.learn_one(x, y)


BAGS = [({"tea": 2, "jam": 1}, "b"), ({"tea": 1, "ink": 3}, "a"), ({"jam": 1, "ink": 0}, "b")]


def both(name, rows, **settings):
    models = [getattr(module, name)(**settings) for module in (streamnb, naive_bayes)]
    for model, (x, y) in itertools.product(models, rows):
        model.learn_one(x, y)
    return models


@pytest.mark.parametrize("name", ["MultinomialNB", "BernoulliNB", "ComplementNB"])
def test_count_models_show_the_numbers_that_rivers_do(name):
    ours, theirs = both(name, BAGS, alpha=0.5)
    for token, y in itertools.product(["tea", "ink", "new"], ["a", "b", "new"]):
        assert ours.p_class(y) == pytest.approx(theirs.p_class(y))
        assert ours.feature_counts[token][y] == theirs.feature_counts.get(token, {}).get(y, 0)
        if name != "ComplementNB":
            expected = theirs.p_feature_given_class(token, y)
            assert ours.p_feature_given_class(token, y) == pytest.approx(expected)
    assert ours.p_class_many().to_dict("list") == {
        "a": [pytest.approx(1 / 3)],
        "b": [pytest.approx(2 / 3)],
    }
    assert (len(ours.feature_counts), ours.classes_, "new" in ours.feature_counts) == (
        3,
        ["a", "b"],
        False,
    )
    assert name != "MultinomialNB" or ours.n_terms == theirs.n_terms
    assert name == "BernoulliNB" or ours.class_totals == theirs.class_totals
    frame = pd.DataFrame([{"tea": 0, "jam": 2}]).astype(pd.SparseDtype(int, 0))
    [found] = ours.joint_log_likelihood_many(frame).to_dict("records")
    assert found == pytest.approx(theirs.joint_log_likelihood({"jam": 2}))
    assert ours.feature_counts == both(name, BAGS[::-1])[0].feature_counts
    assert ours.feature_counts != both(name, BAGS[:2])[0].feature_counts
    assert ours.clone().predict_many(frame).shape == (1, 0)


def test_a_word_of_plain_texts_can_be_looked_up():
    model = streamnb.MultinomialNB()
    model.learn_one("Cheap pills", "spam", w=2)
    assert model.feature_counts["cheap"] == {"spam": 2}
    with pytest.raises(streamnb.InputError, match="not listed"):
        list(model.feature_counts)


def test_table_models_show_the_numbers_that_rivers_do():
    ours, theirs = both("CategoricalNB", BAGS, alpha=2)
    assert ours.feature_counts == theirs.feature_counts
    for asked in itertools.product(["tea", "jam", "new"], [1, 2, 9], "ab"):
        assert ours.p_feature_given_class(*asked) == pytest.approx(
            theirs.p_feature_given_class(*asked)
        )
    ours, theirs = both("GaussianNB", [*BAGS, ({"tea": 7}, "b")])
    for y, by_name in theirs.gaussians.items():
        assert ours.gaussians[y].keys() == by_name.keys()
        for name, expected in by_name.items():
            found = ours.gaussians[y][name]
            assert (found.n_samples, found.mu) == (expected.n_samples, expected.mu)
            assert found.sigma == pytest.approx(expected.sigma)


@pytest.mark.parametrize("threshold", [0, -1])
def test_to_bernoulli_a_value_below_the_threshold_is_absent(threshold):
    rows = [({"a": -0.5, "b": 1}, 1), ({"a": 2, "b": -3}, 0), ({"a": -2, "b": -0.5}, 1)]
    ours, theirs = both("BernoulliNB", rows, true_threshold=threshold)
    for x, _ in rows:
        assert ours.predict_proba_one(x | {"c": None}) == pytest.approx(theirs.predict_proba_one(x))
    batch = ours.clone()
    batch.learn_many(pd.DataFrame([x for x, _ in rows]), [y for _, y in rows])
    assert batch.digest() == ours.digest()
