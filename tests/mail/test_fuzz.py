"""Seeded properties: no mail makes the parser raise, and what is encoded comes back."""

import os
import random
from email.message import EmailMessage

from streamnb import parse_mail
from tests.mail.support import full_mail, page
from tests.mail.test_verdicts import wrapped
from tests.test_fuzz import damaged

ROUNDS = int(os.environ.get("STREAMNB_FUZZ", 1000))
CSS = (
    "p|b|*|.a|#a|[a=b]|:not(|:nth-child(|@media |screen|{|}|(|)|;|:|,|>|+|~| |/|\\|'|\"|/*|*/|<!--"
    "|!important|{color:|;color:|;background:|;font:|;font-size:|;opacity:|;display:|;left:|none"
    "|rgb(|hsl(|hwb(|lab(|color(|color()|url(|#fff|0|1e999|-1|%|px|em|deg|inherit|1 2 3)|\0|é"
)


def is_text(fields):
    return all(text.encode() for text in fields.values())


def test_damaged_mail_is_read():
    styled = page("<style>p.a>b{color:#fff}</style><p style='font:0 a'>&#233;<a href=//a>")
    for mail in (full_mail(), styled, wrapped()):
        assert all(is_text(parse_mail(raw)) for raw in damaged(mail, ROUNDS))


def test_any_style_is_read():
    rng = random.Random(0)
    for _ in range(ROUNDS):
        a, b, c = ("".join(rng.choices(CSS.split("|"), k=rng.randrange(9))) for _ in range(3))
        markup = f'<style>{a}{{color:red;{b}}}</style><p class=a style="{c}"><font color="{b}">x'
        assert is_text(parse_mail(page(markup).encode()))


def test_what_the_standard_library_writes_is_read_back():
    rng = random.Random(0)
    for _ in range(ROUNDS // 5):
        codec, letters = rng.choice([("utf-8", "aé免=?_-"), ("koi8-r", "aмир="), ("gbk", "a免费")])
        subject, name, text = (
            " ".join("".join(rng.choices(letters, k=5)) for _ in range(rng.randint(1, most)))
            for most in (20, 10, 99)
        )
        mail = EmailMessage()
        mail["Subject"] = subject.replace("=?", "")
        mail.set_content(
            text, charset=codec, cte=rng.choice(["base64", "quoted-printable", "8bit"])
        )
        mail.add_attachment(b"x", "a", "b", filename=name.replace("=?", ""))
        found = parse_mail(mail.as_bytes())
        assert found["body"] == text
        assert found["attachments"] == name.replace("=?", "").strip()
        assert found["subject"].replace(" ", "") == mail["Subject"].replace(" ", "")
