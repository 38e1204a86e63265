"""Every model under `run`, and the commands on saved models and networks."""

import json
import math

import pytest

import streamnb
from streamnb import catalog
from tests.mail.support import full_mail
from tests.network.test_inference import heart
from tests.support import REPO, SAMPLE, cli, predictions_of, trained

HEART = REPO / "consumers" / "heart_disease.bif"


def answer(*arguments, input=None):
    return json.loads(cli(*arguments, "--json", input=input).stdout)


@pytest.mark.parametrize("kind", catalog.KINDS)
def test_every_model_runs_saves_and_explains(tmp_path, kind):
    path, reads = tmp_path / "model.snb", catalog.create(kind, {}).reads
    sources = {"text": [SAMPLE], "fields": ["river:Phishing"], "either": ["river:Phishing", SAMPLE]}
    setting = "max_bytes=1e7" if kind == "adaptive" else "half_life=500"
    for source in sources[reads]:
        figures = answer("run", source, "--model", kind, "--set", setting, "--save", path)
        assert figures["accuracy"] > 0.6
        assert answer("inspect", path)["lessons"] == figures["labelled"]
        why = answer("explain", path, *(["free", "prize"] if source == SAMPLE else ["https=1"]))
        assert len(why["parts"]) > 1
        assert 1 / (1 + math.exp(-sum(v for _, v in why["parts"]))) == pytest.approx(
            why["probability"]
        )


def test_costs_add_a_decision():
    costs = ["--cost", "pass:spam=1", "--cost", "block:ham=10", "--cost", "review=0.2"]
    first, *rest = predictions_of(SAMPLE, *costs)
    assert "decision" not in first
    for each in rest:
        p = each["proba"]["spam"]
        assert each["decision"] == ("pass" if p < 0.2 else "block" if p > 0.98 else "review")


@pytest.mark.parametrize(("kind", "cause"), [("spam", "spam or ham"), ("text", "it has: 'ham', ")])
def test_a_cost_for_a_misspelt_class_is_refused(tmp_path, kind, cause):
    flags = "--model", kind, "--cost", "pass:spma=9", "--cost", "block=1", "--out", tmp_path / "out"
    assert cause in cli("run", SAMPLE, *flags, ok=False).stderr
    assert not list(tmp_path.iterdir())


def test_a_row_that_the_model_refuses_is_rejected_alone():
    rows = "a,class\n" + "".join(f"{a},x\n" for a in (1, 2, -3, 4, 5))
    for flags in ([], ["--label-delay", 2]):
        result = cli("run", "-", "--model", "multinomialnb", "--json", *flags, input=rows)
        assert {"records": 4, "rejected": 1}.items() <= json.loads(result.stdout).items()
        assert "line 4: the count of 'a'" in result.stderr


def test_merge_counts_a_base_once_and_explain_reads_mail(tmp_path):
    paths = [tmp_path / name for name in ("base", "a", "b", "sum")]
    for path, n in zip(paths, (10, 30, 50), strict=False):
        trained(slice(n)).save(path)
    assert "70 lessons" in cli("merge", *paths[1:3], "--base", paths[0], "-o", paths[3]).stdout
    expected = streamnb.load(paths[3]).predict_proba_one(streamnb.parse_mail(full_mail()))[True]
    assert answer("explain", paths[3], "-", input=full_mail())["probability"] == expected
    streamnb.MixedNB().save(paths[2])
    assert "cannot merge the nb model" in cli("merge", *paths[1:3], "-o", paths[3], ok=False).stderr


def test_a_network_file_predicts_its_target_learns_and_is_asked(tmp_path):
    records, saved, net = HEART.with_suffix(".jsonl"), tmp_path / "heart.snb", heart(ess=10)
    flags = "--model", HEART, "--target", "disease", "--set", "ess=10", "--save", saved
    for line, found in zip(
        records.read_text().splitlines(), predictions_of(records, *flags), strict=True
    ):
        record = json.loads(line)
        assert found["proba"] == pytest.approx(net.query("disease", record | {"disease": None}))
        if "disease" in record:
            net.learn_one(record)
    assert answer("query", saved, "diet", "pressure=high") == {
        "diet": net.query("diet", {"pressure": "high"})
    }
    assert answer("query", HEART, "diet", "exercise", "--joint")["diet, exercise"][
        "healthy, yes"
    ] == pytest.approx(0.175)
    assert answer("query", HEART, "diet", "--samples", 9999)["diet"]["healthy"] == pytest.approx(
        0.25, abs=0.02
    )
    assert answer("query", HEART, "--most-probable") == heart().most_probable()
    assert "--target" in cli("run", records, "--model", HEART, ok=False).stderr
    assert "no variable 'lungs'" in cli("query", HEART, "lungs=1", ok=False).stderr


def test_learn_writes_a_network_and_its_picture(tmp_path):
    rows = "\n".join(map(json.dumps, heart().sample(3000, seed=0)))
    outputs = "-o", tmp_path / "net.bif", "--draw", tmp_path / "net.svg"
    out = cli("learn", "-", *outputs, "--order", ",".join(heart().variables), input=rows).stdout
    assert "6 variables and 6 edges from 3,000 records" in out
    assert set(streamnb.BayesNet.read(tmp_path / "net.bif").edges) == set(heart().edges)
    assert "chest_pain" in (tmp_path / "net.svg").read_text()
    assert (
        "no column 'lungs'"
        in cli("learn", "-", "--require", "lungs:diet", input=rows, ok=False).stderr
    )


def test_inspect_gives_words_or_data(tmp_path):
    trained().save(path := tmp_path / "spam.snb")
    assert answer("inspect", path)["tokens"] == trained().n_tokens
    facts = answer("inspect", HEART)
    assert facts["variables"] == dict.fromkeys(heart().variables, 2)
    assert set(map(tuple, facts["edges"])) == set(heart().edges)
    assert "diet → disease" in cli("inspect", HEART).stdout
