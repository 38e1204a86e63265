"""An app as an onlooker sees it. This joins no group and writes nothing."""

import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import msgspec

from streamnb.engine.records import Prediction, Record
from streamnb.kafka import topics
from streamnb.kafka.app import App
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.reader import Reader
from streamnb.service.offset_metadata import OffsetMetadata

RECENT = 12
_FRAME_SECONDS = 0.5
_RATE_FRAMES = 10


@dataclass
class View:
    """`judged` and `errors` cover the app's whole life; `verdicts`, the time spent watching."""

    recent: deque[Prediction] = field(default_factory=lambda: deque(maxlen=RECENT))
    verdicts: Counter[str | None] = field(default_factory=Counter)
    rate: float = 0.0
    judged: int = 0
    errors: int = 0
    lag: int = 0


def watch(app: App) -> Iterator[View]:
    """One view, brought up to date twice a second."""
    with Cluster(app) as cluster:
        predictions, messages = (topics.require(cluster, r) for r in ("predictions", "messages"))
        starts, ends = cluster.starts(predictions.partitions), cluster.ends(predictions.partitions)
        reader, view = Reader(cluster), View()
        reader.start({tp: max(starts[tp], end - 2 * RECENT) for tp, end in ends.items()})
        earlier = [record for records in reader.until(ends) for record in records]
        view.recent.extend(_predictions(sorted(earlier, key=lambda record: record.time)))
        totals = deque([(time.monotonic(), 0)], maxlen=_RATE_FRAMES)
        while True:
            _read_metadata(cluster, messages, view)
            yield view
            while time.monotonic() < totals[-1][0] + _FRAME_SECONDS:
                fresh = list(_predictions(reader.poll(0.1)))
                view.recent.extend(fresh)
                view.verdicts.update(prediction.prediction for prediction in fresh)
            totals.append((time.monotonic(), view.verdicts.total()))
            view.rate = (totals[-1][1] - totals[0][1]) / (totals[-1][0] - totals[0][0])


def _predictions(records: Iterable[Record]) -> Iterator[Prediction]:
    decode = msgspec.json.Decoder(Prediction).decode
    for record in records:
        try:
            yield decode(record.value or b"")
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            continue  # another program shares the topic


def _read_metadata(cluster: Cluster, messages: topics.Topic, view: View) -> None:
    partitions = messages.partitions
    committed = cluster.committed(partitions)
    tallies = [OffsetMetadata.parse(each.metadata).tally for each in committed.values()]
    view.judged, view.errors = sum(t.judged for t in tallies), sum(t.errors for t in tallies)
    view.lag = sum(
        end - max(committed[tp].offset, 0) for tp, end in cluster.ends(partitions).items()
    )
