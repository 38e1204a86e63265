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
from streamnb.features import spam_tokens
from streamnb.features.characters import plain
from streamnb.models.spam.learning import SILENT
from tests.support import IS_SPAM, TEXTS, UNSPACED, require_data, scores, trained


def nonsense(n, seed=0):
    rng = random.Random(seed)
    return " ".join("".join(rng.choices(string.ascii_lowercase, k=9)) for _ in range(n))


def sigmoid(z):
    return 1 / (1 + math.exp(-z))


def best_stretch(terms, usual):
    n, sums = len(terms), np.cumsum([0, *terms])

    def score(start, end):
        return (sums[end] - sums[start]) / math.sqrt(max(end - start, usual / 5, 16))

    edges = [max(score(0, k), score(n - k, n), 0) for k in range(1, n - 99)]
    _, start, end = max((sums[j] - sums[i], i, -j) for j in range(n + 1) for i in range(j))
    inner = score(start, -end) if -end - start <= n - 100 else 0
    return max(*edges, inner - 2) - 3.1 - 0.8 * math.log(max(usual, 16) / 100)


def by_the_formula(xs, ys):
    """The text's score and its lessons as docs/spam-filter.md states them, in plain Python."""
    table = defaultdict(lambda: [0, 0, 0.0, 0.0])
    n_tokens, n_messages, es, surprises, ess = [0, 0], [0, 0], [], [], []
    for x, y in zip(xs, ys, strict=True):
        (message, size, _, _), _ = spam_tokens.read(plain(x))
        pi, q = (n_tokens[1] + 1) / (sum(n_tokens) + 2), size**-0.5
        rows, weights = [table[t] for t in message], [1] * size + [0.7] * (len(message) - size)
        rs = [math.log((spam + pi) / (ham + 1 - pi) * (1 - pi) / pi) for ham, spam, _, _ in rows]
        b = min(0, 0.5 * sum(es) / math.sqrt(sum(e**2 for e in surprises) + 0.1))
        a = 0.3 + 0.1 * sum(ess) / math.sqrt(sum(e**2 for e in ess) + 1)
        terms = [
            w * (a * r + (1 + abs(r) / 2) * u / math.sqrt(h + 0.01))
            for w, r, (_, _, u, h) in zip(weights, rs, rows, strict=True)
        ]
        z = verdict = b + q * sum(terms)
        if sum(ham + spam > 0 for ham, spam, _, _ in rows[:size]) > 100:
            stretch = b + best_stretch(terms[:size], (n_tokens[1] + 1) / (n_messages[1] + 1))
            verdict = max(z, min(stretch, 4 * stretch))
        yield sigmoid(verdict)
        p = sigmoid(z := verdict if not y and z < 0 < verdict else z)
        noise = (0.03 if y else 0.015) * n_messages[y] / (n_messages[y] + 5)
        likely = p if y else 1 - p
        trust = likely * (1 - noise) / (likely * (1 - noise) + (1 - likely) * noise)
        surprises.append(y - sigmoid(z - 0.25 * (2 * y - 1)))
        es.append(surprises[-1] * (trust - likely) / (1 - likely))
        ess.append(es[-1] * q * np.dot(weights, rs))
        n_tokens[y], n_messages[y] = n_tokens[y] + size, n_messages[y] + 1
        for row in rows:
            row[y] += 1
            row[2] += es[-1] * q
            row[3] += (surprises[-1] * q) ** 2


def test_the_kernels_follow_the_formula():
    rng, good = random.Random(0), [x for x, y in zip(TEXTS, IS_SPAM, strict=True) if not y]
    padded = [
        " ".join([*rng.sample(good, i % 3 * 2), TEXTS[i], *rng.sample(good, (i + 1) % 3 * 2)])
        for i in range(60)
    ]
    xs, ys = [TEXTS[i] for i in UNSPACED] + padded, [IS_SPAM[i] for i in [*UNSPACED, *range(60)]]
    ours = SpamFilter().predict_learn_many(xs, ys)[:, 1]
    np.testing.assert_allclose(ours, list(by_the_formula(xs, ys)), atol=1e-10)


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
        {"features": b"x" * 8 * (spam_tokens.MAX_TOKENS + 1)},
        {"label": 5},
        {"weight": -1.0},
        {"error": math.nan},
        {"evidence": math.inf},
        {"surprise": 2.0},
        {"own_error": math.nan},
        {"credit": -0.5},
        {"doubt": math.nan},
        {"patterns": 99},
        {"patterns": -1},
        {"copy": 2**63},
        {"facts": b"1234567"},
        {"facts": b"x" * 8000},
        {"source": 9},
        {"source": SILENT},
        {"reporter": 7},
        {"reporter": "a" * 321},
        {"label": 1},
        {"patterns": 1.0},
    ],
)
def test_a_damaged_lesson_never_reaches_a_kernel(damage):
    model = trained(slice(20))
    for verb in (model.apply, model.retract, lambda lesson: model.apply_many([lesson])):
        with pytest.raises(InputError):
            verb(replace(model.lesson("hi", True), **damage))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("max_tokens", cap) for cap in (0, -1, 2.5, "many", None)],
        *[("label_noise", noise) for noise in (-0.1, 0.5, math.nan, "low", None)],
        *[("categories", names) for names in (None, [""], [["a"]], range(101))],
        *[("tenant", name) for name in ("", 5, ["a"])],
        *[("trusted", names) for names in (None, [None], [{}])],
    ],
)
def test_a_bad_setting_is_refused(name, value):
    with pytest.raises(InputError, match=name):
        SpamFilter(**{name: value})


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
