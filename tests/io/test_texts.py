"""What --ham and --spam take besides mail: texts, lines and tables."""

import gzip
import json

import pytest

from streamnb import SpamFilter
from tests.io.test_containers import zipped
from tests.io.test_mailboxes import mbox, raw, summary_of, write
from tests.support import cli, predictions_of

HAM = ["Reminder: the train leaves at noon", "See you at the café, Zoë", "Ok", "Ok"]
SPAM = ["URGENT: claim your prize", "https://win.example/prize", "From £5, win", "Win, win"]


def expected(ham=HAM, spam=SPAM):
    texts = [text for pair in zip(ham, spam, strict=True) for text in pair]
    return SpamFilter().predict_learn_many(texts, [False, True] * len(ham))[:, 1].tolist()


def run(folder, ham="ham", spam="spam"):
    found = predictions_of("--ham", folder / ham, "--spam", folder / spam)
    assert len({each["id"] for each in found}) == len(found)
    return [each["proba"]["spam"] for each in found]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "windows-1252"])
def test_each_files_whole_text_is_learned(tmp_path, encoding):
    spam = [f"Subject: hello\n\n{text}" for text in SPAM]
    files = {f"ham/{i}.txt": text.encode(encoding) for i, text in enumerate(HAM)}
    files |= {f"spam/{i}": text.encode(encoding) for i, text in enumerate(spam)}
    files |= {"ham/README.txt": b"About these", "ham/9.txt": b"\n", "spam/a.png": b"\x89PNG\0"}
    write(tmp_path, files | {"all.zip": zipped(files)})
    assert run(tmp_path) == run(tmp_path / "all.zip") == expected(spam=spam)
    assert "1 file passed over as empty" in summary_of(tmp_path / "ham")["Read"]


@pytest.mark.parametrize(("name", "n"), [("3", 3), ("3.txt", 3), ("3.eml", 1), ("Inbox", 1)])
def test_a_text_that_looks_like_mail_does_not_hide_the_others(tmp_path, name, n):
    assert len(predictions_of(write(tmp_path, {"1": b"hi", "2.txt": b"ho", name: raw(1)}))) == n


def test_a_text_that_cannot_be_used_is_rejected_by_name(tmp_path):
    write(tmp_path, {"1.txt": b"hi", "2.txt": b"a" * 1_000_001, "3.txt": bytes(range(256)) * 9})
    result = cli("run", "--ham", write(tmp_path, {"4.txt": b"ho", "5.txt": b"ha"}))
    assert "2.txt, line 1: too large" in result.stderr
    assert "3.txt, line 1: not a text file" in result.stderr


FORMS = {
    "lines.txt": lambda texts: "\r\n\r\n".join(texts).encode("utf-16"),
    "lines.gz": lambda texts: gzip.compress("\n".join(texts).encode()),
    "lines.zip": lambda texts: zipped({"a.txt": "\n".join(texts).encode()}),
    "table.csv": lambda texts: "".join(f'"{t}"\n' for t in ["text", *texts]).encode(),
    "table.txt": lambda texts: "\nann\t".join(["sender\tBody", *texts]).encode(),
    "objects": lambda texts: "\n".join(json.dumps({"text": t}) for t in texts).encode(),
    "array": lambda texts: json.dumps([{"text": t} for t in texts], indent=1).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_lines_and_rows_are_messages_in_turn(tmp_path, form):
    write(tmp_path, {f"h/{form}": FORMS[form](HAM), f"s/{form}": FORMS[form](SPAM)})
    assert run(tmp_path, f"h/{form}", f"s/{form}") == expected()


def test_a_short_source_is_spread_over_a_long_one(tmp_path):
    write(tmp_path, {"ham": mbox(*map(raw, range(8))), "spam": b"win\nwin\n"})
    found = predictions_of("--ham", tmp_path / "ham", "--spam", tmp_path / "spam")
    assert "".join(each["source"]["topic"][-3] for each in found) == "hhphhhhphh"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"text,label\nhi,ham\nwin,spam\n", "line 3: this row's own label is not ham"),
        (b"ham\tsee you soon\nspam\twin a prize\n", "line 2: this row's own label is not ham"),
        (b"who,what\nme,hi there\nyou,ho there\n", "--text-field"),
        (b"<!DOCTYPE html>\n<p>Hello</p>\n", "not mail"),
        (b"An export\n\n" + mbox(raw(1)), "a name that ends in .mbox"),
        (b"\n", "there is no mail in it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_messages_is_never_learned_as_lines(content, cause):
    assert cause in cli("run", "--ham", "-", input=content, ok=False).stderr


def test_lines_cannot_be_both_ham_and_spam(tmp_path):
    path = write(tmp_path, {"a": b"hi\n"}) / "a"
    assert "both" in cli("run", "--ham", path, "--spam", path, ok=False).stderr


def test_a_filter_with_facts_takes_texts_too(tmp_path):
    write(tmp_path, {"ham": b"hi there\n", "spam": mbox(raw(1))})
    sources = "--ham", tmp_path / "ham", "--spam", tmp_path / "spam"
    assert summary_of(*sources, "--category-field", "from")["Learned"] == "2 labels"
