"""The spam filter with labels that are wrong, one-sided or named, and with disguised spam."""

import copy
import json
from functools import cache, partial
from statistics import fmean, geometric_mean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import data, feedback
from streamnb import InputError, MinRisk, SpamFilter, catalog
from streamnb.features import spam_tokens
from streamnb.features.characters import plain
from tests.support import IS_SPAM, TEXTS, cli, require_data, scores, trained

HAM = [text for text, spam in zip(TEXTS, IS_SPAM, strict=True) if not spam]
SPAM = [text for text, spam in zip(TEXTS, IS_SPAM, strict=True) if spam]
CODE = "Your login code is {}. Do not share it."


@cache
def corpora():
    require_data()
    return [feedback.Corpus(*data.corpus(name)) for name in data.CORPORA]


def over_the_corpora(trial, mean=geometric_mean, seeds=1):
    return mean([feedback.figure(trial, each, geometric_mean, range(seeds)) for each in corpora()])


# The first three limits are 1, 0.6 and 1 times the errors of a filter that believes every label.
@pytest.mark.parametrize(
    ("trial", "seeds", "most"),
    [
        (feedback.right_labels, 1, 53.5),
        (feedback.flipped_labels, 2, 85),
        (feedback.only_mistakes, 1, 137),
        (feedback.ten_wrong_reports, 5, 1.1),
        (feedback.junk_button, 4, 0.9),
        (feedback.honest_reporter, 1, 1.0),
        (feedback.liar, 2, 1.5),
    ],
)
def test_errors_on_the_public_sets(trial, seeds, most):
    assert over_the_corpora(trial, seeds=seeds) <= most


@pytest.mark.parametrize(
    ("trial", "mean", "least", "most"),
    [
        (feedback.login_code, min, 50, 1000),
        (lambda corpus, random: feedback.login_code(corpus, random, "liar"), min, 1000, 1000),
        (feedback.campaign, max, 1, 3),
        (partial(feedback.padding, before=0, after=200), fmean, 88, 100),
        (partial(feedback.padding, before=200, after=0), fmean, 88, 100),
        (feedback.spaced_letters, min, 90, 100),
        (feedback.only_spam_taught, max, 0, 5),
    ],
)
def test_counts_on_the_public_sets(trial, mean, least, most):
    assert least <= mean([feedback.figure(trial, c, seeds=[0]) for c in corpora()]) <= most


def with_a_known_code(**settings):
    model = trained(**settings)
    model.predict_learn_many([CODE.format(i) for i in range(200)], [False] * 200)
    return model


def test_an_absurd_label_moves_little_unless_labels_are_sure_or_its_reporter_is_trusted():
    def error(model, reporter=None):
        return model.lesson(CODE.format(1), "spam", reporter=reporter).error

    assert error(with_a_known_code()) < 0.1
    assert error(with_a_known_code(label_noise=0)) > 0.99
    assert error(model := with_a_known_code(trusted=[7]), reporter="7") > 0.99
    assert error(model, reporter="8") == error(model)


def test_a_trusted_label_outranks_the_labels_on_copies_until_it_is_retracted():
    model = with_a_known_code(trusted="moderator")
    model.apply(lesson := model.lesson(CODE.format(1), "spam", reporter="moderator"))
    assert model.predict_one(CODE.format(2)) is True
    model.retract(lesson)
    assert model.predict_one(CODE.format(2)) is False


def with_a_liar(**settings):
    model = trained(**settings)
    model.predict_learn_many(TEXTS, IS_SPAM, ["honest"] * len(TEXTS))
    model.predict_learn_many(HAM[:80], [True] * 80, ["liar"] * 80)
    return model


def test_a_liar_is_soon_ignored_though_its_labels_are_counted_as_given():
    model = with_a_liar()
    before, counts = scores(model), model.class_counts
    MinRisk(model, {"pass": 1, "block": 2}).learn_one(HAM[90], "spam", reporter="liar")
    assert scores(model).tolist() == before.tolist()
    assert model.class_counts == counts | {True: counts[True] + 1}


def test_a_liar_who_turns_honest_is_believed_again():
    model = with_a_liar()
    model.predict_learn_many(TEXTS * 5, IS_SPAM * 5, ["liar"] * 5 * len(TEXTS))
    assert model.lesson("new words", True, reporter="liar").credit > 0.9


def test_inspect_shows_the_least_reliable_as_text(tmp_path):
    model, path = with_a_liar(), tmp_path / "model.snb"
    model.predict_learn_many(HAM[100:103], [True] * 3, ["\x1b[2Jslip"] * 3)
    model.save(path)
    facts = json.loads(cli("inspect", path, "--json").stdout)
    assert (facts["reporters"], list(facts["unreliable"])) == (3, ["liar", "\x1b[2Jslip"])
    assert "\x1b" not in (text := cli("inspect", path).stdout)
    assert "liar=0." in text


def test_reporters_are_capped_and_a_flood_of_names_clears_no_liar():
    model = SpamFilter(max_tokens=500)
    model.predict_learn_many(["lunch", "prize"] * 50, [False, True] * 50)
    model.predict_learn_many(["lunch"] * 50, [True] * 50, ["liar"] * 50)
    model.predict_learn_many(["prize"] * 2000, [True] * 2000, range(2000))
    assert model.contents()["Reporters"] <= 500
    assert list(model.contents()["Unreliable"]) == ["liar"]


@pytest.mark.parametrize("reporter", [["a"], {}, "x" * 321, "\ud800"], ids=repr)
@pytest.mark.parametrize("half_life", [None, 50])
def test_a_bad_reporter_changes_nothing(reporter, half_life):
    model = trained(slice(20), half_life=half_life)
    before = model.to_bytes()
    with pytest.raises(InputError, match="reporter"):
        model.learn_one("hi", True, reporter=reporter)
    with pytest.raises(InputError, match="reporter"):
        model.predict_learn_many(["hi", "ho"], [True, True], ["fine", reporter])
    assert model.to_bytes() == before


reports = st.lists(
    st.tuples(
        st.sampled_from([*TEXTS[:6], "p r i z e s", "prizes"]),
        st.sampled_from([True, False, None]),
        st.sampled_from([None, "a", "b", 7, "boss"]),
    ),
    max_size=30,
)


@settings(max_examples=60)
@given(reports, st.sampled_from([None, 9]), st.randoms())
def test_the_laws_hold_with_reporters_and_silence(reports, half_life, random):
    start = trained(slice(30), trusted=["boss"], half_life=half_life)
    batch, single, shuffled = (copy.deepcopy(start) for _ in range(3))
    lessons = list(batch.predict_learn(*([report[i] for report in reports] for i in range(3)))[1])
    for x, y, reporter in (report for report in reports if report[1] is not None):
        single.learn_one(x, y, reporter=reporter)
    assert batch.to_bytes() == single.to_bytes()
    lessons += batch.learn_silence(TEXTS[40:43])
    assert catalog.from_bytes(batch.to_bytes(), "it").to_bytes() == batch.to_bytes()
    random.shuffle(lessons)
    for lesson in lessons:
        shuffled.apply(lesson)
    assert shuffled.contents() == batch.contents()
    np.testing.assert_allclose(scores(shuffled), scores(batch), atol=1e-9)
    if not half_life:
        twice = copy.deepcopy(batch)
        twice.merge(shuffled, base=start)
        for lesson in lessons * 2:
            twice.retract(lesson)
        assert (twice.contents(), twice.class_counts) == (start.contents(), start.class_counts)
        np.testing.assert_allclose(scores(twice), scores(start), atol=1e-7)


def test_silent_lessons_are_no_labels_and_do_not_shield_a_campaign():
    model, campaign = trained(), f"{HAM[3]} http://offers.example"
    counts = model.class_counts
    model.learn_silence([campaign] * 50)
    assert (model.class_counts, model.n_silent, model.n_lessons) == (counts, 50, len(TEXTS) + 50)
    model.predict_learn_many([campaign] * 9, [True] * 9)
    assert model.predict_one(campaign) is True


def test_taught_only_spam_it_blocks_what_it_was_taught_and_little_else():
    model = SpamFilter()
    model.predict_learn_many(SPAM, [True] * len(SPAM))
    assert (scores(model, SPAM) > 0.5).all()
    assert (scores(model, HAM) > 0.5).mean() <= 0.05


@pytest.mark.parametrize(
    "disguised",
    [
        "c l a i m y o u r f r e e prize now",
        "c l a i m   y o u r   f r e e   p r i z e   n o w",
        "claim your f.r.e.e p-r-i-z-e now",
        "claim your F  R  E  E prize n_o_w",
        "claim your f\nr\ne\ne prize now",
    ],
)
def test_spaced_letters_are_read_as_their_words(disguised):
    model, clean = trained(), "claim your free prize now"
    assert model.lesson(disguised, True) == model.lesson(clean, True)
    assert scores(model, [disguised]) == model.predict_proba_one(clean)[True]
    assert model.debug_one(disguised) == model.debug_one(clean)


@pytest.mark.parametrize("text", ["the u.s.a. tour", "a b or c d", "1 2 3 4 5 go", "x折x月x日x点"])
def test_ordinary_short_words_are_not_taken_for_spaced_letters(text):
    assert not spam_tokens.read(plain(text))[1]


@given(st.text(st.sampled_from("aé免1 .-\n\x00!\u0301"), max_size=40))
def test_rejoining_only_ever_removes_gaps(text):
    gaps, before = b" .-\n\x00", plain(text)
    after = SpamFilter()._counts.rejoined(before)
    assert after.translate(None, gaps) == before.translate(None, gaps)


@pytest.mark.parametrize("half_life", [None, 0.05])
def test_batches_equal_single_lessons_when_reporters_are_evicted(half_life):
    texts = [f"f r e e gift {i % 7}" if i % 9 == 0 else f"note {i % 11}" for i in range(120)]
    ys, by = (
        [i % 3 == 0 for i in range(120)],
        [f"r{i * i % 37}" if i % 4 else None for i in range(120)],
    )
    batch, single, follower = (SpamFilter(10, half_life, trusted=["r1"]) for _ in range(3))
    follower.apply_many(batch.predict_learn(texts, ys, by)[1])
    for text, y, reporter in zip(texts, ys, by, strict=True):
        single.learn_one(text, y, reporter=reporter)
    assert batch.to_bytes() == single.to_bytes() == follower.to_bytes()
