"""Verdicts over HTTP, and what reasons cost: `python -m benchmarks.api`."""

import itertools
import json
import selectors
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import numpy as np

from benchmarks import data
from benchmarks.rounds import chosen, compare, report
from benchmarks.traffic import Load, broker, messages, seconds_each, stop
from streamnb import SpamFilter
from tests.broker import free_port

API = [sys.executable, "-m", "streamnb", "api"]

# In a process of its own: 1,000 messages a second for 28 s, and a label for one in ten.
FEED = """
import sys, pathlib
from benchmarks.traffic import Load
Load(sys.argv[1], pathlib.Path(), name=sys.argv[2]).send(28_000, rate=1000)
"""


class Connection(socket.socket):
    """A kept connection that costs far less than the servers do."""

    def __init__(self, port):
        super().__init__()
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connect(("127.0.0.1", port))

    def answer(self):
        got = self.recv(1 << 16)
        assert got.startswith(b"HTTP/1.1 200"), got
        head, _, body = got.partition(b"\r\n\r\n")
        length = int(head.partition(b"Content-Length: ")[2].partition(b"\r")[0])
        left = length - len(body)
        return body + self.recv(left, socket.MSG_WAITALL) if left else body

    def ask(self, request):
        self.sendall(request)
        return self.answer()


def request(value, path="/predict"):
    body = json.dumps(value).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def requests(size=None, path="/predict"):
    """Without end: single messages, or arrays of that size."""
    some = itertools.islice(messages(1), 5000)
    rows = [{"id": str(i), "text": text} for i, (text, _) in enumerate(some)]
    values = [rows[i : i + size] for i in range(0, len(rows), size)] if size else rows
    return itertools.cycle([request(value, path) for value in values])


@contextmanager
def running(*command):
    """A server's process, once it answers. The command's last argument is to be its `port`."""
    process = subprocess.Popen([*command, str(port := free_port())])
    process.port = port
    try:
        while process.poll() is None:
            with suppress(ConnectionError, AssertionError), Connection(port) as connection:
                connection.ask(next(requests()))
                break
            time.sleep(0.2)
        else:
            sys.exit(f"The server ended with the status {process.returncode}.")
        yield process
    finally:
        process.terminate()
        process.wait()


def keep_asking(port, sent, n_connections, seconds):
    """Returns how many requests were answered, and in how many seconds."""
    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        for _ in range(n_connections):
            connection = stack.enter_context(Connection(port))
            selector.register(connection, selectors.EVENT_READ)
            connection.sendall(next(sent))
        started, n = time.perf_counter(), 0
        while selector.get_map():
            for key, _ in selector.select():
                key.fileobj.answer()
                n += 1
                if time.perf_counter() < started + seconds:
                    key.fileobj.sendall(next(sent))
                else:
                    selector.unregister(key.fileobj)
        return n, time.perf_counter() - started


def seconds_a_request(server, sent, n_connections):
    n, seconds = keep_asking(server.port, sent, n_connections, seconds=1.0)
    return seconds / n


def rates(place):
    """Both models hold all of sms. For arrays, River takes the faster of its two ways."""
    (model := SpamFilter()).predict_learn_many(*data.messages("sms"))
    model.save(saved := place[1] / "model.snb")
    with (
        running(sys.executable, "-m", "benchmarks.peers.river_api") as peer,
        running(*API, "--load", saved, "--port") as plain,
        running(*API, "--load", saved, "--reasons", "3", "--port") as reasoned,
    ):

        def cost(server, size, n_connections, paths=("/predict",)):
            ways = [requests(size, path) for path in paths]
            return lambda: min(seconds_a_request(server, sent, n_connections) for sent in ways)

        for title, *work in (("One message", None, 32), ("The same", None, 1), ("100", 100, 4)):
            paths = ("/predict", "/predict?frames") if work[0] else ("/predict",)
            title = f"{title}, over HTTP on {work[1]} connections"
            compare(f"{title} (River)", cost(peer, *work, paths), cost(plain, *work), rounds=5)
            compare(f"{title}, --reasons 3 (none)", cost(plain, *work), cost(reasoned, *work), 3)


def latency(place, n=20_000):
    """At 1,000 requests a second, each timed from when it was due, while a worker learns."""
    load = Load(*place).send(200_000)
    worker, sent, delays = load.serve("kafka-python"), requests(), []
    load.times(200_000)
    with running(*API, "-b", load.address, "--app", load.name, "--port") as server:
        traffic = subprocess.Popen([sys.executable, "-c", FEED, load.address, load.name])
        time.sleep(5)
        with Connection(server.port) as connection:
            before, started = lessons(connection), time.perf_counter()
            for i in range(n):
                if (early := started + i / 1000 - time.perf_counter()) > 0:
                    time.sleep(early)
                due = time.perf_counter() if early > 0 else started + i / 1000
                connection.ask(next(sent))
                delays.append(1000 * (time.perf_counter() - due))
            rate = (lessons(connection) - before) * 1000 / n
            traffic.wait()
            effects = [1000 * effect(load, connection) for _ in range(30)]
    stop(worker)
    median, tail = np.percentile(delays, [50, 99])
    print(f"With {rate:.0f} labels a second: median {median:.2f} ms, 99th percentile {tail:.2f} ms")
    print(f"From a label to its effect: {np.median(effects):.0f} ms, {max(effects):.0f} at most")


def lessons(connection):
    return json.loads(connection.ask(request({"text": "a"})))["lessons"]


def effect(load, connection):
    time.sleep(0.37)
    before, started = lessons(connection), time.perf_counter()
    load.send(1, labelled_every=1)
    while lessons(connection) == before:
        time.sleep(0.001)
    return time.perf_counter() - started


def reasons(place, n=400_000):
    filled = Load(*place).send(n)

    def cost(*flags):
        return seconds_each(filled.again().run("kafka-python", *flags).times(n))

    rounds = [(cost(), cost("--reasons", "3")) for _ in range(3)]
    report("Kafka to Kafka, --reasons 3 (none)", rounds)


def main(wanted=()):
    with broker() as place:
        for measure in chosen(wanted, rates, reasons, latency):
            measure(place)


if __name__ == "__main__":
    main(sys.argv[1:])  # the measures that are named, or else all
