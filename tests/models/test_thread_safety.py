"""Threads may share any model: each call is atomic, a batch too."""

import copy
import inspect
import itertools
import pickle
import random
import sys
import threading
from concurrent.futures import Future, wait
from functools import partial

import numpy as np
import pytest
from river import naive_bayes

import streamnb
from streamnb import catalog
from streamnb.utils.locking import Guarded, locked
from tests.models.zoo import CATEGORIES, COUNTS, MIXED, WORDS, ZOO, Case, network, without_samples

LOSS = {"pass": {True: 1}, "block": {False: 10}}
CASES = ZOO | {
    "minrisk": Case(lambda: streamnb.MinRisk(streamnb.SpamFilter(), LOSS), WORDS, (True, False))
}
PATIENCE = 120  # seconds, since a first call may compile kernels

every_model = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
every_copy = pytest.mark.parametrize(
    "copied",
    [copy.deepcopy, copy.copy, lambda model: pickle.loads(pickle.dumps(model))],
    ids=["deepcopy", "copy", "pickle"],
)


@pytest.fixture(autouse=True)
def _switch_threads_often():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def started(job):
    """In a daemon thread, so that a deadlock fails one test and does not hang the rest."""
    future = Future()

    def run():
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def together(*jobs):
    return [future.result(PATIENCE) for future in [started(job) for job in jobs]]


def meanwhile(job, look):
    """What `look` returns, again and again, while another thread does the job."""
    future, seen = started(job), []
    while not seen or wait([future], 1e-4).not_done:
        seen.append(look())
    future.result()
    return seen


def labels_for(case):
    return random.Random(0).choices(case.labels, k=len(case.records))


def test_batches_that_grow_the_table_lose_no_lesson():
    model = streamnb.SpamFilter()

    def learn(batches):
        for k in batches:
            texts = [" ".join(f"w{k}x{i}y{j}" for j in range(20)) for i in range(200)]
            model.predict_learn_many(texts, ["spam", "ham"] * 100)

    together(partial(learn, range(20)), partial(learn, range(20, 40)))
    assert model.n_lessons == 8000


@every_model
def test_threads_learn_undo_and_read_at_once(case):
    case = without_samples(case)
    model, expected, labels = case.trained(), case.trained(), labels_for(case)
    lessons = list(map(model.lesson, case.records, labels)) * 5

    def learn():
        for lesson in lessons:
            model.apply(lesson)

    def undo():
        for lesson in lessons:
            model.apply(lesson)
            model.retract(lesson)

    def read():
        x = next(records)
        assert sum(model.predict_proba_one(x).values()) == pytest.approx(1)
        model.debug_one(x)
        return model.to_bytes()

    records = itertools.cycle(case.records)
    for file in meanwhile(partial(together, learn, undo, learn), read):
        saved = catalog.from_bytes(file, "the file")
        assert sum(saved.class_counts.values()) == pytest.approx(saved.n_lessons)
    for lesson in lessons * 2:
        expected.apply(lesson)
    if model.kind != "netclassifier":
        return case.assert_alike(model, expected)
    # Its fits depend on the order. The records kept for them, and all other counts, do not.
    ours, theirs = model.counts, expected.counts
    assert (ours.n_lessons, ours.gaps.dump().records) == (
        theirs.n_lessons,
        theirs.gaps.dump().records,
    )
    rests = (each.tables.plus(each.gaps.share.counts, -1) for each in (ours, theirs))
    return np.testing.assert_allclose(*(r[ours.tables.is_discrete] for r in rests), atol=1e-7)


@every_model
def test_no_thread_sees_part_of_a_batch(case):
    model, labels = case.make(), labels_for(case)

    def learn():
        for _ in range(3):
            model.predict_learn_many(case.records, labels)
            model.learn_many(case.records, labels)

    seen = meanwhile(partial(together, learn, learn), lambda: model.n_lessons)
    assert not any(n % len(labels) for n in seen)
    assert model.n_lessons == 12 * len(labels)


@every_model
@every_copy
def test_a_copy_taken_during_learning_is_the_model_between_two_lessons(case, copied):
    model, alone = case.make(), case.make()
    pairs, files = list(zip(case.records, labels_for(case), strict=True)), [alone.to_bytes()]
    for x, y in pairs:
        alone.learn_one(x, y)
        files.append(alone.to_bytes())
    for twin in meanwhile(lambda: [model.learn_one(*p) for p in pairs], partial(copied, model)):
        assert twin.to_bytes() == files[twin.n_lessons]


@every_model
def test_two_models_merge_each_other_without_deadlock(case):
    a, b = case.trained(10), case.trained(10)
    with a.lock, b.lock:  # so that both threads are waiting when the locks come free
        merges = [started(partial(a.merge, b)), started(partial(b.merge, a))]
        assert not wait(merges, 0.02).done
    for merge in merges:
        merge.result(PATIENCE)
    assert sorted([a.n_lessons, b.n_lessons]) == [20, 30]


@pytest.mark.parametrize("busy", range(3))
def test_a_merge_waits_for_each_of_its_models(busy):
    models = [ZOO["gaussian"].trained(n) for n in (20, 20, 10)]
    with models[busy]._lock:
        merge = started(partial(models[0].merge, *models[1:]))
        assert not wait([merge], 0.05).done
    merge.result(PATIENCE)


def test_a_model_keeps_its_lock_when_it_takes_over_the_state_of_another():
    young, settled = (streamnb.MixedNB(bins=3, settle_after=16) for _ in range(2))
    settled.learn_many(MIXED, labels_for(ZOO["mixed"]))
    lock = young.lock
    young.merge(settled)
    assert young.lock is lock


def test_a_classifier_and_its_network_learn_at_once():
    model = network()
    records = [x | {"y": y} for x, y in zip(MIXED, labels_for(ZOO["network"]), strict=True)]
    together(
        lambda: [model.learn_one(x, x["y"]) for x in records],
        lambda: [model.net.learn_one(x) for x in records],
        lambda: [(model.net.query("h"), model.net.log_prob(x)) for x in records],
    )
    assert sum(model.class_counts.values()) == model.n_lessons == 2 * len(records)


def test_a_structure_is_never_seen_half_built():
    learner = streamnb.StructureLearner()

    def learn():
        for x in CATEGORIES * 2:
            learner.learn_one(x)

    seen = meanwhile(partial(together, learn, learn), lambda: learner.net.n_lessons)
    assert seen == sorted(seen)
    assert learner.net.n_lessons == 4 * len(CATEGORIES)
    assert learner.net.lock is learner.lock


@every_copy
def test_a_copy_of_a_wrapper_shares_a_lock_with_what_it_wraps(copied):
    for wrapper in network(), streamnb.StructureLearner(), CASES["minrisk"].make():
        for each in wrapper, copied(wrapper):
            assert each.lock is getattr(each, each._wraps).lock
    assert copied(model := network()).lock is not model.lock


def test_wrappers_that_are_pickled_together_still_share_their_model():
    model = streamnb.SpamFilter()
    a, b = pickle.loads(pickle.dumps([streamnb.MinRisk(model, LOSS) for _ in range(2)]))
    assert a.model is b.model


def test_min_risk_guards_a_model_of_river():
    model = streamnb.MinRisk(naive_bayes.MultinomialNB(), LOSS)
    passed_on = model.joint_log_likelihood
    with model.lock:
        calls = [started(partial(model.learn_one, COUNTS[0], True)), started(lambda: passed_on({}))]
        assert not wait(calls, 0.05).done
    for call in calls:
        call.result(PATIENCE)


@pytest.mark.parametrize("case", ZOO.values(), ids=ZOO)
def test_reading_ahead_does_not_wait_for_the_lock(case):
    model = case.make()
    with model.lock:
        assert [*started(partial(model.read_ahead, case.records)).result(PATIENCE)] == case.records


# Each of these reads no count, or reads them in one call of something that takes the lock.
NEED_NO_LOCK = {
    "Base": "clone mutate",
    "Guarded": "lock share_lock",
    "Learner": "adjustable counts defaults digest emptied save",
    "BayesNet": "counts defaults emptied seed",
    "Model": "can_predict check_teachable class_name facts features knows largest_lesson "
    "n_silent predict_learn_many predict_one read_ahead read_label recipe settings "
    "trusts variables",
    "Counting": "warm_up",
    "SpamFilter": "as_class class_name classes facts fill largest_lesson recipe trusts warm_up",
    "TAN": "net",
    "KDB": "net",
    "BayesNetClassifier": "defaults emptied knows recipe settings variables warm_up",
    "MinRisk": "predict_many predict_one risks save to_bytes",
}
PUBLIC = [getattr(streamnb, name) for name in streamnb.__all__]
ESTIMATORS = [each for each in PUBLIC if inspect.isclass(each) and hasattr(each, "learn_one")]


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_public_method_takes_the_lock_or_is_known_to_need_none(estimator):
    assert issubclass(estimator, Guarded)
    assert "_lock" in locked(print).__code__.co_names  # so the decorator counts too
    unlocked = []
    for name in dir(estimator):
        member = inspect.getattr_static(estimator, name)
        function = member.fget if isinstance(member, property) else member
        if inspect.isfunction(function) and not name.startswith("_"):
            excused = NEED_NO_LOCK.get(function.__qualname__.partition(".")[0], "").split()
            if name not in excused and not {"_lock", "all_locked"} & {*function.__code__.co_names}:
                unlocked.append(function.__qualname__)
    assert not unlocked
