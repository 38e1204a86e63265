"""Whole processes, start-up included: `python -m benchmarks.processes`."""

import csv
import itertools
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks import data
from benchmarks.rounds import compare, peer_python, timed
from benchmarks.traffic import messages
from streamnb import MixedNB

STREAMNB = [sys.executable, "-m", "streamnb"]
N = 1_000_000
FORMATS = {"TSV": "tsv", "quoted CSV": "csv", "JSON Lines": "jsonl", "Parquet": "parquet"}


def cost(command, n=1, ok=(0,), **settings):
    def run():
        done = subprocess.run(list(map(str, command)), capture_output=True, **settings)
        assert done.returncode in ok, done.stderr

    return timed(run) / n


def short_messages(folder):
    """Vowpal Wabbit gets its own format, already in lower case."""
    rows = [("spam" if spam else "ham", text) for text, spam in itertools.islice(messages(), N)]
    with (folder / "sms.vw").open("w") as theirs:
        for label, text in rows:
            words = text.lower().replace(":", " ").replace("|", " ")
            print(1 if label == "spam" else -1, "|", words, file=theirs)
    frame = pd.DataFrame(rows, columns=["label", "text"])
    (folder / "sms.tsv").write_text("".join(f"{label}\t{text}\n" for label, text in rows))
    frame.to_csv(folder / "sms.csv", index=False, quoting=csv.QUOTE_ALL)
    frame.to_json(folder / "sms.jsonl", orient="records", lines=True)
    frame.to_parquet(folder / "sms.parquet")
    peer = [peer_python(), "-m", "vowpalwabbit", "-d", folder / "sms.vw", "-p", folder / "out"]
    peer += ["--ngram", 2, "--loss_function", "logistic", "--link", "logistic", "-b", 22, "--quiet"]
    for name, suffix in FORMATS.items():
        own = [*STREAMNB, "run", folder / f"sms.{suffix}", "--out", folder / "out"]
        costs = (partial(_afresh, folder / "out", command) for command in (peer, own))
        compare(f"A million messages, from {name} to a file (Vowpal Wabbit)", *costs, rounds=3)


def _afresh(out, command):
    """Neither pays for deleting the other's output."""
    out.unlink(missing_ok=True)
    return cost(command, N)


def table_rows(folder):
    """The call alone, on a frame that is in memory, against the whole process on its CSV file."""
    for name in ("adult", "elec2"):
        xs, ys = data.table(name)
        frame = pd.DataFrame(xs).assign(label=ys).sample(N, replace=True, random_state=0)
        frame.to_csv(path := folder / f"{name}.csv", index=False)
        labels, own = frame.pop("label"), [*STREAMNB, "run", path, "--model", "nb"]
        MixedNB().predict_learn_many(frame[:5000], labels[:5000])
        title = f"A million rows of {name} through `run --model nb` (`predict_learn_many`)"
        compare(title, partial(_in_memory, frame, labels), partial(cost, own, N), rounds=3)


def _in_memory(frame, labels):
    return timed(MixedNB().predict_learn_many, frame, labels) / N


def main():
    with tempfile.TemporaryDirectory() as folder:
        cost([*STREAMNB, "demo"])
        for measure in (short_messages, table_rows):
            measure(Path(folder))


if __name__ == "__main__":
    main()
