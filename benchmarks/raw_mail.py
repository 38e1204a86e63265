"""Raw mail against bogofilter, as whole processes: `python -m benchmarks.raw_mail`.

bogofilter runs in its bulk modes, as one process for all the mail, with its tersest output.
"""

import re
import shutil
import tempfile
from functools import partial
from itertools import count
from pathlib import Path

from benchmarks import data
from benchmarks.processes import STREAMNB, cost
from benchmarks.rounds import compare

COPIES = 4
POSTMARK = b"From MAILER-DAEMON Mon Jan  1 00:00:00 2024\n"


def in_mbox(raw):
    raw = re.sub(rb"\AFrom .*\n", b"", raw)
    return POSTMARK + re.sub(rb"(?m)^(>*From )", rb">\1", raw).rstrip() + b"\n\n"


def write(folder):
    """The corpus as ham and spam, and its copies as a folder and an mbox. Gives its size."""
    raws, labels = data.mail()
    for name, label in (("ham", False), ("spam", True)):
        mails = (raw for raw, spam in zip(raws, labels, strict=True) if spam == label)
        (folder / f"{name}.mbox").write_bytes(b"".join(map(in_mbox, mails)))
    (folder / "all.mbox").write_bytes(b"".join(map(in_mbox, raws)) * COPIES)
    (folder / "all").mkdir()
    for i, raw in enumerate(raws * COPIES):
        (folder / "all" / f"{i:05}.eml").write_bytes(raw)
    return len(raws)


def learning(folder, n):
    """Each leaves its model in the folder."""
    rounds = count()

    def peer():
        bogofilter = ["bogofilter", "-C", "-d", f"words-{next(rounds)}", "-M"]
        sources = (["-n", "-I", "ham.mbox"], ["-s", "-I", "spam.mbox"])
        return sum(cost([*bogofilter, *source], n, cwd=folder) for source in sources)

    own = [*STREAMNB, "run", "--ham", "ham.mbox", "--spam", "spam.mbox", "--save", "model.snb"]
    compare(f"Learning {n:,} raw mails (bogofilter)", peer, partial(cost, own, n, cwd=folder), 3)


def scoring(folder, n):
    for what, path, mode in (("a folder", "all", ["-B"]), ("an mbox", "all.mbox", ["-M", "-I"])):
        peer = ["bogofilter", "-C", "-d", "words-0", "-TT", *mode, path]
        own = [*STREAMNB, "run", path, "--load", "model.snb", "--out", "out"]
        costs = partial(cost, peer, n, (0, 1, 2), cwd=folder), partial(cost, own, n, cwd=folder)
        compare(f"Scoring {n:,} raw mails in {what} (bogofilter)", *costs, rounds=3)


def main():
    if not shutil.which("bogofilter"):
        print("| Raw mail | skipped: bogofilter is not installed | | |")
        return
    with tempfile.TemporaryDirectory() as name:
        cost([*STREAMNB, "demo"])  # which compiles
        n = write(folder := Path(name))
        learning(folder, n)
        scoring(folder, n * COPIES)


if __name__ == "__main__":
    main()
