"""The estimators as River's users meet them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import checks, datasets, evaluate, feature_extraction, linear_model, metrics, naive_bayes

import streamnb
from streamnb import catalog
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
