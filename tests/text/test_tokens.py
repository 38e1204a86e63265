import hashlib
import random
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.features import folding, spam_tokens, token_names, tokens
from streamnb.features.characters import TABLE_END, plain
from streamnb.features.facts import Facts
from streamnb.features.folding import plain_many


def spam_names(text):
    chosen = [(0, i) for i in range(len(spam_tokens.read(text)[0].tokens))]
    return token_names.names(text, np.array([[0, len(text)]]), np.array(chosen))


def names(text):
    return tokens.names(plain(text))


def hashes(text):
    message, _ = spam_tokens.read(plain(text))
    return message.tokens[: message.size].tolist()


def test_the_tokens_of_a_message():
    assert names("WIN 150p, win!") == [
        *["win", "(start) win", "150p", "150p…", "(shape 000a)", "win 150p", ",", "150p,"],
        *[", win", "!", "win!", "! (end)", "(about 19 characters)"],
    ]


def test_the_hash_changes_only_with_its_version():
    digest = hashlib.sha256(repr(hashes("Claim £1500 now!! 免费大奖 नमस्ते 🎁")).encode()).hexdigest()
    assert (tokens.VERSION, digest[:16]) == ("tokens-1", "c03ac0e32759d703")


def test_chinese_messages_share_characters_and_pairs():
    shared = set(names("免费大奖请领取")) & set(names("免费礼品请领取"))
    assert {"免", "免费", "请领", "领取"} <= shared


def test_marks_stay_with_their_letters_and_symbols_are_kept():
    assert hashes("ガス") != hashes("カス")
    assert {"नमस्ते", "£", "🎁", "ม้"} <= set(names("नमस्ते £5 🎁 ไม้"))


def test_case_width_and_spacing_do_not_matter():
    assert hashes("ＦＲＥＥ   Straße\r\n") == hashes("free strasse")


def test_controls_are_passed_over_in_plain_ascii_too():
    assert names("\0F\x01ree\x7f \x02 pri\x1fze!\x08") == names("free prize!")


def test_padding_with_spaces_hides_nothing():
    assert hashes(" " * 50_000 + "free prize") == hashes("free prize")


@pytest.mark.parametrize("word", ["w{}x", "{} ", "{:c}"])
def test_a_long_message_has_a_bounded_number_of_tokens(word):
    text = " ".join(word.format(0x4E00 + i) for i in range(20_000))
    assert tokens.MAX_WORDS < len(hashes(text)) <= tokens.MAX_TOKENS


def test_a_batch_folds_every_character_as_plain_does():
    characters = [chr(code) for code in range(TABLE_END + 9) if not 0xD800 <= code < 0xE000]
    for start in range(0, len(characters), 1000):
        some = characters[start : start + 1000]
        texts = [text for c in some for text in (f"e{c}A{c}{c}é가{c} {c}", f"ά{c}{c}ь")]
        expected = list(map(plain, texts))
        for _ in range(3):  # new characters, and then known ones
            data, lengths = plain_many(texts)
            assert (data, lengths.tolist()) == (b"".join(expected), list(map(len, expected)))


def test_a_batch_folds_marks_and_look_alikes_as_plain_does():
    draw, every = random.Random(0), list(map(chr, range(TABLE_END)))
    marks = [c for c in every if unicodedata.category(c)[0] == "M"]
    changed = [c for c in every if unicodedata.decomposition(c)]
    kinds = [marks, changed, "aZ1_", " \n-", "гьσاו", "\x01\u200d\ufe0f\u034f", "é가กำेोक"]
    for _ in range(30):
        alphabet = [draw.choice(kind) for kind in kinds for _ in range(6)]
        texts = ["".join(draw.choices(alphabet, k=draw.randint(1, 5))) for _ in range(1000)]
        plain_many(texts)  # so that it knows the characters
        assert plain_many(texts)[0] == b"".join(map(plain, texts))


@pytest.mark.parametrize(
    "text", ["Деньги у вас: go.example", "اربح الآن", "Κέρδισες", "नमस्ते", "ทำที่นี่", "Win ❤\ufe0f"]
)
def test_ordinary_text_in_any_script_is_folded_by_the_table(text, monkeypatch):
    expected = plain_many([text])[0]
    monkeypatch.delattr(folding, "plain")
    assert plain_many([text])[0] == expected


@given(st.lists(st.text(st.characters() | st.sampled_from("1a .\ud800\ufeff"), max_size=40)))
def test_any_texts_give_distinct_tokens_alone_and_in_a_batch(texts):
    batch = spam_tokens.read_many(*plain_many(texts), np.zeros((len(texts), 0), np.uint64))
    for i, text in enumerate(texts):
        found, (alone, _) = batch.packed(i), spam_tokens.read(plain(text))
        assert (found, batch.spaced[i]) == spam_tokens.read_packed(plain(text), b"")
        every = alone.tokens.tolist()
        assert every[: alone.size] == hashes(text)
        assert len(set(every) - {0}) == len(every) == len(spam_names(plain(text)))


def test_the_patterns_of_a_message():
    text = plain("Win £500! Win £20!")
    assert spam_names(text)[len(tokens.names(text)) :] == [
        *["(pattern a £ 0)", "(pattern £ 0 !)", "(pattern 0 ! a)", "(pattern 0 ! end)"],
    ]


def fingerprint(text):
    return spam_tokens.read(plain(text))[0].copy


def test_copies_may_differ_in_numbers_and_in_the_paths_of_links_but_not_in_hosts():
    original = fingerprint("Code 1234: https://bank.example/in?u=anna")
    assert fingerprint("CODE  98x765: https://bank.example/out?u=bo") == original
    assert fingerprint("Code 1234: https://evil.example/in?u=anna") != original
    assert fingerprint("Prize 1234: https://bank.example/in?u=anna") != original


def test_text_that_is_added_past_the_last_word_read_makes_no_copy():
    long = " ".join(f"{a}{b}{c}" for a in "abcdefghijk" for b in "abcdefghij" for c in "abcdefghij")
    assert fingerprint(long) != fingerprint(f"{long} http://offers.example")


def test_the_spam_filters_own_hashes_change_only_with_the_version():
    message, _ = spam_tokens.read(plain("Claim £1500 now!! 免费大奖 at a.example/x"))
    facts = Facts(["from"], "to").split([{"from": "é", "to": 7}])[1]
    digest = hashlib.sha256(repr([message.tokens.tolist(), message.copy, facts.tolist()]).encode())
    assert (tokens.VERSION, digest.hexdigest()[:16]) == ("tokens-1", "78892cbd1090cf49")
