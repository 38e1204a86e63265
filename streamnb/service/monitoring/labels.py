"""What labels say of a worker's verdicts, and what its model says of the labels."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streamnb.engine.output import FirstLabels
from streamnb.service.monitoring.recent import Classes, Recent

_MINUTES = 60  # labels are rarer than messages


class RecentLabels:
    def __init__(self) -> None:
        self._verdicts = Recent[tuple[str, bool]](_MINUTES)  # by label, and whether it was wrong
        self._doubts, self._classes = Recent[bool](_MINUTES), Classes()

    def add(self, labels: FirstLabels) -> None:
        self._verdicts.add(
            ((self._classes.name(label), is_wrong), n)
            for is_wrong, names in ((False, labels.confirming), (True, labels.contradicting))
            for label, n in Counter(names).items()
        )
        self._doubts.add(Counter(labels.doubted).items())

    def collect(self) -> Iterator[Metric]:
        yield from self._errors()
        yield from self._doubt()

    def _errors(self) -> Iterator[Metric]:
        judged, wrong, share = families = [
            kind(f"streamnb_{name}", meaning, labels=["label"])
            for kind, name, meaning in (
                (CounterMetricFamily, "judged_labels", "First labels on messages with a verdict"),
                (CounterMetricFamily, "wrong_verdicts", "Those that differed from the verdict"),
                (GaugeMetricFamily, "recent_error_share", f"Their ratio over {_MINUTES} minutes"),
            )
        ]
        recent, ever = self._verdicts.read()
        for label in sorted({label for label, _ in ever}):
            judged.add_metric([label], ever[label, False] + ever[label, True])
            wrong.add_metric([label], ever[label, True])
            if n := recent[label, False] + recent[label, True]:
                share.add_metric([label], recent[label, True] / n)
        yield from families

    def _doubt(self) -> Iterator[Metric]:
        recent, ever = self._doubts.read()
        meaning = "First labels that the spam filter learned"
        yield CounterMetricFamily("streamnb_weighed_labels", meaning, ever.total())
        meaning = "Those that it gave over one chance in ten of being wrong"
        yield CounterMetricFamily("streamnb_doubted_labels", meaning, ever[True])
        share = recent[True] / recent.total() if recent else None
        meaning = f"Their ratio over {_MINUTES} minutes"
        yield GaugeMetricFamily("streamnb_recent_doubt_share", meaning, share)
