"""Taking snapshots, and then trimming the journal. The owner of partition 0 does that.

A journal page is deleted once it is older than the label window, a snapshot that was read back
holds it, and its partition's owner has committed that no label state needs it.
"""

import logging
import threading
import time

from kafka import TopicPartition

from streamnb.errors import BrokerError, SetupError, StreamnbError
from streamnb.kafka import topics
from streamnb.kafka.cluster import Cluster
from streamnb.service import snapshots
from streamnb.service.monitoring.status import Status
from streamnb.service.offset_metadata import OffsetMetadata
from streamnb.service.settings import Settings
from streamnb.service.snapshots import CHUNKS, HEADS, Snapshot, Snapshots, reaches
from streamnb.service.worker.context import Context

log = logging.getLogger("streamnb")

IN_A_WINDOW = 4

_RETRY_SECONDS = _DISSENT_SECONDS = 5.0


class Snapshotter:
    """Only the model's bytes are made on the worker's thread. It goes on during the rest."""

    def __init__(self, status: Status) -> None:
        self._status, self._thread = status, threading.Thread()
        self._written: Snapshot | None = None
        self._agreed: tuple[Snapshot | None, float] = None, time.monotonic()  # with what, and when
        self._not_before, self._warned = 0.0, set[str]()

    def take_if_due(self, context: Context, leads: bool, is_last_chance: bool = False) -> None:
        """The model must hold only committed lessons."""
        follower, heads = context.follower, filter(None, [context.snapshots.latest, self._written])
        latest = max(heads, key=lambda head: head.time, default=None)
        is_free = is_last_chance or time.monotonic() >= self._not_before
        is_free &= reaches(follower.offsets, latest.offsets if latest else {})
        if self._is_due(context, leads, latest) and is_free and not self._thread.is_alive():
            started = time.monotonic()
            taken = Snapshot.of(context.config, follower.model, follower.offsets, context.writer_id)
            self._not_before = started + 4 * (time.monotonic() - started)
            arguments = context.cluster, context.settings, taken
            self._thread = threading.Thread(target=self._run, args=arguments, daemon=True)
            self._thread.start()

    def finish(self, context: Context, leads: bool) -> None:
        """Before the worker exits."""
        self._wait(context.cluster)
        if leads and not context.cluster.stop.overdue:
            self.take_if_due(context, leads, is_last_chance=True)
            self._wait(context.cluster)

    def _is_due(self, context: Context, leads: bool, latest: Snapshot | None) -> bool:
        """One is also due when the model has decided something, for the others to take that over.

        A worker that does not lead speaks up only if the leader has not come to decide anything.
        """
        differs = context.follower.model.decisions != (latest.decisions if latest else b"")
        if not differs or latest != self._agreed[0]:
            self._agreed = latest, time.monotonic()
        if not leads:
            return time.monotonic() > self._agreed[1] + _DISSENT_SECONDS
        since = latest.time if latest else context.config.began
        return differs or time.time() * 1000 >= since + context.settings.window_ms / IN_A_WINDOW

    def _wait(self, cluster: Cluster) -> None:
        while self._thread.is_alive() and not cluster.stop.overdue:
            self._thread.join(0.1)

    def _run(self, beside: Cluster, settings: Settings, taken: tuple[Snapshot, bytes]) -> None:
        try:
            snapshots.write(beside, taken[0].writer, None, taken)
            with Cluster(beside.app, beside.stop) as cluster:
                known = Snapshots(cluster)
                self._written = head = _read_back(known, taken[0])
                self._status.snapshots += 1
                self._trim(cluster, settings, known, head)
        except StreamnbError as error:
            self._status.snapshot_failures += 1
            self._not_before = time.monotonic() + _RETRY_SECONDS
            log.warning("the journal is not trimmed this time: %s", error)

    def _trim(self, cluster: Cluster, settings: Settings, known: Snapshots, head: Snapshot) -> None:
        found = topics.existing(cluster, ["messages", "journal", "snapshots"])
        if found.keys() != {"messages", "journal", "snapshots"}:
            raise BrokerError("one of the app's topics is gone")
        if found["journal"].id != head.journal_id:
            raise BrokerError("the journal was made again")
        cuts = _snapshot_cuts(found["snapshots"], known, head)
        if not settings.keep_journal:
            cuts |= _journal_cuts(cluster, found, head, settings.window_ms)
        try:
            topics.delete_before(cluster, cuts)
        except SetupError as error:
            self._status.snapshot_failures += 1
            self._warn_once("the journal grows, as it cannot be trimmed: %s; allow Delete", error)
        try:
            if not settings.keep_journal:
                topics.close_segments_within(cluster, found["journal"], settings.window_ms // 2)
        except SetupError as error:
            self._warn_once("trimmed records stay on the broker's disk for longer: %s", error)

    def _warn_once(self, warning: str, error: SetupError) -> None:
        """The error may name another topic or partition each time."""
        if warning not in self._warned:
            self._warned.add(warning)
            log.warning(warning, error)


def _read_back(known: Snapshots, written: Snapshot) -> Snapshot:
    for head in known.heads.values():
        if (head.writer, head.time) == (written.writer, written.time):
            known.load(head)
            return head
    raise BrokerError("another worker has written a later snapshot")


def _snapshot_cuts(
    topic: topics.Topic, known: Snapshots, head: Snapshot
) -> dict[TopicPartition, int]:
    """The one before stays, as a worker may be reading it."""
    offsets, heads = list(known.heads), list(known.heads.values())
    first = max(heads.index(head) - 1, 0)
    chunk = min(each.chunks[0] for each in heads[first:])
    return {topic[HEADS]: offsets[first], topic[CHUNKS]: chunk}


def _journal_cuts(
    cluster: Cluster, found: dict[str, topics.Topic], head: Snapshot, window: int
) -> dict[TopicPartition, int]:
    known = OffsetMetadata.read(cluster, found["messages"].partitions)
    needed = {partition: each.needed for partition, each in known.items()}
    recent = cluster.first_since(found["journal"].partitions, int(time.time() * 1000) - window)
    return {
        tp: min(offset, head.offsets.get(tp.partition, 0), needed.get(tp.partition, 0))
        for tp, offset in recent.items()
    }
