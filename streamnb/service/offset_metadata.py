"""What a partition's next owner must know. It is committed as the metadata of the input offsets."""

import msgspec
from kafka import TopicPartition

from streamnb.engine.output import Tally
from streamnb.engine.silence import Silence
from streamnb.kafka.cluster import Cluster

MOST_SKIPPED = 100  # a broker takes 4,096 characters of metadata


class OffsetMetadata(msgspec.Struct, tag_field="streamnb", tag=1):
    clock: int = 0
    oldest: int = 0  # the first message that a label can still name
    journal: int = 0  # the offset after the partition's last page
    tally: Tally = msgspec.field(default_factory=Tally)
    silence: Silence = msgspec.field(default_factory=Silence)
    needed: int = 0  # the first page that a label state still needs
    topic_ids: list[int] = []  # checksums of those of the two inputs
    skipped: list[int] = []  # harmful messages from `oldest` on, which a rebuild must not read
    renewed_at: int = 0  # the first page since the messages topic was made again
    lost_until: int = 0  # as in `Join`

    def __str__(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def read(
        cls, cluster: Cluster, partitions: list[TopicPartition]
    ) -> dict[int, "OffsetMetadata"]:
        """As it now stands, by the partitions' numbers."""
        committed = cluster.committed(partitions)
        return {tp.partition: cls.parse(each.metadata) for tp, each in committed.items()}

    @classmethod
    def parse(cls, metadata: str | None) -> "OffsetMetadata":
        """An offset that an operator set has no metadata, and gives blank values.

        confluent-kafka ends what it writes with a NUL.
        """
        try:
            return msgspec.json.decode((metadata or "").rstrip("\0"), type=cls)
        except msgspec.DecodeError:
            return cls()
