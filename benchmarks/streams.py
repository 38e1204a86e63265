"""Kafka to Kafka on a real broker, one message in ten labelled: `python -m benchmarks.streams`."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.rounds import compare, peer_python
from benchmarks.traffic import Load, broker

PEERS = Path(__file__).parent / "peers"
OURS, THEIRS = 300_000, 40_000  # messages: some seconds of work for each


def ours(place, client):
    load = Load(*place).send(OURS)
    load.serve(client, "--exit-at-end").communicate()
    return load.seconds_each(OURS)


def theirs(place, python, program):
    load = Load(*place).send(THEIRS)
    command = [python, PEERS / program, load.address, load.name, str(THEIRS)]
    subprocess.run(command, check=True, cwd=place[1], capture_output=True)
    return load.seconds_each(THEIRS)


def main():
    with broker() as place:
        ours(place, "confluent")  # this warms the broker up
        for client, name, python, program in [
            ("kafka-python", "a plain loop", sys.executable, "plain_loop.py"),
            ("confluent", "Quix Streams", peer_python(), "quix.py"),
        ]:
            title = f"Kafka to Kafka, {client} ({name} around River)"
            compare(title, partial(theirs, place, python, program), partial(ours, place, client), 3)


if __name__ == "__main__":
    main()
