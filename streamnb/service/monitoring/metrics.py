"""A worker's status over HTTP: Prometheus metrics, liveness and readiness."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http import HTTPStatus

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamnb.service.monitoring import probes
from streamnb.service.monitoring.companion import Companion
from streamnb.service.monitoring.drift import drift_gauges
from streamnb.service.monitoring.status import Status

STUCK_SECONDS = 30  # without progress, or without an answer, after which a worker is not healthy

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
    "snapshots": "Snapshots that this worker wrote and read back",
    "snapshot_failures": "Times that it could not write or check a snapshot, or trim the journal",
}
_GAUGES = {
    "ready": "1 while the worker is in the group, with its partitions restored",
    "lessons": "Lessons that the model holds, from all partitions",
    "table_fill": "How near the model is to its cap, from 0 to 1",
    "snapshot_age_seconds": "Time since the app's latest snapshot, or else since it began",
    "journal_lag": "Journal offsets that the model has yet to read",
}
_PARTITION_GAUGES = {
    "message_lag": "Offsets of the messages topic that are not yet handled",
    "label_lag": "Offsets of the labels topic that are not yet handled",
    "waiting_labels": "Labels that wait for their message",
    "cache_bytes": "Size of the message cache",
    "window_seconds": "How far back a label finds its message: less than the window at the cap",
    "label_window_seconds": "The app's label window, as it is set",
    "judged": "Labelled messages whose first prediction is known, since the app began",
    "errors": "Those of them whose first prediction differs from their label as it now stands",
}


def _is_healthy(status: Status) -> bool:
    return time.monotonic() < status.alive_at + STUCK_SECONDS


class _StatusCollector(Collector):
    def __init__(self, status: Status) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status, partitions = self._status, self._status.partitions
        scored = CounterMetricFamily("streamnb_predictions", "Messages scored", labels=["verdict"])
        for verdict, n in status.predictions.items():
            scored.add_metric([verdict], n)
        yield scored
        yield status.recent_verdicts.gauge("streamnb_recent_verdict_share")
        yield from status.recent_labels.collect()
        yield from drift_gauges("streamnb", status.drift)
        yield GaugeMetricFamily("streamnb_healthy", "1 while /healthz passes", _is_healthy(status))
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
    """Serve them from another process, which answers even while this one holds the GIL."""
    registry = CollectorRegistry()
    registry.register(_StatusCollector(status))
    ProcessCollector(registry=registry)

    def answer(path: str) -> probes.Answer:
        if path == probes.METRICS:
            return HTTPStatus.OK, generate_latest(registry).decode()
        passes = _is_healthy(status) and (path == probes.HEALTH or status.ready)
        return probes.YES if passes else probes.NO

    with closing(Companion(answer, host, port, STUCK_SECONDS)):
        yield
