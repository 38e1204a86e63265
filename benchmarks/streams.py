"""Kafka to Kafka on a real broker, one message in ten labelled: `python -m benchmarks.streams`."""

import subprocess
import sys
from pathlib import Path

from benchmarks.rounds import peer_python, report
from benchmarks.traffic import Load, broker, seconds_each, warm_up
from streamnb.kafka.app import CLIENTS

PEERS = Path(__file__).parent / "peers"
OURS, THEIRS = 600_000, 40_000  # messages: some seconds of work for each
FULL = 6_000_000  # the default cache is full after three quarters of these
ROUNDS = 3


def theirs(place, python, program):
    load = Load(*place).send(THEIRS)
    command = [python, PEERS / program, load.address, load.name, str(THEIRS)]
    subprocess.run(command, check=True, cwd=place[1], capture_output=True)
    return seconds_each(load.times(THEIRS))


def against_peers(place):
    """The peers always get their labels inside the messages, which spares them a join."""
    peers = {
        "a plain loop": (sys.executable, "plain_loop.py"),
        "Quix Streams": (peer_python(), "quix.py"),
    }
    filled = {late: Load(*place).send(OURS, late=late) for late in (False, True)}

    def ours(client, late):
        return seconds_each(filled[late].again().run(client).times(OURS))

    ways = [(client, late) for client in CLIENTS for late in (False, True)]
    rounds = [
        {name: theirs(place, *peer) for name, peer in peers.items()}
        | {way: ours(*way) for way in ways}
        for _ in range(ROUNDS)
    ]
    for name in peers:
        for client, late in ways if name == "Quix Streams" else ways[:2]:
            title = f"Kafka to Kafka, {client}, {'late' if late else 'inline'} labels ({name})"
            report(title, [(costs[name], costs[client, late]) for costs in rounds])


def full_cache(place):
    times = Load(*place).send(FULL, late=True).run("kafka-python").times(FULL)
    costs = seconds_each(times[: 2 * OURS]), seconds_each(times[-2 * OURS :])
    report("The same with a full cache, late labels (an empty one)", [costs])


def main():
    with broker() as place:
        warm_up(place)
        against_peers(place)
        full_cache(place)


if __name__ == "__main__":
    main()
