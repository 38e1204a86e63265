"""`streamnb run` and `streamnb demo`."""

import json
import os
import pty
import subprocess

import pytest
from sklearn.metrics import log_loss, roc_auc_score

import streamnb
from tests.support import IS_SPAM, SAMPLE, STREAMNB, TEXTS, cli, predictions_of, trained


def test_the_demo_says_what_its_sample_is_and_tells_spam_in_both_languages():
    out = cli("demo").stdout
    assert "model-written and model-labelled" in out
    verdicts = [line.split()[0] for line in out.splitlines() if "P(spam)" in line]
    assert verdicts == ["spam", "ham", "spam", "ham"]


def test_the_summary_agrees_with_scikit_learn():
    predictions = predictions_of(SAMPLE)
    p = [each["proba"]["spam"] for each in predictions]
    names = ["spam" if spam else "ham" for spam in IS_SPAM]
    errors = sum(each["prediction"] != name for each, name in zip(predictions, names, strict=True))
    figures = json.loads(cli("run", SAMPLE, "--json").stdout)
    [read] = figures.pop("read")
    assert (read["text_fields"], read["label_field"]) == (["text"], "label")
    assert figures == pytest.approx(
        {
            "records": len(p),
            "labelled": len(p),
            "silent": 0,
            "rejected": 0,
            "bad_labels": 0,
            "errors": errors,
            "accuracy": 1 - errors / len(p),
            "auc": roc_auc_score(IS_SPAM, p),
            "log_loss": log_loss(IS_SPAM, p),
        }
    )


def test_a_prediction_keeps_its_id_and_names_its_line():
    rows = "id,text,label\n7,hi,ham\n\n7,hi,ham\n,hi,\n"
    first, second, third = predictions_of("-", input=rows)
    assert first == {
        "id": "7",
        "prediction": None,
        "proba": {"ham": 0.5, "spam": 0.5},
        "lessons": 0,
        "source": {"topic": "stdin", "partition": 0, "offset": 2},
    }
    assert (second["prediction"], second["source"]["offset"]) == ("ham", 4)
    assert (third["lessons"], third["id"][-2:]) == (2, "-5")


def test_a_saved_model_goes_on_where_it_stopped(tmp_path):
    lines, model = SAMPLE.read_bytes().splitlines(keepends=True), tmp_path / "model.snb"
    cli("run", "-", "--save", model, "--set", "max_tokens=5e3", input=b"".join(lines[:100]))
    cli("run", "-", "--load", model, "--save", model, input=b"".join(lines[100:]))
    assert streamnb.load(model).to_bytes() == trained(max_tokens=5000).to_bytes()


@pytest.mark.parametrize("delay", [0, 1, 25, 1000])
def test_a_delayed_label_is_learned_that_many_messages_later(delay):
    model, expected = streamnb.SpamFilter(), []
    for i, text in enumerate(TEXTS):
        expected.append(model.predict_proba_one(text).get(True, 0.5))
        if i >= delay:
            model.learn_one(TEXTS[i - delay], IS_SPAM[i - delay])
    delayed = predictions_of(SAMPLE, "--label-delay", delay)
    assert [each["proba"]["spam"] for each in delayed] == expected
    assert [each["id"] for each in delayed] == [each["id"] for each in predictions_of(SAMPLE)]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["missing.csv"], "missing.csv: No such file"),
        (["--model", "oak"], "there is no model 'oak'"),
        (["--set", "depth=3"], "no setting 'depth'; it has: max_tokens"),
        (["--set", "max_tokens=few"], "max_tokens must be"),
        (["--load", SAMPLE], "not a streamnb model file"),
        (["--save", "missing/model.snb"], "missing/model.snb: No such file"),
        (["--out", SAMPLE], "would overwrite"),
        (["--text-field", "subject"], "there is no column 'subject'"),
    ],
)
def test_a_mistake_gets_one_line(flags, cause):
    [line] = cli("run", SAMPLE, *flags, ok=False).stderr.splitlines()
    assert cause in line


def test_on_a_terminal_there_is_a_progress_bar_and_a_file_cannot_send_escape_codes(tmp_path):
    path = tmp_path / "[red]\x1b[5m.csv"
    path.write_text("text,label\nhi,ham\nho,\x1b[2J\n")
    ours, theirs = pty.openpty()
    command, env = [*STREAMNB, "run", path.name], os.environ | {"TERM": "xterm"}
    subprocess.run(command, cwd=tmp_path, env=env, stdout=theirs, stderr=theirs, check=True)
    screen = os.read(ours, 100_000).decode()
    assert "━" in screen
    assert "[red]\\x1b[5m.csv" in screen
    assert "\x1b[2J" not in screen
    assert "\x1b[5m" not in screen


@pytest.mark.parametrize("model", ["spam", "text", "nb"])
def test_a_second_run_compiles_nothing(model):
    command = [*STREAMNB, "run", "river:Phishing" if model == "nb" else SAMPLE, "--model", model]
    _, second = (subprocess.run(command, capture_output=True, check=True) for _ in range(2))
    assert second.stderr == b""
