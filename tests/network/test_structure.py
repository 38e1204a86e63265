import random

import pytest

from benchmarks import data
from benchmarks.networks import learned, shortfall, skeleton_f1
from streamnb import InputError, StructureLearner
from tests.network.test_inference import heart
from tests.support import require_data


@pytest.mark.parametrize(("gaps", "least"), [(0, 0.87), (0.1, 0.8)])
def test_alarm(gaps, least):
    require_data()
    true = data.network("alarm")
    net = learned(true, gaps, seed=0)
    assert skeleton_f1(net, true) >= least
    assert shortfall(net, true) <= 0.04


def trained(records, **settings):
    learner = StructureLearner(**settings)
    for record in records:
        learner.learn_one(record)
    return learner.net


@pytest.mark.parametrize("score", ["bdeu", "bic"])
def test_an_order_gives_the_true_graph(score):
    net = trained(heart().sample(5000, seed=0), order=heart().variables, score=score)
    assert set(net.edges) == set(heart().edges)


def test_required_and_forbidden_edges_hold_and_a_wrong_start_is_left():
    forbidden = [("disease", "pressure"), ("pressure", "disease")]
    edges = trained(
        heart().sample(3000, seed=0),
        edges=[("exercise", "heartburn")], required=[("exercise", "diet")], forbidden=forbidden,
    ).edges  # fmt: skip
    assert ("exercise", "diet") in edges
    assert not {*forbidden, ("exercise", "heartburn")} & set(edges)
    with pytest.raises(InputError, match="a → b is required, but"):
        StructureLearner(required=[("a", "b")], order=["b", "a"])


def test_a_short_window_keeps_the_counts_of_tables_that_stay():
    records = [{"a": i % 2, "b": i % 2, "c": i < 1000} for i in range(4000)]
    net = trained(records, window=200, order="abc", forbidden=[("a", "c"), ("b", "c")])
    assert (net.edges, net.n_lessons) == ([("a", "b")], 4000)
    assert net.cpt("c")[True] == pytest.approx(0.25, abs=0.001)


def test_numbers_ids_and_late_variables():
    rng = random.Random(0)
    xs = [rng.random() for _ in range(600)]
    records = [
        {"id": f"r{i}", "x": x} | ({"big": x > 0.5} if i > 50 else {}) for i, x in enumerate(xs)
    ]
    net = trained(records)
    assert list(map(set, net.edges)) == [{"x", "big"}]
    assert net.query("big", {"x": 0.95})[True] > 0.9


def test_a_category_of_many_values_is_no_id():
    net = trained({"city": f"c{i % 150}", "north": i % 150 < 75} for i in range(2048))
    assert net.query("north", {"city": "c3"})[True] > 0.9
