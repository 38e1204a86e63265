"""An app over a long life: `python -m benchmarks.lifetime [soak] [handover] [wide] [orphans]`."""

import json
import re
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import confluent_kafka as rd
import numpy as np

from benchmarks.rounds import chosen
from benchmarks.traffic import Load, broker, cpu_seconds, stop, warm_up
from streamnb.kafka.app import CLIENTS


def memory_of(worker):
    """In MB, as the sizes are."""
    status = Path(f"/proc/{worker.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) * 1024 / 1e6


def size_of(paths):
    sizes = []
    for path in paths:
        with suppress(FileNotFoundError):
            sizes.append(path.stat().st_size)
    return sum(sizes) / 1e6


def journal_size(load):
    """Of the pages that can still be read."""
    reader, size = load.reader("journal"), 0
    places = [rd.TopicPartition(each.topic, each.partition) for each in reader.assignment()]
    ends = {each.partition: reader.get_watermark_offsets(each)[1] for each in places}
    fetched = reader.consume(1, 5)  # the first fetch is slow to come
    while pages := [p for p in fetched if (p.offset() or 0) < ends[p.partition()]]:
        size, fetched = size + sum(map(len, pages)), reader.consume(500, 0.3)
    reader.close()
    return size / 1e6


def soak(place, n=20_400_000, windows=12, rate=40_000):
    """One worker at a steady rate, so that each window holds as much. Labels come late.

    After the third window and the last, a second worker starts with no state directory.
    """
    seconds, load, rows = n / windows / rate, Load(*place, partitions=2), []
    flags = "--label-window", f"{seconds:.0f}s", "--set", "max_tokens=500000"
    worker = load.started("kafka-python", *flags)
    for window in range(1, windows + 1):
        sender = threading.Thread(target=load.send, args=(n // windows, 10, rate, True))
        samples, cpu = [], cpu_seconds(worker)
        sender.start()
        while sender.is_alive():
            samples.append([memory_of(worker), size_of(load.state.rglob("*")), journal_size(load)])
            sender.join(2.7)
        rows.append([*np.mean(samples, axis=0), n / windows / (cpu_seconds(worker) - cpu)])
        print(
            "Window {}: memory {:.0f} MB, disk {:.0f} MB, journal {:.1f} MB, {:,.0f} messages a "
            "second of processor time".format(window, *rows[-1]),
            flush=True,
        )
        if window in (3, windows):
            begun, fresh = time.monotonic(), place[1] / f"fresh-{window}"
            other = load.started("kafka-python", "--state-dir", fresh)
            rows[-1].append(time.monotonic() - begun)
            print(f"A new worker served after {rows[-1][-1]:.1f} s", flush=True)
            stop(other)
    stop(worker)
    print("The last window over the third:", np.divide(rows[-1], rows[2]).round(2))


def answers(load, seconds):
    """For each partition, when a read_committed reader got predictions, from now on."""
    reader, seen = load.reader(start=rd.OFFSET_END), defaultdict(list)

    def read():
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            for partition in {each.partition() for each in reader.consume(5000, 0.02)}:
                seen[partition].append(time.monotonic())

    (thread := threading.Thread(target=read)).start()
    return lambda: thread.join() or seen


def handover(place, cached=1_000_000):
    """The longest gap in each partition's answers, as a worker with no state joins and leaves."""
    for client in CLIENTS:
        load = Load(*place, partitions=4).send(cached).run(client)
        first = load.started(client)
        (sender := threading.Thread(target=load.send, args=(50_000, 10, 1000))).start()
        seen = answers(load, 20)
        second = load.started(client, "--state-dir", place[1] / f"joiner-{client}")
        gaps = {"joins": seen()}
        seen = answers(load, 20)
        time.sleep(1)
        stop(first)  # so the other must rebuild what it inherits
        gaps["leaves"] = seen()
        sender.join()
        stop(second)
        for change, times in gaps.items():
            longest = sorted(max(b - a for a, b in pairwise(each)) for each in times.values())
            print(f"A worker {change}, {client}: pauses of", *np.round(longest, 2), "s")


def wide(place):
    for partitions in (1, 128):
        load, begun = Load(*place, partitions=partitions).send(2000), time.monotonic()
        worker = load.started("kafka-python")
        start, reader, delays = time.monotonic() - begun, load.reader(), []
        reader.consume(2000, 30)
        time.sleep(5)
        cpu = cpu_seconds(worker)
        time.sleep(10)
        idle = (cpu_seconds(worker) - cpu) / 10
        for _ in range(20):
            begun = time.monotonic()
            load.send(1)
            assert reader.consume(1, 30)
            delays.append(time.monotonic() - begun)
            time.sleep(0.3)
        stop(worker)
        print(
            f"{partitions} partitions: {start:.1f} s to start, {idle:.1%} of a core when idle, "
            f"{1000 * np.median(delays):.0f} ms to answer"
        )


def orphans(place, n=500_000):
    """Labels with no message, as fast as a producer sends them, among 100 messages a second."""
    load = Load(*place)
    worker = load.started("kafka-python", "--cache-size", "20MB")
    begun = time.monotonic()
    (sender := threading.Thread(target=load.send, args=(2300, 10, 100))).start()
    time.sleep(1)
    flood = rd.Producer({"bootstrap.servers": load.address, "queue.buffering.max.messages": 0})
    for i in range(n):
        flood.produce(f"{load.name}.labels", json.dumps({"id": i, "label": "spam"}), str(i))
    flood.flush()
    sent = time.monotonic() - begun - 1
    sender.join()
    sent_at = {
        each.offset(): each.timestamp()[1] for each in load.reader("messages").consume(2300, 30)
    }
    delay = max(at - sent_at[i] for i, at in enumerate(load.times(2300))) / 1000
    stop(worker)
    print(
        f"{n:,} labels with no message, sent in {sent:.1f} s: a message waited {delay:.1f} s at "
        f"most, and the state directory has {size_of(load.state.rglob('*')):.0f} MB"
    )


def main(wanted=()):
    with broker() as place:
        warm_up(place)
        for measure in chosen(wanted, wide, orphans, handover, soak):
            measure(place)


if __name__ == "__main__":
    main(sys.argv[1:])
