"""The public data sets, from the folder that `STREAMNB_DATA` names. See docs/figures.md."""

import gzip
import json
import os
from pathlib import Path

import pandas as pd

import streamnb
from streamnb.mail.parser import mail_text

ROOT = Path(os.environ.get("STREAMNB_DATA") or Path(__file__).parents[2] / "shared" / "data")

MESSAGE_SETS = {
    "sms": "sms.tsv",
    "sms-zh": "sms-zh.tsv",
    "youtube": "youtube.jsonl.gz",
    "enron1": "enron1.jsonl.gz",
}
CORPORA = [*MESSAGE_SETS, "spamassassin"]


def path_of(name):
    return ROOT / "messages" / MESSAGE_SETS[name]


def messages(name):
    """A set's texts, and whether each is spam. This shares no code with streamnb's readers."""
    path = path_of(name)
    if path.suffix == ".tsv":
        rows = [line.split("\t", 1) for line in path.read_bytes().decode().split("\n") if line]
    else:
        objects = map(json.loads, gzip.decompress(path.read_bytes()).splitlines())
        rows = [(each["label"], each["text"]) for each in objects]
    return [text for _, text in rows], [label == "spam" for label, _ in rows]


def topics():
    path = ROOT / "messages" / "thucnews-titles.jsonl.gz"
    rows = list(map(json.loads, gzip.decompress(path.read_bytes()).splitlines()))
    return [row["text"] for row in rows], [row["label"] for row in rows]


def table(name):
    """A table's records, and their classes. `?` is missing, and a column of numbers is numeric."""
    [path] = (ROOT / "tables").glob(f"{name}.csv*")
    frame = pd.read_csv(path, na_values="?", keep_default_na=False)
    labels = frame.pop(frame.columns[-1]).astype(str).tolist()
    rows = frame.drop(columns=["Id", "编号"], errors="ignore").to_dict("records")
    return [{name: value for name, value in row.items() if value == value} for row in rows], labels


def mail():
    """The SpamAssassin corpus as raw bytes, and whether each mail is spam."""
    path = ROOT / "messages" / "spamassassin.jsonl.gz"
    rows = list(map(json.loads, gzip.decompress(path.read_bytes()).splitlines()))
    return [row["raw"].encode("latin-1") for row in rows], [row["label"] == "spam" for row in rows]


def parsed_mail():
    raws, labels = mail()
    return list(map(streamnb.parse_mail, raws)), labels


def corpus(name):
    """Any of `CORPORA`, as texts."""
    if name in MESSAGE_SETS:
        return messages(name)
    raws, labels = mail()
    return list(map(mail_text, raws)), labels


def network(name, **settings):
    return streamnb.BayesNet.read(ROOT / "networks" / f"{name}.bif", **settings)
