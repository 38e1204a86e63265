"""Raw mail against bogofilter, as whole processes: `python -m benchmarks.raw_mail`."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import data
from benchmarks.processes import STREAMNB, cost
from benchmarks.rounds import compare


def raw_mail(folder):
    """Both learn the corpus first, and then only scoring it is timed."""
    if not shutil.which("bogofilter"):
        print("| Scoring raw mail | skipped: bogofilter is not installed | | |")
        return
    raws, labels = data.mail()
    for i, (raw, spam) in enumerate(zip(raws, labels, strict=True)):
        (box := folder / "mail" / ("spam" if spam else "ham")).mkdir(parents=True, exist_ok=True)
        (box / f"{i}.eml").write_bytes(raw)
    ham, spam, model = folder / "mail" / "ham", folder / "mail" / "spam", folder / "model.snb"
    bogofilter = ["bogofilter", "-d", folder]
    for flag, box in (("-n", ham), ("-s", spam)):
        cost([*bogofilter, flag, "-B", *box.iterdir()])
    cost([*STREAMNB, "run", "--ham", ham, "--spam", spam, "--save", model])
    peer = [*bogofilter, "-T", "-B", *ham.iterdir(), *spam.iterdir()]
    own = [*STREAMNB, "run", folder / "mail", "--load", model, "--out", folder / "out"]
    costs = partial(cost, peer, len(raws), ok=(0, 1, 2)), partial(cost, own, len(raws))
    compare("Scoring raw mail in bulk (bogofilter)", *costs, rounds=3)


def main():
    with tempfile.TemporaryDirectory() as folder:
        raw_mail(Path(folder))


if __name__ == "__main__":
    main()
