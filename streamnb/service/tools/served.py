"""An app that a worker has served, as a command sees it: its settings, and how far it has got."""

import math
import time

from kafka import TopicPartition

from streamnb.errors import SetupError
from streamnb.kafka import topics
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.reader import despite_trims
from streamnb.service.settings import Settings
from streamnb.service.snapshots import Snapshots

_PATIENCE_SECONDS = 30  # for which it waits while the workers get no nearer
_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 0.1


class ServedApp:
    """The cluster's `app` takes on the topics that the app has stored."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster, app = cluster, cluster.app
        self.journal = topics.require(cluster, "journal")
        config = despite_trims(lambda: Snapshots(cluster).config)
        if not config:
            raise SetupError(f"no worker of this release has served {app.name} yet: start one")
        config.check_owner(app)
        cluster.app = config.app_on(app)
        self.config, self.labels = config, topics.require(cluster, "labels")
        self.settings, self.empty_model = config.settings_on(Settings()), config.empty_model()

    @property
    def horizon(self) -> float:
        """The time at which the label window now starts, in milliseconds."""
        return time.time() * 1000 - self.settings.window_ms

    def wait(self, ends: dict[TopicPartition, int], seconds: float = math.inf) -> bool:
        """Whether the workers got to these offsets. It gives up if there is none, or they stall."""
        cluster, before, pause = self.cluster, None, _FIRST_PAUSE
        deadline = latest = time.monotonic() + seconds
        while left := self.left(ends):
            pending = [tp for tp in self.journal.partitions if self.labels[tp.partition] in left]
            progress = left, cluster.high_watermarks(pending)
            if progress != before:
                before, deadline = progress, min(time.monotonic() + _PATIENCE_SECONDS, latest)
            if not cluster.has_workers() or time.monotonic() > deadline:
                return not self.left(ends)
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
        return True

    def left(self, ends: dict[TopicPartition, int]) -> dict[TopicPartition, int]:
        """How far the group has to go, in the partitions where it has."""
        handled = self.handled(list(ends))
        return {tp: end - handled[tp] for tp, end in ends.items() if end > handled[tp]}

    def handled(self, partitions: list[TopicPartition]) -> dict[TopicPartition, int]:
        """The offsets that the workers will go on from."""
        committed, starts = self.cluster.committed(partitions), self.cluster.starts(partitions)
        return {tp: max(committed[tp].offset, starts[tp]) for tp in partitions}
