"""A copy of an app's model, made from its latest snapshot and its journal. It joins no group."""

import time

from streamnb.errors import SetupError
from streamnb.kafka import topics
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.reader import Reader
from streamnb.models.classifier import AnyModel
from streamnb.service.config import base_in
from streamnb.service.follower import JournalFollower
from streamnb.service.restore import starting_point
from streamnb.service.snapshots import Snapshots

_POLL_SECONDS, _SURVEY_SECONDS = 0.1, 1.0


class NoAppError(SetupError):
    """No worker has served the app yet."""


class Replica:
    """It starts with every lesson that is committed, and lasts as long as its connection.

    It goes on from the model of an `earlier` one where it can. `base` is as in `export`.
    """

    model: AnyModel

    def __init__(
        self, cluster: Cluster, base: AnyModel | None = None, earlier: "Replica | None" = None
    ) -> None:
        self._cluster, self._snapshots, app = cluster, Snapshots(cluster), cluster.app
        topic = topics.existing(cluster, ["journal"]).get("journal")
        if not (topic and (config := self._snapshots.config_or_header())):
            raise NoAppError(
                f"{app.topic('journal')} is missing or empty: has `streamnb serve` run for "
                f"{app.name}?"
            )
        if base and base.n_lessons and not base_in(base, config.header):
            raise SetupError(f"{topic.name} belongs to {config.header}: leave out --load")
        self.topic, self.config = topic, config
        is_same = earlier and (earlier.topic.id, earlier.config.header) == (topic.id, config.header)
        kept = (earlier.model, earlier.offsets) if earlier and is_same else None
        self.model, offsets = starting_point(cluster, topic, self._snapshots, config, base, kept)
        self._compared = None if kept else self._snapshots.latest
        self._follower = JournalFollower(Reader(cluster), topic, config.header, self.model, offsets)
        self.current_at = time.monotonic()
        """It holds every lesson that was committed before then."""
        self._catch_up()

    @property
    def offsets(self) -> dict[int, int]:
        return self._follower.offsets

    @property
    def has_strayed(self) -> bool:
        """Whether a new snapshot has chosen other bins, or another structure, than the model."""
        if self._snapshots.dissent(self.model, self._compared):
            return True
        self._compared = self._snapshots.latest
        return False

    def keep_up(self) -> None:
        """Until a stop is requested, or the app has changed so that another must take over."""
        cluster, follower = self._cluster, self._follower
        while not (cluster.stop.requested or self._is_outdated()):
            asked_at = self._catch_up()
            while time.monotonic() < asked_at + _SURVEY_SECONDS and not cluster.stop.requested:
                follower.poll(_POLL_SECONDS)

    def _catch_up(self) -> float:
        """Apply all that is committed, unless a stop is requested. Returns when it began."""
        asked_at, ends = time.monotonic(), self._cluster.high_watermarks(self.topic.partitions)
        self._follower.check(ends)
        for _ in self._follower.catch_up(ends):
            if self._cluster.stop.requested:
                return asked_at
        self.current_at = asked_at
        return asked_at

    def _is_outdated(self) -> bool:
        if topics.existing(self._cluster, ["journal"]).get("journal") != self.topic:
            return True
        self._snapshots.read_all()
        return self.has_strayed or not self.config.runs_as(self._snapshots.config or self.config)
