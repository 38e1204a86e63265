"""Batches at their edges. The laws hold them to the results of one record at a time."""

import string

import numpy as np
import pandas as pd
import pytest

import streamnb
from streamnb import InputError, MultinomialNB, SpamFilter
from tests.models.zoo import MIXED, ZOO, every_model


@every_model
def test_an_empty_batch_changes_nothing(case):
    for model in case.make(), case.trained(5):
        before = model.to_bytes()
        assert model.predict_learn_many([], []).shape == (0, len(model.classes))
        model.learn_many([], [])
        model.apply_many([])
        assert model.to_bytes() == before


@every_model
def test_reading_ahead_changes_no_result_and_leaves_errors_to_the_batch(case):
    xs, ys = case.records[:9], [case.labels[i % 2] for i in range(9)]
    read = case.make().read_ahead(xs)
    expected = case.make().predict_learn_many(xs, ys)
    for _ in range(2):
        assert (case.make().predict_learn_many(read, ys) == expected).all()
    bad = case.make().read_ahead([*xs, 5])
    with pytest.raises(InputError):
        case.make().predict_learn_many(bad)


def test_records_that_another_kind_of_model_has_read_ahead_are_read_again():
    texts, ys = ["win a prize", "see you at lunch", "a prize"], [True, False, None]
    rows = MultinomialNB().predict_learn_many(SpamFilter().read_ahead(texts), ys)
    assert (rows == MultinomialNB().predict_learn_many(texts, ys)).all()


@pytest.mark.parametrize("name", [name for name, case in ZOO.items() if len(case.labels) > 2])
def test_classes_that_come_and_go_leave_the_others_sorted_and_whole(name):
    case, labels = ZOO[name], [f"c{i * 7 % 20:02}" for i in range(40)]
    model, rest = case.make(), case.make()
    lessons = list(model.predict_learn(case.records[:40], labels)[1])
    assert model.classes == sorted(labels[:20])
    for lesson in lessons:
        if lesson.label not in labels[15:18]:
            model.retract(lesson)
    rest.apply_many(lesson for lesson in reversed(lessons) if lesson.label in labels[15:18])
    assert model.classes == sorted(labels[15:18])
    case.assert_alike(model, rest)


@pytest.mark.parametrize("make", [streamnb.AODE, streamnb.KDB])
def test_the_smallest_table_can_be_warmed_up_and_a_batch_too_wide_for_it_is_refused(make):
    (model := make(max_bytes=1000)).warm_up()
    with pytest.raises(InputError, match="too wide"):
        model.learn_many([{"a": letter} for letter in "abcdefghijkl"], ["p"] * 12)
    assert model.to_bytes() == model.clone().to_bytes()


@pytest.mark.parametrize("make", [SpamFilter, streamnb.TextClassifier, streamnb.CosineClassifier])
def test_texts_with_more_tokens_than_bytes_fit_in_a_batch(make):
    texts = ["", "!", "", *(string.punctuation[i:] for i in range(30))] * 3
    ys = [i % 2 == 0 for i in range(len(texts))]
    lessons = make().predict_learn(texts, ys)[1]
    assert [e.features for e in lessons] == [make().lesson(text, True).features for text in texts]


@pytest.mark.parametrize("cap", [5, 100])
@pytest.mark.parametrize("kind", ["CategoricalNB", "MixedNB", "AODE", "SPODE", "TAN", "KDB"])
def test_a_new_category_in_each_record_counts_as_it_does_one_at_a_time(kind, cap):
    batch, single = (getattr(streamnb, kind)(max_values=cap, half_life=9) for _ in range(2))
    xs = [x | {"id": f"id{i - i // 7}"} for i, x in enumerate(MIXED)]
    ys = ["pq"[i % 3 == 1] if i != 20 else "late" for i in range(len(xs))]
    for x, y, row in zip(xs, ys, batch.predict_learn_many(xs, ys), strict=True):
        if proba := single.predict_proba_one(x):
            assert row.tolist() == pytest.approx([proba.get(c, 0) for c in batch.classes])
        single.learn_one(x, y)
    assert batch.to_bytes() == single.to_bytes()


@every_model
def test_a_series_gets_the_scores_and_decisions_of_each_record(case):
    first, second, *_ = case.labels
    loss = {"one": {first: 1}, "other": {second: 2}, "neither": 0.4}
    xs = pd.Series(case.records[:12])
    for model in case.make(), case.trained():
        scores = [[*model.joint_log_likelihood(x).values()] for x in xs]
        np.testing.assert_allclose(model.joint_log_likelihood_many(xs).to_numpy(), scores)
        costed = streamnb.MinRisk(model, loss)
        assert list(costed.predict_many(xs)) == list(map(costed.predict_one, xs))
