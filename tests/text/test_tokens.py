import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.text import tokens
from streamnb.text.characters import plain, plain_many


def names(text):
    return tokens.names(plain(text))


def hashes(text):
    return tokens.hashes(plain(text)).tolist()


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


@given(st.lists(st.text(st.characters() | st.sampled_from("1a .\ud800\ufeff"), max_size=40)))
def test_any_texts_give_distinct_tokens_alone_and_in_a_batch(texts):
    flat, bounds = tokens.hashes_of_many(*plain_many(texts))
    for i, text in enumerate(texts):
        alone = hashes(text)
        assert flat[bounds[i] : bounds[i + 1]].tolist() == alone
        assert len(set(alone) - {0}) == len(alone) == len(names(text))
