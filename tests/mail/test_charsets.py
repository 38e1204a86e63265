import random
from encodings.aliases import aliases

import pytest
import webencodings

from streamnb import parse_mail
from streamnb.mail.budget import Budget
from streamnb.mail.charsets import decode

RUSSIAN = "Добрый день! Ваш заказ готов и ждёт вас в магазине до пятницы."
JAPANESE = "会議は明日の午後三時からです。よろしくお願いします。"


def read(data, label="", subtype="plain"):
    return parse_mail(f"Content-Type: text/{subtype}; charset={label}\n\n".encode() + data)["body"]


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("x-sjis", "cp932", "会議①"),
        ("euc-kr", "cp949", "똠양꿍 무료"),
        ("ks_c_5601-1987", "cp949", "똠양꿍"),
        ("gb2312", "gb18030", "免费㐀"),
        ("x-gbk", "gbk", "免費"),
        ("cn-big5", "big5", "免費"),
        ("iso-8859-1", "cp1252", "€5 “off”"),
        ("iso-8859-9", "cp1254", "€5 ğ"),
        ("tis-620", "cp874", "€5 ฟรี"),
        ("x-mac-cyrillic", "mac-cyrillic", "мир"),
        ("csISO2022JP", "iso2022_jp_ext", "ｾｰﾙ 無料"),
        ("iso-2022-kr", "iso2022_kr", "무료"),
        ("hz-gb-2312", "hz", "免费"),
        ("utf-7", "utf-7", "£5"),
        ("cp850", "cp850", "café"),
        ("koi8-r", "utf-8", "мир"),
        ("koi8-r", "utf-16", "мир"),
        ("utf-16", "ascii", "Your parcel is waiting"),
    ],
)
def test_a_label_means_what_it_does_to_a_browser_unless_it_is_plainly_wrong(label, codec, text):
    assert read(text.encode(codec), label) == text


@pytest.mark.parametrize("label", ["", "us-ascii", "iso-8859-1", "utf-8", "nonsense"])
@pytest.mark.parametrize(
    ("codec", "text"),
    [
        ("cp1251", RUSSIAN),
        ("koi8-r", RUSSIAN),
        ("euc-jp", JAPANESE),
        ("cp932", JAPANESE),
        ("iso2022_jp", JAPANESE),
        ("gbk", "恭喜您获得免费大奖，请尽快领取您的礼品。"),
        ("cp1253", "Καλημέρα, η παραγγελία σας είναι έτοιμη και σας περιμένει."),
        ("cp1252", "Voilà, ça coûte £5 à Noël, même pour les élèves."),
        ("cp1252", "£5"),
    ],
)
def test_a_missing_or_default_charset_is_detected(label, codec, text):
    assert read(text.encode(codec), label) == text


@pytest.mark.parametrize("label", ["utf-16", "UTF-16BE", "unicode", "utf-32"])
def test_a_meta_tag_cannot_claim_a_wide_charset(label):
    assert read(f"<meta charset={label}>café".encode(), subtype="html") == "café"


def test_no_label_makes_ascii_unreadable():
    for label in [*webencodings.LABELS, "base64", "rot13", "hex", "idna", "punycode", "\0"]:
        assert read(b"Your parcel is waiting", label) == "Your parcel is waiting", label
        assert read(bytes(range(33, 256)), label)


def test_damaged_text_past_the_budget_is_still_read():
    data = b"\xa3\x81 \xa3 seen"
    assert decode(data, "cp1252", Budget()) == "£\ufffd £ seen"
    assert decode(data, "cp1252", Budget(damaged_bytes=2)) == "£\ufffd \ufffd seen"


def test_random_bytes_become_text_under_every_label():
    rng = random.Random(0)
    pieces = [b"\x1b", b"$", b"(", b"B", b".J", b"N", b"+", b"2AA", b"~{", b"\0", b"\xd8", b"\x0e"]
    for label in {*webencodings.LABELS.values(), *aliases.values()}:
        for _ in range(30):
            data = b"".join(rng.choices([*pieces, rng.randbytes(2)], k=8))
            decode(data, label, Budget(charset_guesses=0)).encode()
