"""All that a worker asks of a Kafka client library. Administration is always kafka-python's.

Each method raises `BrokerError` if trying again may help, and `SetupError` if it cannot. Some may
wait for ever, so callers go through `Cluster.call`. After any error the client is discarded.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from kafka import TopicPartition

from streamnb.engine.records import Records
from streamnb.errors import BrokerError, SetupError

BATCH_RECORDS = 12_000
BATCH_BYTES = 2_000_000  # of input
METADATA_AGE_MS = 5000  # so that a group soon shares out partitions that were added

Headers = list[tuple[str, bytes]]


class Committed(NamedTuple):
    offset: int
    metadata: str


class Consumer(Protocol):
    """Reads committed records from the partitions that it is given, outside any group."""

    def assign(self, offsets: Mapping[TopicPartition, int]) -> None: ...

    def pause(self, partitions: Collection[TopicPartition]) -> None:
        """Fetch from every assigned partition but these."""

    def poll(self, seconds: float) -> dict[TopicPartition, Records]:
        """Wait that long for the first record, or until a position moves without one.

        A missing or future time is taken as now. Fetching may go on only during a poll, so one
        that does not wait can return nothing though the topic has more.
        """

    def position(self, partition: TopicPartition) -> int:
        """The next offset to fetch. It also moves over transaction markers and aborted records."""

    def close(self) -> None: ...


class Group(Protocol):
    """Membership of the consumer group. It reads no records.

    The range assignor keeps partition p of every topic on one member.
    """

    def poll(self, seconds: float) -> tuple[set[TopicPartition], Any] | None:
        """The assignment and a ticket that proves it, while the membership is stable."""

    def close(self) -> None: ...


class Producer(Protocol):
    def start_transactions(self) -> None:
        """This also ends any that an earlier producer with the same id left open."""

    def begin(self) -> None: ...

    def send(
        self, partition: TopicPartition, values: Sequence[bytes | None],
        keys: Sequence[bytes | None], headers: Sequence[Headers] | None = None,
    ) -> None:  # fmt: skip
        """In a transaction, the records may stay in the client until `confirm`."""

    def confirm(self) -> dict[TopicPartition, int]:
        """Wait until the broker has every record sent. Returns the offset after each last one."""

    def send_offsets(self, offsets: Mapping[TopicPartition, Committed], ticket: Any) -> None: ...

    def commit(self) -> None: ...

    def close(self) -> None: ...


class SignInError(SetupError):
    """A broker refused a new client's password or token."""


class OutOfRangeError(SetupError):
    """A partition does not have the offset that was to be read."""


def out_of_range(partition: TopicPartition, offset: int) -> OutOfRangeError:
    return OutOfRangeError(
        f"offset {offset} of {partition.topic} partition {partition.partition} is gone, so records "
        "were deleted before they were read. To go on without them, stop every worker and use "
        "kafka-consumer-groups.sh --reset-offsets --to-earliest on that topic"
    )


def failure(doing: str, cause: object, *, refused: bool) -> BrokerError | SetupError:
    if refused:
        return SetupError(f"refused while {doing}: {describe(cause)}")
    return BrokerError(f"Kafka failed while {doing}: {describe(cause)}")


def describe(error: object) -> str:
    return " ".join(str(error).split())[:300] or type(error).__name__
