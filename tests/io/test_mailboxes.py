import json
import mailbox
from email.message import EmailMessage

import numpy as np
import pytest

from benchmarks import data
from streamnb import SpamFilter, parse_mail
from tests.support import IS_SPAM, TEXTS, cli, predictions_of, require_data


def mail(i):
    message = EmailMessage()
    message["From"], message["Subject"] = f"user{i}@mail.example", TEXTS[i][:12].strip()
    message["Received"] = f"from mail.example; 1 Jan 2024 10:{i:02}:00 +0000"
    message["Date"] = f"{1 + i * 7 % 28} Feb 2030 10:00:00 +0000"  # a sender can write any
    message.set_content(f"{TEXTS[i]}\nFrom me, at 10:30\n", cte="8bit")
    return message


MAILS = [mail(i) for i in range(20)]


@pytest.mark.parametrize("kind", ["mbox", "Maildir", "eml"])
def test_ham_and_spam_are_interleaved_by_date(tmp_path, kind):
    for label in ("ham", "spam"):
        mails = [m for m, spam in zip(MAILS, IS_SPAM, strict=False) if spam == (label == "spam")]
        if kind == "eml":
            (tmp_path / label).mkdir()
            (tmp_path / label / "notes.txt").write_text("not mail")
            for i, each in enumerate(reversed(mails)):
                (tmp_path / label / f"{i}.eml").write_bytes(each.as_bytes())
        else:
            box = getattr(mailbox, kind)(tmp_path / label)
            for each in reversed(mails):
                box.add(each.as_bytes())
            box.close()
    found = predictions_of("--ham", tmp_path / "ham", "--spam", tmp_path / "spam")
    expected = SpamFilter().predict_learn_many(
        [parse_mail(m.as_bytes()) for m in MAILS], IS_SPAM[:20]
    )
    assert [each["proba"]["spam"] for each in found] == expected[:, 1].tolist()
    assert len(predictions_of(tmp_path / "spam")) == sum(IS_SPAM[:20])


def test_a_column_of_raw_mail_is_parsed():
    rows = [
        {"raw": m.as_bytes().decode("latin-1"), "label": y}
        for m, y in zip(MAILS, IS_SPAM, strict=False)
    ]
    expected = SpamFilter().predict_learn_many(
        [parse_mail(m.as_bytes()) for m in MAILS], IS_SPAM[:20]
    )
    found = predictions_of("-", input="\n".join(map(json.dumps, rows)))
    assert [each["proba"]["spam"] for each in found] == expected[:, 1].tolist()


def test_an_empty_folder_and_a_model_of_tables_are_refused(tmp_path):
    assert "no mail in it" in cli("run", "--ham", tmp_path, ok=False).stderr
    assert "needs a model of text" in cli("run", tmp_path, "--model", "nb", ok=False).stderr


def test_the_public_mboxes_are_read_whole():
    require_data()
    ham, spam = (data.ROOT / "messages" / f"spamassassin-{y}.mbox.gz" for y in ("ham", "spam"))
    found = predictions_of("--ham", ham, "--spam", spam)
    is_spam = np.array([each["source"]["topic"] == str(spam) for each in found])
    right = is_spam == [each["prediction"] == "spam" for each in found]
    assert (len(found), found[-1]["lessons"]) == (6046, 6045)
    # By date, some 600 spam come first, and until it knows ham the filter blocks only what is sure.
    knows_ham = np.cumsum(~is_spam) >= 20
    assert right[knows_ham].mean() > 0.99
    assert right[~knows_ham].mean() > 0.6


def test_a_maildirs_junk_folder_is_not_ham_too(tmp_path):
    box = mailbox.Maildir(tmp_path / "mail")
    box.add(MAILS[0].as_bytes())
    box.add_folder("Junk").add(MAILS[1].as_bytes())
    assert (
        len(predictions_of("--ham", tmp_path / "mail", "--spam", tmp_path / "mail" / ".Junk")) == 2
    )


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_thunderbird_folder(tmp_path, line_end):
    one = "From - \nFrom: a@b.example\nSubject: hi\n\nFrom Monday we open at 9:30 daily.\n\n"
    (tmp_path / "Inbox").write_bytes(one.replace("\n", line_end).encode() * 3)
    (tmp_path / "Inbox.msf").write_text("an index")
    (tmp_path / "saved.eml").write_bytes(MAILS[0].as_bytes())
    out = cli("run", "--ham", tmp_path).stdout
    assert "4 records" in out
    assert "1 file passed over" in out
    assert "not mail" in cli("run", "--spam", tmp_path / "Inbox.msf", ok=False).stderr
    assert "overwrite" in cli("run", tmp_path, "--out", tmp_path / "saved.eml", ok=False).stderr
