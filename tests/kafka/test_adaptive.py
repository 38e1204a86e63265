"""The adaptive model on the broker. Its lessons hold numbers from the worker that made them."""

import random
from collections import Counter

import pytest

import streamnb
from streamnb.engine.content import MAX_FEATURES
from tests.kafka.job import eventually
from tests.support import changing_table


def holds(worker, n_lessons):
    return worker.ready() and worker.metric("streamnb_lessons") == [n_lessons]


def test_workers_a_restarted_one_a_snapshot_and_an_export_hold_one_model(job):
    job.create("messages", "labels", partitions=4)
    rows, labels = list(changing_table(1200, change_at=1000)), {}
    xs = [{name: row[name] for name in ("size", "colour")} for row in rows]

    def label(given):
        labels.update(given)
        job.send("labels", *({"id": i, "label": y} for i, y in given.items()))
        eventually(lambda: not job.lag())

    first = job.start("first", "--model", "adaptive")
    eventually(first.ready)
    second = job.start("second")
    eventually(lambda: all(len(w.metric("streamnb_label_lag")) == 2 for w in (first, second)))
    job.send("messages", *({"id": i, **x} for i, x in enumerate(xs)))
    for start in range(0, 1200, 200):
        label({i: rows[i]["label"] for i in range(start, start + 200)})
    corrected = random.Random(1).sample(range(1200), 90)
    label({i: ["late", "a", None][i % 3] for i in corrected[:60]})
    assert all(sum(w.metric("streamnb_lessons_retracted_total")) for w in (first, second))
    second.kill()
    second = job.start("second")
    label({i: ["late", "b", None][i % 3] for i in corrected[30:]})

    counts = Counter(filter(None, labels.values()))
    exported = streamnb.export(job.app)
    assert exported.class_counts == counts
    trust = pytest.approx(list(exported.time_scales.values()), abs=1e-9)
    for worker in (first, second):
        eventually(lambda w=worker: holds(w, counts.total()))
        eventually(lambda w=worker: w.metric("streamnb_time_scale_trust") == trust)
        assert worker.metric("streamnb_drifting") == [exported.is_drifting]
    first.stop()
    second.stop()

    trimmer = job.start("trimmer", "--label-window", "2s")
    eventually(lambda: trimmer.ready() and job.read("journal") == [])
    trimmer.stop()
    new = job.start("new")
    job.send("messages", *({"id": f"new-{i}", **x} for i, x in enumerate(xs[:50])))
    eventually(lambda: holds(new, counts.total()) and not job.lag())
    answers = {each["id"]: each["proba"] for each in job.predictions()}
    for i, x in enumerate(xs[:50]):
        assert answers[f"new-{i}"] == pytest.approx(exported.predict_proba_one(x), abs=1e-9)
    expected = exported.predict_learn_many(xs)
    for model in (first.model, second.model, streamnb.export(job.app)):
        assert abs(model.predict_learn_many(xs) - expected).max() < 1e-9


def test_the_widest_record_and_its_correction_fit_in_the_journal(job):
    wide = {f"f{i:06}": i % 100 for i in range(MAX_FEATURES)}
    job.send("messages", *({"id": i, "label": "ab"[i % 2], **wide} for i in range(3)))
    job.send("labels", {"id": 2, "label": "c"})
    job.drain(streamnb.AdaptiveBayes())
    assert (job.causes(), streamnb.export(job.app).class_counts) == ([], dict.fromkeys("abc", 1))


def test_an_app_of_another_model_is_refused_and_can_hand_its_topics_to_a_new_one(job):
    job.send("messages", *changing_table(50, change_at=50))
    job.drain(streamnb.MixedNB())
    with pytest.raises(streamnb.SetupError, match="this is the adaptive model"):
        job.drain(streamnb.AdaptiveBayes())
    topics = {role: job.topic(role) for role in ("messages", "labels")}
    heir = streamnb.App(f"{job.name}-2", job.address, topics)
    settings = streamnb.Settings(state_dir=job.folder / "heir", exit_at_end=True)
    streamnb.serve(streamnb.AdaptiveBayes(), heir, settings)
    assert streamnb.export(heir).class_counts == streamnb.export(job.app).class_counts
