"""The mbox splitter and the .emlx reader, on made-up and on damaged files."""

import math
import random
import tracemalloc
from itertools import chain, repeat

import pytest

from streamnb.io.containers.streams import HEAD_BYTES
from streamnb.io.mailboxes.formats import mails_in
from streamnb.io.mailboxes.marks import Mark, mark_of
from streamnb.mail.parser import MAX_BYTES
from tests.io.test_mailboxes import emlx, mbox, raw
from tests.test_fuzz import damaged

POSTMARKS = [
    b"From a@b.example Mon Jan  1 10:00:00 2024",
    b"From - Mon Jan 01 10:00:00 2024",
    b"From 17@xxx Mon Jan 01 10:00:00 +0000 2024",
    b"From a at b.example  Mon Jan  1 10:00:00 2024",
    b'From "a b"@c.example Mon, 1 Jan 2024 10:00:00 GMT',
    b"From a@b.example 2024-01-01 10:00:00",
    b"From MAILER-DAEMON",
    b"From ",
    b"From a@b.example Mon Jan  1 10:00:00 2024\n>From - Mon Jan 01 10:00:00 2024",
]
BODIES = [
    b"From Monday you can read them at\nhttps://wiki.example/minutes",
    b"From Monday\nTime: 10:00",
    b"From 10:00:00 on 1 March 2024\nRoom: 5",
    b"From the list:\nFrom: b@mail.example\nSubject: forwarded",
    b"From a@b.example Mon Jan  1 10:00:00 2024\nis how such a line looks",
    b"Not From a@b.example Mon Jan  1 10:00:00 2024\nFrom: a\nTo: b",
    b"x" * 30_000,
    b"\xff\0",
]


def read(data, size=HEAD_BYTES, name="f"):
    blocks = (data[at : at + size] for at in range(0, len(data), size))
    return list(mails_in(name, data[:HEAD_BYTES], blocks) or ())


def raws(data, **settings):
    return [mail.raw + b"\n" for mail in read(data, **settings)]


@pytest.mark.parametrize("seed", range(60))
def test_an_mbox_gives_back_its_mails_and_their_lines_in_blocks_of_any_size(seed):
    rng, data, mails, lines = random.Random(seed), b"", [], []
    for i in range(rng.randrange(1, 8)):
        mails.append(raw(i) + b"\n\n".join(rng.choices(BODIES, k=rng.randrange(4))) + b"\nBye\n")
        lines.append(data.count(b"\n") + 1)
        postmark = rng.choice(POSTMARKS if i else POSTMARKS[:5])
        data += rng.choice([b"", b"\xef\xbb\xbf"]) + postmark + b"\n" + mails[-1]
        data += b"\n" * rng.randrange(3)
    data = data.replace(b"\n", rng.choice([b"\n", b"\r\n", b"\r"]))
    for size in (rng.randrange(3, 50), rng.randrange(50, 30_000), len(data)):
        assert [(m.raw + b"\n", m.line) for m in read(data, size)] == [
            *zip(mails, lines, strict=True)
        ]


@pytest.mark.parametrize("postmark", [*POSTMARKS, b"From some other writer"])
def test_every_mail_may_have_the_same_odd_postmark(postmark):
    assert raws(mbox(raw(1), raw(2), postmark=postmark + b"\n")) == [raw(1), raw(2)]


def test_escaped_lines_lose_one_mark():
    assert raws(mbox(raw(1) + b">From a\n>>From b\n")) == [raw(1) + b"From a\n>From b\n"]


def test_a_content_length_is_believed_only_where_it_fits():
    def stating(size, body):
        return b"From: a\nTo: b\nContent-Length: %d\n\n" % size + body

    body = b"Here is my mbox:\n\n" + mbox(raw(1), raw(2)).rstrip() + b"\n"
    assert raws(mbox(stating(len(body), body), raw(3))) == [stating(len(body), body), raw(3)]
    for size in (1, 50, 9_999_999):
        assert raws(mbox(stating(size, b"Hi\n"), raw(3))) == [stating(size, b"Hi\n"), raw(3)]


def test_what_stands_before_the_first_mail():
    internal = b"From MAILER-DAEMON Mon Jan  1 10:00:00 2024\nSubject: a\nX-IMAP: 1 2\n\nKeep.\n\n"
    assert raws(internal + mbox(raw(1))) == [raw(1)]
    assert raws(b"An export\n\n" + mbox(raw(1)), name="a.mbox") == [raw(1)]
    assert raws(raw(0) + mbox(raw(1)), name="a.mbox") == [raw(0), raw(1)]


@pytest.mark.parametrize("wrap", [mbox, emlx, bytes])
def test_only_the_start_of_a_huge_mail_is_held(wrap):
    head, filler = wrap(raw(1)).partition(b"<?xml")[0], repeat(b"x" * 2**20, 100)
    tracemalloc.start()
    try:
        found = list(mails_in("f", head, chain([head], filler, [b"\n" + mbox(raw(2))])))
        assert tracemalloc.get_traced_memory()[1] < 6 * MAX_BYTES
    finally:
        tracemalloc.stop()
    assert found[0].raw.startswith(raw(1).strip())
    assert len(found) == 1 + (wrap is mbox)


@pytest.mark.parametrize("seed", range(20))
def test_an_emlx_gives_back_its_mail_and_its_own_flags(seed):
    rng = random.Random(seed)
    mail = raw(1) + rng.choice([*BODIES, emlx(raw(2), 2)]).strip()
    data, size = emlx(mail, flags := rng.getrandbits(36)), rng.randrange(3, 500)
    assert [(each.raw, each.flags) for each in read(data, size)] == [(mail, flags)]
    for end in (b"\r\n", b"\r"):
        [converted] = read(b"\xef\xbb\xbf" + data.replace(b"\n", end), size)
        assert (converted.raw, converted.flags) == (mail.replace(b"\n", end), flags)
    [bare] = read(data[: 11 + len(mail)], size)
    assert (bare.raw, bare.flags) == (mail, 0)


MARKS = "X-Mozilla-Status: 0001\nX-Evolution: 1-10\nX-Gmail-Labels: =?UTF-8?Q?Ko=C5=A1?=\n"


@pytest.mark.parametrize(
    "data",
    [mbox(raw(1, MARKS, "Content-Length: 16\n"), raw(2)), emlx(raw(1, MARKS))],
    ids=["mbox", "emlx"],
)
def test_a_damaged_file_is_read_alike_in_any_blocks(data):
    for mutant in damaged(data, 1500):
        mails = read(mutant)
        assert read(mutant, 37) == mails
        assert sum(len(mail.raw) for mail in mails) <= len(mutant)
        for mail in mails:
            assert mark_of(mail) in (None, *Mark)
            assert mail.date is None or math.isfinite(mail.date)
