import math
import random
import string
from collections import defaultdict

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks import data
from benchmarks.accuracy import errors_and_auc
from streamnb import InputError, SpamFilter
from streamnb.text import tokens
from streamnb.text.characters import plain
from tests.support import IS_SPAM, TEXTS, require_data, scores, trained


def nonsense(n, seed=0):
    rng = random.Random(seed)
    return " ".join("".join(rng.choices(string.ascii_lowercase, k=9)) for _ in range(n))


def by_the_formula(xs, ys):
    """The model as docs/spam-filter.md states it, in plain Python."""
    table = defaultdict(lambda: [0, 0, 0.0, 0.0])
    n_tokens, es, ess = [0, 0], [], []
    for x, y in zip(xs, ys, strict=True):
        message = tokens.hashes(plain(x)).tolist()
        pi, q = (n_tokens[1] + 1) / (sum(n_tokens) + 2), len(message) ** -0.5
        known = [table[token] for token in message if token in table]
        rs = [math.log((spam + pi) / (ham + 1 - pi) * (1 - pi) / pi) for ham, spam, _, _ in known]
        b = min(0, 0.5 * sum(es) / math.sqrt(sum(e**2 for e in es) + 0.1))
        a = 0.3 + 0.1 * sum(ess) / math.sqrt(sum(e**2 for e in ess) + 1)
        z = b + q * sum(
            a * r + (1 + abs(r) / 2) * u / math.sqrt(h + 0.01)
            for r, (_, _, u, h) in zip(rs, known, strict=True)
        )
        yield (p := 1 / (1 + math.exp(-z)))
        es.append(y - p)
        ess.append((y - p) * q * sum(rs))
        n_tokens[y] += len(message)
        for token in message:
            table[token][y] += 1
            table[token][2] += (y - p) * q
            table[token][3] += ((y - p) * q) ** 2


def test_the_kernels_follow_the_formula():
    ours = SpamFilter().predict_learn_many(TEXTS, IS_SPAM)[:, 1]
    np.testing.assert_allclose(ours, list(by_the_formula(TEXTS, IS_SPAM)), atol=1e-10)


@pytest.mark.parametrize(
    ("name", "most_errors", "most_area"),
    [("sms", 55, 0.35), ("sms-zh", 45, 0.12), ("youtube", 85, 1.2), ("enron1", 70, 0.14)],
)
def test_accuracy_on_public_sets(name, most_errors, most_area):
    require_data()
    xs, ys = data.messages(name)
    p = SpamFilter().predict_learn_many(xs, ys)[:, 1]
    errors, area = errors_and_auc(p, ys)
    assert np.array(ys)[p > 0.99].mean() >= 0.995
    assert errors <= most_errors
    assert area <= most_area


def test_before_any_label_there_is_no_verdict():
    model = SpamFilter()
    assert (model.predict_proba_one("hi"), model.predict_one("hi")) == ({}, None)
    assert model.predict_learn_many(["hi"]).tolist() == [[0.5, 0.5]]
    assert model.predict_learn_many([], []).shape == (0, 2)


@pytest.mark.parametrize(
    ("label", "spam"),
    [("ham", False), (" SPAM", True), (0, False), (np.True_, True), ("true", True), (1.0, True)],
)
def test_labels_are_read_by_meaning(label, spam):
    model = SpamFilter()
    model.learn_one("", label)
    assert model.class_counts == {spam: 1}


@pytest.mark.parametrize(
    ("x", "y", "w"),
    [
        *[("hi", y, 1) for y in (None, "maybe", 2, math.nan, [], "")],
        *[("hi", True, w) for w in (-1, math.inf, math.nan, 1e200, "1", None)],
        *[(x, True, 1) for x in (None, 5, b"bytes", {"text": 5}, ["hi"])],
    ],
)
def test_bad_input_changes_nothing(x, y, w):
    model = trained(slice(20))
    before = model.to_bytes()
    with pytest.raises(InputError):
        model.learn_one(x, y, w)
    if w == 1 and y not in (None, math.nan):  # in a batch, those only score
        with pytest.raises(InputError):
            model.predict_learn_many(["fine", x], [True, y])
    assert model.to_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        {"features": b""},
        {"features": b"1234567"},
        {"features": bytes(8)},
        {"features": b"x" * 8 * (tokens.MAX_TOKENS + 1)},
        {"label": 5},
        {"weight": -1.0},
        {"error": math.nan},
        {"evidence": math.inf},
    ],
)
def test_a_damaged_lesson_never_reaches_a_kernel(damage):
    model = trained(slice(20))
    for verb in (model.apply, model.retract):
        with pytest.raises(InputError):
            verb(replace(model.lesson("hi", True), **damage))


@pytest.mark.parametrize("cap", [0, -1, 2.5, "many", None])
def test_a_bad_cap_is_refused(cap):
    with pytest.raises(InputError, match="max_tokens"):
        SpamFilter(max_tokens=cap)


def test_fields_are_one_text_and_missing_ones_are_skipped():
    model = trained()
    fields = {"body": TEXTS[1], "subject": "Hi", "cc": None, "bcc": math.nan}
    assert model.predict_proba_one(fields) == model.predict_proba_one(f"Hi {TEXTS[1]}")


def test_unknown_words_do_not_turn_good_mail_into_spam():
    model = trained()
    good = [text for text, spam in zip(TEXTS, IS_SPAM, strict=True) if not spam]
    padded = [f"{text} {nonsense(20, seed)}" for seed, text in enumerate(good)]
    assert (scores(model, padded) > 0.5).mean() <= 0.01


def test_an_innocent_word_counts_once_however_often_it_is_said():
    model = trained()
    assert model.predict_proba_one(TEXTS[1] + " dinner" * 30) == model.predict_proba_one(
        TEXTS[1] + " dinner"
    )


@pytest.mark.parametrize("words", [3, 20])
def test_new_words_are_not_confident_spam_after_only_spam(words):
    model = SpamFilter()
    for text, spam in zip(TEXTS, IS_SPAM, strict=True):
        if spam:
            model.learn_one(text, True)
    assert model.predict_proba_one(nonsense(words))[True] < 0.7


def test_the_cap_holds_and_frequent_tokens_survive():
    model = SpamFilter(max_tokens=2000)
    first = model.lesson(nonsense(30, seed=-1), False)
    model.apply(first)
    for i in range(1000):
        model.learn_one(f"{nonsense(30, i)} {'jackpot' if i % 2 else 'lunch'}", i % 2)
        assert model.n_tokens <= 2000
    model.retract(first)
    assert model.n_lessons == 1000
    assert model.predict_proba_one("jackpot")[True] > 0.9
    assert model.predict_proba_one("lunch")[True] < 0.1


def test_an_explanation_adds_up_to_the_score():
    model, text = trained(), "Claim your \x1b[31m prize of £500 now 免费领取"
    explanation = model.debug_one(text)
    assert 1 / (1 + math.exp(-explanation.log_odds)) == pytest.approx(
        model.predict_proba_one(text)[True]
    )
    assert dict(explanation.parts)["claim"] > 0
    assert "\x1b" not in str(explanation)
