"""`streamnb run` and its kin, beside the library: `python -m benchmarks.sweep.files [WORD...]`.

Commands run in this process, so that start-up does not count. A cost is the processor time of all
threads, and no mail goes to other processes.
"""

import contextlib
import csv
import io
import tempfile
import time
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.sweep import file_inputs as inputs
from benchmarks.sweep.file_inputs import changed, mails, messages, table
from benchmarks.sweep.table import Way, run, sweep
from streamnb import catalog, parse_mail
from streamnb.cli import main as command_line
from streamnb.cli.run import SAMPLE

DELAYED, REPORTED = "a.csv --label-delay 100", "a.csv --report r.html"

FIRST_ROWS = "The first rows are read beforehand, cell by cell, to tell the columns: a fixed cost."
FRESH_MEMORY = "The system must first hand over the larger model's memory; our own time is level."
GROWN = "The model's counts grow with the stream, and a larger table is slower to look into."
INTERLEAVED = "The messages are put in order in a database that spills to disk."
JOINED = "It runs a worker's own join, which stores each message and journals each label."
NAMED = "Three reasons are found in the text, named and written for each message."
OBJECTS = "Each row is parsed as a Python object, since Arrow reads only flat JSON Lines."
READ_AGAIN = "The file is learned again to explain the worst mistakes, and 500 rows are explained."
SHEET = "Each cell is zipped XML, which the library gives as a Python object."
SILENT = "Unreported messages are learned too, and the stream is cut every 512 rows for them."
UNPACKED = "This codec is slow, and the file is unpacked once more for the digest in its rows' ids."
WRITTEN = "A hundred probabilities are written for each message."


def seconds(work, *arguments):
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def command(*words):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        command_line(list(map(str, words)), standalone_mode=False)


def library(frame, model="spam", read=None, reason="", **settings):
    """The records are in memory, and nothing is judged or written."""

    def learn(xs, ys):
        catalog.create(model, settings).predict_learn_many(list(map(read, xs)) if read else xs, ys)

    def cost(scale):
        xs, ys = frame(scale).drop(columns="label"), frame(scale).label.tolist()
        return seconds(learn, xs.text.tolist() if list(xs) == ["text"] else xs, ys) / len(ys)

    return Way("`predict_learn_many`", cost, reason, GROWN)


def saved(frame, file, **settings):
    path, [kind, *_] = Path(tempfile.mkdtemp(dir="."), file), file.removeprefix("a.").split(".")
    inputs.WRITERS[kind](frame, path, **settings)
    return path


def running(frame, line="a.csv", note="", reason="", **settings):
    """`streamnb run`, where the line's first word names a file that is written with `settings`."""
    file, *flags = line.split()
    path = cache(lambda scale: saved(frame(scale), file, **settings))

    def cost(scale):
        return seconds(command, "run", path(scale), *flags) / len(frame(scale))

    return Way(f"`run {line.strip()}` {note}".strip(), cost, reason)


def by_class(frame, file, reason=""):
    """`streamnb run`, with each class in a source of its own."""

    @cache
    def flags(scale):
        return [f"--{y}={saved(rows, file)}" for y, rows in frame(scale).groupby("label")]

    def cost(scale):
        return seconds(command, "run", *flags(scale)) / len(frame(scale))

    return Way(f"`run --ham {file} --spam {file}`", cost, reason)


def messages_in_files():
    usual, fewer = messages(30_000), messages(10_000)
    nested = changed(usual, about=lambda frame: [{"seen": i} for i in frame.index])
    flat = partial(running, reason=FIRST_ROWS)
    sweep(
        "Messages by format",
        library(usual),
        *(flat(usual, f"a.{kind}") for kind in ["csv", "tsv", "jsonl", "parquet", "feather"]),
        flat(usual, "a.ft", "(fastText)"),
        flat(usual, "a.csv", "all quoted", quoting=csv.QUOTE_ALL),
        flat(changed(usual, text=lambda frame: frame.text + "\nbye"), note="of two lines"),
        running(nested, "a.jsonl", "nested", OBJECTS),
        running(usual, "a.json", reason=OBJECTS),
        by_class(fewer, "a.txt", INTERLEAVED),
        by_class(messages(2000), "txt-files", "Each message is a file, which is opened twice."),
    )
    sweep(
        "Messages by container",
        running(fewer),
        *(running(fewer, f"a.csv.{kind}") for kind in ["gz", "zst", "zip", "tar.gz"]),
        running(fewer, "a.csv.xz", reason=UNPACKED, compression={"method": "xz", "preset": 1}),
        running(fewer, "a.csv.bz2", reason=UNPACKED),
    )


def messages_of_other_kinds():
    usual, chinese = messages(30_000), messages(10_000, letters=inputs.CHINESE, space="")
    french = messages(20_000, letters=inputs.LATIN + "éèà")
    for work, frame, encodings in [
        ("Messages of 1,000 words", messages(500, 1000), ["utf-8"]),
        ("Messages in Cyrillic", messages(10_000, letters=inputs.CYRILLIC), ["utf-8", "utf-16"]),
        ("Messages in Chinese", chinese, ["utf-8", "gb18030"]),
        ("Messages with accents", french, ["utf-8", "windows-1252"]),
    ]:
        ways = (
            running(frame, note=f"in {each}", reason=FIRST_ROWS, encoding=each)
            for each in encodings
        )
        sweep(work, library(frame), *ways)
    few = changed(usual, label=lambda frame: frame.label[::50])
    sweep(
        "Messages with few labels", library(few), running(few), running(few, DELAYED, reason=JOINED)
    )
    reported = changed(usual, label=lambda frame: frame.label[::10].replace("ham", None))
    sweep(
        "Messages where only spam is labelled",
        running(reported, "a.csv --no-silence"),
        running(reported, reason=SILENT),
    )
    shared = messages(10_000, tenants=1000)
    sweep(
        "Messages of 1,000 tenants",
        library(shared, tenant="tenant"),
        running(shared, "a.csv --tenant-field tenant"),
    )
    topics = messages(5000, classes=[f"k{i}" for i in range(100)])
    outputs = ["", "--out o.jsonl", "--out o.csv", "--out o.parquet"]
    ways = (
        running(topics, f"a.csv --model text {each}", reason=WRITTEN * bool(each))
        for each in outputs
    )
    sweep("Messages of 100 classes", library(topics, "text"), *ways)


def tables():
    usual = table(20_000)
    gaps = changed(usual, x0=lambda frame: frame.x0[::2], c0=lambda frame: frame.c0[::3])
    money = changed(usual, x0=lambda frame: (frame.x0 * 1e5 + frame.index).map("${:,.2f}".format))
    sweep(
        "A table by format",
        library(usual, "adaptive"),
        *(running(usual, f"a.{kind}") for kind in ["csv", "jsonl", "parquet", "arff"]),
        running(usual, note="with decimal commas", sep=";", decimal=","),
        running(gaps, note="with gaps"),
        running(money, note="with sums of money", reason="Each distinct sum is tidied in Python."),
        running(usual, "a.json", reason=OBJECTS),
        running(table(1000), "a.xlsx", reason=SHEET),
    )
    for work, frame in [
        ("A table of 500 columns", table(1000, 250, 250)),
        ("A table of 50 classes", table(10_000, classes=50)),
        ("A table of 5,000 values a column", table(10_000, values=5000)),
    ]:
        ways = (
            running(frame, f"a.{kind} --model nb", reason=FIRST_ROWS) for kind in ["csv", "parquet"]
        )
        sweep(work, library(frame, "nb"), *ways)


def options():
    usual, rows = messages(20_000), table(10_000)
    lines = [
        *("", "--out o.jsonl", "--out o.csv", "--out o.parquet", "--out o.jsonl.gz"),
        *("--out o.csv.zst", "--save m.snb", "--cost block:ham=9 --cost pass:spam=1"),
    ]
    sweep(
        "Options on messages",
        *(running(usual, f"a.csv {line}") for line in lines),
        *(
            running(usual, f"a.csv --reasons 3 --out o.{to}", reason=NAMED)
            for to in ["jsonl", "csv"]
        ),
        running(usual, REPORTED, reason=READ_AGAIN),
        running(usual, DELAYED, reason=JOINED),
    )
    sweep(
        "Options on a table",
        *(running(rows, f"a.csv {line}") for line in ["", "--out o.csv", "--save m.snb"]),
        running(rows, "a.csv --reasons 3 --out o.jsonl"),
        running(rows, REPORTED, reason=READ_AGAIN),
        running(rows, DELAYED, reason=JOINED),
    )


def mail():
    usual = mails(200)
    boxes = ["a.mbox", "Maildir", "eml-files", "emlx-files", "a.zip", "a.tgz"]
    with patch("streamnb.utils.processes.spare_cores", lambda: 0):
        sweep(
            "Mail",
            library(usual, read=lambda text: parse_mail(text.encode("latin-1"))),
            *(by_class(usual, box) for box in boxes),
            running(usual, "a.mbox"),
            running(usual, "a.jsonl"),
        )


def saved_models():
    """An item is one of the model's lessons. Each brings new words, so the model grows."""
    frame = changed(messages(20_000), text=lambda f: f.text + f.index.map(" a{0} b{0}".format))

    @cache
    def model(scale):
        command("run", saved(frame(scale), "a.csv"), "--save", path := f"{scale}.snb")
        return path

    def way(name, work):
        return Way(
            name, lambda scale: seconds(work, model(scale)) / len(frame(scale)), FRESH_MEMORY
        )

    sweep(
        "Opening a saved model",
        way("`load`", catalog.load),
        way("`explain`", lambda path: command("explain", path, "Claim your prize")),
        way("`inspect`", lambda path: command("inspect", path)),
        way("`run --load`", lambda path: command("run", SAMPLE, "--load", path)),
    )
    sweep(
        "Merging two saved models",
        way("`merge` in Python", merged),
        way("`merge`", lambda path: command("merge", path, path, "--out", "m.snb")),
    )
    sweep(
        "The sample",
        Way("`run`", lambda _: seconds(command, "run", SAMPLE)),
        Way("`demo`", lambda _: seconds(command, "demo")),
    )


def merged(path):
    model = catalog.load(path)
    model.merge(catalog.load(path))
    model.save("m.snb")


def main():
    for part in messages_in_files, messages_of_other_kinds, tables, options, mail, saved_models:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            part()


if __name__ == "__main__":
    run(main)
