"""`--out`, in each of its formats."""

import bz2
import gzip
import lzma

import pandas as pd
import pytest
import zstandard
from lz4 import frame as lz4

from tests.io.test_readers import table
from tests.support import SAMPLE, cli, predictions_of

READERS = {
    "out.parquet": pd.read_parquet,
    "OUT.CSV": lambda path: pd.read_csv(path, engine="pyarrow", dtype={"id": str}),
    "out.tsv.gz": lambda path: pd.read_csv(path, sep="\t", engine="pyarrow", dtype={"id": str}),
}
LATE_CLASS = table([[i % 4, "ab"[i % 2] if i < 15 else "c"] for i in range(20)], ["n", "label"])


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("costs", [[], ["--cost", "go:a=3", "--cost", "stop=1"]], ids=["", "costs"])
def test_a_table_holds_what_json_lines_do(tmp_path, name, costs):
    flags = "-", "--model", "nb", *costs
    cli("run", *flags, "--out", tmp_path / name, input=LATE_CLASS)
    found = READERS[name](tmp_path / name).fillna("").to_dict("records")
    assert found == [
        {"id": each["id"], "prediction": each["prediction"] or "", "lessons": each["lessons"]}
        | ({"decision": each.get("decision", "")} if costs else {})
        | {f"proba.{y}": each["proba"].get(y, 0) for y in "abc"}
        | {"file": "stdin", "line": each["source"]["offset"]}
        for each in predictions_of(*flags, input=LATE_CLASS)
    ]


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.parquet"])
def test_any_format_can_be_compressed(tmp_path, name):
    flags = "run", "-", "--model", "nb", "--out"
    cli(*flags, tmp_path / name, input=LATE_CLASS)
    for suffix, codec in {"gz": gzip, "bz2": bz2, "xz": lzma, "zst": zstandard, "lz4": lz4}.items():
        cli(*flags, path := tmp_path / f"{name}.{suffix}", input=LATE_CLASS)
        with codec.open(path, "rb") as file:
            assert file.read() == (tmp_path / name).read_bytes()


def test_a_spreadsheet_runs_no_cell_of_a_csv(tmp_path):
    ids = ["=1+1", "@SUM(A1)", "+cmd", "-2+3", "-7", "a=b"]
    content = table([[id_, "some words", "=A1"] for id_ in ids], ["id", "text", "label"])
    for name in ("OUT.CSV", "out.parquet"):
        cli("run", "-", "--model", "text", "--out", tmp_path / name, input=content)
    found = READERS["OUT.CSV"](tmp_path / "OUT.CSV")
    assert found["id"].tolist() == ["'=1+1", "'@SUM(A1)", "'+cmd", "'-2+3", "-7", "a=b"]
    assert found["prediction"].tolist()[-1] == "'=A1"
    assert pd.read_parquet(tmp_path / "out.parquet")["id"].tolist() == ids


def test_a_name_that_promises_another_format_is_refused(tmp_path):
    assert "use .jsonl" in cli("run", SAMPLE, "--out", tmp_path / "a.xlsx", ok=False).stderr
    assert not list(tmp_path.iterdir())
