"""Models that hold the same lessons, and have decided the same, are alike."""

import itertools
import random
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import streamnb
from streamnb import catalog
from streamnb.network import learning
from tests.models.zoo import CUTS, MIXED, ZOO, Case

PAIRS = streamnb.SPODE, streamnb.AODE, streamnb.TAN, streamnb.KDB
SEEDS = range(4)


def _record(random, i):
    x = {
        "n": random.gauss(0, 1),
        "few": random.choice([0, -0.0, 1, 2.5]),
        "spiky": random.choice([0, random.random()]),
        "a": random.choice("xyz"),
        "b": random.random() < 0.5,
    }
    x |= {"late": random.randrange(40), "c": random.choice("pq")} if i > 60 else {}
    return {name: value for name, value in x.items() if random.random() < 0.85}


def _network(half_life=None):
    edges = [("y", name) for name in ("n", "few", "spiky", "late", "a", "b", "c")]
    edges += [("n", "a"), ("few", "b"), ("late", "c"), ("a", "spiky")]
    bins = {"n": 3, "few": 3, "late": 3}
    net = streamnb.BayesNet(edges, bins=bins, gaussian="spiky", half_life=half_life)
    return streamnb.BayesNetClassifier(net, "y")


RECORDS = list(map(partial(_record, random.Random(0)), range(120)))
DECIDING = {
    **{
        f"{make.kind} settling at {n}": Case(partial(make, bins=3, settle_after=n), RECORDS)
        for make in (streamnb.MixedNB, *PAIRS)
        for n in (40, 1000)
    },
    "kdb without bins": Case(partial(streamnb.KDB, bins=None, settle_after=40), MIXED * 3),
    "network with bins": Case(_network, RECORDS),
}
deciding = pytest.mark.parametrize("case", DECIDING.values(), ids=DECIDING)


@pytest.fixture(autouse=True)
def _networks_settle_soon(monkeypatch):
    monkeypatch.setattr(learning, "_SETTLE_AFTER", 40)


class Worker:
    """A model, and how far it has read each worker's journal."""

    def __init__(self, model, journals):
        self.model, self.journals, self.read = model, journals, [0] * len(journals)

    def follow(self, *partitions):
        for k in partitions:
            for verb, lesson in self.journals[k][self.read[k] :]:
                getattr(self.model, verb)(lesson)
            self.read[k] = len(self.journals[k])

    def heed(self, snapshot):
        decisions, data, read = snapshot
        if self.model.decisions != decisions:
            self.model, self.read = catalog.from_bytes(data, "a snapshot"), read.copy()


def _app(case, seed, half_life, snapshots):
    """Three workers that learn, correct and follow at random. The first publishes snapshots."""
    chance, journals, held = random.Random(seed), [[], [], []], [[], [], []]
    workers = [Worker(case.make(half_life=half_life), journals) for _ in journals]
    published = [(b"",)]

    def publish():
        first = workers[0]
        if snapshots and first.model.decisions != published[-1][0]:
            published.append((first.model.decisions, first.model.to_bytes(), first.read.copy()))
            for worker in workers[1:]:
                worker.heed(published[-1])

    for x in case.records:
        k, y = chance.randrange(3), chance.choice(case.labels)
        workers[k].follow(k)
        held[k].append(workers[k].model.lesson(x, y, chance.choice([1, 1, 0.3])))
        journals[k].append(("apply", held[k][-1]))
        if chance.random() < 0.2:
            wrong = held[k].pop(chance.randrange(len(held[k])))
            journals[k].append(("retract", wrong))
            if chance.random() < 0.7:
                held[k].append(workers[k].model.relabel(wrong, chance.choice(case.labels)))
                journals[k].append(("apply", held[k][-1]))
        workers[k].follow(k, *chance.sample(range(3), chance.random() < 0.3))
        if chance.random() < 0.3:
            publish()
    workers[0].follow(0, 1, 2)
    publish()
    for worker in workers:
        worker.follow(*chance.sample(range(3), 3))
    return workers


def _gap(case, one, other):
    ours, theirs = (worker.model.predict_learn_many(case.records) for worker in (one, other))
    return np.abs(ours - theirs).max()


@pytest.mark.parametrize("half_life", [None, 30])
@pytest.mark.parametrize("case", (ZOO | DECIDING).values(), ids=ZOO | DECIDING)
def test_workers_that_heed_snapshots_end_alike(case, half_life):
    for seed in SEEDS:
        first, *others = _app(case, seed, half_life, snapshots=True)
        for other in others:
            assert other.model.decisions == first.model.decisions, seed
            assert _gap(case, first, other) < 1e-6, seed


@deciding
def test_without_snapshots_workers_differ_and_their_decisions_show_it(case):
    pairs = [p for seed in SEEDS for p in itertools.combinations(_app(case, seed, None, False), 2)]
    unlike = [(one, other) for one, other in pairs if _gap(case, one, other) > 1e-6]
    assert unlike
    assert all(one.model.decisions != other.model.decisions for one, other in unlike)


@deciding
def test_decisions_are_saved_and_seldom_change(case):
    model, seen = case.make(), []
    assert model.decisions == b""
    for i, x in enumerate(case.records * 2):
        model.learn_one(x, case.labels[i % 3])
        seen.append(model.decisions)
        if i % 10 == 0:
            assert catalog.from_bytes(model.to_bytes(), "saved").decisions == seen[-1]
    assert 1 < len(set(seen)) < 40
    assert streamnb.MinRisk(model, {"wait": 1, "go": 2}).decisions == seen[-1]


@deciding
def test_decisions_ignore_the_order_of_a_records_fields(case):
    backwards = case._replace(records=[dict(reversed(x.items())) for x in case.records])
    assert backwards.trained(100).decisions == case.trained(100).decisions


def test_decisions_are_the_same_in_another_process(tmp_path):
    (model := DECIDING["kdb settling at 40"].trained(100)).save(path := tmp_path / "kdb.snb")
    code = f"import streamnb; print(streamnb.load({str(path)!r}).decisions.hex())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [
        model.decisions.hex()
    ]


@pytest.mark.parametrize(
    "make",
    [
        streamnb.MixedNB,
        partial(streamnb.MixedNB, bins=CUTS, settle_after=8),
        partial(streamnb.AODE, bins=None),
        partial(streamnb.KDB, bins=None, structure={"a": ["b"]}),
        ZOO["network"].make,
    ],
)
def test_a_model_that_is_given_everything_decides_nothing(make):
    assert Case(make, MIXED).trained().decisions == b""


def test_settling_is_a_decision_even_with_no_number_yet():
    model = streamnb.AODE(settle_after=8)
    model.learn_many([{"a": "x"}] * 7, ["y"] * 7)
    assert model.decisions == b""
    model.learn_one({"a": "x"}, "y")
    assert model.decisions != b""


def test_a_bin_goes_with_the_last_lesson_that_guessed_at_it():
    one, other = (streamnb.BayesNet([("n", "a")], bins={"n": 3}) for _ in range(2))
    for net in (one, other):
        net.learn_one({"n": 1, "a": "x"})
    one.apply(seen := one.lesson({"n": 2, "a": "x"}))
    one.apply(guess := one.lesson({"a": "x"}))
    one.retract(seen)
    one.retract(guess)
    assert one.decisions == other.decisions


def test_decisions_are_saved_for_a_node_that_was_added_later():
    net = streamnb.BayesNet([("a", "b")])
    net.add_node("n", "a", bins=3)
    net.learn_one({"a": "x", "n": 1})
    assert catalog.from_bytes(net.to_bytes(), "saved").decisions == net.decisions != b""
