"""The client interface on kafka-python, with guards against the faults of its 3.0 series."""

import logging
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from kafka import (
    ConsumerRebalanceListener,
    KafkaConsumer,
    KafkaProducer,
    OffsetAndMetadata,
    TopicPartition,
)
from kafka import errors as kafka_errors
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.structs import MemberState

from streamnb.engine.records import Record, Records
from streamnb.errors import BrokerError, SetupError
from streamnb.kafka import patches
from streamnb.kafka.client import (
    BATCH_BYTES,
    BATCH_RECORDS,
    Committed,
    Headers,
    describe,
    failure,
    out_of_range,
)

patches.install()

CONNECT_SECONDS = 7

_REFUSALS = (
    kafka_errors.AuthorizationError,
    kafka_errors.SaslAuthenticationFailedError,
    kafka_errors.UnsupportedSaslMechanismError,
    kafka_errors.KafkaConfigurationError,
    kafka_errors.IncompatibleBrokerVersion,
    kafka_errors.InvalidSessionTimeoutError,
    kafka_errors.InvalidTransactionTimeoutError,
    kafka_errors.InvalidReplicationFactorError,
    kafka_errors.InvalidTopicError,
    kafka_errors.InconsistentGroupProtocolError,
    kafka_errors.PolicyViolationError,
)

_DEFAULTS = {
    "bootstrap_timeout_ms": CONNECT_SECONDS * 1000,
    "retry_backoff_ms": 10,
    "reconnect_backoff_max_ms": 1000,
    "metrics_enabled": False,
    "allow_auto_create_topics": False,
    "receive_message_max_bytes": 2**31 - 1,  # a record of any size must be read to be rejected
    # Consumers
    "isolation_level": "read_committed",
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "fetch_max_wait_ms": 50,
    "fetch_max_bytes": 8 << 20,
    "max_partition_fetch_bytes": BATCH_BYTES,
    "max_poll_records": BATCH_RECORDS,
    # Producers
    "linger_ms": 20,
    "max_block_ms": 10_000,
}


class Consumer:
    def __init__(self, settings: Mapping[str, Any], name: str) -> None:
        self._consumer = connect(KafkaConsumer, settings)
        self._paused: set[TopicPartition] = set()

    def assign(self, offsets: Mapping[TopicPartition, int]) -> None:
        self._consumer.pause(*self._consumer.assignment())  # so that what was fetched is dropped
        self._consumer.assign([])
        self._consumer.assign(list(offsets))
        self._paused = set()
        for partition, offset in offsets.items():
            self._consumer.seek(partition, offset)

    def pause(self, partitions: Collection[TopicPartition]) -> None:
        self._consumer.pause(*set(partitions) - self._paused)
        self._consumer.resume(*self._paused - set(partitions))
        self._paused = set(partitions)

    def poll(self, seconds: float) -> dict[TopicPartition, Records]:
        with translated("reading records"):
            try:
                fetched = self._consumer.poll(timeout_ms=1000 * seconds)
            except kafka_errors.OffsetOutOfRangeError as error:
                raise out_of_range(*next(iter(error.args[0].items()))) from error
        now = int(time.time() * 1000)
        return {
            partition: Records.of(
                [
                    Record(
                        r.topic,
                        r.partition,
                        r.offset,
                        r.timestamp if 0 <= r.timestamp < now else now,
                        r.key,
                        r.value,
                    )
                    for r in records
                ]
            )
            for partition, records in fetched.items()
        }

    def position(self, partition: TopicPartition) -> int:
        with translated("reading records"):
            return int(self._consumer.position(partition, timeout_ms=0))

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=1000)


class Group(ConsumerRebalanceListener):  # type: ignore[misc]
    """The listener's methods run on the client's I/O thread, where nothing may wait."""

    def __init__(self, settings: Mapping[str, Any], name: str, topics: list[str]) -> None:
        own = {"group_id": name, "partition_assignment_strategy": [RangePartitionAssignor]}
        self._consumer = connect(KafkaConsumer, {**settings, **own})
        self._assigned: set[TopicPartition] | None = None
        self._consumer.subscribe(topics, listener=self)

    def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        self._assigned = None

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        for partition in assigned:  # a placeholder, or the poll would look for an offset itself
            self._consumer.seek(partition, 0)
        self._assigned = set(assigned)

    def poll(self, seconds: float) -> tuple[set[TopicPartition], Any] | None:
        with translated("keeping the group's membership"):
            self._consumer.poll(timeout_ms=1000 * seconds)
        assigned, ticket = self._assigned, self._consumer.group_metadata()
        # An evicted member has generation −1, with which a broker would accept any commit.
        is_member = ticket.generation_id > 0 and ticket.member_id
        stable = is_member and ticket.state == MemberState.STABLE
        return (assigned, ticket) if stable and assigned is not None else None

    def committed(self, partition: TopicPartition, seconds: float) -> Committed | None:
        found = self._consumer.committed(partition, metadata=True, timeout_ms=seconds * 1000)
        return Committed(found.offset, found.metadata or "") if found else None

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=1000)


class Producer:
    def __init__(self, settings: Mapping[str, Any], name: str | None, batch_bytes: int) -> None:
        own = {"transactional_id": name, "batch_size": batch_bytes}
        self._producer = connect(KafkaProducer, {**settings, **own})
        self._sends: list[tuple[TopicPartition, list[Any]]] = []

    def start_transactions(self) -> None:
        self._producer.init_transactions()

    def begin(self) -> None:
        self._producer.begin_transaction()

    def send(
        self, partition: TopicPartition, values: Sequence[bytes | None],
        keys: Sequence[bytes | None], headers: Sequence[Headers] | None = None,
    ) -> None:  # fmt: skip
        send, (topic, number), now = self._producer.send, partition, int(time.time() * 1000)
        with translated("writing records"):
            sends = [
                send(
                    topic,
                    value,
                    key,
                    headers[i] if headers else None,
                    None if number < 0 else number,
                    now,
                )
                for i, (value, key) in enumerate(zip(values, keys, strict=True))
            ]
        self._sends.append((partition, sends))

    def confirm(self) -> dict[TopicPartition, int]:
        """The client would commit even if a record had failed, so each is checked."""
        self._producer.flush()
        sent, self._sends = self._sends, []
        for send in (send for _, sends in sent for send in sends):
            while not send.is_done:
                time.sleep(0.001)
            if not send.succeeded():
                raise send.exception or BrokerError("a record was not delivered")
        return {partition: sends[-1].value.offset + 1 for partition, sends in sent if sends}

    def send_offsets(self, offsets: Mapping[TopicPartition, Committed], ticket: Any) -> None:
        listed = {partition: OffsetAndMetadata(*each, -1) for partition, each in offsets.items()}
        self._producer.send_offsets_to_transaction(listed, ticket)

    def commit(self) -> None:
        self._producer.commit_transaction()

    def close(self) -> None:
        """The client gives up half-way if it cannot flush, and would leave its sender retrying."""
        try:
            self._producer.close(timeout=1)
        finally:
            self._producer._sender.force_close()
            self._producer._closed = True


def connect(client: Any, settings: Mapping[str, Any]) -> Any:
    known = {k: v for k, v in {**_DEFAULTS, **settings}.items() if k in client.DEFAULT_CONFIG}
    with _connection_failures() as failures:
        try:
            with translated("connecting"):
                return client(**known)
        except BrokerError as error:
            refused = [failure for failure in failures if isinstance(failure, _REFUSALS)]
            cause = describe((refused or failures)[-1]) if failures else "no answer"
            if "disconnected" in cause:  # the client often drops the broker's last answer
                cause = "it hung up, as it does on a wrong password or security.protocol"
            message = f"cannot reach Kafka at {','.join(settings['bootstrap_servers'])}: {cause}"
            raise (SetupError if refused else BrokerError)(message) from error


@contextmanager
def translated(doing: str) -> Iterator[None]:
    """Turn the client's errors into a `BrokerError`, or a `SetupError` if a retry cannot help."""
    try:
        yield
    except _REFUSALS as error:
        raise failure(doing, error, refused=True) from error
    except kafka_errors.KafkaError as error:
        raise failure(doing, error, refused=False) from error


@contextmanager
def _connection_failures() -> Iterator[list[Exception]]:
    """The client raises only a timeout, and leaves the cause, such as a password, in its log."""
    failures: list[Exception] = []

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            for cause in record.args or ():
                timed_out = isinstance(cause, kafka_errors.KafkaTimeoutError)
                if isinstance(cause, Exception) and not timed_out:
                    failures.append(cause)

    log, collector = logging.getLogger("kafka.net.manager"), Collector(logging.WARNING)
    log.addHandler(collector)
    try:
        yield failures
    finally:
        log.removeHandler(collector)
