"""A label that cannot be used is reported, and its message is scored as an unlabelled one."""

import json

import pytest

from streamnb import Layout, MixedNB, SpamFilter
from streamnb.engine.decoder import Decoder
from streamnb.engine.records import BadLabel, LabelFault, at_line
from streamnb.models import counting
from streamnb.service.worker import bad_label_log
from tests.engine import test_decoder
from tests.support import ROWS, cli, predictions_of

BAD = ["INBOX", ["INBOX"], {"name": "INBOX", "all": ["INBOX"]}, 7]
DELAYS = [[], ["--label-delay", 2]]


def decoded(document, model, **layout):
    return test_decoder.decoded(
        Decoder(Layout(**layout), model), "message", json.dumps(document).encode()
    )[0]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize("label", [*BAD, "", None], ids=str)
def test_the_decoder_marks_the_message_with_a_cause_that_quotes_nothing(label):
    message = decoded({"text": "hi", "label": label}, SpamFilter())
    assert (message.x, message.label) == ("hi", None)
    assert (message.label_fault is None) == (label is None)
    assert label is None or "INBOX" not in message.label_fault.cause


def test_an_object_in_place_of_a_label_gives_no_features():
    record = {"size": 1, "meta": {"by": "me", "is": BAD[2]}}
    message = decoded(record, MixedNB(), label_field="meta.is")
    assert message.x == {"size": 1, "meta.by": "me"}
    assert message.label_fault.cause == "it is an object"
    rows = [{"size": i % 3, "label": "ab"[i % 2]} for i in range(9)]
    odd, plain = (lines([*rows, {"size": 1, "label": label}]) for label in (BAD[2], None))
    found, expected = (predictions_of("-", "--model", "nb", input=each) for each in (odd, plain))
    assert [each["proba"] for each in found] == [each["proba"] for each in expected]


@pytest.mark.parametrize("flags", DELAYS, ids=str)
@pytest.mark.parametrize("label", BAD, ids=str)
def test_run_scores_the_row_and_reports_its_label(label, flags):
    odd, plain = (
        lines([*ROWS[:9], ROWS[9] | {"label": each}, *ROWS[10:20]]) for each in (label, None)
    )
    found, expected = (predictions_of("-", *flags, input=each) for each in (odd, plain))
    assert [each["proba"] for each in found] == [each["proba"] for each in expected]
    result = cli("run", "-", "--json", *flags, input=odd)
    figures = {"records": 20, "labelled": 19, "rejected": 0, "bad_labels": 1}
    assert figures.items() <= json.loads(result.stdout).items()
    assert "stdin, line 10: the label is left out: a label must be" in result.stderr
    assert "1 label that could not be used" in cli("run", "-", *flags, input=odd).stdout


@pytest.mark.parametrize("flags", DELAYS, ids=str)
def test_run_scores_a_row_whose_label_the_model_refuses_to_learn(monkeypatch, tmp_path, flags):
    monkeypatch.setattr(counting, "MAX_CLASSES", 2)
    rows = "text,label\n" + "".join(f"some words,{y}\n" for y in "abcab")
    saved = tmp_path / "model.snb"
    result = cli("run", "-", "--model", "text", "--json", "--save", saved, *flags, input=rows)
    figures = {"records": 5, "labelled": 4, "rejected": 0, "bad_labels": 1}
    assert figures.items() <= json.loads(result.stdout).items()
    assert "line 4: the label is left out: there are more than 2 classes" in result.stderr
    [alone] = predictions_of("-", "--load", saved, *flags, input="text,label\nsome words,c\n")
    assert alone["prediction"] in ("a", "b")
    again = cli("run", "-", "--model", "text", *flags, input=rows + "more words,c\n", ok=False)
    assert "a whole class is left out" in again.stderr


def test_a_file_with_no_usable_label_fails_only_if_nothing_can_be_scored(tmp_path):
    good, bad, out = (tmp_path / name for name in ("good.jsonl", "bad.csv", "out"))
    good.write_text(lines(ROWS[:9]))
    bad.write_text("text,label\nhello there,INBOX\nsee you,Sent\n")
    error = cli("run", bad, "--out", out, ok=False).stderr.splitlines()[-1]
    assert "bad.csv: no label could be used; line 2: a label must be spam or ham" in error
    assert not out.exists()
    assert all(each["prediction"] for each in predictions_of(good, bad)[-2:])
    assert len(predictions_of(bad, "--ignore-field", "label")) == 2


def test_a_flood_of_bad_labels_gets_a_few_lines_of_the_log_each_minute(monkeypatch, caplog):
    log, bad = bad_label_log.BadLabelLog(), BadLabel(at_line("in", 3), LabelFault("why", "INBOX"))
    for now in (1000, 1059, 1060):
        monkeypatch.setattr(bad_label_log.time, "monotonic", lambda now=now: now)
        log.add([bad] * 500)
    assert len(caplog.messages) == 2 * (bad_label_log.LINES_A_MINUTE + 1)
    assert caplog.messages[0] == "in:0:3 was scored, but its label cannot be used: why"
