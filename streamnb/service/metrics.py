"""A worker's status over HTTP: Prometheus metrics, liveness and readiness."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamnb.errors import SetupError
from streamnb.service.status import Status

STUCK_SECONDS = 180  # longer than any wait that the worker makes on purpose

# Each name is an attribute of `Status`, or of `PartitionStatus`.
_COUNTERS = {
    "rejects": "Records sent to the rejected topic",
    "bad_labels": "Messages that were scored, but whose own label could not be used",
    "lessons_applied": "Lessons that this worker made from labels and committed",
    "lessons_retracted": "Lessons that this worker retracted, for corrections and withdrawals",
    "silent_lessons": "Unreported messages that this worker learned as ham",
    "silent_retracted": "Silent lessons that this worker retracted, since a label came after all",
    "commits": "Transactions committed",
    "recoveries": "Times that the worker started over after a fault",
}
_GAUGES = {
    "ready": "1 while the worker is in the group, with its partitions restored",
    "lessons": "Lessons that the model holds, from all partitions",
    "table_fill": "How near the model is to its cap, from 0 to 1",
    "journal_lag": "Journal offsets that the model has yet to read",
}
_PARTITION_GAUGES = {
    "message_lag": "Offsets of the messages topic that are not yet handled",
    "label_lag": "Offsets of the labels topic that are not yet handled",
    "waiting_labels": "Labels that wait for their message",
    "cache_bytes": "Size of the message cache",
    "window_seconds": "How far back a label finds its message: less than the window at the cap",
    "judged": "Labelled messages whose first prediction is known, since the app began",
    "errors": "Those of them whose first prediction differs from their label as it now stands",
}


class _StatusCollector(Collector):
    def __init__(self, status: Status) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status, partitions = self._status, self._status.partitions
        scored = CounterMetricFamily("streamnb_predictions", "Messages scored", labels=["verdict"])
        for verdict, n in status.predictions.items():
            scored.add_metric([verdict], n)
        yield scored
        for name, meaning in _COUNTERS.items():
            yield CounterMetricFamily(f"streamnb_{name}", meaning, getattr(status, name))
        for name, meaning in _GAUGES.items():
            yield GaugeMetricFamily(f"streamnb_{name}", meaning, getattr(status, name))
        for name, meaning in _PARTITION_GAUGES.items():
            family = GaugeMetricFamily(f"streamnb_{name}", meaning, labels=["partition"])
            for partition, figures in partitions.items():
                family.add_metric([str(partition)], getattr(figures, name))
            yield family


@contextmanager
def endpoints(status: Status, host: str, port: int) -> Iterator[None]:
    registry = CollectorRegistry()
    registry.register(_StatusCollector(status))
    ProcessCollector(registry=registry)

    def answer(path: str) -> tuple[HTTPStatus, bytes]:
        checks = {"/healthz": time.monotonic() < status.alive_at + STUCK_SECONDS}
        checks["/readyz"] = checks["/healthz"] and status.ready
        if path == "/metrics":
            return HTTPStatus.OK, generate_latest(registry)
        if path not in checks:
            return HTTPStatus.NOT_FOUND, b"try /metrics, /healthz or /readyz\n"
        if checks[path]:
            return HTTPStatus.OK, b"yes\n"
        return HTTPStatus.SERVICE_UNAVAILABLE, b"no\n"

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            code, body = answer(self.path.partition("?")[0])
            self.send_response(code)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """Probes come too often to be logged."""

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise SetupError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from None
    with server:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
