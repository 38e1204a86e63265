"""A junk button, reporters and tenants, through workers on a real broker."""

import json
import random
from collections import Counter

import numpy as np

import streamnb
from benchmarks import data
from streamnb.engine.silence import is_sampled
from tests.engine.test_silence import junk_button, rows_of, stream
from tests.kafka.job import eventually
from tests.kafka.test_serve import verdicts
from tests.kafka.traffic import Traffic, journalled, silent_lessons
from tests.support import cli, predictions_of, require_data, scores, trained
from tests.text.test_facts import FLAGS, ROWS, SETTINGS, as_lines


def test_a_junk_button_and_a_liar_improve_the_filter_though_a_worker_is_killed(job):
    require_data()
    (xs, ys), rng = data.messages("sms-zh"), random.Random(0)
    start, held_out = streamnb.SpamFilter(), slice(7000, None)
    start.predict_learn_many(xs[:1000], ys[:1000])
    start.save(path := job.folder / "start.snb")
    traffic, reports = Traffic(job, seed=0), {}
    workers = [job.start(name, "--load", path, sabotage=["checkpoint_often"]) for name in "ab"]
    eventually(lambda: all(w.ready() and len(w.metric("streamnb_judged")) == 2 for w in workers))
    for first in range(1000, 7000, 100):
        ids = range(first, first + 100)
        job.send("messages", *({"id": i, "text": xs[i]} for i in ids))
        honest = {i: f"user-{i % 40}" for i in ids if rng.random() < (0.5 if ys[i] else 0.005)}
        lies = {i: "liar" for i in ids if not ys[i] and rng.random() < 0.03}
        reports |= (new := honest | lies)
        job.send("labels", *({"id": i, "label": "spam", "reporter": new[i]} for i in sorted(new)))
        if first == 4000:
            eventually(lambda: workers[0].metric("streamnb_silent_lessons_total") > [0])
            workers[0].kill()
    eventually(lambda: not job.lag())
    workers[0] = job.start("a", "--load", path)
    traffic.settle(*workers)

    model = streamnb.export(job.app, start)
    before, after = (
        np.sum((scores(m, xs[held_out]) > 0.5) != ys[held_out]) for m in (start, model)
    )
    assert after < 0.8 * before
    assert next(iter(model.contents()["Unreliable"])) == "liar"
    assert model.class_counts == Counter(ys[:1000]) + Counter({True: len(reports)})
    assert len({p["id"] for p in job.predictions()}) == len(job.predictions()) == 6000
    ever = [entry.id for entry in journalled(job) if entry.state.silent]
    assert len(ever) == len(set(ever)) > 1500
    assert all(map(is_sampled, ever))
    assert silent_lessons(job).keys() == set(ever) - set(map(str, reports))
    assert model.n_silent == len(silent_lessons(job))
    for worker in workers:
        assert abs(scores(worker.model) - scores(model)).max() < 1e-6


def send_junk_button(job, part):
    job.send("messages", *map(json.loads, rows_of(stream(1500, junk_button)[part]).splitlines()))


def test_a_worker_that_restarts_with_no_state_learns_the_silence_that_run_does(job):
    (start := trained(slice(60))).save(path := job.folder / "start.snb")
    job.create("messages")
    for state, part in enumerate([slice(700), slice(700, None)]):
        send_junk_button(job, part)
        job.drain(start, state=str(state))
    expected = predictions_of("-", "--load", path, input=rows_of(stream(1500, junk_button)))
    assert expected[-1]["lessons"] > 500
    assert verdicts(job.predictions()) == verdicts(expected)


def test_silence_is_counted_apart_and_gives_way_to_a_label(job):
    job.create("messages", "labels")
    send_junk_button(job, slice(None))
    reports = sum(each.label is True for each in stream(1500, junk_button))
    worker = job.start()
    eventually(lambda: worker.metric("streamnb_judged") == [reports])
    silent = list(silent_lessons(job))
    job.send("labels", {"id": silent[0], "label": "ham"}, {"id": silent[1], "label": "spam"})
    eventually(lambda: worker.metric("streamnb_judged") == [reports + 2])
    names = "silent_lessons", "silent_retracted", "lessons_applied", "lessons_retracted"
    found = [worker.metric(f"streamnb_{name}_total") for name in names]
    assert found == [[len(silent)], [2], [reports + 2], [0]]


def test_one_option_turns_silence_off(job):
    job.create("messages")
    send_junk_button(job, slice(None))
    assert job.start("state", "--no-silence", "--exit-at-end").popen.wait(60) == 0
    model = streamnb.export(job.app)
    assert model.n_lessons == model.class_counts[True]


def test_facts_and_reporters_go_from_a_file_through_the_topics_to_the_model(job):
    rows = as_lines(row | {"who": f"user-{i % 2}"} for i, row in enumerate(ROWS))
    flags = [*FLAGS, "--reporter-field", "who"]
    cli("replay", "-", *job.flags, *flags, input=rows)
    assert job.start("state", *FLAGS, "--exit-at-end").popen.wait(60) == 0
    expected = predictions_of("-", *flags, "--save", saved := job.folder / "run.snb", input=rows)
    assert verdicts(job.predictions()) == verdicts(expected)
    assert streamnb.export(job.app).to_bytes() == saved.read_bytes()


def test_a_late_label_teaches_its_messages_facts_under_its_own_reporter(job):
    x, expected = {"text": "win", "sender": "a", "account": 7}, streamnb.SpamFilter(**SETTINGS)
    job.create("messages", "labels")
    job.send("messages", x | {"id": 1})
    label = {"id": 1, "label": "spam", "text": "a comment", "reporter": "nobody"}
    job.send("labels", label | {"user": {"id": []}}, label | {"user": {"id": 9}})
    job.drain(expected, layout=streamnb.Layout(reporter_field="user.id"))
    expected.learn_one(x, "spam", reporter=9)
    assert streamnb.export(job.app).to_bytes() == expected.to_bytes()
    assert job.causes() == ["a reporter must be text, a number or a boolean, got []"]
