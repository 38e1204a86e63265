import base64
import random

import numpy as np
import pytest

from benchmarks import data
from benchmarks.accuracy import errors_and_auc
from streamnb import InputError, SpamFilter, parse_mail
from tests.mail.support import body, fields, full_mail, multipart, page
from tests.support import require_data


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_the_fields_of_a_mail(line_end):
    assert parse_mail(full_mail().replace(b"\n", line_end)) == {
        "subject": "免费 £5",
        "from": "Café <a@shop.example>",
        "relays": "in.home.example out.shop.example",
        "body": "Wín now",
        "links": "win.example",
        "attachments": "prïze.zip",
        "types": "text/html application/zip",
    }


@pytest.mark.parametrize(
    ("head", "content", "text"),
    [
        ("Content-Transfer-Encoding: quoted-printable", b"fr=\nee =C2=A35", "free £5"),
        (
            "Content-Transfer-Encoding: BASE64 ",
            b"ZnJlZSBw\ncml6ZQ\n-- a list",
            "free prize -- a list",
        ),
        ("Content-Transfer-Encoding: base64", b"not really base64!", "not really base64!"),
        ("Content-Type: text/plain; charset=nonsense", "免费大奖".encode(), "免费大奖"),
        ("Content-Type: text/plain; charset=us-ascii", "£5 café".encode(), "£5 café"),
        (
            "Content-Type: text/plain; charset=utf-8",
            "win £5 at the café".encode("cp1252"),
            "win £5 at the café",
        ),
        ("Content-Type: text/plain; charset=koi8-r", "привет".encode("koi8-r"), "привет"),
        ("Content-Type: text/plain; charset=iso-2022-jp", "無料".encode("iso-2022-jp"), "無料"),
        ("Content-Type: text/plain; charset=zlib", b"caf\xc3\xa9", "café"),
        ("Content-Type: multipart/mixed; boundary=b", b"no parts", "no parts"),
        ("Content-Type: text/plain; charset=utf-8", "привет".encode() + b"\xff", "привет\ufffd"),
        ("Content-Type: text/html", b"<meta charset=koi8-r>\xcd\xc9\xd2", "мир"),
        ("To: a\nstray line\nX-Spam-Flag: YES\nContent-Transfer-Encoding: base64", b"aGk=", "hi"),
        ("Content-Type: multipart/mixed", b"no boundary", "no boundary"),
        ("Content-Type: multipart/mixed; boundary=b", b"--b\n\nnot closed", "not closed"),
        ("Content-Transfer-Encoding: base64", b"ZnJl!ZSBw\ncm l6ZQ==", "free prize"),
        ("Content-Transfer-Encoding: base64", b"ZnI=\nZWU=", "free"),
        ("Content-Transfer-Encoding: (a) base64 (by a gateway)", b"aGk=", "hi"),
        ("Content-Transfer-Encoding: quoted-printable", "fr= \nee £5".encode(), "free £5"),
        ("Content-Type: text/html (a); charset=koi8-r (b)", b"<p>\xcd\xc9\xd2", "мир"),
        ("Content-Type: text/plain; format=flowed; delsp=yes", b"> a b \n> c  \nd", "> a bc d"),
        ("Content-Type: text/plain; format=flowed", b"a \nb", "a b"),
        ("Content-Type: message/rfc822", b"Subject: a\n\nforwarded", "forwarded"),
    ],
)
def test_bodies_are_decoded_as_well_as_can_be(head, content, text):
    assert parse_mail(head.encode() + b"\n\n" + content)["body"] == text


@pytest.mark.parametrize(
    ("header", "text"),
    [
        (b"=?utf-8?B?RnJlZSBwcml6ZQ==?= =?utf-8?B?A?=", "Free prize"),
        (b"H=?iso-8859-1?B?9g==?=hn", "Höhn"),
        (b"=?utf-8?q?caf=C3?=\n =?UTF-8?q?=A9_now?= or never", "café now or never"),
        (b"=?utf-8*en?b?aGk?= =?x-sjis?b?ie8=?=", "hi会"),
        (b"=?nonsense?q?caf=C3=A9?= =?broken", "café =?broken"),
        ("voilà".encode(), "voilà"),
        ("мир".encode("koi8-r") + b"\nContent-Type: text/plain; charset=koi8-r", "мир"),
    ],
)
def test_headers_are_decoded_word_by_word(header, text):
    assert parse_mail(b"Subject: " + header + b"\n\n")["subject"] == text


@pytest.mark.parametrize(
    ("parameters", "name"),
    [
        ("filename*=koi8-r''%CD%C9%D2.zip", "мир.zip"),
        ('filename*0="pri"; filename*1="ze.zip"', "prize.zip"),
        ('filename="=?utf-8?q?=C3=A9.zip?=" (a comment)', "é.zip"),
        ('x="; filename=no"; FILENAME="a (1).zip"', "a (1).zip"),
    ],
)
def test_an_attachment_is_named_and_not_read(parameters, name):
    assert fields(f"Content-Disposition: attachment; {parameters}\n\nx") == {"attachments": name}


@pytest.mark.parametrize(
    ("mail", "text"),
    [
        (multipart(multipart("\nold", page("new"), subtype="alternative", boundary="bb")), "new"),
        (multipart("\nold", page(" "), subtype="alternative"), "old"),
        (multipart(" no head", "nor here", "\n--b--x\nthree"), "no head\nnor here\n--b--x three"),
        (multipart("Subject: a\n\none", "\nSubject: b\n\ntwo", subtype="digest"), "one\ntwo"),
        (multipart("\none") + "an epilogue\n--b\n\ntwo", "one\ntwo"),
    ],
)
def test_the_parts_that_a_reader_sees(mail, text):
    assert body(mail) == text


@pytest.mark.parametrize(
    ("markup", "hosts"),
    [
        ('<a href="//shop.example/">Buy</a> or see www.b.example.', "shop.example www.b.example"),
        ('<a href=" HTTPS:\\\\sh\nop.example\\a">', "shop.example"),
        ('<a href="http://bank.example@%73hop.example.">', "shop.example"),
        ('<img src="http://a.example/?to=https://b.example">', "a.example b.example"),
        ('<a href="/a.html">awww.so.cute a@www.b.example</a>', None),
    ],
)
def test_links_are_read_as_a_browser_reads_them(markup, hosts):
    assert fields(page(markup)).get("links") == hosts


def test_a_mail_must_be_bytes():
    with pytest.raises(InputError, match="must be bytes"):
        parse_mail("Subject: text")


def test_the_spamassassin_corpus():
    require_data()
    (xs, ys), model = data.parsed_mail(), SpamFilter()
    p = model.predict_learn_many(xs, ys)[:, 1]
    errors, area = errors_and_auc(p, ys)
    assert errors <= 60
    assert area <= 0.075
    assert np.array(ys)[p > 0.99].mean() >= 0.995
    note = b"From: me@home.example\nSubject: Re: lunch\n\nI think we said noon, but I can do one.\n"
    for seed in range(10):
        noise = base64.encodebytes(random.Random(seed).randbytes(57 * 20))
        assert model.predict_one(parse_mail(note + noise)) is False


def test_a_link_is_no_header():
    found = parse_mail(b"From: a@b\nSubject: x\n \nBuy now\nhttp://x.example/a\n")
    assert (found["body"], found["links"]) == ("Buy now http://x.example/a", "x.example")


def test_an_encoded_word_may_hold_a_question_mark():
    assert parse_mail(b"Subject: =?utf-8?q?Really?_yes?=\n\n")["subject"] == "Really? yes"


def test_padding_does_not_overrule_a_western_label():
    raw = (
        b"Content-Type: text/plain; charset=cp1252\n\nTotal" + b"\xa0" * 5 + b"\xa325 \x96 caf\xe9"
    )
    assert parse_mail(raw)["body"] == "Total £25 – café"
