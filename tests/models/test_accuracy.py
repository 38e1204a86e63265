"""Test-then-train accuracy on public data, in percent. docs/figures.md has the current values."""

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
