import json
import os
import random
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from benchmarks import data
from streamnb import SpamFilter
from streamnb.cli import main
from streamnb.cli.run import SAMPLE

REPO = Path(__file__).parent.parent
STREAMNB = [sys.executable, "-m", "streamnb"]

ROWS = [json.loads(line) for line in SAMPLE.read_text("utf-8").splitlines()]
TEXTS = [row["text"] for row in ROWS]
IS_SPAM = [row["label"] == "spam" for row in ROWS]
# Spaced letters are joined by the counts of the moment, and every other text has fixed tokens.
UNSPACED = [i for i, text in enumerate(TEXTS) if "c a s h" not in text]


def require(present, what):
    """Skip a test whose tools or data are missing. In CI, fail it."""
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")


def require_data():
    require(data.ROOT.is_dir(), "the public data sets: set STREAMNB_DATA (see docs/figures.md)")


def trained(rows=slice(None), **settings):
    model = SpamFilter(**settings)
    model.predict_learn_many(TEXTS[rows], IS_SPAM[rows])
    return model


def changing_table(n, change_at):
    """Rows whose label follows their size, and from `change_at` on does the opposite."""
    rng = random.Random(0)
    for i in range(n):
        size, colour = rng.randrange(100), rng.choice(["red", "green", "blue"])
        yield {"size": size, "colour": colour, "label": "ab"[(size < 50) == (i < change_at)]}


def json_lines(rows):
    return "\n".join(map(json.dumps, rows))


def scores(model, texts=TEXTS):
    return model.predict_learn_many(texts)[:, 1]


def cli(*arguments, input=None, ok=True):
    result = CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)
    assert (result.exit_code == 0) == ok, result.output
    return result


def predictions_of(*arguments, input=None):
    out = cli("run", *arguments, "--out", "-", input=input).stdout_bytes
    return [json.loads(line) for line in out.splitlines()]
