"""An app keeps its model and its settings, and its workers agree on what they decide."""

import random
from dataclasses import replace

import pytest

import streamnb
from streamnb import SetupError
from tests.kafka.job import eventually
from tests.support import TEXTS, cli, scores, trained


def serve(job, *flags, state="state", ok=True):
    return cli(
        "serve", *job.flags, "--exit-at-end", "--state-dir", job.folder / state, *flags, ok=ok
    )


def test_later_workers_and_export_need_only_the_broker(job):
    saved, inbox = job.folder / "saved", f"{job.name}-inbox"
    trained().save(saved)
    flags = "--text-field", "body", "--messages-topic", inbox, "--cost", "block:ham=9"
    serve(job, "--load", saved, *flags, "--cost", "pass:spam=1")
    saved.unlink()
    job.producer.send(inbox, b'{"id": "m", "body": "lunch at noon?", "label": "ham"}').get(60)
    serve(job, state="another")
    [prediction] = job.predictions()
    assert (prediction["lessons"], prediction["decision"]) == (len(TEXTS), "pass")
    cli("export", saved, *job.flags)
    assert streamnb.load(saved).n_lessons == len(TEXTS) + 1
    assert job.topic("messages") not in job.admin.list_topics()
    assert "holds other lessons" in serve(job, "--load", saved, ok=False).output


def test_a_setting_changes_on_a_running_app_and_an_old_command_does_not_undo_that(job):
    trained(max_tokens=20_000).save(saved := job.folder / "saved")
    running = job.start("running", "--load", saved)
    [fill] = eventually(lambda: running.ready() and running.metric("streamnb_table_fill"))
    serve(job, "--set", "max_tokens=40000")
    eventually(lambda: running.metric("streamnb_table_fill") == [fill / 2])
    assert running.metric("streamnb_recoveries_total") == [0]
    running.stop()
    serve(job, "--load", saved)
    exported = streamnb.export(job.app)
    assert (exported.max_tokens, scores(exported).tolist()) == (40_000, scores(trained()).tolist())
    serve(job, "--set", f"max_tokens={streamnb.SpamFilter().max_tokens}")
    assert streamnb.export(job.app).to_bytes() == trained().to_bytes()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--set", "half_life=10"], "half_life"),
        (["--model", "spam"], "this is the spam model"),
        (["--values", "text"], "values must be JSON"),
        (["--messages-topic", "misspelt"], "has no offset for misspelt"),
    ],
)
def test_a_change_that_does_not_fit_is_refused_and_leaves_the_app_as_it_was(job, flags, cause):
    serve(job, "--model", "nb")
    before = job.ends("snapshots")
    assert cause in serve(job, *flags, ok=False).output
    assert job.ends("snapshots") == before


def test_a_journal_belongs_to_one_app(job):
    job.drain()
    second = replace(job.app, name=f"{job.name}-2", topics={"journal": job.topic("journal")})
    with pytest.raises(SetupError, match=f"is the journal of the app {job.name},"):
        streamnb.serve(streamnb.SpamFilter(), second)
    assert second.topic("messages") not in job.admin.list_topics()


def test_of_two_workers_that_begin_an_app_with_different_models_one_is_refused(job):
    job.create("messages", "labels", partitions=2)
    workers = [job.start(kind, "--model", kind) for kind in ("nb", "aode")]
    [refused] = eventually(lambda: [each for each in workers if not each.running])
    workers.remove(refused)
    assert "belongs to the" in refused.log
    eventually(workers[0].ready)
    assert streamnb.export(job.app).kind == workers[0].state.name


def test_an_app_whose_topics_and_group_were_deleted_starts_afresh(job):
    job.drain(trained())
    roles = "messages", "labels", "journal"
    job.admin.delete_topics([job.topic(role) for role in roles])
    job.admin.delete_groups([job.name])
    eventually(lambda: not {*map(job.topic, roles)} & {*job.admin.list_topics()})
    job.drain(streamnb.MixedNB())
    assert streamnb.export(job.app).to_bytes() == streamnb.MixedNB().to_bytes()


@pytest.mark.parametrize("kind", ["aode", "kdb"])
def test_workers_agree_on_bins_and_structure(job, kind):
    rng = random.Random(1)

    def record(i):
        y, late = rng.random() < 0.5, {"late": rng.randrange(40)} if i > 700 else {}
        a = rng.gauss(y + i / 500, 1)
        return {"id": i, "label": "ab"[y], "a": a, "b": a + rng.random(), "c": rng.random(), **late}

    job.create("messages", "labels", partitions=4)
    flags = "--model", kind, "--set", "settle_after=500"
    workers = [job.start(f"w{i}", *flags) for i in range(2)]
    eventually(lambda: all(len(w.metric("streamnb_judged")) == 2 for w in workers), 240)
    records = list(map(record, range(1500)))
    probe = {name: records[-1][name] for name in ("a", "b", "c", "late")}

    def agree():
        for partition in range(4):
            job.send("messages", probe, partition=partition)
        eventually(lambda: not job.lag())
        last = {each["source"]["partition"]: each["proba"] for each in job.predictions()}
        answers = [
            *(each["a"] for each in last.values()),
            streamnb.export(job.app).predict_proba_one(probe)["a"],
        ]
        return max(answers) - min(answers) < 1e-6

    for some in (records[:300], records[300:]):  # before they settle, and after
        job.send("messages", *some)
        eventually(agree, 60)
    for worker in workers:
        worker.stop()
    xs = [{name: each[name] for name in "abc"} for each in records]
    first, *others = (
        model.predict_learn_many(xs)
        for model in (streamnb.export(job.app), *(worker.model for worker in workers))
    )
    assert max(abs(first - other).max() for other in others) < 1e-6
