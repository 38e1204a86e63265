"""Each model against a batch fit: scikit-learn's, or a slow one from the textbook."""

import itertools
import math
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from sklearn import naive_bayes

import streamnb
from benchmarks import data
from tests.models.zoo import WORDS, ZOO
from tests.support import require_data


@pytest.mark.parametrize(
    ("name", "ours", "theirs"),
    [
        ("GaussianNB", {}, {"var_smoothing": 0}),
        (
            "GaussianNB",
            {"prior": {0: 1, 1: 1, 2: 2}},
            {"var_smoothing": 0, "priors": [0.25, 0.25, 0.5]},
        ),
        ("CategoricalNB", {"alpha": 0.5}, {"alpha": 0.5}),
        ("MultinomialNB", {"prior": "uniform"}, {"fit_prior": False}),
        ("BernoulliNB", {"alpha": 2, "true_threshold": 1}, {"alpha": 2, "binarize": 1}),
        ("ComplementNB", {}, {}),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_scikit_learn_agrees(name, ours, theirs, weighted):
    random = np.random.default_rng(0)
    ys = random.integers(3, size=300)
    xs, weights = (
        random.binomial(3, 0.2 + 0.15 * ys[:, None], (300, 8)),
        1 + weighted * random.random(300),
    )
    records, model = [dict(enumerate(row)) for row in xs], getattr(streamnb, name)(**ours)
    for record in zip(records, ys, weights, strict=True):
        model.learn_one(*record)
    expected = getattr(naive_bayes, name)(**theirs).fit(xs, ys, weights).predict_proba(xs)
    np.testing.assert_allclose(model.predict_learn_many(records), expected, rtol=0, atol=1e-9)


def test_cosines_equal_those_of_centroids_made_afresh():
    texts = [" ".join(filter(str.isalpha, t.lower().split())) for t in WORDS if t.isascii()]
    model, labels = streamnb.CosineClassifier(stop_words=None), [i % 3 for i in range(len(texts))]
    model.predict_learn_many(texts, labels)
    bags = [Counter([*text.split(), *itertools.pairwise(text.split())]) for text in texts]
    tf = np.array([[bag[term] for term in sum(bags, Counter())] for bag in bags], float)
    tf /= np.linalg.norm(tf, axis=1, keepdims=True).clip(min=1)
    vectors = tf * np.log(len(texts) / (tf > 0).sum(axis=0))
    centroids = np.array([vectors[c::3].sum(axis=0) for c in range(3)])
    expected = (
        centroids @ vectors[0] / np.linalg.norm(centroids, axis=1) / np.linalg.norm(vectors[0])
    )
    np.testing.assert_allclose(list(model.cosines(texts[0]).values()), expected)


class Textbook:
    """Every count is a pass over the data."""

    def __init__(self, xs, ys):
        self.rows = [x | {"y": y} for x, y in zip(xs, ys, strict=True)]
        self.names, self.classes = sorted({name for x in xs for name in x}), sorted(set(ys))

    def p(self, name, parents, x):
        """P(name | class, parents), shrunk by 3 records towards one parent fewer."""
        parents = list(itertools.takewhile(x.__contains__, parents))
        rows = [
            r for r in self.rows if name in r and all(r.get(p) == x[p] for p in ["y", *parents])
        ]
        n = sum(row[name] == x[name] for row in rows)
        if parents:
            return (n + 3 * self.p(name, parents[:-1], x)) / (len(rows) + 3)
        return (n + 1) / (len(rows) + len({row[name] for row in self.rows if name in row}))

    def proba(self, structures, x):
        def joint(structure, y):
            terms = (self.p(name, structure.get(name, []), x | {"y": y}) for name in x)
            return sum(row["y"] == y for row in self.rows) * math.prod(terms)

        joints = np.array([sum(joint(each, y) for each in structures) for y in self.classes])
        return joints / joints.sum()

    def information(self, a, b, *given):
        rows = [row for row in self.rows if a in row and b in row]

        def entropy(*names):
            counts = Counter(tuple(row[name] for name in (*names, *given)) for row in rows)
            return -sum(n * math.log(n) for n in counts.values())

        return round((entropy(a) + entropy(b) - entropy(a, b) - entropy()) / len(self.rows), 9)

    def star(self, parent):
        return {name: [parent] for name in self.names if name != parent}


@pytest.fixture(params=["watermelon3", "car", "vote", "gaps"])
def table(request):
    if request.param == "gaps":
        return ZOO["categorical"].records[:32], ["a", "b", "b", "c"] * 8
    require_data()
    xs, ys = data.table(request.param)
    n = 16 if len(xs) < 64 else 64
    return [{k: v for k, v in list(x.items())[:6] if isinstance(v, str)} for x in xs[:n]], ys[:n]


def check(model, table, structures):
    model.predict_learn_many(*table)
    book = Textbook(*table)
    for x in table[0][:8]:
        expected = book.proba(structures(book, x), x)
        np.testing.assert_allclose(list(model.predict_proba_one(x).values()), expected, atol=1e-12)
    return book


@pytest.mark.parametrize("support", [1, 8, 1000])
def test_aode(table, support):
    def structures(book, x):
        common = [n for n in x if sum(row.get(n) == x[n] for row in book.rows) >= support]
        return [book.star(name) for name in common] or [{}]

    check(streamnb.AODE(min_support=support, bins=None), table, structures)


def test_spode_takes_the_parent_with_the_least_loss_so_far(table):
    model = streamnb.SPODE(bins=None)
    book = check(model, table, lambda book, x: [book.star(model.super_parent)])

    def loss(parent):
        given = streamnb.SPODE(parent, bins=None)
        rows = given.predict_learn_many(*table)
        truths = [row[given.classes.index(y)] for row, y in zip(rows, table[1], strict=True)]
        return -sum(math.log(p) for p in truths if p)

    assert loss(model.super_parent) == pytest.approx(min(map(loss, book.names)))


def test_tan_has_a_maximum_spanning_tree(table):
    model = streamnb.TAN(bins=None)
    book = check(model, table, lambda book, x: [model.parents])
    graph = nx.Graph()
    for a, b in itertools.combinations(book.names, 2):
        graph.add_edge(a, b, weight=book.information(a, b, "y"))
    tree = graph.edge_subgraph(
        (p, name) for name, parents in model.parents.items() for p in parents
    )
    assert nx.is_tree(tree)
    assert tree.size("weight") == pytest.approx(nx.maximum_spanning_tree(graph).size("weight"))


@pytest.mark.parametrize("k", [0, 1, 2, 3])
def test_kdb(table, k):
    def structures(book, x):
        ranked = sorted(book.names, key=lambda name: -book.information(name, "y"))
        by_name = enumerate(ranked)
        return [
            {
                a: sorted(ranked[:i], key=lambda b: -book.information(a, b, "y"))[:k]
                for i, a in by_name
            }
        ]

    check(streamnb.KDB(k, bins=None), table, structures)


@pytest.mark.parametrize("make", [streamnb.TAN, streamnb.KDB])
def test_the_network_that_is_handed_out_gives_the_same_answers(make):
    model = make()
    records = ZOO["tan"].records
    model.predict_learn_many(records, ["a", "b", "b", "c"] * 10)
    whole = [x for x in records if len(x) == 6]
    assert whole
    for x in whole:
        assert model.net.query("class", x) == pytest.approx(model.predict_proba_one(x))


def test_a_table_too_wide_is_refused_with_its_size():
    model = streamnb.AODE()
    with pytest.raises(streamnb.InputError, match=r"too wide.*need 3,200 MB"):
        model.learn_one(dict.fromkeys(range(10_000), "x"), "a")
    assert model.to_bytes() == streamnb.AODE().to_bytes()
