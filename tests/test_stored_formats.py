"""What a release stored opens in every later one. Never rewrite a folder here: add the next."""

import json
from pathlib import Path

import numpy as np
import pytest

import streamnb
from streamnb import catalog
from streamnb.engine.entries import follow
from streamnb.engine.records import Record
from streamnb.service import journal, state

STORED = Path(__file__).parent / "stored"


def check(model, expected):
    assert model.n_lessons == expected["lessons"]
    if "contents" in expected:
        assert model.contents() == expected["contents"]
    np.testing.assert_allclose(
        model.predict_learn_many(expected["records"]), expected["proba"], atol=1e-9
    )


def expected_beside(path):
    return json.loads((path.parent / "expected.json").read_text("utf-8"))[path.stem]


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.snb")), ids=lambda path: path.stem)
def test_model_files(path):
    check(model := streamnb.load(path), expected_beside(path))
    assert model.to_bytes() == path.read_bytes()  # a journal names its `--load` file by a digest


@pytest.mark.parametrize("path", sorted(STORED.glob("*/journal.hex")))
def test_journals(path):
    pages = [Record("j", 0, 0, 0, None, bytes.fromhex(line)) for line in path.read_text().split()]
    header = journal.header_in(pages[0])
    model = catalog.from_recipe(header.recipe)
    assert journal.Header.of(model) == header
    for page in pages:
        follow(model, journal.entries_in(page, header.fingerprint))
    check(model, expected_beside(path))


@pytest.mark.parametrize("path", sorted(STORED.glob("*/model.checkpoint")))
def test_checkpoints(path):
    checkpoint, model = state.read_checkpoint(path.parent)
    assert checkpoint.offsets == {0: 7}
    check(model, expected_beside(path))
