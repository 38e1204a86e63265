"""The client interface on kafka-python, with guards against the faults of its 3.0 series."""

import logging
import selectors
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate, chain
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka import errors as kafka_errors
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.protocol.sasl import SaslAuthenticateRequest
from kafka.structs import MemberState

from streamnb.engine.records import Records
from streamnb.errors import BrokerError, SetupError
from streamnb.kafka import wire
from streamnb.kafka.client import (
    BATCH_BYTES,
    METADATA_AGE_MS,
    Committed,
    Headers,
    SignInError,
    describe,
    failure,
    out_of_range,
)
from streamnb.kafka.fetched import HEADER_BYTES
from streamnb.kafka.seams import BatchFetcher, BatchProducer, GroupConsumer, NetClient

CONNECT_SECONDS = 7

_SHORTEST_WAIT, _LONGEST_WAIT = 0.01, 1.0  # of a fetch at the broker, in seconds
_BACKLOG_BYTES = 100_000

# A failed sign-in counts only in `connect`. Later, a token may just have run out on its way.
_SIGN_IN = kafka_errors.SaslAuthenticationFailedError
_REFUSALS = (
    kafka_errors.AuthorizationError,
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


class _Selector(selectors.DefaultSelector):
    def get_key(self, fileobj: Any) -> selectors.SelectorKey:
        """The client misses twice in each request, and the usual error makes system calls."""
        if fileobj.fileno() not in (-1, *self.get_map()):
            raise KeyError
        return super().get_key(fileobj)


_DEFAULTS = {
    "selector": _Selector,
    "bootstrap_timeout_ms": CONNECT_SECONDS * 1000,
    "retry_backoff_ms": 10,
    "reconnect_backoff_max_ms": 1000,
    "metrics_enabled": False,
    "kafka_client": NetClient,
    "receive_message_max_bytes": 2**31 - 1,  # a record of any size must be read to be rejected
    # Consumers
    "isolation_level": "read_committed",
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "fetch_max_bytes": 8 << 20,
    "max_partition_fetch_bytes": BATCH_BYTES,
    # Producers
    "linger_ms": 20,
    "max_block_ms": 10_000,
}


def _holds_no_token(record: logging.LogRecord) -> bool:
    """At the level DEBUG, the client logs each request whole, and then its bytes."""
    return not any(
        isinstance(each, SaslAuthenticateRequest)
        or (isinstance(each, bytes | bytearray) and b"\x01auth=Bearer " in each)
        for each in record.args or ()
    )


for _name in ("kafka.net.connection", "kafka.protocol.parser"):
    logging.getLogger(_name).addFilter(_holds_no_token)


class Consumer:
    """A broker holds a fetch until it has a record, and meanwhile no partition can join it.

    So the wait is short while partitions come and go, and grows as they stay the same.
    """

    def __init__(self, settings: Mapping[str, Any], name: str) -> None:
        self._consumer = connect(KafkaConsumer, settings)
        self._fetcher = BatchFetcher(self._consumer)
        self._paused: set[TopicPartition] = set()
        self._positions: dict[TopicPartition, int] = {}
        self._changed_at = self._due_at = 0.0

    def assign(self, offsets: Mapping[TopicPartition, int]) -> None:
        self._consumer.assign([])
        self._consumer.assign(list(offsets))
        for partition, offset in offsets.items():
            self._consumer.seek(partition, offset)
        self._paused, self._positions = set(), dict(offsets)
        self._changed_at = self._due_at = time.monotonic()

    def pause(self, partitions: Collection[TopicPartition]) -> None:
        if (paused := set(partitions)) != self._paused:
            self._consumer.pause(*paused - self._paused)
            self._consumer.resume(*self._paused - paused)
            self._paused = paused
            self._changed_at = self._due_at = time.monotonic()

    def poll(self, seconds: float) -> dict[TopicPartition, Records]:
        deadline, answered = time.monotonic() + seconds, self._fetcher.answered
        while True:
            if (answered.is_set() or time.monotonic() >= self._due_at) and (taken := self._take()):
                self._positions |= {partition: at for partition, (_, at) in taken.items()}
                return {partition: records for partition, (records, _) in taken.items() if records}
            if (now := time.monotonic()) >= deadline:
                return {}
            answered.wait(min(deadline, self._due_at) - now)

    def position(self, partition: TopicPartition) -> int:
        return self._positions[partition]

    def _take(self) -> dict[TopicPartition, tuple[Records, int]]:
        """Only a backlog is fetched ahead. Else the next poll would get old news, and no more."""
        fetcher, now = self._fetcher, time.monotonic()
        fetcher.answered.clear()
        with translated("reading records"):
            try:
                taken = fetcher.take()
            except kafka_errors.OffsetOutOfRangeError as error:
                raise out_of_range(*next(iter(error.args[0].items()))) from error
            if self._paused or fetcher.holds_more or fetcher.seeks_leaders:
                self._changed_at = now
            wait = min(max((now - self._changed_at) / 4, _SHORTEST_WAIT), _LONGEST_WAIT)
            values = chain.from_iterable(records.values for records, _ in taken.values())
            sizes = accumulate(map(len, filter(None, values)))
            backlog = any(size >= _BACKLOG_BYTES for size in sizes)
            if not taken or (backlog and not fetcher.holds_more):
                fetcher.ask(wait)
        self._due_at = now if taken else now + 2 * wait  # in case no broker could be asked
        return taken

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=1000)


class Group(ConsumerRebalanceListener):  # type: ignore[misc]
    """The listener's methods run on the client's I/O thread, where nothing may wait."""

    def __init__(self, settings: Mapping[str, Any], name: str, topics: list[str]) -> None:
        own = {
            "group_id": name,
            "partition_assignment_strategy": [RangePartitionAssignor],
            "metadata_max_age_ms": METADATA_AGE_MS,
        }
        self._consumer = connect(GroupConsumer, {**settings, **own})
        self._assigned: set[TopicPartition] | None = None
        self._consumer.subscribe(topics, listener=self)

    def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        self._assigned = None

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self._assigned = set(assigned)

    def poll(self, seconds: float) -> tuple[set[TopicPartition], Any] | None:
        with translated("keeping the group's membership"):
            if not self._consumer.keep_membership(seconds):
                return None
        assigned, ticket = self._assigned, self._consumer.group_metadata()
        # An evicted member has generation −1, with which a broker would accept any commit.
        is_member = ticket.generation_id > 0 and ticket.member_id
        stable = is_member and ticket.state == MemberState.STABLE
        return (assigned, ticket) if stable and assigned is not None else None

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=1000)


class Producer:
    def __init__(self, settings: Mapping[str, Any], name: str | None, batch_bytes: int) -> None:
        own = {"transactional_id": name, "batch_size": batch_bytes}
        self._producer = connect(BatchProducer, {**settings, **own})
        self._room = batch_bytes - HEADER_BYTES
        self._sends: list[tuple[TopicPartition, Any]] = []

    def start_transactions(self) -> None:
        self._producer.init_transactions()

    def begin(self) -> None:
        self._producer.begin_transaction()

    def send(
        self, partition: TopicPartition, values: Sequence[bytes | None],
        keys: Sequence[bytes | None], headers: Sequence[Headers] | None = None,
    ) -> None:  # fmt: skip
        producer, (topic, number), now = self._producer, partition, int(time.time() * 1000)
        if not values:
            return
        with translated("writing records"):
            if number not in producer.partitions_for(topic):
                raise BrokerError(f"{topic} has no partition {number}")
            batches = wire.pack(values, keys, headers, self._room)
            sends = [producer.send_batch(partition, *batch, now) for batch in batches]
        self._sends += [(partition, send) for send in sends]

    def confirm(self) -> dict[TopicPartition, int]:
        """The client would commit even if a batch had failed, so each is checked."""
        self._producer.flush()
        sends, self._sends = self._sends, []
        ends = {partition: send.get().offset + 1 for partition, send in sends}
        if 0 in ends.values():
            raise BrokerError("the broker did not say where it put a batch that was sent twice")
        return ends

    def send_offsets(self, offsets: Mapping[TopicPartition, Committed], ticket: Any) -> None:
        listed = {partition: OffsetAndMetadata(*each, -1) for partition, each in offsets.items()}
        self._producer.send_offsets(listed, ticket)

    def commit(self) -> None:
        self._producer.commit_transaction()

    def close(self) -> None:
        self._producer.discard()


def connect(client: Any, settings: Mapping[str, Any]) -> Any:
    known = {k: v for k, v in {**_DEFAULTS, **settings}.items() if k in client.DEFAULT_CONFIG}
    with _connection_failures() as failures:
        try:
            with translated("connecting"):
                return client(**known)
        except BrokerError as error:
            refused = [
                failure for failure in failures if isinstance(failure, (_SIGN_IN, *_REFUSALS))
            ]
            cause = describe((refused or failures)[-1]) if failures else "no answer"
            if "disconnected" in cause:  # the client often drops the broker's last answer
                cause = "it hung up, as it does on a wrong password, token or security.protocol"
            message = f"cannot reach Kafka at {','.join(settings['bootstrap_servers'])}: {cause}"
            if refused and isinstance(refused[-1], _SIGN_IN):
                raise SignInError(message) from error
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
