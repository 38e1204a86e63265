"""A record whose fields name no variable is no lesson."""

import pytest

from streamnb import BayesNet, BayesNetClassifier, InputError, Layout
from streamnb.engine.decoder import Decoder
from streamnb.network.learning import NetLesson
from tests.engine.test_decoder import decoded
from tests.engine.test_join import Stream, label

CAUSE = "none of the record's fields is a variable: it has 'wte'"


def network():
    return BayesNet([("rain", "wet")])


def test_a_network_refuses_it_by_name():
    net = network()
    for call in (net.learn_one, net.lesson, net.log_prob):
        with pytest.raises(InputError, match=CAUSE):
            call({"wte": 1, "rian": 1})
    assert net.digest() == network().digest()
    net.learn_one({"rain": 1, "id": 7})
    net.learn_one({"rain": None, "id": 8})
    assert (net.n_lessons, net.states["rain"]) == (2, [1])


def test_a_classifier_passes_over_it_alone_and_in_a_batch():
    xs, ys = [{"wet": 1, "id": 7}, {"wte": 1, "rain": "b"}, {"wet": None}], ["a", "b", "a"]
    single, batch, follower, clean = (BayesNetClassifier(network(), "rain") for _ in range(4))
    clean.learn_many(xs[::2], ys[::2])
    single.learn_one(xs[0], ys[0])
    with pytest.warns(UserWarning, match=CAUSE):
        single.learn_one(xs[1], ys[1])
    single.learn_one(xs[2], ys[2])
    with pytest.warns(UserWarning, match=CAUSE):
        rows, lessons = batch.predict_learn(xs, ys)
    follower.apply_many(lessons)
    assert {model.digest() for model in (single, batch, follower)} == {clean.digest()}
    assert (rows.shape, clean.n_lessons) == ((3, 1), 2)


def test_a_stream_scores_it_and_refuses_its_label():
    model = BayesNetClassifier(network(), "rain")
    values = [
        b'{"id": 1, "wet": 1, "note": 0, "rain": "a"}',
        b'{"id": 2, "wte": 1, "rain": "a"}',
        b'{"id": 3, "wte": 1}',
        b'{"id": 4, "wet": null, "note": 0, "rain": "a"}',
    ]
    stream = Stream(model=model)
    stream.send(*decoded(Decoder(Layout(), model), "message", *values))
    assert stream.send(label(3, "a")) == {"a": 2}
    assert (len(stream.predictions), len(stream.bad_labels)) == (4, 1)
    [cause] = stream.causes
    assert CAUSE in cause


def test_a_stored_lesson_that_holds_nothing_still_applies_and_retracts():
    net, stored = network(), NetLesson({}, None, 1.0, 0, {}, b"")
    net.apply(stored)
    assert net.n_lessons == 1
    net.retract(stored)
    assert net.digest() == network().digest()
