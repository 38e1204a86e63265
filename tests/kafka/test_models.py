"""Every kind of model on the broker, and the example consumers."""

import subprocess
import sys

import pytest

import streamnb
from streamnb import catalog
from tests.io.test_tables import FORMS
from tests.kafka.job import eventually
from tests.kafka.test_serve import verdicts
from tests.mail.support import full_mail
from tests.support import REPO, ROWS, SAMPLE, cli, predictions_of

CONSUMERS = REPO / "consumers"
HEART = [
    CONSUMERS / "heart_disease.jsonl",
    "--model",
    CONSUMERS / "heart_disease.bif",
    "--target",
    "disease",
]


@pytest.mark.parametrize("kind", list(catalog.KINDS)[1:])
def test_a_worker_equals_run_and_its_journal_gives_its_model(job, kind):
    name, value = ("max_bytes", 10**7) if kind == "adaptive" else ("half_life", 100)
    model = catalog.create(kind, {name: value})
    source = "river:Phishing" if model.reads == "fields" else SAMPLE
    flags, saved = ["--model", kind, "--set", f"{name}={value}"], job.folder / "model.snb"
    cli("replay", source, *job.flags, *flags)
    job.drain(model)
    assert verdicts(job.predictions()) == verdicts(predictions_of(source, *flags, "--save", saved))
    assert streamnb.export(job.app).to_bytes() == saved.read_bytes()


def test_records_of_features_with_late_labels_corrections_and_refusals(job):
    cli("replay", "-", *job.flags, "--label-delay", 5, input=FORMS["csv"])  # it sees a table
    job.send("messages", {"id": "a", "weight": 1, "size": {"cm": 9}}, {"id": "b", "weight": [1]})
    job.send("labels", {"id": "a", "label": 1, "by": "support"}, {"id": "a", "label": "1"})
    job.send("labels", {"label": "Pear", "colour": "red"})
    job.drain(streamnb.MixedNB())
    model = streamnb.export(job.app)
    assert model.class_counts == {"1": 1, "Apple": 15, "Pear": 16}
    assert (model.knows({"size.cm": 0}), model.knows({"by": 0})) == (True, False)
    assert ["must be text, a number or a boolean" in cause for cause in job.causes()] == [True]


def test_raw_mail_is_scored_with_no_options(job):
    job.create("messages", "labels")
    job.send("messages", full_mail())
    job.drain()
    job.send("labels", {"id": job.predictions()[0]["id"], "label": "spam"})
    job.drain(state="new")
    expected = streamnb.SpamFilter()
    expected.learn_one(streamnb.parse_mail(full_mail()), True)
    assert streamnb.export(job.app).to_bytes() == expected.to_bytes()


@pytest.mark.parametrize(
    ("program", "source", "flags"),
    [
        ("spam_filter", [SAMPLE], []),
        ("topics", [SAMPLE, "--model", "text"], ["--set", "half_life=100000"]),
        ("tabular", ["river:Phishing"], []),
        (
            "heart_disease",
            HEART,
            ["--set", "ess=10", "--cost", "refer:no=1", "--cost", "discharge:yes=4"],
        ),
    ],
)
def test_an_example_consumer_does_the_job_of_run(job, program, source, flags):
    cli("replay", *source, *job.flags)
    command = [sys.executable, CONSUMERS / f"{program}.py", job.address, job.name]
    process = subprocess.Popen(command, env=job.environment)
    job.callback(process.kill)
    eventually(lambda: not job.lag())
    process.terminate()
    assert process.wait(timeout=10) == 0
    assert verdicts(job.predictions()) == verdicts(predictions_of(*source, *flags))


@pytest.mark.parametrize("spelling", ["spam", "spma"])
def test_a_cost_for_a_class_that_has_not_come_is_logged(job, caplog, spelling):
    job.send("messages", *ROWS[:20])
    job.drain(streamnb.MinRisk(streamnb.TextClassifier(), {"pass": {spelling: 9}, "block": 1}))
    assert ("there is a cost for 'spma'" in caplog.text) == (spelling == "spma")
