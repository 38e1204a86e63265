"""The API's figures for Prometheus. Their names differ from a worker's, so none is added twice."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamnb.engine.drift import drift_of
from streamnb.service.api.sources import Source
from streamnb.service.monitoring.drift import drift_gauges
from streamnb.service.monitoring.recent import RecentVerdicts

_SECONDS = 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5


class Metrics(Collector):
    def __init__(self) -> None:
        self._source: Source | None = None
        self._statuses, self._verdicts = Counter[int](), Counter[str | None]()
        self._recent, self._registry = RecentVerdicts(), CollectorRegistry()
        self._seconds = Histogram(
            "streamnb_api_request_seconds", "Time taken over a request to /predict",
            buckets=_SECONDS, registry=self._registry,
        )  # fmt: skip
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def on_request(self, status: int, seconds: float) -> None:
        self._statuses[status] += 1
        self._seconds.observe(seconds)

    def on_verdicts(self, verdicts: list[str | None]) -> None:
        counts = [(verdicts[0], 1)] if len(verdicts) == 1 else Counter(verdicts).items()
        for verdict, n in counts:
            self._verdicts[verdict] += n
        self._recent.add(counts)

    def text(self, source: Source | None) -> bytes:
        self._source = source
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        counted: list[tuple[str, str, str, Counter[Any]]] = [
            ("requests", "Requests to /predict", "status", self._statuses),
            ("predictions", "Messages scored", "verdict", self._verdicts),
        ]
        for name, meaning, label, counts in counted:
            family = CounterMetricFamily(f"streamnb_api_{name}", meaning, labels=[label])
            for value, n in counts.items():
                family.add_metric(["none" if value is None else str(value)], n)
            yield family
        yield self._recent.gauge("streamnb_api_recent_verdict_share")
        yield GaugeMetricFamily("streamnb_api_ready", "1 once it has a model", bool(self._source))
        if source := self._source:
            lessons = source.judge.model.n_lessons
            yield GaugeMetricFamily("streamnb_api_lessons", "Lessons that the model holds", lessons)
            meaning = "The model lacks no lesson that is older than this"
            yield GaugeMetricFamily("streamnb_api_model_age_seconds", meaning, source.age)
            yield from drift_gauges("streamnb_api", drift_of(source.judge.model))
