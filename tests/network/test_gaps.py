"""Learning from records with gaps: no bias, and the laws of lessons once fits have begun."""

import copy
import itertools
import pickle
import random

import msgspec
import numpy as np
import pytest

from benchmarks.networks import log_likelihood, with_telling_gaps
from streamnb import BayesNet, BayesNetClassifier, ModelFileError, catalog
from streamnb.network import gaps
from streamnb.persistence import modelfile
from tests.models.test_lesson_laws import applied
from tests.network.test_inference import heart


def inspections(n, seed=0):
    """A fault, which has a chance of 0.2, is mostly looked for only after a failed check."""
    rng = random.Random(seed)
    for _ in range(n):
        fault = int(rng.random() < 0.2)
        check, noise = int(rng.random() < (0.05, 0.8)[fault]), rng.gauss(3 * fault, 1)
        is_seen = rng.random() < (0.05, 0.95)[check]
        yield {"check": check, "noise": noise} | ({"fault": fault} if is_seen else {})


def workshop(numbers=False, **settings):
    edges = [("fault", "check")] + [("fault", "noise")] * numbers
    return BayesNet(edges, {"fault": 2, "check": 2}, gaussian=["noise"] * numbers, **settings)


def taught(net, records):
    lessons = []
    for record in records:
        net.apply(lesson := net.lesson(record))
        lessons.append(lesson)
    return lessons


def assert_alike(one, other, tolerance=1e-9):
    assert one.n_lessons == other.n_lessons
    for name, node in one.counts.nodes.items():
        read = "normals" if node.gaussian else "probabilities"
        ours, theirs = (
            getattr(n.counts.tables, read)(name, n.counts.clock.fade) for n in (one, other)
        )
        np.testing.assert_allclose(ours, theirs, atol=tolerance)


def textbook_em(true, records):
    """Plain EM over the whole joint, from uniform tables with an `ess` of 1."""
    names, states = true.variables, true.states
    worlds = np.array([*itertools.product(*(range(len(states[name])) for name in names))])
    codes = [[states[n].index(x[n]) if n in x else -1 for n in names] for x in records]
    distinct, weights = np.unique(codes, axis=0, return_counts=True)
    fits = ((distinct[:, None] == worlds) | (distinct[:, None] < 0)).all(axis=2)
    mass = np.zeros(len(worlds))
    for _ in range(1000):
        joint = np.ones(len(worlds))
        for name in names:
            family = [*true.parents[name], name]
            at = tuple(worlds[:, names.index(each)] for each in family)
            table = np.full([len(states[each]) for each in family], 1 / len(states[name]))
            np.add.at(table, at, mass)
            joint *= (table / table.sum(axis=-1, keepdims=True))[at]
        mass = joint * ((weights / (fits @ joint)) @ fits)
    return {
        tuple(states[n][i] for n, i in zip(names, w, strict=True)): p
        for w, p in zip(worlds, joint, strict=True)
    }


@pytest.mark.parametrize("share", [0.3, 0.8])
def test_it_is_as_good_as_batch_em(share):
    true = heart()
    records, held_out = with_telling_gaps(true, 2000, share), true.sample(5000, seed=1)
    joint, net = textbook_em(true, records), BayesNet(true.edges, true.states)
    net.learn_many(records)
    best = np.mean([np.log(joint[tuple(x[name] for name in true.variables)]) for x in held_out])
    assert log_likelihood(net, held_out) > best - 0.01
    net.refit()
    assert log_likelihood(net, held_out) == pytest.approx(best, abs=0.005)


@pytest.mark.parametrize("half_life", [None, 3000])
def test_gaps_that_depend_on_what_is_seen_bring_no_bias(half_life):
    net = workshop(half_life=half_life)
    net.learn_many(list(inspections(4000)))
    assert net.query("fault")[1] == pytest.approx(0.2, abs=0.025)


def test_past_the_cap_it_keeps_no_more_and_has_no_bias(monkeypatch):
    monkeypatch.setattr(gaps, "MAX_KEPT", 100)
    net, other, records = workshop(True), workshop(True), list(inspections(6000))
    net.learn_many(records[:5000])
    other.learn_many(records[5000:])
    for _ in range(2):
        assert len(net.counts.gaps.dump().records) == 100
        assert net.query("fault")[1] == pytest.approx(0.2, abs=0.02)
        assert net.counts.tables.of("fault").sum() == pytest.approx(net.n_lessons)
        net.merge(other)


@pytest.mark.parametrize("seed", range(6))
def test_latent_classes_are_all_found(seed):
    rng, leaves = np.random.default_rng(seed), list("stuvwxyz")
    kinds = ["11110000", "00001111", "11001100", "10101010", "00110011"]
    rows = [[[0.9, 0.1] if kind[i] == "0" else [0.1, 0.9] for kind in kinds] for i in range(8)]
    edges, states = [("h", leaf) for leaf in leaves], {"h": 5} | dict.fromkeys(leaves, 2)
    cpts = dict(zip(leaves, rows, strict=True)) | {"h": rng.permutation([0.4, 0.3, 0.1, 0.1, 0.1])}
    true, net = BayesNet(edges, states, cpts), BayesNet(edges, states, seed=seed)
    records = [x | {"h": None} for x in true.sample(6000, seed)]
    net.learn_many(records[:2000])
    held_out = list(map(net.counts.read, records[2000:]))
    assert log_likelihood(net, held_out) > log_likelihood(true, held_out) - 0.025


@pytest.mark.parametrize("half_life", [None, 100])
def test_between_fits_lessons_commute_and_retract_exactly_whenever_they_were_made(half_life):
    net, records = workshop(True, half_life=half_life), list(inspections(320))
    records[:60] = [{"check": 1, "noise": 2.5}, {"check": 0, "noise": 1.0}] * 30
    old = taught(net, records[:290])
    start, decisions = copy.deepcopy(net), net.decisions
    new = taught(net, records[290:305]) + old[:10]
    applied(net, old[:10])
    assert_alike(net, applied(copy.deepcopy(start), new[::-1]))
    for lesson in new + old[50:70]:
        net.retract(lesson)
    applied(net, old[50:70])
    assert net.decisions == decisions != b""
    if not half_life:  # the clock is never rewound
        assert_alike(net, start)


def test_a_lesson_that_was_guessed_again_leaves_nothing_behind():
    net, records = workshop(True), list(inspections(300))
    stray = taught(net, [{"check": 1, "noise": 9.0}] * 3)
    lessons = taught(net, records)
    for lesson in stray:
        net.retract(lesson)
    net.refit()
    clean = applied(workshop(True), lessons)
    clean.refit()
    assert_alike(net, clean, 1e-3)
    for lesson in lessons:
        net.retract(lesson)
    assert net.to_bytes() == workshop(True).to_bytes()


def test_workers_agree_after_a_snapshot_and_fits_become_rare():
    one, other, records = workshop(), workshop(), list(inspections(606))
    ours, theirs = taught(one, records[:300]), taught(other, records[300:600])
    applied(one, theirs), applied(other, ours)
    assert one.decisions != other.decisions
    late = taught(other, records[600:603])
    other, later = catalog.from_bytes(one.to_bytes(), "snapshot"), taught(one, records[603:])
    applied(one, late), applied(other, late + later)
    assert one.decisions == other.decisions
    assert_alike(one, other)
    whole, eras = [{"check": 0, "fault": 0}] * 100_000, []
    for _ in range(4):
        one.learn_many(whole)
        eras.append(one.counts.gaps.era)
    assert eras[-1] - eras[0] == 2


@pytest.mark.parametrize("shared", [0, 200])
def test_a_merge_comes_to_what_one_network_would(shared):
    base, whole, records = workshop(True), workshop(True), list(inspections(800))
    base.learn_many(records[:shared])
    one, other = copy.deepcopy(base), copy.deepcopy(base)
    one.learn_many(records[shared:500]), other.learn_many(records[500:]), whole.learn_many(records)
    untouched = other.to_bytes()
    one.merge(other, base if shared else None)
    assert_alike(one, whole, 0.02)
    one.refit(), whole.refit()
    assert_alike(one, whole, 1e-3)
    assert other.to_bytes() == untouched


@pytest.mark.parametrize("settings", [{}, {"half_life": 100}, {"bins": {"noise": 3}}], ids=str)
def test_batches_and_saved_copies_equal_one_record_at_a_time(settings):
    edges = [("fault", "check"), ("fault", "noise"), ("shift", "check"), ("fault", "y")]
    gaussian = [] if "bins" in settings else ["noise"]
    net = BayesNet(edges, {"shift": 2}, gaussian=gaussian, **settings)
    xs = [{"fault": 0, "check": 0}, *inspections(300)]
    xs += [x | {"shift": 1, "fault": 0} for x in inspections(900, 1)]
    ys = [x["check"] for x in xs]
    single, batch = (BayesNetClassifier(net, "y") for _ in range(2))
    for x, y in zip(xs, ys, strict=True):
        single.learn_one(x, y)
    for part in (slice(150), slice(150, None)):
        batch.predict_learn_many(xs[part], ys[part])
        if batch.counts.first.kept is None:  # a file sorts those, which moves the last bits
            batch = catalog.from_bytes(batch.to_bytes(), "saved")
    net.learn_many([x | {"y": y} for x, y in zip(xs, ys, strict=True)])
    assert batch.to_bytes() == single.to_bytes()
    assert net.to_bytes() == single.net.to_bytes()
    before = pickle.dumps(single)
    single.predict_proba_one({"check": 1}), single.lesson({"check": 1}, 0)
    assert pickle.dumps(single) == before


def test_a_node_is_added_between_fits():
    net, records = workshop(), list(inspections(400))
    lessons = taught(net, records[:200])
    net.add_node("noise", ["fault"], gaussian=True)
    net = catalog.from_bytes(net.to_bytes(), "saved")
    net.learn_many(records[200:])
    for lesson in lessons:
        net.retract(lesson)
    fresh = workshop(True)
    fresh.learn_many(records[200:])
    net.refit(), fresh.refit()
    assert_alike(net, fresh, 1e-3)


@pytest.mark.parametrize(
    "damage",
    [
        {"records": [[msgspec.msgpack.encode([None, 7]), [1, 1.0, 1]]]},
        {"records": [[b"\xc1", [1, 1.0, 1]]]},
        {"records": [[msgspec.msgpack.encode([None, 1]), [1, -1.0, 1]]]},
        {"share": np.full(6, -1.0).tobytes()},
        {"fit": {"states": {}, "counts": bytes(8), "fade": 1.0}},
    ],
)
def test_impossible_kept_records_are_refused(damage):
    (net := workshop()).learn_many(list(inspections(70)))
    contents = modelfile.unpack(net.to_bytes())
    counts = msgspec.msgpack.decode(contents.counts)
    counts["kept"] |= damage
    damaged = msgspec.structs.replace(contents, counts=msgspec.msgpack.encode(counts))
    with pytest.raises(ModelFileError):
        catalog.from_bytes(modelfile.pack(damaged, 3), "saved")
