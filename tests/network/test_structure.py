import itertools
import json
import math
import random
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest

from benchmarks import data
from benchmarks.networks import learned, shortfall, skeleton_f1
from streamnb import BayesNet, InputError, StructureLearner, TooLargeError
from streamnb.network import graph, scores, search
from streamnb.network.structure import MAX_VARIABLES
from tests.network.test_inference import heart
from tests.support import REPO, cli, require_data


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
        revise=True,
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


def test_an_experts_edges_stay_unless_they_are_forbidden():
    expert = [("exercise", "heartburn"), ("pressure", "disease"), ("diet", "exercise")]
    edges = trained(heart().sample(3000, seed=0), edges=expert, forbidden=expert[2:]).edges
    assert set(expert) & set(edges) == set(expert[:2])
    assert len(edges) > 4


def slow_score(codes, widths, family, ess):
    size, k = math.prod(widths[family]), widths[family[-1]]
    cells = Counter(map(tuple, codes[family].T.tolist()))
    rows = Counter(cell[:-1] for cell in cells.elements())
    if not ess:
        fit = sum(n * math.log(n / rows[cell[:-1]]) for cell, n in cells.items())
        return fit - math.log(codes.shape[1]) / 2 * size / k * (k - 1)
    return sum(
        sign * (math.lgamma(a + n) - math.lgamma(a))
        for sign, a, counts in [(1, ess / size, cells), (-1, ess * k / size, rows)]
        for n in counts.values()
    )


def random_codes(widths, n, seed):
    """Each variable is often a function of two earlier ones."""
    rng, codes = np.random.default_rng(seed), np.zeros((len(widths), n), np.int16)
    for i, width in enumerate(widths):
        copied = codes[rng.integers(max(i, 1), size=2)].max(axis=0) % width
        codes[i] = np.where(rng.random(n) < 0.7 * bool(i), copied, rng.integers(width, size=n))
    return codes


@pytest.mark.parametrize("ess", [0, 2.5])
@pytest.mark.parametrize("n", [1, 7, 300])
def test_scores_are_the_textbooks(ess, n):
    widths = np.array([2, 3, 1, 5, 2])
    codes, found = random_codes(widths, n, seed=n), np.zeros(len(widths))
    sample = scores.sample(codes, widths, ess)
    for size in 1, 2, 3:
        for *parents, child in itertools.permutations(range(len(widths)), size):
            scores.toggled(sample, np.array([*parents, child]), True, found)
            families = [[*({*parents} ^ {other}) - {child}, child] for other in range(len(widths))]
            assert found == pytest.approx([slow_score(codes, widths, f, ess) for f in families])


def test_a_wide_graph_is_acyclic_and_keeps_the_rules():
    n, rng = 70, np.random.default_rng(0)  # more than one word of ancestors
    widths, required = np.full(n, 3), np.zeros((n, n), bool)
    allowed, required[0, -1] = (rng.random((n, n)) < 0.8) & ~np.eye(n, dtype=bool), True
    sample = scores.sample(random_codes(widths, 500, seed=0), widths, 1)
    found = search.best(sample, search.Rules(allowed, required, 2), required, n, rng)
    assert len(graph.parents_first(dict(enumerate(map(np.flatnonzero, found))))) == n
    assert found[0, -1]
    assert found.sum() > n
    assert found.sum(axis=1).max() == 2
    assert not (found & ~allowed & ~required).any()


@pytest.mark.parametrize("frame", [list, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("window", [1500, 5000])
def test_a_frame_is_learned_at_once(frame, window):
    records = heart().sample(4000, seed=0)
    records[5]["diet"] = None
    learner = StructureLearner(order=heart().variables, window=window)
    learner.learn_many(frame(records[:3990]))
    learner.learn_many(frame(records[3990:]))
    assert (set(learner.net.edges), learner.net.n_lessons) == (set(heart().edges), 4000)
    share = sum(x["exercise"] == "yes" for x in records) / 4000
    assert learner.net.cpt("exercise")["yes"] == pytest.approx(share, abs=2e-4)


def test_a_bad_record_leaves_its_whole_batch_unlearned():
    learner = StructureLearner()
    learner.learn_many([{"x": i / 7} for i in range(50)])
    with pytest.raises(InputError, match="'x' must be a number"):
        learner.learn_many([{"x": 1, "new": 1}] * 100 + [{"x": "high"}])
    assert (learner.net.variables, learner.net.n_lessons) == (["x"], 50)


def test_a_batch_that_makes_a_required_table_too_large_is_not_kept():
    learner = StructureLearner(required=[(parent, "d") for parent in "abc"])
    with pytest.raises(TooLargeError):
        learner.learn_many([dict.fromkeys("abcd", f"v{i % 70}") for i in range(700)])
    learner.learn_many([dict.fromkeys("abcd", f"v{i % 2}") for i in range(40)])
    assert learner.net.n_lessons == 40


def test_gaps_that_depend_on_what_is_seen_bias_no_table_and_bring_no_edge():
    true = BayesNet.read(REPO / "consumers" / "heart_disease.bif")
    frame = true.sample(20_000, seed=0, frame="pandas")
    frame.loc[(frame["pressure"] != "high") & (frame.index % 4 > 0), "disease"] = None
    learner = StructureLearner(true.edges)
    learner.learn_many(frame)
    assert set(learner.net.edges) == set(true.edges)
    assert learner.net.query("disease") == pytest.approx(true.query("disease"), abs=0.03)


def test_a_network_can_be_edited_right_after_its_search():
    learner = StructureLearner(heart().edges)
    learner.learn_many(heart().sample(200, seed=0))
    learner.net.remove_edge("diet", "disease")
    assert ("diet", "disease") not in learner.net.edges


def test_the_command_rejects_a_bad_row_and_learns_the_others():
    rows = [{"a": i % 2, "b": i % 2} for i in range(40)]
    rows[20] = {f"c{i}": "x" for i in range(MAX_VARIABLES)}
    result = cli("learn", "-", "--set", "window=16", input="\n".join(map(json.dumps, rows)))
    assert "2 variables and 1 edge from 39 records" in result.stdout
    assert f"at most {MAX_VARIABLES} variables" in result.stderr
