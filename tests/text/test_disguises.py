"""A disguised message is the clean one."""

import random
import sys
import unicodedata

import pytest

from benchmarks import data
from streamnb import SpamFilter
from tests.support import require_data, scores
from tests.text.test_spam_filter import nonsense
from tests.text.test_tokens import hashes, names

EVERY = [chr(code) for code in range(sys.maxunicode + 1)]

DISGUISES = {
    "zero width": lambda text: "\u200b".join(text),
    "soft hyphens": lambda text: "\xad".join(text),
    "controls": lambda text: "\x00".join(text),
    "Cyrillic": lambda text: text.translate(str.maketrans("aceopxyiABEHKMT", "асеорхуіАВЕНКМТ")),
    "Greek": lambda text: text.translate(str.maketrans("oaiNZY", "οαιΝΖΥ")),
    "full width": lambda text: text.translate({c: c + 0xFEE0 for c in range(33, 127)}),
    "bold": lambda text: text.translate({c: c - 97 + 0x1D41A for c in range(97, 123)}),
}


def test_every_invisible_character():
    by_name = ("VARIATION SELECTOR", "HANGUL FILLER", "SEONG FILLER", "GRAPHEME JOINER")
    invisible = [
        c
        for c in EVERY
        if (unicodedata.category(c) in ("Cf", "Cc") and not c.isspace())
        or any(part in unicodedata.name(c, "") for part in by_name)
    ]
    assert len(invisible) > 450
    for c in invisible:
        assert hashes(f"{c}fr{c}ee{c} 免{c}费 cafe{c}\u0301") == hashes("free 免费 café"), ascii(c)


def test_every_compatibility_form_of_plain_letters():
    forms = {
        c: normal for c in EVERY[128:] if (normal := unicodedata.normalize("NFKC", c)).isascii()
    }
    assert len(forms) > 1000
    for c, normal in forms.items():
        assert hashes(f"a{c}z") == hashes(f"a{normal}z"), ascii(c)


@pytest.mark.parametrize("word", ["νіаgrа", "ᏙᎥagra", "ᴠɪᴀɢʀᴀ", "viaցra", "VIAꓖRA", "v𝛊agra"])
def test_look_alikes_of_many_scripts(word):
    assert hashes(f"cheap {word}") == hashes("cheap viagra")


def test_other_alphabets_keep_their_words_apart_and_cannot_be_disguised_in_latin():
    assert hashes("ПРИВЕТ Κόσμε ΝΥΝ") == hashes("привет κόσμε νυν") == hashes("пpивeт κόσμε νυν")
    assert len({tuple(hashes(word)) for word in ("нос", "рос", "сон", "мир", "תור", "תןר")}) == 6
    assert "привет" in names("Привет")


@pytest.mark.parametrize(
    "text",
    ["ของฟรี", "ຂອງຟຣີ", "ឥតគិត", "အခမဲ့", "ཀཁག", "ꦲꦤꦕ", "ᬳᬦᬘ", "ᥐᥑᥒ", "ꆈꌠꁱ", "むりょう", "𠀀𠀁𠀂"],
)
def test_scripts_without_spaces_share_tokens(text):
    assert text[0] in names(text)[0]
    assert len(set(hashes(text)) & set(hashes(text[-1] + text[0] + text + text[0]))) >= 3


def test_a_flood_of_marks_or_of_invisible_padding_is_read():
    assert hashes("\u200b" * 500_000 + "free prize") == hashes("free prize")
    assert "free" in names("a" + "\u0301\u0316" * 100_000 + " free")


@pytest.fixture(scope="module")
def held_out():
    require_data()
    (xs, ys), model = data.messages("sms"), SpamFilter()
    model.predict_learn_many(xs[:4000], ys[:4000])
    return model, xs[4000:], scores(model, xs[4000:]) > 0.5


@pytest.mark.parametrize("disguise", DISGUISES)
def test_disguises_change_no_verdict(held_out, disguise):
    model, texts, verdicts = held_out
    assert ((scores(model, list(map(DISGUISES[disguise], texts))) > 0.5) == verdicts).all()


def test_twenty_unknown_words_change_few_verdicts(held_out):
    model, texts, verdicts = held_out
    padded = [f"{text} {nonsense(20, seed)}" for seed, text in enumerate(texts)]
    assert ((scores(model, padded) > 0.5) != verdicts).mean() <= 0.01


def test_new_words_are_not_spam_after_a_thousand_ham_and_five_spam():
    require_data()
    rows = list(zip(*data.messages("sms"), strict=True))
    rows = [row for row in rows if not row[1]][:1000] + [row for row in rows if row[1]][:5]
    random.Random(0).shuffle(rows)
    model = SpamFilter()
    model.predict_learn_many(*zip(*rows, strict=True))
    assert scores(model, [nonsense(n) for n in (1, 5, 15, 50)]).max() < 0.5
