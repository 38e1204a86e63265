"""A worker's latency, restarts, idle cost, scaling and memory: `python -m benchmarks.service`."""

import json
import re
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np

from benchmarks.rounds import chosen
from benchmarks.traffic import Load, broker, cpu_seconds, seconds_each, stop, warm_up
from streamnb.kafka.app import CLIENTS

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


def delays(place, client, n=20_000):
    """In seconds, from a message's timestamp until a read_committed reader has its prediction."""
    load, seen = Load(*place), {}
    worker, reader = load.started(client), load.reader()
    load.send(1)
    assert reader.consume(1, 30)  # a new reader takes half a second to find its place
    threading.Thread(target=load.send, args=(n, 10, 2000)).start()
    while len(seen) < n:
        fetched, now = reader.consume(1, 1) + reader.consume(5000, 0), time.time() * 1000
        seen |= {json.loads(each.value())["source"]["offset"]: now for each in fetched}
    stop(worker)
    sent = load.reader("messages").consume(n + 1, 30)[1:]
    return [(seen[each.offset()] - each.timestamp()[1]) / 1000 for each in sent]


def latency(place):
    for client in CLIENTS:
        rounds = [delays(place, client) for _ in range(3)]
        for name, percent in (("Median", 50), ("99th percentile of", 99)):
            low, middle, high = sorted(1000 * np.percentile(rounds, percent, axis=1))
            figure = f"{middle:.1f} ms ({low:.1f} to {high:.1f})"
            print(f"{name} latency at 2,000 a second, {client}: {figure}", flush=True)


def restarts(place, n=1_000_000):
    load = Load(*place).send(n, labelled_every=1).run("confluent")
    for client in CLIENTS:
        command = [sys.executable, "-c", EXPORT, load.name, load.address, client]
        seconds = float(subprocess.check_output(command))
        print(f"Other workers' lessons, {client}: {1e6 * seconds:.1f} µs each", flush=True)
    for source in ("a checkpoint", "the journal alone"):
        begun = time.monotonic()
        worker = load.started("kafka-python")
        seconds = time.monotonic() - begun
        print(f"Restart with {n:,} lessons, from {source}: {seconds:.1f} s", flush=True)
        stop(worker)
        shutil.rmtree(load.state)


def idle(place, n=50_000, seconds=10):
    for client in CLIENTS:
        load = Load(*place, partitions=128).send(n)
        worker = load.started(client)
        load.times(n)
        time.sleep(5)  # until its fetches wait their longest
        before = cpu_seconds(worker)
        time.sleep(seconds)
        share = (cpu_seconds(worker) - before) / seconds
        print(f"Idle with 128 partitions, {client}: {share:.1%} of a core", flush=True)
        stop(worker)


def scaling(place, n=1_000_000):
    filled = Load(*place, partitions=2).send(n)
    for client in CLIENTS:
        rates = []
        for count in (1, 2):
            load = filled.again()
            workers = [load.serve(client) for _ in range(count)]
            rates.append(1 / seconds_each(load.times(n)))
            stop(*workers)
        print(f"Messages a second, {client}: one worker {rates[0]:,.0f}, two {rates[1]:,.0f}")


def memory(place, n=10_000_000):
    load = Load(*place)
    worker, reader = load.started("kafka-python"), load.reader()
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
        warm_up(place)
        for measure in chosen(wanted, latency, restarts, idle, scaling, memory):
            measure(place)


if __name__ == "__main__":
    main(sys.argv[1:])  # the measures that are named, or else all
