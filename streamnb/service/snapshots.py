"""The snapshots topic, which holds all of an app that its journal does not.

Its three partitions have the changes to the app's settings, the snapshots' heads, and their models
in chunks. A change or a head is a version byte and then MessagePack. A model is a model file.
"""

import hashlib
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

import msgspec
from kafka import TopicPartition

from streamnb import catalog
from streamnb.engine.records import Record
from streamnb.errors import ModelFileError
from streamnb.kafka import topics
from streamnb.kafka.client import Producer
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.reader import Reader
from streamnb.kafka.topics import Topic
from streamnb.models.classifier import AnyModel
from streamnb.service import journal
from streamnb.service.config import Config
from streamnb.service.follower import stored_header

VERSION = 1
CHANGES, HEADS, CHUNKS = range(topics.SNAPSHOT_PARTITIONS)

_CHUNKS_IN_FLIGHT = 16
_BYTES_A_SECOND = 2_000_000  # at which a snapshot is still written before its transaction times out


class Snapshot(msgspec.Struct, frozen=True):
    """The head of a model that holds exactly the journal's pages before `offsets`."""

    journal_id: str
    fingerprint: bytes
    offsets: dict[int, int]
    decisions: bytes
    sha256: bytes  # of the model's file, and the key of its chunks
    time: int
    writer: str
    chunks: tuple[int, int] = (0, 0)  # the offsets between which they lie

    @classmethod
    def of(
        cls, config: Config, model: AnyModel, offsets: Mapping[int, int], writer: str
    ) -> tuple["Snapshot", bytes]:
        data, now = model.to_bytes(), int(time.time() * 1000)
        about = config.journal_id, config.header.fingerprint, dict(offsets), model.decisions
        return cls(*about, hashlib.sha256(data).digest(), now, writer), data


def reaches(offsets: Mapping[int, int], others: Mapping[int, int]) -> bool:
    return all(offsets.get(partition, 0) >= offset for partition, offset in others.items())


class Snapshots:
    """What the topic says of the journal as it now is: one that was made again starts afresh.

    A snapshot counts only if it holds all that the one before it holds. So a worker that was
    replaced, and writes one late, does no harm.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._reader = cluster, Reader(cluster)
        self.config: Config | None = None
        self.heads: dict[int, Snapshot] = {}  # by offset
        self._found: dict[str, Topic] = {}
        self._positions = {CHANGES: 0, HEADS: 0}
        self.read_all()

    @property
    def partitions(self) -> list[TopicPartition]:
        """Those that `read` follows."""
        return [self._found["snapshots"][each] for each in self._positions]

    @property
    def latest(self) -> Snapshot | None:
        return next(reversed(self.heads.values()), None)

    def dissent(self, model: AnyModel, compared: Snapshot | None) -> Snapshot | None:
        """The latest, if it is new since `compared` and has other decisions than the model."""
        latest = self.latest
        is_new = latest != compared
        return latest if latest and is_new and latest.decisions != model.decisions else None

    def config_or_header(self) -> Config | None:
        """A journal from before there were snapshots says what the model is, and no more."""
        topic = self._found.get("journal")
        if self.config or not topic:
            return self.config
        header = stored_header(self._cluster, self._reader, topic)
        if not header:
            return None
        size = len(topics.ALIGNED) * topic.n_partitions
        return Config(self._cluster.app.name, header, n_partitions=size)

    def read_all(self) -> None:
        if len(self._found) < 2:
            self._found = topics.existing(self._cluster, ["journal", "snapshots"])
        if len(self._found) == 2:
            self.read(self._cluster.high_watermarks(self.partitions))

    def read(self, ends: Mapping[TopicPartition, int]) -> None:
        changes, heads = self.partitions
        if any(ends[tp] > self._positions[tp.partition] for tp in self.partitions):
            start = self._cluster.starts([heads])[heads]
            self._positions[HEADS] = max(self._positions[HEADS], start)
            self.heads = {at: head for at, head in self.heads.items() if at >= start}
            for record in self._records(changes, ends):
                self._on_change(decoded(record, Config))
            for record in self._records(heads, ends):
                self._on_head(record.offset, decoded(record, Snapshot))

    def load(self, snapshot: Snapshot) -> AnyModel:
        """Raises `ModelFileError` if it is not whole."""
        topic = self._found["snapshots"]
        batches = self._reader.between(topic[CHUNKS], *snapshot.chunks)
        data = b"".join(
            r.value or b"" for some in batches for r in some if r.key == snapshot.sha256
        )
        name = f"the snapshot before offset {snapshot.chunks[1]} of {topic.name}"
        if hashlib.sha256(data).digest() != snapshot.sha256:
            raise ModelFileError(f"{name} is damaged")
        model: AnyModel = catalog.from_bytes(data, name)
        return model

    def _records(
        self, partition: TopicPartition, ends: Mapping[TopicPartition, int]
    ) -> Iterator[Record]:
        start = self._positions[partition.partition]
        for records in self._reader.between(partition, start, ends[partition]):
            yield from records
        self._positions[partition.partition] = max(start, ends[partition])

    def _on_change(self, change: Config) -> None:
        if change.journal_id == self._found["journal"].id:
            self.config = self.config.then(change) if self.config else change

    def _on_head(self, offset: int, head: Snapshot) -> None:
        config, latest = self.config, self.latest
        is_ours = config and head.fingerprint == config.header.fingerprint
        is_ours = is_ours and head.journal_id == self._found["journal"].id
        if is_ours and (not latest or reaches(head.offsets, latest.offsets)):
            self.heads[offset] = head


def write(
    beside: Cluster, writer: str, change: Config | None, snapshot: tuple[Snapshot, bytes] | None
) -> None:
    """Write either or both, in one transaction, on a connection of its own."""
    head, data = snapshot or (None, b"")
    timeout = beside.settings["transaction_timeout_ms"] + 1000 * len(data) // _BYTES_A_SECOND
    options = {**beside.app.options, "transaction_timeout_ms": timeout}
    with Cluster(replace(beside.app, options=options), beside.stop) as cluster:
        topic = topics.require(cluster, "snapshots")
        room = topics.largest_record(cluster, {"snapshots": topic}) - 1000
        producer = cluster.producer(f"{writer}-snapshots", room)
        start = cluster.high_watermarks([topic[CHUNKS]])[topic[CHUNKS]]

        def transact() -> None:
            producer.begin()
            if change:
                producer.send(topic[CHANGES], [encoded(change)], [None])
            if head:
                chunks = (
                    start,
                    _send_chunks(producer, topic[CHUNKS], head.sha256, data, room - 1000),
                )
                placed = msgspec.structs.replace(head, chunks=chunks)
                producer.send(topic[HEADS], [encoded(placed)], [None])
            producer.confirm()
            producer.commit()

        cluster.call(f"writing to {topic.name}", transact, 5 + timeout / 1000)


def _send_chunks(
    producer: Producer, partition: TopicPartition, key: bytes, data: bytes, size: int
) -> int:
    """Returns the offset after the last."""
    for at in range(0, len(data), step := size * _CHUNKS_IN_FLIGHT):
        chunks = [data[i : i + size] for i in range(at, min(at + step, len(data)), size)]
        producer.send(partition, chunks, [key] * len(chunks))
        end = producer.confirm()[partition]
    return end


T = TypeVar("T", Config, Snapshot)


def encoded(value: Config | Snapshot) -> bytes:
    return bytes([VERSION]) + msgspec.msgpack.encode(value)


def decoded(record: Record, shape: type[T]) -> T:
    return journal.versioned(record, shape, VERSION, "a record of the snapshots topic")
