"""How a worker makes its app what it was asked to be."""

import time

from msgspec.structs import replace

from streamnb.engine.decoder import Decoder
from streamnb.kafka import topics
from streamnb.kafka.cluster import Cluster
from streamnb.service import snapshots
from streamnb.service.config import Request, registry_of
from streamnb.service.follower import gone
from streamnb.service.offset_metadata import OffsetMetadata
from streamnb.service.restore import Start
from streamnb.service.snapshots import Snapshot, Snapshots
from streamnb.service.worker.takeover import offsets_expired


class ReconfiguredError(Exception):
    """The app's settings or topics have changed, so a new session must begin."""


class Enrolment:
    """The app as the request would have it. Missing topics are made, and nothing else is written.

    `is_first` says that the worker has just started. Later it waits for a topic that is missing.
    """

    def __init__(self, cluster: Cluster, request: Request, is_first: bool) -> None:
        self._cluster, self.snapshots = cluster, Snapshots(cluster)
        stored = self.snapshots.config_or_header()
        change = request.change(stored)
        config = stored.then(change) if stored else change
        self.settings = config.settings_on(request.settings)
        Decoder(self.settings.layout, config.empty_model())  # which refuses a layout that is unfit
        self.registry = registry_of(self.settings, request.app)
        cluster.app = config.app_on(request.app)
        self.topics = topics.ensure(cluster, topics.ALL, may_create=is_first)
        now, size = int(time.time() * 1000), topics.total_partitions(self.topics)
        self._change = replace(
            change, journal_id=self.topics["journal"].id, began=0 if stored else now,
            n_partitions=size, grown_at=now if stored and size > stored.n_partitions else 0,
        )  # fmt: skip
        known = self.snapshots.config
        self.config = known.then(self._change) if known else self._change
        if not known or known.app_on(request.app).topic("messages") != self.topics["messages"].name:
            self._check_offsets(has_entries=bool(stored))

    def publish(self, start: Start, writer: str) -> None:
        """A model that was loaded becomes the first snapshot, so its file is needed no more."""
        known, config = self.snapshots, self.config
        change = self._change if config != known.config else None
        is_loaded = config.header.base and not known.latest
        if change or is_loaded:
            snapshot = Snapshot.of(config, *start, writer) if is_loaded else None
            snapshots.write(self._cluster, writer, change, snapshot)
            known.read_all()
        if not config.runs_as(known.config):
            raise ReconfiguredError("another worker has changed the app's settings")

    def _check_offsets(self, has_entries: bool) -> None:
        """Before an app takes a journal or a messages topic, its group must bear that out."""
        journal, messages = self.topics["journal"], self.topics["messages"]
        committed = self._cluster.committed(messages.partitions).values()
        if has_entries:
            is_odd = all(each.offset < 0 for each in committed)
        else:
            is_odd = any(OffsetMetadata.parse(each.metadata).journal for each in committed)
        if is_odd:
            before = self.snapshots.config
            self.snapshots.read_all()
            if self.snapshots.config != before:
                raise ReconfiguredError("another worker has begun the app")
            if has_entries:
                raise offsets_expired(self._cluster.app, messages[0])
            raise gone(journal, 0)
