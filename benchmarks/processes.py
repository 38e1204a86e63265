"""Whole processes, start-up included: `python -m benchmarks.processes`."""

import itertools
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.rounds import compare, peer_python, timed
from benchmarks.traffic import messages

STREAMNB = [sys.executable, "-m", "streamnb"]
N = 1_000_000


def cost(command, n=1, ok=(0,), **settings):
    def run():
        done = subprocess.run(list(map(str, command)), capture_output=True, **settings)
        assert done.returncode in ok, done.stderr

    return timed(run) / n


def short_messages(folder):
    """Vowpal Wabbit gets its own format, already in lower case."""
    with (folder / "sms.tsv").open("w") as ours, (folder / "sms.vw").open("w") as theirs:
        for text, spam in itertools.islice(messages(), N):
            print("spam" if spam else "ham", text, sep="\t", file=ours)
            print(2 * spam - 1, "|", text.lower().replace(":", " ").replace("|", " "), file=theirs)
    peer = [peer_python(), "-m", "vowpalwabbit", "-d", folder / "sms.vw", "-p", folder / "out"]
    peer += ["--ngram", 2, "--loss_function", "logistic", "--link", "logistic", "-b", 22, "--quiet"]
    own = [*STREAMNB, "run", folder / "sms.tsv", "--out", folder / "out"]
    title = "A million messages, file to file (Vowpal Wabbit)"
    compare(title, partial(cost, peer, N), partial(cost, own, N), rounds=3)


def start_up(folder):
    cold = os.environ | {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    print(f"The first demo, which compiles: {cost([*STREAMNB, 'demo'], env=cold):.1f} s")
    for command in ("demo", "--help"):
        seconds = median(cost([*STREAMNB, command], env=cold) for _ in range(5))
        print(f"streamnb {command}: {seconds:.2f} s")


def main():
    with tempfile.TemporaryDirectory() as folder:
        cost([*STREAMNB, "demo"])
        for measure in (short_messages, start_up):
            measure(Path(folder))


if __name__ == "__main__":
    main()
