"""Test-then-train accuracy on public data, in percent. docs/figures.md has the current values."""

import numpy as np
import pandas as pd
import pytest

import streamnb
from benchmarks import data
from benchmarks.accuracy import accuracy
from tests.support import require_data


@pytest.mark.parametrize(
    ("model", "name", "least"),
    [
        (streamnb.TextClassifier(), "topics", 84),
        (streamnb.MixedNB(), "adult", 83),
        (streamnb.GaussianNB(half_life=10), "elec2", 88),
        (streamnb.AODE(), "mushroom", 99.7),
        (streamnb.AODE(), "nursery", 92),
        (streamnb.AODE(), "car", 86.5),
        (streamnb.AODE(), "letter", 85.3),
        (streamnb.AODE(), "adult", 83.5),
        (streamnb.KDB(), "mushroom", 99.75),
        (streamnb.KDB(), "nursery", 94),
        (streamnb.TAN(), "car", 89.5),
        (streamnb.TAN(), "adult", 84.5),
    ],
    ids=str,
)
def test_accuracy(model, name, least):
    require_data()
    assert accuracy(model, *(data.topics() if name == "topics" else data.table(name))) >= least


@pytest.mark.parametrize("make", [streamnb.GaussianNB, streamnb.MixedNB])
def test_one_hot_columns_do_as_well_as_categories(make):
    require_data()
    xs, ys = data.table("adult")
    model = make()
    rows = model.predict_learn_many(pd.get_dummies(pd.DataFrame(xs[:8000]), dtype=int), ys[:8000])
    assert (np.array(model.classes)[rows.argmax(axis=1)] == ys[:8000]).mean() > 0.82
