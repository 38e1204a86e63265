"""Textbook cases, learned one record at a time."""

import math

import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

import streamnb
from benchmarks import data
from streamnb import CategoricalNB, CosineClassifier, GaussianNB, MinRisk, MixedNB
from tests.support import require_data, trained

# Quinlan's weather: outlook, temperature, humidity, windy, and whether to play.
TENNIS = """sunny hot high no N; sunny hot high yes N; overcast hot high no P; rain mild high no P
    rain cool normal no P; rain cool normal yes N; overcast cool normal yes P; sunny mild high no N
    sunny cool normal no P; rain mild normal no P; sunny mild normal yes P; overcast mild high yes P
    overcast hot normal no P; rain mild high yes N"""

# Tan, Steinbach and Kumar's borrowers: a home, status, income, and whether they defaulted.
LOANS = """yes single 125 No; no married 100 No; no single 70 No; yes married 120 No
    no divorced 95 Yes; no married 60 No; yes divorced 220 No; no single 85 Yes; no married 75 No
    no single 90 Yes"""


def record(text):
    return {i: int(word) if word.isdigit() else word for i, word in enumerate(text.split())}


def joints(model, table, query):
    for row in table.replace("\n", ";").split(";"):
        model.learn_one(record(row.rsplit(" ", 1)[0]), row.split()[-1])
    return {y: math.exp(score) for y, score in model.joint_log_likelihood(query).items()}


@pytest.mark.parametrize(
    ("query", "smoothing", "play", "stay", "p"),
    [
        ("sunny cool high yes", 0, 0.0052910, 0.0205714, 0.2045827),
        ("overcast cool normal yes", 0, 0.0211640, 0, 1),
        ("overcast cool normal yes", 1, 0.0200872, 0.0019133, 0.9130354),
        ("rain hot normal no", 0, 0.0211640, 0.0045714, 0.8223684),
        ("rain hot normal no", 1, 0.0210916, 0.0064573, 0.7656067),
    ],
)
def test_tennis(query, smoothing, play, stay, p):
    model = CategoricalNB(alpha=smoothing, prior_alpha=smoothing)
    assert joints(model, TENNIS, record(query)) == pytest.approx({"P": play, "N": stay}, abs=1e-7)
    assert model.predict_proba_one(record(query))["P"] == pytest.approx(p, abs=1e-7)


@pytest.mark.parametrize(
    ("settings", "query", "repays", "defaults"),
    [
        ({"prior": "uniform"}, {2: 120}, 0.0071923 / 2, 1.2152e-9 / 2),
        ({"alpha": 0}, record("no married 120"), 0.00164395, 0),
        ({"m": 3}, record("no married 120"), 0.00138452, 4.5569e-11),
        ({"m": 3, "prior": {"No": 3, "Yes": 1}}, {1: "married"}, 0.75 * 5 / 10, 0.25 / 6),
        ({"m": 3, "p": {"No": 2 / 3, "Yes": 1 / 3}}, {1: "married"}, 0.7 * 6 / 10, 0.3 / 6),
        ({"m": 3, "p": 0.5}, {1: "married"}, 0.7 * 5.5 / 10, 0.3 * 1.5 / 6),
    ],
)
def test_loans(settings, query, repays, defaults):
    found = joints(MixedNB(ddof=1, **settings), LOANS, query)
    assert found == pytest.approx({"No": repays, "Yes": defaults}, rel=1e-4, abs=0)


@pytest.mark.parametrize(
    ("name", "share", "seed", "right"), [("Iris", 0.3, 33, 43), ("diabetes", 0.2, 0, 121)]
)
def test_iris_and_pima(name, share, seed, right):
    require_data()
    xs, ys = data.table(name)
    frame = pd.DataFrame(xs).astype(float)
    for column in frame.columns.intersection(
        ["Glucose", "BloodPressure", "SkinThickness", "BMI", "Insulin"]
    ):
        frame[column] = frame[column].replace(0, frame[column][frame[column] > 0].mean())
    train, test, train_ys, test_ys = train_test_split(frame, ys, test_size=share, random_state=seed)
    model = GaussianNB()
    for x, y in zip(train.to_dict("records"), train_ys, strict=True):
        model.learn_one(x, y)
    assert (model.predict_many(test) == test_ys).sum() == right


def test_tf_idf():
    model = CosineClassifier()
    for i in range(500):
        model.learn_one("common" + " half" * (i % 2) + " rare" * (i == 0), "any")
    text = " ".join(["rare"] * 2 + ["common"] * 35 + ["half"] * 5 + ["the", "new"] * 479)
    expected = {"rare": 0.0179316, "common": 0, "half": 0.005, "the": 0, "new": 0}
    assert model.weights(text) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    ("loss", "decisions"),
    [
        ({"pass": {"spam": 1}, "block": {"ham": 9}}, {89: "pass", 91: "block"}),
        (
            {"pass": {"spam": 1}, "block": {"ham": 10}, "review": 0.2},
            {19: "pass", 21: "review", 97: "review", 99: "block"},
        ),
    ],
)
def test_least_risk(loss, decisions):
    for percent, decision in decisions.items():
        model = MinRisk(CategoricalNB(), loss)
        assert model.predict_one({}) is None
        model.learn_one({}, "spam", percent)
        model.apply(model.lesson({}, "ham", 100 - percent))
        assert model.predict_one({}) == decision


def test_min_risk_is_saved_and_merged_with_its_model(tmp_path):
    model = MinRisk(trained(slice(50)), {"pass": {"spam": 1}, "block": {False: 9}})
    model.save(tmp_path / "model.snb")
    loaded = streamnb.load(tmp_path / "model.snb")
    assert loaded.risks("a free prize") == model.risks("a free prize")
    loaded.merge(model)
    assert loaded.n_lessons == 100
