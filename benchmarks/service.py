"""A worker's latency, scaling, memory and restarts: `python -m benchmarks.service`."""

import json
import re
import shutil
import sys
import threading
import time
from pathlib import Path

import numpy as np

import streamnb
from benchmarks.rounds import timed
from benchmarks.traffic import Load, broker
from streamnb.kafka.app import CLIENTS


def started(load, client, *flags):
    """A worker, once it serves."""
    worker = load.serve(client, *flags)
    assert any("serving" in line for line in worker.stderr)
    return worker


def stop(*workers):
    for worker in workers:
        worker.terminate()
        worker.communicate()


def latency(place, client, n=30_000):
    """From a message's timestamp until a read_committed reader has its prediction."""
    load, seen = Load(*place), {}
    worker, reader = started(load, client), load.reader()
    threading.Thread(target=load.send, args=(n, 10, 2000)).start()
    while len(seen) < n:
        fetched, now = reader.consume(5000, 0.005), time.time() * 1000
        seen |= {json.loads(each.value())["source"]["offset"]: now for each in fetched}
    stop(worker)
    sent = load.reader("messages").consume(n, 30)
    delays = [seen[each.offset()] - each.timestamp()[1] for each in sent]
    median, tail = np.percentile(delays, [50, 99])
    print(f"Latency at 2,000/s, {client}: median {median:.0f} ms, 99th percentile {tail:.0f} ms")


def scaling(place, client, n=400_000):
    rates = []
    for count in (1, 2):
        load = Load(*place, partitions=2).send(n)
        workers = [load.serve(client) for _ in range(count)]
        rates.append(1 / load.seconds_each(n))
        stop(*workers)
    print(f"Messages a second, {client}: one worker {rates[0]:,.0f}, two {rates[1]:,.0f}")


def restarts(place, n=1_000_000):
    load = Load(*place).send(n, labelled_every=1)
    load.serve("confluent", "--exit-at-end").communicate()
    for client in CLIENTS:
        seconds = timed(streamnb.export, streamnb.App(load.name, load.address, client=client))
        print(f"Peers' lessons applied a second, {client}: {n / seconds:,.0f}")
    for source in ("a checkpoint", "the journal alone"):
        begun = time.monotonic()
        worker = started(load, "kafka-python")
        print(f"Restart with {n:,} lessons, from {source}: {time.monotonic() - begun:.1f} s")
        stop(worker)
        shutil.rmtree(load.state)


def memory(place, n=10_000_000):
    load = Load(*place)
    worker, reader = started(load, "confluent"), load.reader()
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


def main(wanted):
    """The measures that are named, or else all."""
    measures = [(measure, client) for measure in (latency, scaling) for client in CLIENTS]
    with broker() as place:
        Load(*place).send(200_000).serve("confluent", "--exit-at-end").communicate()  # a warm-up
        for measure, *arguments in [*measures, (restarts,), (memory,)]:
            if measure.__name__ in wanted or not wanted:
                measure(place, *arguments)


if __name__ == "__main__":
    main(sys.argv[1:])
