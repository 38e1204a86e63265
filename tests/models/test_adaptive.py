"""What `AdaptiveBayes` promises beyond the laws that every model keeps."""

import copy
import math
import random
import tracemalloc

import msgspec
import numpy as np
import pytest

from benchmarks import adaptive, drifting
from streamnb import AdaptiveBayes, InputError, catalog
from streamnb.models.adaptive import layout
from streamnb.models.adaptive.lesson import class_key
from streamnb.persistence import modelfile
from streamnb.stats import samples
from streamnb.utils import quads
from streamnb.utils.kernel import kernel


def stream(n, rule, make=lambda draw: {"a": draw(), "b": draw()}, seed=0):
    draw = random.Random(seed).random
    xs = [make(draw) for _ in range(n)]
    return xs, list(map(rule, xs))


def right(model, xs, ys):
    """Test-then-train: whether each verdict was."""
    columns = model.predict_learn_many(xs, ys).argmax(axis=1)
    return np.array(model.classes)[columns] == ys


def alike(one, other, xs):
    assert (one.classes, one.n_lessons) == (other.classes, other.n_lessons)
    np.testing.assert_allclose(one.predict_learn_many(xs), other.predict_learn_many(xs), atol=1e-7)


def wandering(n):
    """Three eras of `a`, a feature and a class that come late, and some values missing."""
    rng, xs = random.Random(1), []
    for i in range(n):
        x = {"a": rng.random() + 5 * (3 * i // n), "b": rng.choice("pqr"), "c": rng.randrange(3)}
        x |= {"d": rng.gauss(0, 1), "e": rng.random(), "late": rng.random() if i > 300 else None}
        xs.append({name: value for name, value in x.items() if rng.random() < 0.9})
    ys = ["late" if i % 40 == 39 else str(x.get("a", 0) % 1 < 0.5) for i, x in enumerate(xs)]
    return xs, ys


@pytest.mark.parametrize("name", ["Agrawal, abrupt", "RBF, fast", "Sine, abrupt", "Bananas"])
def test_it_beats_rivers_forest(name):
    xs, ys = drifting.stream(name, seed=3)
    ours, theirs = (
        adaptive.scores(m, xs, ys) for m in (AdaptiveBayes(), adaptive.PEERS["ARF"](None))
    )
    assert ours[0] > theirs[0] - 0.5
    assert ours[1] < theirs[1]


def test_it_marks_a_change_of_concept_and_recovers():
    model = AdaptiveBayes()
    right(model, *stream(4000, lambda x: x["a"] > x["b"]))
    assert (model.is_drifting, model.time_scale > 600) == (False, True)
    xs, ys = stream(500, lambda x: x["a"] < 0.3, seed=1)
    right(model, xs[:100], ys[:100])
    assert (model.is_drifting, model.time_scale) == (True, 50)
    assert sum(model.time_scales.values()) == pytest.approx(1)
    assert right(model, xs[100:], ys[100:]).mean() > 0.93


@pytest.mark.parametrize(("shift", "unit"), [(1e3, 1), (-1e9, 1), (0, 1e6), (0.5, 1e-6)])
@pytest.mark.parametrize("first", [lambda draw: {"a": draw()}, lambda draw: {"a": 0.25}])
def test_values_that_leave_their_first_range_are_told_apart_again(shift, unit, first):
    model = AdaptiveBayes()
    right(model, *stream(1500, lambda x: x["a"] < 0.5, first))
    xs, ys = stream(4000, lambda x: 0.2 < x["a"] < 0.6, lambda draw: {"a": draw()})
    assert right(model, [{"a": shift + unit * x["a"]} for x in xs], ys)[-1000:].mean() > 0.95


@pytest.mark.parametrize("rule", [lambda x: x["a"] > 0.98, lambda x: x["a"] < 0.02])
def test_a_rare_class_in_a_tail_is_found(rule):
    xs, ys = stream(8000, rule)
    found = right(AdaptiveBayes(), xs, ys)[4000:]
    assert found[ys[4000:]].mean() > 0.7
    assert found.mean() > 0.99


def test_a_late_class_and_a_late_feature_are_learned():
    model = AdaptiveBayes()
    right(model, *stream(3000, lambda x: "low" if x["a"] < 0.5 else "high"))
    xs, ys = stream(
        1000,
        lambda x: "new" if x["c"] > 0.7 else "low" if x["a"] < 0.5 else "high",
        lambda draw: {"a": draw(), "b": draw(), "c": draw()},
    )
    assert right(model, xs, ys)[-300:].mean() > 0.93
    assert model.predict_one({"unheard of": 1}) != "new"


def test_unknown_features_and_values_give_no_evidence():
    model, (xs, ys) = AdaptiveBayes(), wandering(400)
    model.learn_many(xs, ys)
    x, more = {"a": 10.2, "c": 1, "d": 0.3}, {"b": "unseen", **{i: i for i in range(50)}}
    assert model.predict_proba_one(x | more) == pytest.approx(model.predict_proba_one(x))


def test_the_order_of_a_records_features_does_not_matter():
    xs, ys = wandering(600)
    turned = [dict(reversed(x.items())) for x in xs]
    np.testing.assert_allclose(
        *(AdaptiveBayes().predict_learn_many(each, ys) for each in (xs, turned)), atol=1e-4
    )


def test_a_thousand_features_fit_in_the_stated_memory_and_the_few_that_matter_are_found():
    values, model = np.random.default_rng(0).random((1500, 1000)), AdaptiveBayes()
    ys = ((values[:, 7] > 0.4) & (values[:, 500] < 0.7)).tolist()
    assert right(model, [dict(enumerate(row)) for row in values.tolist()], ys)[-500:].mean() > 0.9
    assert len(model.to_bytes()) < 15e6


def test_the_largest_lesson_is_no_larger_than_stated():
    model, classes = AdaptiveBayes(), [f"{i:04}" + "中" * 196 for i in range(1000)]
    model.learn_many([{}] * 1000, classes)
    lesson = model.lesson({f"{i:010}": 0.5 for i in range(2000)}, classes[0])
    assert len(lesson.classes) == 1000
    assert len(msgspec.msgpack.encode(lesson)) < model.largest_lesson


def test_workers_agree_whatever_the_order_of_lessons_and_corrections():
    """Through full samples, new eras, and errors that name a class before its first lesson."""
    maker, rng, (xs, ys), history = AdaptiveBayes(), random.Random(0), wandering(2400), []
    for i, (x, y) in enumerate(zip(xs, ys, strict=True)):
        maker.apply(lesson := maker.lesson(x, y))
        history.append([(AdaptiveBayes.apply, lesson)])
        if i % 7 == 6 and y != "late":
            maker.retract(lesson)
            maker.apply(other := maker.relabel(lesson, "True"))
            history[-1] += [(AdaptiveBayes.retract, lesson), (AdaptiveBayes.apply, other)]
    assert np.frombuffer(maker.lesson({"a": 10}, y).notes, "<f4")[layout.PLACES + layout.ERA] >= 2
    rng.shuffle(history)
    history.sort(key=lambda calls: (calls[0][1].label == "late", calls[0][1].stamp > 1200))
    follower = AdaptiveBayes()
    for i, calls in enumerate(history):
        for call, lesson in calls:
            call(follower, lesson)
        if i % 500 == 0:
            follower = catalog.from_bytes(follower.to_bytes(), "a snapshot")
    alike(maker, follower, xs[::20])
    assert maker.features == follower.features


def test_the_sums_survive_the_clocks_epochs():
    """The same lessons, with their stamps just inside an epoch and across its end."""
    xs, ys = wandering(200)
    lessons = list(AdaptiveBayes().predict_learn(xs, ys)[1])
    models = []
    for start in (0, 9_900, 10**9 - 100):
        moved = [msgspec.structs.replace(e, stamp=e.stamp + start) for e in lessons]
        models.append(model := AdaptiveBayes())
        model.apply_many(moved[:50])
        early = copy.deepcopy(model)
        model.apply_many(moved[100:])
        early.apply_many(moved[50:100])
        model.merge(early)
        for lesson in moved[:50]:
            model.retract(lesson)
        alike(model, models[0], xs)
        assert model.time_scales == pytest.approx(models[0].time_scales)


def test_undoing_the_latest_lessons_turns_time_back():
    model, (xs, ys) = AdaptiveBayes(), stream(10_300, lambda x: x["a"] > x["b"])
    model.learn_many(xs[:9900], ys[:9900])
    before = copy.deepcopy(model)
    for lesson in list(model.predict_learn(xs[9900:], ys[9900:])[1]):
        model.retract(lesson)
    alike(model, before, xs[:100])


def test_undoing_a_flood_of_wrong_labels_restores_the_verdicts():
    model, (xs, ys) = AdaptiveBayes(), stream(3000, lambda x: x["a"] > x["b"])
    model.learn_many(xs[:2000], ys[:2000])
    wrong = list(model.predict_learn(xs[2000:2300], [not y for y in ys[2000:2300]])[1])
    assert (model.predict_learn_many(xs[2300:]).argmax(axis=1) == ys[2300:]).mean() < 0.5
    for lesson in wrong:
        model.retract(lesson)
    assert (model.predict_learn_many(xs[2300:]).argmax(axis=1) == ys[2300:]).mean() > 0.95


def test_what_was_just_scored_is_not_taken_for_another_record_or_model():
    xs, ys = wandering(300)
    model, plain, other = AdaptiveBayes(), AdaptiveBayes(), AdaptiveBayes()
    other.learn_many(xs[:9], ys[:9])
    between = [
        lambda m, x: None,
        lambda m, x: m.debug_one(xs[0]),
        lambda m, x: m.merge(other),
        lambda m, x: m.learn_many(xs[:2], ys[:2]),
        lambda m, x: m.retract(m.lesson(xs[0], ys[0], 0.5)),
        lambda m, x: m.learn_one(x, "True"),
        lambda m, x: x.update(c=True),
    ]
    for i, (x, y) in enumerate(zip(xs, ys, strict=True)):
        model.predict_proba_one(scored := x | {"c": 1})
        for each, record in (model, scored), (plain, x | {"c": 1}):
            between[i % len(between)](each, record)
            each.learn_one(record, y)
    assert model.to_bytes() == plain.to_bytes()


def test_it_names_the_features_and_categories_that_it_holds():
    model = AdaptiveBayes()
    model.learn_many([{"n": 1.5, "c": "x"}, {"n": 2, "c": "y", "f": True}] * 2, [0, 1] * 2)
    model.learn_one({"c": "z"}, 0)
    model.apply(gone := model.lesson({"c": "gone", "m": 1}, 1))
    model.retract(gone)
    assert model.features == {"c": ["x", "y", "z"], "f": [True], "n": None}
    assert (model.knows({"c": "new"}), model.knows({"m": 1})) == (True, False)


@pytest.mark.parametrize("n_classes", [5, 12, 26])
def test_a_full_model_loads_whole(n_classes):
    model = AdaptiveBayes(max_bytes=10**6)
    for i in range(3000):
        model.learn_one({"id": f"u{i}"}, i % n_classes)
        if model.fill > 0.98:
            break
    assert model.fill > 0.98
    assert catalog.from_bytes(model.to_bytes(), "saved").to_bytes() == model.to_bytes()


@pytest.mark.parametrize("w", [1e-3, 1e6])
def test_neither_the_weights_unit_nor_one_heavy_lesson_spoils_it(w):
    model, (xs, ys) = AdaptiveBayes(), stream(3000, lambda x: x["a"] > 0.5)
    model.learn_many(xs[:2000], ys[:2000], w)
    model.learn_one(xs[0], not ys[0], 1000 * w)
    model.learn_many(xs[2000:2200], ys[2000:2200], w)
    assert (model.predict_learn_many(xs[2200:]).argmax(axis=1) == ys[2200:]).mean() > 0.96


def test_one_wide_record_does_not_widen_a_whole_batch():
    xs, model = [{"a": 1}] * 5000 + [dict.fromkeys(range(1000), "x")], AdaptiveBayes()
    model.warm_up()
    tracemalloc.start()
    model.predict_learn_many(xs, [True] * len(xs))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6  # at its width, the notes alone would take 200 MB


def noted(lesson, place, value):
    notes = np.frombuffer(lesson.notes, "<f4").copy()
    notes[place] = value
    return {"notes": notes.tobytes()}


@pytest.mark.parametrize(
    "damage",
    [
        lambda e: {"notes": e.notes[:-4]},
        lambda e: {"notes": None},
        lambda e: {"classes": e.classes[:1] * 2},
        lambda e: {"classes": [[], None]},
        lambda e: {"label": "another"},
        lambda e: {"features": {}},
        lambda e: noted(e, 0, math.nan),
        lambda e: noted(e, layout.PLACES + layout.RANK, 7),
        lambda e: noted(e, layout.PLACES + layout.ERA, math.inf),
        lambda e: noted(e, -1, 2),
    ],
)
def test_a_damaged_lesson_is_refused(damage):
    model, (xs, ys) = AdaptiveBayes(), stream(20, lambda x: x["a"] > 0.5)
    model.learn_many(xs, ys)
    good, before = model.lesson(xs[0], ys[0]), model.to_bytes()
    with pytest.raises(InputError, match="expected a lesson"):
        model.apply_many([good, msgspec.structs.replace(good, **damage(good))])
    assert model.to_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        {"mixer": b""},
        {"mentions": []},
        {"mentions": [[class_key(y), 1] for y in (False, True, True)]},
        {"names": [[]]},
        {"names": [[["a"]]]},
        {"samples": [[0, 1, b"", b""]]},
        {"samples": [[1, 1, bytes(16 * samples.SIZE + 16), b""]]},
        {"samples": [[1, 1, np.array([1e300, 0]).tobytes(), b""]]},
    ],
    ids=lambda damage: str(damage)[:30],
)
def test_damaged_counts_are_refused(damage):
    model = AdaptiveBayes()
    model.learn_many(*stream(20, lambda x: x["a"] > 0.5))
    contents = modelfile.unpack(model.to_bytes())
    counts = msgspec.msgpack.encode(msgspec.msgpack.decode(contents.counts) | damage)
    with pytest.raises(InputError):
        catalog.from_bytes(modelfile.pack(msgspec.structs.replace(contents, counts=counts)), "m")


def test_quads_work_as_four_floats():
    @kernel
    def work(x, out):
        a, b = quads.load(x, 0), quads.load(x, 3)
        a -= 1
        quads.store(out, 0, 2 * quads.sqrt(quads.absolute(a)) / b + quads.lane(b, 2))
        quads.store(out, 4, quads.maximum(quads.log(b), 0.5) - quads.minimum(quads.exp(a), b))
        quads.store(out, 8, quads.as_singles(quads.exp2(a)) * quads.of(True))

    work(x := np.array([-2.5, 0.1, 3, 1.1, 4, 9, 0.2]), out := np.zeros(12))
    a, b = x[:4] - 1, x[3:]
    second = np.maximum(np.log(b), 0.5) - np.minimum(np.exp(a), b)
    expected = [2 * np.sqrt(abs(a)) / b + b[2], second, np.exp2(a).astype(np.float32)]
    np.testing.assert_allclose(out, np.concatenate(expected), rtol=1e-14)
    with pytest.raises(IndexError):  # the tests run with bounds checks
        work(x[:6], out)
