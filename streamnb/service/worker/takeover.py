"""Where partitions stand for their new owner. It refuses where to go on would break a guarantee.

All are asked about at once, so that many partitions start as quickly as one.
"""

import logging
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from kafka import TopicPartition

from streamnb.engine.silence import Silence
from streamnb.errors import SetupError
from streamnb.kafka.app import App
from streamnb.kafka.client import Committed, out_of_range
from streamnb.service.follower import gone
from streamnb.service.offset_metadata import OffsetMetadata
from streamnb.service.worker.buffers import InputBuffer
from streamnb.service.worker.context import Context

log = logging.getLogger("streamnb")

_INPUTS = "messages", "labels"


@dataclass
class Place:
    """Where one partition stands."""

    committed: dict[TopicPartition, int]  # empty if they must be committed again
    metadata: OffsetMetadata
    buffers: dict[TopicPartition, InputBuffer]
    first_message: int  # that its topic still has


class Takeover:
    """The group's offsets are read first. From then on no former owner can commit."""

    def __init__(self, context: Context, owned: list[int]) -> None:
        self._context, cluster, topics = context, context.cluster, context.topics
        inputs = [topics[role][partition] for role in _INPUTS for partition in owned]
        self._journal = [topics["journal"][partition] for partition in owned]
        self._committed = context.member.committed(inputs) if owned else {}
        self._starts = cluster.starts([*inputs, *self._journal])
        self._ends = cluster.ends(inputs)
        self._high_watermarks = cluster.high_watermarks([*inputs, *self._journal])

    def catch_up(self) -> Iterator[None]:
        """Give the model all that was written in these partitions, yielding between steps."""
        ends = {partition: self._high_watermarks[partition] for partition in self._journal}
        self._context.follower.check(ends)
        return self._context.follower.catch_up(ends)

    def place(self, partition: int) -> Place:
        """After `catch_up`."""
        topics, written = self._context.topics, self._context.follower.offsets[partition]
        inputs = messages, _ = [topics[role][partition] for role in _INPUTS]
        ids = [zlib.crc32(topics[role].id.encode()) for role in _INPUTS]
        found = {tp: self._committed[tp] for tp in inputs if tp in self._committed}
        metadata = _metadata(found, dict(zip(inputs, ids, strict=True)))
        first_page = self._starts[topics["journal"][partition]]
        if written < metadata.journal or (metadata.journal and first_page > metadata.needed):
            raise gone(topics["journal"], partition)
        if metadata.topic_ids and metadata.topic_ids[0] != ids[0]:
            log.warning("%s is a new topic; its partition %d starts afresh", *messages)
            metadata.oldest, metadata.skipped, metadata.silence = 0, [], Silence()
            metadata.renewed_at = written
        elif written and messages not in found:
            raise offsets_expired(self._context.cluster.app, messages)
        if first_page and not metadata.journal:  # an operator has set the offsets
            metadata.oldest = self._first_unforgotten(messages)
        offsets = {tp: each.offset for tp, each in found.items()}
        buffers = {tp: self._buffer(tp, offsets.get(tp, self._starts[tp])) for tp in inputs}
        committed = offsets if metadata.topic_ids == ids else {}
        metadata.topic_ids, metadata.journal = ids, written
        metadata.needed = max(metadata.needed, first_page)
        return Place(committed, metadata, buffers, self._starts[messages])

    def _first_unforgotten(self, messages: TopicPartition) -> int:
        """The journal may have lost the labels and the erasures of the messages before this."""
        context, latest = self._context, self._context.snapshots.latest
        since = latest.time - context.settings.window_ms if latest else 0
        return context.cluster.first_since([messages], since)[messages]

    def _buffer(self, partition: TopicPartition, offset: int) -> InputBuffer:
        if not self._starts[partition] <= offset <= self._high_watermarks[partition]:
            raise SetupError(str(out_of_range(partition, offset)))  # no new session would help
        return InputBuffer(offset, self._ends[partition])


def offsets_expired(app: App, partition: TopicPartition) -> SetupError:
    return SetupError(
        f"the group {app.name} has no offset for {partition.topic} partition "
        f"{partition.partition}, though {app.topic('journal')} has entries. A journal belongs to "
        "one app, so if that is another's, give this one its own. Otherwise the offsets expired, "
        "or the topic is new: say where to go on with kafka-consumer-groups.sh --reset-offsets. "
        "One past the source.offset of the partition's last prediction repeats nothing"
    )


def _metadata(
    found: Mapping[TopicPartition, Committed], ids: Mapping[TopicPartition, int]
) -> OffsetMetadata:
    """Both inputs have the same, unless an operator has set the offset of one."""
    parsed = {
        tp: OffsetMetadata.parse(each.metadata) for tp, each in found.items() if each.metadata
    }
    for i, (partition, id_) in enumerate(ids.items()):
        if partition in parsed and parsed[partition].topic_ids[i : i + 1] not in ([], [id_]):
            raise SetupError(
                f"{partition.topic} was deleted and made again, and the group's offsets are the "
                "old topic's, so they would skip records. Stop every worker, and use "
                "kafka-consumer-groups.sh --reset-offsets --to-earliest on that topic. The last "
                "few records before this stop may then be handled again"
            )
    return next(iter(parsed.values()), OffsetMetadata())
