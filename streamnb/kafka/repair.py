"""Ending a hanging transaction as its coordinator did, by writing the marker that was lost.

A marker ends all of its producer's open records in the partition. So none is written unless they
all belong to transactions that ended the same way.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from kafka import TopicPartition

from streamnb.errors import SetupError
from streamnb.kafka import topics, transaction_log
from streamnb.kafka.app import OUTPUTS
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.transactions import OFFSETS_TOPIC, Hanging, home

_LEAST_VERSION = (3, 0)  # which can list transactions


@dataclass(frozen=True)
class Finding:
    hanging: Hanging
    producer: Any  # its state in the partition
    committed: bool | None  # `None` if that cannot be told


def find(cluster: Cluster) -> list[Finding]:
    """The app's transactions that their coordinator has ended, and a partition has not."""
    if cluster.admin.version < _LEAST_VERSION:
        raise SetupError("a repair needs Kafka 3.0 or later")
    partitions = [tp for role in OUTPUTS for tp in topics.require(cluster, role).partitions]
    for topic in topics.existing(cluster, ["snapshots"]).values():  # an old app may have none yet
        partitions += topic.partitions
    partitions.append(home(cluster, OFFSETS_TOPIC, cluster.app.name))
    found = list(_findings(cluster, _open(cluster, partitions)))
    still_open = _open(cluster, partitions)  # the others were merely under way
    return [each for each in found if each.hanging in still_open]


def require_stopped(cluster: Cluster) -> None:
    """A marker could end part of a transaction that a worker has just begun."""
    if cluster.has_workers():
        raise SetupError(
            f"stop the workers of {cluster.app.name} first: its group still has members"
        )


def end(cluster: Cluster, finding: Finding) -> None:
    assert finding.committed is not None
    partition, producer = finding.hanging.partition, finding.producer
    write = partial(cluster.admin.write_marker, partition, producer, finding.committed)
    cluster.call("writing a transaction's marker", write)


def _open(cluster: Cluster, partitions: list[TopicPartition]) -> dict[Hanging, Any]:
    describe = partial(cluster.admin.describe_producers, partitions)
    return {
        Hanging(cluster.app.name, partition, offset): producer
        for partition, state in sorted(cluster.ask("describing the producers", describe).items())
        for producer in state.active_producers
        if (offset := producer.current_transaction_start_offset) >= 0
    }


def _findings(cluster: Cluster, candidates: dict[Hanging, Any]) -> Iterator[Finding]:
    listed = cluster.ask("listing the transactions", cluster.admin.list_transactions)
    names = {each.producer_id: each.transactional_id for some in listed.values() for each in some}
    for hanging, producer in candidates.items():
        partition, id_ = hanging.partition, producer.producer_id
        if id_ not in names:
            yield Finding(hanging, producer, None)
        elif partition.topic != OFFSETS_TOPIC or names[id_].startswith(cluster.app.name):
            endings = transaction_log.endings(cluster, names[id_], id_, partition)
            if endings is not None:
                yield Finding(hanging, producer, _outcome(cluster, hanging, id_, endings))


def _outcome(
    cluster: Cluster, hanging: Hanging, producer: int, endings: list[transaction_log.Ending]
) -> bool | None:
    """That of the last transaction, if any that ended otherwise has had a marker since."""
    last, partition = endings[-1].committed if endings else None, hanging.partition
    if not (others := [each.time for each in endings if each.committed != last]):
        return last
    start = cluster.first_since([partition], others[-1])[partition]
    for batch in transaction_log.batches(cluster, partition, start, hanging.offset):
        is_marker = batch.is_control_batch and batch.producer_id == producer
        if is_marker and batch.max_timestamp >= others[-1]:
            return last
    return None
