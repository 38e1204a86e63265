import gzip
import json
import mailbox
import time
from email.message import EmailMessage
from itertools import repeat

import numpy as np
import pytest

from benchmarks import data
from streamnb import SpamFilter, parse_mail
from streamnb.io.mailboxes.mail import Mail
from streamnb.io.mailboxes.parsing import Parser
from streamnb.mail.parser import mail_text
from streamnb.utils.processes import Pool
from tests.io.test_containers import ARCHIVES, CODECS, dovecot_lz4, every_archive, zipped
from tests.support import IS_SPAM, TEXTS, cli, predictions_of, require_data, trained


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
    one = "From - \nFrom: a@b.example\nSubject: hi\n\nFrom Monday we open at {}:30 daily.\n\n"
    (tmp_path / "Inbox").write_text("".join(map(one.format, "789")), newline=line_end)
    (tmp_path / "Inbox.msf").write_text('// <!-- <mdb:mork:z v="1.4"/> -->')
    (tmp_path / "saved.eml").write_bytes(MAILS[0].as_bytes())
    out = cli("run", "--ham", tmp_path).stdout
    assert "4 records" in out
    assert "1 file passed over" in out
    assert "not mail" in cli("run", "--spam", tmp_path / "Inbox.msf", ok=False).stderr
    assert "overwrite" in cli("run", tmp_path, "--out", tmp_path / "saved.eml", ok=False).stderr


def raw(i, above="", below=""):
    """With headers above the receiving server's, and others where the sender's stand."""
    return (
        f"{above}Received: from mail.example; 1 Jan 2024 10:{i:02}:00 +0000\n"
        f"From: a@mail.example\nSubject: Note {i}\nMessage-ID: <{i}@mail.example>\n"
        f"{below}\nThis is mail {i}.\n"
    ).encode()


def mbox(*raws, postmark=b"From a@mail.example Mon Jan  1 10:00:00 2024\n"):
    return b"".join(postmark + each + b"\n" for each in raws)


def emlx(data, flags=1):
    properties = f"<dict>\n\t<key>flags</key>\n\t<integer>{flags}</integer>\n</dict>"
    plist = f'<?xml version="1.0"?>\n<plist version="1.0">\n{properties}\n</plist>\n'
    return b"%-10d\n" % len(data) + data + plist.encode()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def summary_of(*arguments):
    lines = cli("run", *arguments).stdout.splitlines()
    return {line[:10].strip(): line[10:] for line in lines}


def verdicts(*arguments):
    return [each["proba"] for each in predictions_of(*arguments)]


THUNDERBIRD = b"From - Mon Jan 01 10:00:00 2024\n"
SURELY_DELETED = {
    "Thunderbird": {"a": mbox(raw(1, below="X-Mozilla-Status: 0009\n"), postmark=THUNDERBIRD)},
    "Thunderbird's IMAP": {"a": mbox(raw(1, "X-Mozilla-Status2: 00200000\n"))},
    "Maildir": {"cur/1.host:2,STa": raw(1)},
    "Maildir on Windows": {"cur/1.host!2,T": raw(1)},
    "MH": {",12": raw(1)},
    "Apple": {"1.emlx": emlx(raw(1), 2**33 + 3)},
}
MARKED = {
    "X-Status": ("deleted", {"a": mbox(raw(1, below="Status: RO\nX-Status: AD\n"))}),
    "Status": ("deleted", {"a": mbox(raw(1, below="Status: D\n"))}),
    "a forged status": ("deleted", {"a": mbox(raw(1, below="X-Mozilla-Status: 0008\n"))}),
    "Evolution": ("deleted", {"a": mbox(raw(1, below="X-Evolution: 0000001a-0012\n"))}),
    "Gmail's spam": ("junk", {"a": mbox(raw(1, "X-Gmail-Labels: Unread,\n Spam\n"))}),
    "Gmail's bin": ("trash", {"a": mbox(raw(1, "X-Gmail-Labels: Bin,Opened\n"))}),
    "Gmail in Czech": ("trash", {"a": mbox(raw(1, "X-Gmail-Labels: =?UTF-8?Q?Ko=C5=A1,A?=\n"))}),
    "a keyword": ("junk", {"a": mbox(raw(1, below="X-Keywords: $Junk work\n"))}),
    "Apple's junk": ("junk", {"1.emlx": emlx(raw(1), 1 << 24)}),
    "a junk mbox": ("junk", {"Junk": mbox(raw(1))}),
    "a trash folder": ("trash", {"Deleted Messages.mbox/Messages/1.emlx": emlx(raw(1))}),
}
UNMARKED = {
    "in the body": {"a": mbox(raw(1) + b"X-Mozilla-Status: 0008\nX-Gmail-Labels: Spam\n")},
    "below the real one": {
        "a": mbox(
            raw(1, "X-Mozilla-Status: 0001\n", "X-Mozilla-Status: 0008\n"), postmark=THUNDERBIRD
        )
    },
    "a Maildir has its own flags": {"cur/1.hosT:2,S": raw(1, below="X-Status: D\n")},
    "other labels": {"a": mbox(raw(1, 'X-Gmail-Labels: Not Spam,"Old,Trash,etc",Work/Spam\n'))},
    "other words": {"a": mbox(raw(1, below="Status: Delivered\nX-Keywords: NonJunk\n"))},
    "not junk after all": {"1.emlx": emlx(raw(1), 3 << 24)},
    "a mail's name": {"spam.eml": raw(1)},
}


def counts(folder):
    """How many mails are taken as ham, as spam, and with no label, beside one plain mail."""
    write(folder, {"plain.eml": raw(0)})
    return [len(predictions_of(*flag, folder)) - 1 for flag in (["--ham"], ["--spam"], [])]


@pytest.mark.parametrize("files", SURELY_DELETED.values(), ids=SURELY_DELETED)
def test_mail_that_the_mailbox_has_deleted_is_never_read(tmp_path, files):
    assert counts(write(tmp_path, files)) == [0, 0, 0]
    assert "1 mail left out as deleted" in summary_of(tmp_path)["Read"]


@pytest.mark.parametrize(("mark", "files"), MARKED.values(), ids=MARKED)
def test_any_other_mark_only_keeps_mail_from_being_ham(tmp_path, mark, files):
    assert counts(write(tmp_path, files)) == [0, 1, 1]
    assert f"1 mail left out as {mark}" in summary_of("--ham", tmp_path)["Read"]


@pytest.mark.parametrize("files", UNMARKED.values(), ids=UNMARKED)
def test_what_only_looks_like_a_mark(tmp_path, files):
    assert counts(write(tmp_path, files)) == [1, 1, 1]


def test_a_mailbox_with_nothing_left_says_why(tmp_path):
    write(tmp_path, {"Trash/1.eml": raw(1), "old.pst": b"!BDN1234SM\x17\0"})
    error = cli("run", "--ham", tmp_path, ok=False).stderr
    assert "1 mail left out as trash" in error
    assert "1 file passed over as an Outlook .pst file" in error
    assert len(predictions_of("--ham", tmp_path / "Trash")) == 1
    assert "readpst" in cli("run", "--ham", tmp_path / "old.pst", ok=False).stderr


def test_a_mailbox_that_is_given_as_both_is_parted_by_its_marks(tmp_path):
    labels = ["Inbox", "Spam", "Trash", "Sent"]
    takeout = mbox(*(raw(i, f"X-Gmail-Labels: {each}\n") for i, each in enumerate(labels)))
    write(tmp_path, {"all": takeout, "ham": mbox(raw(0), raw(3)), "spam": mbox(raw(1))})
    both = "--ham", tmp_path / "all", "--spam", tmp_path / "all"
    assert verdicts(*both) == verdicts("--ham", tmp_path / "ham", "--spam", tmp_path / "spam")
    assert "2 mails under both --ham and --spam, learned as ham" in summary_of(*both)["Read"]


def test_a_mail_teaches_once_however_its_copies_are_stored(tmp_path):
    one = raw(1) + b"From me\n"
    copies = {
        "a.eml": one.replace(b"\n", b"\r\n"),
        "b": mbox(b"Status: RO\n" + one.replace(b"From me", b">From me")),
        "c/cur/1.host": gzip.compress(one),
        "d/1.emlx": emlx(one),
        "same-id.eml": one + b"and more",
    }
    found = summary_of("--ham", write(tmp_path, copies))
    assert found["Learned"] == "2 labels"
    assert "3 mails left out as given twice" in found["Read"]
    assert len(predictions_of(tmp_path)) == 5


def test_a_mail_under_both_labels_is_spam_and_is_reported(tmp_path):
    write(tmp_path, {"all": mbox(raw(0), raw(1), raw(2)), "ham": mbox(raw(0), raw(2))})
    spam = "--spam", write(tmp_path, {"1.eml": raw(1)}) / "1.eml"
    assert verdicts("--ham", tmp_path / "all", *spam) == verdicts("--ham", tmp_path / "ham", *spam)
    read = summary_of("--ham", tmp_path / "all", *spam)["Read"]
    assert "conflict: 1 mail under both --ham and --spam" in read
    assert f"{tmp_path}/all, line 9" in read


STORES = {
    **{name: lambda i, f=f: (f"cur/{i}.host:2,S", f(raw(i))) for name, f in CODECS.items()},
    "Dovecot's lz4": lambda i: (f"new/{i}.host", dovecot_lz4(raw(i))),
    "emlx": lambda i: (f"A.mbox/1/Data/Messages/{i}.partial.emlx", emlx(raw(i))),
    "Apple's export": lambda i: (f"{i}.mbox/mbox", mbox(raw(i))),
    "UTF-16": lambda i: (f"{i}.eml", raw(i).decode().encode("utf-16")),
}


@pytest.mark.parametrize("store", STORES.values(), ids=STORES)
def test_mail_is_the_same_in_every_store(tmp_path, store):
    aside = {"A.mbox/1/Data/Attachments/1/2/a.eml": raw(8), "tmp/1700000000.M1.host": raw(9)}
    write(tmp_path / "a", dict(map(store, range(3))) | aside)
    write(tmp_path, {"b": mbox(*map(raw, range(3))), "spam": mbox(raw(0) + b"Win")})
    spam = "--spam", tmp_path / "spam"
    assert (
        verdicts("--ham", tmp_path / "a", *spam)[2:] == verdicts("--ham", tmp_path / "b", *spam)[2:]
    )


def test_a_maildirs_file_is_one_mail_or_is_passed_over(tmp_path):
    files = {"cur/1.host": mbox(raw(1), raw(2)), "cur/2.host": bytes(range(256))}
    found = summary_of(write(tmp_path, files))
    assert found["Scored"].startswith("1 record")
    assert "1 file passed over as not mail" in found["Read"]
    write(tmp_path, {"cur/3.host": CODECS["zst"](raw(3))[:-9]})
    assert "3.host: its zstd data is damaged" in cli("run", tmp_path, ok=False).stderr


def test_not_every_folder_called_new_is_a_maildirs(tmp_path):
    files = {"new/2024.mbox": mbox(raw(1), raw(2)), "new/1.json": b'{"text": "a"}\n{"text": "b"}'}
    write(tmp_path, files | {"old/1.eml": raw(3)})
    assert [len(predictions_of(tmp_path / name)) for name in (*files, "")] == [2, 2, 3]


@every_archive
def test_an_archive_of_mail_is_a_folder_of_mail(tmp_path, pack):
    files = {f"mail/{y}/cur/{i}.host:2,S": raw(i) for i, y in enumerate(["ham", "spam"] * 3)}
    files |= {"mail/ham/cur/7.host:2,T": raw(7), "mail/ham/a.mbox": mbox(raw(8), raw(9))}
    files |= {"__MACOSX/mail/1.eml": raw(6), "mail/.Sent/1.eml": raw(6), "mail/a.json": b"{}"}
    folder, archive = write(tmp_path / "a", files), write(tmp_path, {"b": pack(files)}) / "b"
    assert len(predictions_of(archive)) == 8
    assert "3 mails left out as junk" in summary_of("--ham", archive)["Read"]
    if pack is not ARCHIVES["tar in zip"]:  # where a path leads through both archives
        found = [verdicts("--ham", p, "--spam", p / "mail/spam") for p in (folder, archive)]
        assert found[0] == found[1]
        assert "junk" not in summary_of("--ham", archive, "--spam", archive / "mail/spam")["Read"]


def test_an_archive_of_a_table_and_a_mail_is_not_guessed_at():
    archive = zipped({"a.csv": b"text\nhi\n", "b.eml": raw(1)})
    assert "a.csv, b.eml" in cli("run", "-", input=archive, ok=False).stderr


def test_a_long_source_is_parsed_in_another_process_too(monkeypatch):
    monkeypatch.setattr("streamnb.utils.processes.spare_cores", lambda: 1)
    monkeypatch.setattr("streamnb.engine.content.mail_text", lambda raw: time.sleep(0.001))
    with Pool() as pool:
        xs = (message.x for _, message in Parser(pool, ())(repeat(Mail("f", 1, raw(1)))))
        assert next(filter(None, xs)) == mail_text(raw(1))


def _mbox_of(n):
    return b"".join(b"From a@b Mon Jan  1 10:00:00 2024\n" + bytes(m) + b"\n" for m in MAILS[:n])


def _summary_of_ham(tmp_path, files):
    for name, content in files.items():
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return cli("run", "--ham", tmp_path).stdout


def test_an_mbox_in_a_folder_called_new_is_split_and_one_with_no_mail_is_counted(tmp_path):
    out = _summary_of_ham(tmp_path, {"new/2023.01": _mbox_of(5), "notes.mbox": b"no mail here"})
    assert "5 labels" in out
    assert "1 file passed over as not mail" in out


@pytest.mark.parametrize(
    "name",
    ["Gel&APY-schte Elemente", "&BCEEPwQwBDw-", "Inde\u0301sirables.mbox", "[Google Mail].Spam"],
)
def test_junk_folders_are_known_as_they_are_stored(tmp_path, name):
    files = {"Inbox/1.eml": bytes(MAILS[0]), f"{name}/1.eml": bytes(MAILS[1])}
    assert "1 mail left out as" in _summary_of_ham(tmp_path, files)


def test_a_mailbox_that_is_given_as_both_must_have_junk(tmp_path):
    (path := tmp_path / "box").write_bytes(_mbox_of(3))
    assert "no mail in it is marked" in cli("run", "--ham", path, "--spam", path, ok=False).stderr


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("mail", gzip.compress(bytes(MAILS[1]))),
        ("mail.txt", bytes(MAILS[1]).decode().encode("utf-16")),
        ("mail", b"%d\n%s" % (len(bytes(MAILS[1])), bytes(MAILS[1]))),
        ("rows.json", b'[{"text": "free prize"}]'),
    ],
    ids=["gzip", "UTF-16", "emlx", "array"],
)
def test_explain_reads_a_file_by_its_contents_as_run_does(tmp_path, name, content):
    trained().save(model := tmp_path / "model")
    (path := tmp_path / name).write_bytes(content)
    [found] = predictions_of(path, "--load", model)
    p = found["proba"]["spam"]
    why = json.loads(cli("explain", model, path, "--json").stdout)
    assert abs(why["log_odds"]) == pytest.approx(abs(np.log(p / (1 - p))))
