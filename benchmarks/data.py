"""The public data sets, from the folder that `STREAMNB_DATA` names. See docs/figures.md."""

import gzip
import json
import os
from pathlib import Path

ROOT = Path(os.environ.get("STREAMNB_DATA") or Path(__file__).parents[2] / "shared" / "data")

MESSAGE_SETS = {
    "sms": "sms.tsv",
    "sms-zh": "sms-zh.tsv",
    "youtube": "youtube.jsonl.gz",
    "enron1": "enron1.jsonl.gz",
}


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
