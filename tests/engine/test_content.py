"""A record's text means the same to `run`, `explain` and a worker's decoder."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb import SpamFilter
from streamnb.engine.documents import parse_object
from streamnb.engine.records import Message, at_line
from streamnb.mail.parser import mail_text
from streamnb.service.tools import replay
from tests.engine.test_decoder import decode
from tests.mail.support import full_mail
from tests.support import TEXTS, cli, predictions_of, scores, trained

MAIL = "From: a@shop.example\nSubject: =?utf-8?b?RnJlZSBwcml6ZQ==?=\n\nCall now"
MAILS = [
    MAIL,
    MAIL.replace("\n", "\r\n"),
    MAIL.replace("\n", "\r"),
    f"\ufeff\n{MAIL} 免费",
    f"From a@shop.example Mon Jan  1 10:00:00 2024\n{MAIL}",
    full_mail().decode(),
]
NOT_MAIL = ["URGENT: call now\nor never", "Subject: lunch\nat noon?", "From: me To: you", "a\nb"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    trained().save(path := tmp_path_factory.mktemp("content") / "model.snb")
    return path


def as_csv(texts):
    csv.writer(out := io.StringIO()).writerows([["id", "text"], *enumerate(texts)])
    return out.getvalue()


def as_json_lines(texts):
    return "\n".join(json.dumps({"text": text}) for text in texts)


def as_json_array(texts):
    return json.dumps([{"text": text} for text in texts], indent=1)


@pytest.mark.parametrize("written", [as_csv, as_json_lines])
@pytest.mark.parametrize("plain", [[], TEXTS * 7], ids=["mostly mail", "mostly text"])
def test_run_parses_each_row_that_is_mail_whatever_the_others_are(saved, written, plain):
    found = predictions_of("-", "--load", saved, input=written(plain + MAILS + NOT_MAIL))
    expected = scores(trained(), [mail_text(each.encode()) for each in MAILS] + NOT_MAIL)
    assert [each["proba"]["spam"] for each in found[len(plain) :]] == expected.tolist()


@pytest.mark.parametrize("text", MAILS + NOT_MAIL, ids=range(len(MAILS + NOT_MAIL)))
def test_the_decoder_and_explain_parse_mail_in_a_text_field(saved, text):
    record = json.dumps({"id": 1, "text": text, "label": "spam"})
    expected = mail_text(text.encode()) if text in MAILS else text
    assert decode("message", record.encode()) == ("1", expected, True)
    assert decode("label", record.encode()) == ("1", expected, True)
    for form in (record, text):
        why = cli("explain", saved, form, "--json").stdout
        assert json.loads(why)["log_odds"] == trained().debug_one(expected).log_odds


@pytest.mark.parametrize(
    "text",
    [
        "From: me\nTo: you\nPS: cheap watches\n\nhi",
        "From: me\ncheap watches\nTo: you",
        "From: me\nDate: cheap watches\n\nhi",
        "From: me\nTo: you\nContent-Type: image/png\n\ncheap watches",
        "From: me\nTo: you\nContent-Type: text/html\n\n<p hidden> cheap watches",
        f"From: me\nTo: {'you ' * 100}cheap watches",
    ],
    ids=range(6),
)
def test_a_chat_message_cannot_hide_words_behind_headers(text):
    assert "cheap watches" in decode("message", json.dumps({"text": text}).encode())[1]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", '{"subject": "Claim your prize", "text": "See you at the pool"}'),
        ("a.json", '{"Title": "Claim your prize", "Body": "See you at the pool"}'),
        ("a.eml", "Subject: Claim your prize\n\nSee you at the pool"),
        ("a.csv", "subject,text\nClaim your prize,See you at the pool"),
        ("a", MAIL),
    ],
)
def test_explain_reads_a_file_as_run_does(saved, tmp_path, name, content):
    (path := tmp_path / name).write_text(content)
    [prediction] = predictions_of(path, "--load", saved)
    why = json.loads(cli("explain", saved, path, "--json").stdout)
    assert why["probability"] == pytest.approx(prediction["proba"][why["towards"]])


def test_explain_refuses_a_file_of_many_records(saved, tmp_path):
    (path := tmp_path / "a.csv").write_text(as_csv(TEXTS))
    assert "must hold one record" in cli("explain", saved, path, ok=False).stderr


def test_each_text_field_is_parsed_by_itself():
    record = json.dumps({"note": "hi", "raw": MAIL}).encode()
    _, x, _ = decode("message", record, text_fields=("note", "raw"))
    assert x == f"hi\n{mail_text(MAIL.encode())}"


def test_a_replayed_mail_whose_text_looks_like_headers_is_parsed_only_once():
    text = mail_text(b"Subject: Date: Friday\n\nFrom: the prize office, call now")
    sent = replay.encode(Message("1", text, None, at_line("mail", 1)), SpamFilter())
    ours, theirs = SpamFilter(), SpamFilter()
    ours.learn_one(text, True)
    theirs.learn_one(decode("message", sent)[1], True)
    assert ours.to_bytes() == theirs.to_bytes()


@given(st.lists(st.sampled_from(["\ud83d", "\ude00", "\\", "ud83d", "a", '"'])).map("".join))
def test_half_a_surrogate_pair_becomes_the_replacement_character(text):
    mended = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    for more, read in (({}, {}), ({"n": float("nan")}, {"n": None})):
        data = json.dumps({text: [text]} | more).encode()
        assert parse_object(data) == {mended: [mended]} | read


def test_a_message_with_a_cut_emoji_is_decoded():
    record = rb'{"id": "a\uDE00", "text": "win \uD83D\uDE00 \uD83D"}'
    assert decode("message", record) == ("a\ufffd", "win 😀 \ufffd", None)


@pytest.mark.parametrize("written", [as_json_lines, as_json_array])
def test_a_row_with_a_cut_emoji_is_scored(saved, written):
    found = predictions_of("-", "--load", saved, input=written(["win \ud83d", "\ude00 lunch"]))
    expected = scores(trained(), ["win \ufffd", "\ufffd lunch"])
    assert [each["proba"]["spam"] for each in found] == expected.tolist()
