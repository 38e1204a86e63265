"""What a model with time scales says of drift, for summaries, reports and metrics."""

from typing import Any, NamedTuple


class Drift(NamedTuple):
    """A scale is named by its half-life in lessons."""

    trust: dict[float, float]
    time_scale: float
    is_drifting: bool


def drift_of(model: Any) -> Drift | None:
    """As the model stands now, or `None` if it has no time scales."""
    if not hasattr(type(model), "time_scales"):
        return None
    with model.lock:
        return Drift(model.time_scales, model.time_scale, model.is_drifting)
