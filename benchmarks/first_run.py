"""Each command's first run, which compiles, and its second: `python -m benchmarks.first_run`."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import data
from benchmarks.rounds import timed
from benchmarks.traffic import Load, broker
from streamnb.cli.run import SAMPLE

HEART = Path(__file__).parents[1] / "consumers" / "heart_disease"


def first_and_second(title, *arguments):
    with tempfile.TemporaryDirectory() as cache:
        command = [Path(sys.executable).with_name("streamnb"), *arguments]
        env = os.environ | {"NUMBA_CACHE_DIR": cache}
        run = partial(subprocess.run, command, env=env, check=True, capture_output=True)
        print(f"| {title} | {timed(run):.1f} s | {timed(run):.1f} s |", flush=True)


def main():
    table, net, records = data.ROOT / "tables" / "diabetes.csv", f"{HEART}.bif", f"{HEART}.jsonl"
    first_and_second("`demo`", "demo")
    first_and_second("`run` on messages", "run", SAMPLE)
    first_and_second("`run` on a table", "run", table)
    first_and_second("The same with `--reasons 3`", "run", table, "--reasons", "3")
    first_and_second("`run` with a network", "run", records, "--model", net, "--target", "disease")
    first_and_second("`query`", "query", net, "disease")
    first_and_second("`learn`", "learn", records)
    with broker() as place:
        for title, *more in ["`serve`"], ["The same with `--reasons 3`", "--reasons", "3"]:
            load = Load(*place)
            where = "--brokers", load.address, "--app", load.name, "--state-dir", load.state
            first_and_second(title, "serve", *where, "--exit-at-end", *more)


if __name__ == "__main__":
    main()
