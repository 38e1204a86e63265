"""Kafka to Kafka on a real broker, one message in ten labelled: `python -m benchmarks.streams`."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.rounds import compare, peer_python
from benchmarks.traffic import Load, broker

OURS, THEIRS = 300_000, 40_000  # messages: some seconds of work for each


def ours(place, client):
    load = Load(*place).send(OURS)
    load.serve(client, "--exit-at-end").communicate()
    return load.seconds_each(OURS)


def theirs(place, python, program):
    load = Load(*place).send(THEIRS)
    command = [
        python,
        Path(__file__).parent / "peers" / program,
        load.address,
        load.name,
        str(THEIRS),
    ]
    subprocess.run(command, check=True, cwd=place[1], capture_output=True)
    return load.seconds_each(THEIRS)


def main():
    with broker() as place:
        ours(place, "confluent")  # this warms the broker up
        for title, python, program, client in [
            (
                "kafka-python (a plain loop around River)",
                sys.executable,
                "plain_loop.py",
                "kafka-python",
            ),
            ("confluent-kafka (Quix Streams around River)", peer_python(), "quix.py", "confluent"),
        ]:
            peer = partial(theirs, place, python, program)
            compare(f"Kafka to Kafka, {title}", peer, partial(ours, place, client), rounds=3)


if __name__ == "__main__":
    main()
