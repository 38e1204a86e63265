"""`follow`, and the API over it."""

import multiprocessing
import pickle
import random
import threading

import pytest

import streamnb
from tests.api.server import Api
from tests.kafka.job import eventually, on_both_clients
from tests.kafka.traffic import Traffic
from tests.support import ROWS, TEXTS, cli, scores, trained


def agree(followed, app):
    exported = streamnb.export(app)
    found = [followed.predict_proba_one(text)[True] for text in TEXTS]
    return followed.n_lessons == exported.n_lessons and abs(found - scores(exported)).max() < 1e-9


@on_both_clients
def test_it_keeps_up_with_labels_and_corrections_and_joins_no_group(job):
    traffic = Traffic(job, seed=3, partitions=2)
    traffic.send(100)
    job.drain()
    with streamnb.follow(job.app) as followed:
        assert followed.n_lessons
        assert agree(followed, job.app)
        assert not job.admin.describe_groups([job.name])[job.name]["members"]
        traffic.send(200)
        traffic.correct_all()
        job.drain()
        eventually(lambda: agree(followed, job.app))
        eventually(lambda: followed.age < 2)
        with pytest.raises(streamnb.InputError, match="read-only"):
            followed.learn_one("text", "spam")
        assert not hasattr(followed, "apply")
        with pytest.raises(TypeError, match="cannot be copied"):
            pickle.dumps(followed)
    assert followed.predict_one(TEXTS[0]) is not None
    assert "streamnb-follow" not in [thread.name for thread in threading.enumerate()]


def test_it_starts_from_a_snapshot_and_takes_up_new_settings_and_partitions(job):
    job.send("messages", *ROWS[100:200])
    worker = job.start("state", "--label-window", "2s", "--load", saved(job, trained(slice(100))))
    eventually(lambda: worker.ready() and all(job.starts("journal").values()))
    with streamnb.follow(job.app) as followed:
        to_bytes = followed.to_bytes  # it is kept, and must not keep the first model
        assert to_bytes() == trained(slice(200)).to_bytes()
        job.grow("messages", 2)
        job.send("messages", *ROWS[200:], partition=1)
        eventually(lambda: followed.n_lessons == len(ROWS))
        worker.stop()
        job.drain(streamnb.SpamFilter(label_noise=0.1))
        eventually(lambda: to_bytes() == streamnb.export(job.app).to_bytes())


def saved(job, model):
    model.save(path := job.folder / "model.snb")
    return path


def test_it_takes_the_bins_that_the_workers_chose(job):
    """It reads the partitions in another order than the worker did, so its own would differ."""
    rng = random.Random(0)
    job.create("messages", "labels", partitions=2)
    job.drain(streamnb.AODE())
    with streamnb.follow(job.app) as followed:
        for i in range(40):
            rows = [{"x": rng.gauss(i % 2, 1), "label": rng.choice("ab")} for _ in range(60)]
            job.send("messages", *rows, partition=i % 2)
        job.drain()
        expected = streamnb.export(job.app)
        assert expected.decisions
        eventually(lambda: followed.to_bytes() == expected.to_bytes())


def test_a_fork_follows_too(job):
    def wait_for_lessons():
        eventually(lambda: followed.n_lessons == 5, 60)

    job.drain()
    with streamnb.follow(job.app) as followed:
        assert followed.predict_proba_one("nothing yet") == {}
        child = multiprocessing.get_context("fork").Process(target=wait_for_lessons, daemon=True)
        child.start()
        job.send("messages", *ROWS[:5])
        job.drain()
        child.join(90)
        assert child.exitcode == 0


def test_it_decides_by_the_apps_costs(job):
    job.drain(costed := streamnb.MinRisk(trained(), {"pass": {"spam": 1}, "block": {"ham": 9}}))
    with streamnb.follow(job.app) as followed:
        for loss in (followed.loss, {"block": {"ham": 9}, "pass": {"spam": 1}}):
            decisions = list(map(streamnb.MinRisk(followed, loss).predict_one, TEXTS))
            assert decisions == list(map(costed.predict_one, TEXTS))
            assert set(decisions) == {"pass", "block"}


def test_an_app_that_is_not_there_is_named(job):
    with pytest.raises(streamnb.SetupError, match="has `streamnb serve` run"):
        streamnb.follow(job.app)


def test_the_api_answers_as_the_topic_does_under_the_apps_settings(job):
    layout = streamnb.Layout(text_fields=("post.body",), id_from_key=True)
    costed = streamnb.MinRisk(trained(), {"block": {"ham": 9}, "pass": {"spam": 1}})
    messages = [{"id": f"m{i}", "post": {"body": text}} for i, text in enumerate(TEXTS[:20])]
    with Api(job.folder, *job.flags, "--reasons", 3) as api:
        assert [api.ask("GET", path).status for path in ("/healthz", "/readyz")] == [200, 503]
        assert "still being loaded" in api.post(messages).body["error"]
        job.send("messages", *messages)
        job.drain(costed, layout=layout, reasons=3)
        for found, expected in zip(api.ready().predict(messages), job.predictions(), strict=True):
            assert found | {"source": None} == expected | {"source": None}
            assert len(found["reasons"]) == 3
        job.send("labels", {"id": "m0", "label": "spam"})
        job.send("messages", {"id": "m20", "post": {"body": "a later worker needs no option"}})
        job.drain()
        assert len(job.predictions()[-1]["reasons"]) == 3
        eventually(lambda: api.predict(messages[0])["lessons"] == len(ROWS) + 1)
        job.drain(layout=streamnb.Layout(text_fields=("words",)))
        eventually(lambda: api.post({"words": "a"}).status == 200)
    job.send("messages", {"id": "m21", "words": "a"})
    cli("serve", *job.flags, "--exit-at-end", "--state-dir", job.folder / "state", "--reasons", 0)
    assert "reasons" not in job.predictions()[-1]
