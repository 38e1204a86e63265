"""The lesson contract, on every estimator."""

import copy
import itertools
import math
import pickle

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamnb import InputError, catalog
from tests.models.zoo import every_model, every_model_with_a_half_life, every_setup, without_samples

weights = st.sampled_from([1.0, 0.1, 0.3, 7.0, 0.0])
picks = st.lists(st.tuples(st.integers(0, 39), st.integers(0, 5), weights), max_size=20)
half_lives = st.sampled_from([None, None, 5])
any_half_life = st.sampled_from([None, 5, 0.03])  # the last ends an epoch every six lessons
streams = st.lists(
    st.tuples(st.integers(0, 39), st.integers(0, 5), weights), min_size=25, max_size=40
)
cuts = st.lists(st.integers(0, 25), max_size=3)
quick = settings(max_examples=30)


def records(case, picks):
    return [(case.records[x], case.labels[y % len(case.labels)], w) for x, y, w in picks]


def taught(model, records):
    lessons = []
    for record in records:
        lessons.append(model.lesson(*record))
        model.apply(lessons[-1])
    return lessons


def applied(model, lessons):
    decode = msgspec.msgpack.Decoder(model.lesson_type).decode
    for lesson in lessons:
        model.apply(decode(msgspec.msgpack.encode(lesson)))  # a lesson is plain data
    return model


@every_model
@quick
@given(picks, half_lives, st.randoms())
def test_lessons_commute(case, picks, half_life, random):
    lessons = taught(model := case.make(half_life=half_life), records(case, picks))
    random.shuffle(lessons)
    case.assert_alike(model, applied(model.clone(), lessons))


@every_model
@quick
@given(picks, st.randoms())
def test_retract_undoes_apply_in_any_order(case, picks, random):
    lessons = taught(model := case.make(), records(case, picks))
    random.shuffle(lessons)
    half = len(lessons) // 2
    for lesson in lessons[half:]:
        model.retract(lesson)
    case.assert_alike(model, applied(case.make(), lessons[:half]))
    for lesson in lessons[:half]:
        model.retract(lesson)
    assert model.to_bytes() == case.make().to_bytes()


@every_model
@quick
@given(picks, picks, picks, st.booleans())
def test_merge_equals_applying_both_sets_of_lessons(case, shared, left, right, settled):
    base = case.make()
    if settled and hasattr(base, "settle_after"):
        base = base.clone({"settle_after": 8})
    lessons = taught(base, records(case, shared))
    one, other = copy.deepcopy(base), copy.deepcopy(base)
    lessons += taught(one, records(case, left)) + taught(other, records(case, right))
    untouched = other.to_bytes()
    one.merge(other, base=base if shared else None)
    case.assert_alike(one, applied(case.make(), lessons))
    assert other.to_bytes() == untouched


def pieces(items, cuts):
    return [items[a:b] for a, b in itertools.pairwise([0, *sorted(cuts), len(items)])]


@every_setup
@quick
@given(streams, any_half_life, cuts)
def test_a_batch_equals_one_record_at_a_time_however_it_is_cut(case, picks, half_life, cuts):
    batch, single = case.make(half_life=half_life), case.make(half_life=half_life)
    for piece in pieces(records(case, picks), cuts):
        xs, ys = [x for x, _, _ in piece], [y if w else None for _, y, w in piece]
        rows, lessons = batch.predict_learn(xs, ys)
        expected = []
        for x, y, row in zip(xs, ys, rows.tolist(), strict=True):
            proba = single.predict_proba_one(x)
            assert row == [proba.get(c, 0) if proba else 1 / len(row) for c in batch.classes]
            if y is not None:
                expected.append(single.lesson(x, y))
                single.learn_one(x, y)
        assert list(lessons) == expected
    assert batch.to_bytes() == single.to_bytes()


@every_setup
@quick
@given(streams, any_half_life, cuts)
def test_learn_many_equals_learn_one_and_so_does_applying_a_lesson(case, picks, half_life, cuts):
    batch, single, by_lesson = (case.make(half_life=half_life) for _ in range(3))
    for piece in pieces(records(case, picks), cuts):
        batch.learn_many(*([record[k] for record in piece] for k in range(3)))
        taught(by_lesson, piece)
        for record in piece:
            single.learn_one(*record)
    assert batch.to_bytes() == single.to_bytes() == by_lesson.to_bytes()


@every_setup
@quick
@given(streams, any_half_life, cuts, st.randoms())
def test_apply_many_equals_apply(case, picks, half_life, cuts, random):
    lessons = taught(case.make(half_life=half_life), records(case, picks))
    random.shuffle(lessons)
    batch, single = case.make(half_life=half_life), applied(case.make(half_life=half_life), lessons)
    for piece in pieces(lessons, cuts):
        batch.apply_many(piece)
    assert batch.to_bytes() == single.to_bytes()
    assert (batch.predict_learn_many(case.records) == single.predict_learn_many(case.records)).all()


@every_model
@pytest.mark.parametrize(
    "damage",
    [
        *({"weight": weight} for weight in (-1.0, math.nan, 1e200, "1", None)),
        *({"stamp": stamp} for stamp in (-1, 2**53, 1.0, None)),
        *({"features": x} for x in (None, "a", b"1234567", bytes(16), {"n": [1]}, {"n": None})),
    ],
    ids=str,
)
def test_one_bad_lesson_stops_all_of_apply_many(case, damage):
    model = case.trained(5)
    good, before = model.lesson(case.records[0], case.labels[0]), model.to_bytes()
    for bad in (msgspec.structs.replace(good, **damage), "a lesson"):
        with pytest.raises(InputError):
            model.apply_many([good, bad, good])
    assert model.to_bytes() == before


@every_model
def test_lessons_are_of_the_records_as_they_were_when_they_were_learned(case):
    xs, ys = copy.deepcopy(case.records[:9]), [case.labels[0]] * 9
    expected = list(case.make().predict_learn(xs, ys)[1])
    lessons = case.make().predict_learn(xs, ys)[1]
    for each in (*xs, xs, ys):
        if not isinstance(each, str):
            each.clear()
    assert list(lessons) == expected


@every_model
@quick
@given(picks, half_lives)
def test_a_saved_model_loads_equal_and_goes_on_learning_alike(case, picks, half_life):
    taught(model := case.make(half_life=half_life), records(case, picks))
    loaded = catalog.from_bytes(model.to_bytes(), "saved")
    assert loaded.to_bytes() == model.to_bytes()
    for each in (model, loaded):
        taught(each, records(case, [(i, i, 1.0) for i in range(5)]))
    case.assert_alike(model, loaded)


@every_model
def test_predicting_changes_nothing(case):
    model, words = case.trained(), [f"new{i}" for i in range(1000)]
    new = " ".join(words) if model.reads == "text" else dict.fromkeys(words, 1)
    before = pickle.dumps(model)
    for x in (new, case.records[0]):
        model.predict_proba_one(x)
        model.predict_learn_many([x], [None])
        model.relabel(model.lesson(x, case.labels[0]), case.labels[1])
        model.debug_one(x)
    assert pickle.dumps(model) == before


@every_model
def test_relabel_gives_the_lesson_of_the_other_label(case):
    model, x, (y, other, *_) = case.trained(), case.records[0], case.labels
    assert model.relabel(model.lesson(x, y, 3), other) == model.lesson(x, other, 3)


@every_model
def test_a_weight_scales_a_lesson_linearly(case):
    case = without_samples(case)
    heavy, repeated = case.trained(), case.trained()
    heavy.learn_one(case.records[0], case.labels[0], w=3)
    applied(repeated, [repeated.lesson(case.records[0], case.labels[0])] * 3)
    np.testing.assert_allclose(*(m.predict_learn_many(case.records) for m in (heavy, repeated)))


@every_model_with_a_half_life
def test_forgetting_is_a_weight_that_halves_and_it_survives_rescaling(case):
    fading, n = case.make(half_life=3), 1300  # past two rescales
    lessons = taught(fading, records(case, [(i * 7 % 40, i, 1.0) for i in range(n)]))
    assert [lesson.stamp for lesson in lessons] == list(range(n))
    fading.retract(lessons.pop(-5))
    faded = [msgspec.structs.replace(e, weight=2 ** ((e.stamp - n + 1) / 3)) for e in lessons]
    case.assert_alike(fading, applied(case.make(), faded))


@every_model
def test_retracting_what_was_never_applied_leaves_a_sound_model(case):
    model = case.trained(10)
    for x in case.records[10:17]:
        model.retract(model.lesson(x, case.labels[0], 5))
    assert min(model.class_counts.values(), default=0) >= 0
    loaded = catalog.from_bytes(model.to_bytes(), "saved")
    np.testing.assert_allclose(loaded.predict_learn_many(case.records).sum(axis=1), 1)


@every_model_with_a_half_life
def test_merge_refuses_a_model_that_does_not_fit(case):
    fading = case.trained(half_life=9)
    for model, other in [(case.trained(), each) for each in ("a", fading)] + [(fading, fading)]:
        before = model.to_bytes()
        with pytest.raises(InputError, match="cannot merge"):
            model.merge(other)
        assert model.to_bytes() == before


@every_model
def test_an_explanation_adds_up_to_the_score(case):
    model = case.trained()
    for x in case.records[:10]:
        why, jll = model.debug_one(x), model.joint_log_likelihood(x)
        proba = {model.class_name(y): p for y, p in model.predict_proba_one(x).items()}
        assert why.log_odds == pytest.approx(
            np.log(proba[why.towards] / proba[why.against]), abs=1e-6
        )
        softmax = np.exp(list(jll.values()) - np.logaddexp.reduce(list(jll.values())))
        np.testing.assert_allclose(softmax, list(proba.values()), atol=1e-12)
