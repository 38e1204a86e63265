"""A worker's latency, restarts, idle cost, scaling and memory: `python -m benchmarks.service`.

The first three have no peer, so they are measured against the git revision in `STREAMNB_BASE`. By
default that is the last one that handled a stream record by record.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np

from benchmarks.rounds import report
from benchmarks.traffic import Load, broker, seconds_each
from streamnb.kafka.app import CLIENTS

REPO = Path(__file__).parents[1]
BASE = os.environ.get("STREAMNB_BASE", "998166f")

EXPORT = """
import sys, time, streamnb
from streamnb import export
app = streamnb.App(*sys.argv[1:3], client=sys.argv[3])
model = streamnb.SpamFilter()
model.warm_up()
begun = time.perf_counter()
lessons = export(app).n_lessons
print((time.perf_counter() - begun) / lessons)
"""


def revisions(place):
    """The base's code and ours, each with its kernels compiled."""
    (base := place[1] / "base").mkdir()
    archive = subprocess.check_output(["git", "archive", BASE, "streamnb"], cwd=REPO)
    subprocess.run(["tar", "-x"], input=archive, cwd=base, check=True)
    for code in (base, REPO):
        load = Load(*place).send(100_000, late=True)
        load.serve("kafka-python", "--exit-at-end", code=code).communicate()
    return base, REPO


def started(load, client, *flags, code=None):
    """A worker, once it serves."""
    worker = load.serve(client, *flags, code=code)
    assert any("serving" in line for line in worker.stderr)
    return worker


def stop(*workers):
    for worker in workers:
        worker.terminate()
        worker.communicate()


def delays(place, client, code, n=20_000):
    """In seconds, from a message's timestamp until a read_committed reader has its prediction."""
    load, seen = Load(*place), {}
    worker, reader = started(load, client, code=code), load.reader()
    load.send(1)
    assert reader.consume(1, 30)  # a new reader takes half a second to find its place
    threading.Thread(target=load.send, args=(n, 10, 2000)).start()
    while len(seen) < n:
        fetched, now = reader.consume(1, 1) + reader.consume(5000, 0), time.time() * 1000
        seen |= {json.loads(each.value())["source"]["offset"]: now for each in fetched}
    stop(worker)
    sent = load.reader("messages").consume(n + 1, 30)[1:]
    return [(seen[each.offset()] - each.timestamp()[1]) / 1000 for each in sent]


def latency(place, codes):
    for client in CLIENTS:
        rounds = [[delays(place, client, code) for code in codes] for _ in range(3)]
        for name, percent in (("Median", 50), ("99th percentile of", 99)):
            costs = np.percentile(rounds, percent, axis=2).tolist()
            report(f"{name} latency at 2,000 a second, {client} ({BASE})", costs, "ms", 1000)


def restarts(place, codes, n=1_000_000):
    found = {}
    for code in codes:
        load = Load(*place).send(n, labelled_every=1)
        load.serve("confluent", "--exit-at-end", code=code).communicate()
        for client in CLIENTS:
            command = [sys.executable, "-c", EXPORT, load.name, load.address, client]
            seconds = float(subprocess.check_output(command, cwd=code))
            found.setdefault((f"Other workers' lessons, {client}", "µs", 1e6), []).append(seconds)
        for source in ("a checkpoint", "the journal alone"):
            begun = time.monotonic()
            worker = started(load, "kafka-python", code=code)
            row = f"Restart with a million lessons, from {source}", "s", 1
            found.setdefault(row, []).append(time.monotonic() - begun)
            stop(worker)
            shutil.rmtree(load.state)
    for (title, *unit), costs in found.items():
        report(f"{title} ({BASE})", [costs], *unit)


def cpu_seconds(process):
    user, system = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def idle(place, codes, seconds=15):
    for client in CLIENTS:
        shares = []
        for code in codes:
            load = Load(*place, partitions=128).send(50_000)
            worker = started(load, client, code=code)
            time.sleep(seconds)  # for the backlog, and until it has settled
            before = cpu_seconds(worker)
            time.sleep(seconds)
            shares.append((cpu_seconds(worker) - before) / seconds)
            stop(worker)
        report(f"Idle with 128 partitions, {client} ({BASE})", [shares], "% of a core", 100)


def scaling(place, _, n=1_000_000):
    for client in CLIENTS:
        rates = []
        for count in (1, 2):
            load = Load(*place, partitions=2).send(n)
            workers = [load.serve(client) for _ in range(count)]
            rates.append(1 / seconds_each(load.times(n)))
            stop(*workers)
        print(f"Messages a second, {client}: one worker {rates[0]:,.0f}, two {rates[1]:,.0f}")


def memory(place, _, n=10_000_000):
    load = Load(*place)
    worker, reader = started(load, "kafka-python"), load.reader()
    for tenth in range(1, 11):
        begun = time.monotonic()
        load.send(left := n // 10)
        while left:
            left -= len(reader.consume(min(left, 20_000), 1))
        status = Path(f"/proc/{worker.pid}/status").read_text()
        peak, now = (int(kb) * 1024 / 1e6 for kb in re.findall(r"Vm(?:HWM|RSS):\s*(\d+)", status))
        disk = sum(path.stat().st_size for path in load.state.rglob("*")) / 1e6
        print(
            f"After {tenth * n // 10:,} messages: memory {now:.0f} MB (peak {peak:.0f}), "
            f"disk {disk:,.0f} MB, {n / 10 / (time.monotonic() - begun):,.0f} a second",
            flush=True,
        )
    stop(worker)


def main(wanted=("latency", "restarts", "idle")):
    with broker() as place:
        codes = revisions(place)
        for measure in (latency, restarts, idle, scaling, memory):
            if measure.__name__ in wanted or not wanted:
                measure(place, codes)


if __name__ == "__main__":
    main(sys.argv[1:])  # the measures that are named, or else all
