"""The gauges of a model that has time scales."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily

from streamnb.engine.drift import Drift


def drift_gauges(prefix: str, drift: Drift | None) -> Iterator[GaugeMetricFamily]:
    if drift:
        meaning = "The model's trust in each time scale, by its half-life in lessons"
        family = GaugeMetricFamily(f"{prefix}_time_scale_trust", meaning, labels=["half_life"])
        for half_life, trust in drift.trust.items():
            family.add_metric([f"{half_life:g}"], trust)
        yield family
        meaning = "1 while the model trusts only its short time scales"
        yield GaugeMetricFamily(f"{prefix}_drifting", meaning, drift.is_drifting)
