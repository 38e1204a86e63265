"""The lesson contract."""

import copy
import pickle

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb import InputError, SpamFilter, catalog
from tests.support import IS_SPAM, TEXTS, scores, trained

texts = st.sampled_from(TEXTS[:40]) | st.text(max_size=30)
weights = st.sampled_from([1.0, 0.1, 0.3, 7.0, 0.0])
records = st.lists(st.tuples(texts, st.booleans(), weights), max_size=20)


def taught(model, records):
    lessons = []
    for record in records:
        lessons.append(model.lesson(*record))
        model.apply(lessons[-1])
    return lessons


def applied(lessons):
    model = SpamFilter()
    for lesson in lessons:
        model.apply(lesson)
    return model


def assert_alike(one, other):
    assert (one.n_lessons, one.n_tokens) == (other.n_lessons, other.n_tokens)
    assert one.class_counts == pytest.approx(other.class_counts)
    np.testing.assert_allclose(scores(one, TEXTS[:40]), scores(other, TEXTS[:40]), atol=1e-9)


@given(records, st.randoms())
def test_lessons_commute(records, random):
    lessons = taught(model := SpamFilter(), records)
    random.shuffle(lessons)
    assert_alike(model, applied(lessons))


@given(records, st.randoms())
def test_retract_undoes_apply_in_any_order(records, random):
    lessons = taught(model := SpamFilter(), records)
    random.shuffle(lessons)
    half = len(lessons) // 2
    for lesson in lessons[half:]:
        model.retract(lesson)
    assert_alike(model, applied(lessons[:half]))
    for lesson in lessons[:half]:
        model.retract(lesson)
    assert model.to_bytes() == SpamFilter().to_bytes()


@given(records, records, records)
def test_merge_equals_applying_both_sets_of_lessons_and_a_base_counts_once(shared, left, right):
    lessons = taught(base := SpamFilter(), shared)
    one, other = copy.deepcopy(base), copy.deepcopy(base)
    lessons += taught(one, left) + taught(other, right)
    untouched = other.to_bytes()
    one.merge(other, base=base if shared else None)
    assert_alike(one, applied(lessons))
    assert other.to_bytes() == untouched


@given(records)
def test_learn_one_is_apply_of_lesson(records):
    model, other = SpamFilter(), SpamFilter()
    for record in records:
        model.learn_one(*record)
    taught(other, records)
    assert model.to_bytes() == other.to_bytes()


@given(st.lists(st.tuples(texts, st.none() | st.booleans())), st.sampled_from([40, 300, 10**6]))
def test_a_batch_equals_one_record_at_a_time_even_at_the_cap(records, cap):
    batch, single = SpamFilter(cap), SpamFilter(cap)
    rows, lessons = batch.study([x for x, _ in records], [y for _, y in records])
    expected = []
    for (x, y), row in zip(records, rows, strict=True):
        assert list(row) == [single.predict_proba_one(x).get(c, 0.5) for c in single.classes]
        if y is not None:
            expected.append(single.lesson(x, y))
            single.learn_one(x, y)
    assert list(lessons) == expected
    assert batch.to_bytes() == single.to_bytes()


@given(records)
def test_a_saved_model_loads_equal_and_goes_on_learning_alike(records):
    taught(model := SpamFilter(max_tokens=200), records)
    loaded = catalog.from_bytes(model.to_bytes(), "saved")
    for each in (model, loaded):
        each.predict_learn_many(TEXTS[:20], IS_SPAM[:20])
    assert loaded.to_bytes() == model.to_bytes()


def test_predicting_changes_nothing():
    model = trained()
    before = pickle.dumps(model)
    for x in (" ".join(f"new{i}" for i in range(1000)), TEXTS[0]):
        model.predict_proba_one(x)
        model.predict_learn_many([x], [None])
        model.relabel(model.lesson(x, True), False)
        model.debug_one(x)
    assert pickle.dumps(model) == before


def test_a_lesson_is_plain_data():
    lesson = trained().lesson("a prize", "spam", 2)
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(lesson), type=type(lesson)) == lesson
    assert pickle.loads(pickle.dumps(lesson)) == lesson


def test_relabel_gives_the_lesson_of_the_other_label():
    model = trained()
    assert model.relabel(model.lesson("a prize", True, 3), "ham") == model.lesson("a prize", 0, 3)


def test_a_weight_scales_a_lesson_linearly():
    heavy, repeated = trained(), trained()
    heavy.learn_one(TEXTS[0], True, w=3)
    lesson = repeated.lesson(TEXTS[0], True)
    for _ in range(3):
        repeated.apply(lesson)
    np.testing.assert_allclose(scores(heavy), scores(repeated), atol=1e-12)


def test_retracting_what_was_never_applied_takes_no_count_below_zero():
    model = trained(slice(10))
    for text in TEXTS[:60]:
        model.retract(model.lesson(text, True, 5))
    assert True not in model.class_counts
    assert np.isfinite(scores(catalog.from_bytes(model.to_bytes(), "saved"))).all()


@pytest.mark.parametrize("other", [SpamFilter(max_tokens=10), "a string"])
def test_merge_refuses_a_model_that_does_not_fit(other):
    model = trained()
    with pytest.raises(InputError, match="cannot merge"):
        model.merge(other)
    assert model.to_bytes() == trained().to_bytes()
