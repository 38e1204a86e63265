import base64
import random
from email.message import EmailMessage

import numpy as np
import pytest

from benchmarks import data
from benchmarks.accuracy import errors_and_auc
from streamnb import InputError, SpamFilter, parse_mail
from tests.support import require_data


def html(body):
    return parse_mail(b"Content-Type: text/html\n\n" + body.encode()).get("body", "")


def full_mail():
    mail = EmailMessage()
    mail["Subject"], mail["From"], mail["X-Spam-Flag"] = "免费 £5", "Café <a@shop.example>", "YES"
    mail["Received"] = "from out.shop.example by in.home.example; 1 Jan 2024 10:00 +0000"
    mail.set_content("innocent words that no reader sees")
    mail.add_alternative('<p>Wín <a href="http://x@Win.example:80/a">now</a>', "html", cte="base64")
    mail.add_attachment(b"\x00binary", "application", "zip", filename="prïze.zip")
    return mail.as_bytes()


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
    ("head", "body", "text"),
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
        ("Content-Type: message/rfc822", b"Subject: a\n\nforwarded", "forwarded"),
    ],
)
def test_bodies_are_decoded_as_well_as_can_be(head, body, text):
    assert parse_mail(head.encode() + b"\n\n" + body)["body"] == text


@pytest.mark.parametrize(
    "hidden",
    [
        '<div style="DISPLAY : none !important"><b>lunch</b></div>',
        "<!-- lunch --><style>p { lunch: 1 }</style><script>lunch</script><p hidden>lunch</p>",
        '<style>.a, #b { display: none }</style><p class="a">lunch</p><p id="b">lunch</p>',
        '<style>@import "a"; i { color: black } i { color: white }</style><i>lunch</i>',
        '<span style="font-size:0">lunch</span><i style="font-size: 1px">lunch</i>',
        '<span style="visibility:hidden">lunch</span><span style="opacity: 0.0">lunch</span>',
        '<font color="#FFF">lunch</font><span style="color: rgb(255, 255, 255)">lunch</span>',
        '<span style="background:red"><span style="color:red">lunch</span></span>',
        '<div style="height:0;overflow:hidden">lunch</div>',
        '<p style="position:fixed;left:-999px">lunch</p>',
    ],
)
def test_hidden_words_earn_no_credit(hidden):
    assert html(f"<body>Fr{hidden}e<b>e</b> pr&#105;ze") == "Free prize"


def test_what_a_reader_sees_is_kept():
    assert (
        html('<p style="font-size:0"><b style="font-size:14px">one</b></p>two<br>3') == "one two 3"
    )
    assert html('<table bgcolor="navy"><tr><td><font color="white">seen</font>') == "seen"
    assert html("<style>p.a { color: #333 } p { color: #fff }</style><p class=a>seen") == "seen"
    assert html('<p style="font-size:0"><b style="font: 14px Arial">seen') == "seen"
    assert html('<body bgcolor="black"><a href="x">seen</a>') == "seen"
    assert html("<style>@media print { p { display: none } }</style><p>seen") == "seen"


def test_limits_on_depth_parts_and_size():
    nested = b"".join(
        b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (i, i) for i in range(5000)
    )
    assert "boundary=21" in parse_mail(nested + b"\ndeep")["body"]
    many = b"Content-Type: multipart/mixed; boundary=b\n\n" + b"--b\n\nx\n" * 100_000
    assert parse_mail(many)["body"].startswith("x\n" * 199)
    assert (
        len(parse_mail(b"Subject: " + b"=?a?q?b?= " * 10**5 + b"\n\n" + b"a " * 10**7)["body"])
        < 10**5
    )
    assert html("seen" + "<div>" * 100_000) == "seen"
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
