"""Review's choice, and the near-copies that it shows once."""

from statistics import fmean

import numpy as np
import pytest

import streamnb
from benchmarks import data, review
from streamnb.engine.choice import Pool
from streamnb.engine.copies import Copies
from tests.models.zoo import every_model
from tests.support import TEXTS, require_data, scores, trained

PARCEL = "Dear {}, your parcel {} could not be delivered. Pay the fee at {}"


def mask(n, *places):
    return np.isin(np.arange(n), places)


def choose(model, xs, done=(), gone=()):
    pool = Pool(model, list(map(str, range(len(xs)))), xs)
    return pool.choose(model, mask(len(xs), *done), mask(len(xs), *gone))


@pytest.mark.parametrize(
    ("one", "other", "are_copies"),
    [
        (
            PARCEL.format("customer", "12-345", "http://a.example/x?y=one"),
            PARCEL.format("valued member", "AB9", "b.example/other/path").upper(),
            True,
        ),
        ("Your code is 4821", "Your code is 77,305.5", True),
        ("Write to sales@a.example now", "Write to other.desk@b.example now", True),
        (
            "尊敬的客户，您的订单123已发货，请及时查收",
            "尊敬的会员，您的订单98765已发货，请及时查收",
            True,
        ),
        ("", " ", True),
        ("Call me now", "Call the bank", False),
        ("今天晚上一起吃饭吗", "今天办卡免费送话费", False),
        ("", "Hello", False),
        (" " * 50_000 + "See you at lunch", " " * 50_000 + "Claim your free prize", False),
        (" ".join(TEXTS[:40]), " ".join(TEXTS[:45]), False),  # a long text hides no addition
        ("a" * 999_999, "免" * 999_999, False),
    ],
    ids=range(11),
)
def test_near_copies(one, other, are_copies):
    copies = Copies([one, other], are_texts=True)
    assert (copies.of(0).tolist(), copies.of(1).tolist()) == (
        [True, are_copies],
        [are_copies, True],
    )


def test_records_of_a_table_are_copies_only_if_they_are_equal():
    xs = [{"a": 1, "text": "x"}, {"text": "x", "a": 1}, {"a": 2, "text": "x"}, {}]
    assert Copies(xs, are_texts=False).of(0).tolist() == [True, True, False, False]


def test_it_takes_the_least_sure_of_those_that_are_left():
    model, xs = trained(slice(60)), TEXTS[60:120]
    first, second, third = np.argsort(abs(scores(model, xs) - 0.5))[:3]
    assert choose(model, xs).place == first
    assert choose(model, xs, done=[first]).place == second
    assert choose(model, xs, done=[second], gone=[first]).place == third


def test_a_copy_with_a_label_stands_for_the_others_and_one_that_is_gone_does_not():
    model, xs = streamnb.SpamFilter(), [PARCEL.format(name, 1, "") for name in ("a", "b", "c")]
    assert choose(model, xs).copies.all()
    assert choose(model, xs, done=[1]) is None
    assert choose(model, xs, gone=[1]).copies.tolist() == [True, False, True]
    assert choose(model, [*xs, "Lunch?"], done=[1]).place == 3
    assert choose(model, []) is None


@every_model
@pytest.mark.parametrize("n_lessons", [0, 1, 30])
def test_any_model_has_a_choice(case, n_lessons):
    model, xs = case.trained(n_lessons), case.records[:30]
    chosen = model.predict_proba_one(xs[choose(model, xs).place])

    def doubt(proba):
        best = sorted(proba.values())[-2:]
        return best[0] / best[1] if len(best) == 2 else 1

    assert doubt(chosen) == pytest.approx(max(doubt(model.predict_proba_one(x)) for x in xs))


def test_a_record_that_the_model_refuses_is_never_chosen():
    model = streamnb.GaussianNB()
    model.predict_learn_many([{"n": 0}, {"n": 1}], ["a", "b"])
    assert choose(model, [{"n": "many"}, {"n": 9}, {"n": "few"}]).place == 1
    assert choose(model, [{"n": "many"}]) is None


def test_it_makes_far_fewer_errors_than_labels_at_random():
    require_data()
    corpus = data.corpus("sms")
    at_random = fmean(review.errors(*corpus, review.at_random, seed) for seed in review.SEEDS)
    assert review.errors(*corpus, review.by_review) <= 0.7 * at_random
