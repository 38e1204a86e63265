"""What a release stored opens in every later one. Never rewrite a folder here: add the next."""

import json
from datetime import timedelta
from functools import reduce
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest

import streamnb
from streamnb import catalog
from streamnb.engine.entries import follow
from streamnb.engine.records import Record
from streamnb.service import journal, snapshots
from streamnb.service.config import Config
from streamnb.service.worker import state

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


@pytest.mark.parametrize("path", sorted(STORED.glob("*/snapshots.jsonl")))
def test_snapshots_topics(path):
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    changes, [head], chunks = (
        [Record("s", p, 0, 0, None, bytes.fromhex(value)) for p, _, value in rows if p == partition]
        for partition in (snapshots.CHANGES, snapshots.HEADS, snapshots.CHUNKS)
    )
    config = reduce(Config.then, (snapshots.decoded(each, Config) for each in changes))
    head, data = snapshots.decoded(head, snapshots.Snapshot), b"".join(r.value for r in chunks)
    assert (head.fingerprint, head.sha256) == (config.header.fingerprint, sha256(data).digest())
    check(model := config.fitted(catalog.from_bytes(data, "")), expected_beside(path))
    layout, hour = streamnb.Layout(text_fields=("body",)), timedelta(hours=1)
    wanted = streamnb.Settings(layout, hour, keep_journal=True)
    assert (config.settings_on(streamnb.Settings()), model.max_tokens) == (wanted, 5000)
    assert config.app_on(streamnb.App("spam")).topic("labels") == "reports"
    assert config.costs_for(model).decide({False: 0.2, True: 0.8}) == "pass"
