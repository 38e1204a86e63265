"""An operator's side of an undo: what it would take, sending it, and waiting for it."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from kafka import TopicPartition
from msgspec.structs import replace

from streamnb.engine import undo
from streamnb.engine.entries import LabelState, Name, Undo
from streamnb.errors import SetupError
from streamnb.kafka import topics
from streamnb.kafka.app import App
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.reader import Reader, despite_trims
from streamnb.service import journal
from streamnb.service.offset_metadata import OffsetMetadata
from streamnb.service.settings import Settings
from streamnb.service.snapshots import Snapshots

_PATIENCE_SECONDS = 30  # for which it waits while the workers get no nearer


class Undoer:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, app = cluster, cluster.app
        self._journal = topics.require(cluster, "journal")
        config = despite_trims(lambda: Snapshots(cluster).config)
        if not config:
            raise SetupError(f"no worker of this release has served {app.name} yet: start one")
        config.check_owner(app)
        cluster.app, self._fingerprint = config.app_on(app), config.header.fingerprint
        self._labels = topics.require(cluster, "labels")
        self.model = config.empty_model()
        self.window = config.settings_on(Settings()).window_ms

    def standing(self, request: Undo) -> list[tuple[Name, LabelState]]:
        """The labels in the window that the request takes, in order of time, without lessons."""
        return despite_trims(lambda: self._standing(request, Reader(self._cluster)))

    def _standing(self, request: Undo, reader: Reader) -> list[tuple[Name, LabelState]]:
        cluster, partitions = self._cluster, self._journal.partitions
        known = OffsetMetadata.read(cluster, [self._labels[tp.partition] for tp in partitions])
        ends, starts = cluster.high_watermarks(partitions), cluster.starts(partitions)
        reader.start({tp: max(at, known[tp.partition].needed) for tp, at in starts.items()})
        found: dict[tuple[int, Name], LabelState] = {}
        for unread in map(deque, reader.until(ends)):
            while unread:
                for partition, _, entries in journal.next_pages(unread, self._fingerprint):
                    horizon = known[partition].clock - self.window
                    for entry in entries:
                        name, state = entry.name, entry.state
                        lasts = state.time >= horizon or state.waiting or entry.before
                        if lasts and state.label is not None and request.takes(name, state):
                            found[partition, name] = replace(state, lesson=None)
                        else:
                            found.pop((partition, name), None)
        return sorted(((n, s) for (_, n), s in found.items()), key=lambda each: each[1].given_at)

    def unread(self) -> int:
        """How many offsets of the labels topic the workers have yet to handle."""
        return sum(self._left(self._cluster.ends(self._labels.partitions)).values())

    def send(self, request: Undo) -> dict[TopicPartition, int]:
        """Returns the offsets that the workers will have committed once they are done."""
        producer = self._cluster.producer()
        for partition in self._labels.partitions:
            producer.send(partition, [msgspec.json.encode(request)], [undo.KEY])
        return self._cluster.call("writing the request", producer.confirm)

    def wait(self, ends: dict[TopicPartition, int]) -> bool:
        """Whether the workers have carried it out. It gives up if there is none, or they stall."""
        cluster, before, deadline = self._cluster, None, 0.0
        while left := self._left(ends):
            pending = [tp for tp in self._journal.partitions if self._labels[tp.partition] in left]
            progress = left, cluster.high_watermarks(pending)
            if progress != before:
                before, deadline = progress, time.monotonic() + _PATIENCE_SECONDS
            if not cluster.has_workers() or time.monotonic() > deadline:
                return not self._left(ends)
            time.sleep(0.1)
        return True

    def _left(self, ends: dict[TopicPartition, int]) -> dict[TopicPartition, int]:
        """How far the group has to go, in the partitions where it has."""
        committed, starts = self._cluster.committed(list(ends)), self._cluster.starts(ends)
        left = {tp: end - max(committed[tp].offset, starts[tp]) for tp, end in ends.items()}
        return {tp: n for tp, n in left.items() if n > 0}


@contextmanager
def connect(app: App) -> Iterator[Undoer]:
    with Cluster(app) as cluster:
        yield Undoer(cluster)
