"""A connection to a cluster: kafka-python's clients, with time limits and our own errors.

Several of the client's calls can wait for ever, so each runs in a thread that can be abandoned.
After any error the whole connection is discarded: a client that has failed once can skip
records (a producer keeps offsets from an aborted transaction) or hang (a consumer).
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import partial
from typing import Any, Self, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetSpec, TopicPartition
from kafka import errors as kafka_errors

from streamnb.errors import BrokerError, SetupError
from streamnb.kafka import options, patches
from streamnb.kafka.app import App
from streamnb.kafka.stop import Stop

patches.install()

T = TypeVar("T")

_CONNECT_SECONDS = 7
_CALL_SECONDS = 10
_CLOSE_SECONDS = 1.5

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
    "client_id": "streamnb",
    "bootstrap_timeout_ms": _CONNECT_SECONDS * 1000,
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
    "max_poll_records": 2000,
    "session_timeout_ms": 10_000,
    "max_poll_interval_ms": 60_000,
    # Producers. A dead worker's open transaction hides later records until it times out.
    "transaction_timeout_ms": 10_000,
    "linger_ms": 20,
    "max_block_ms": _CALL_SECONDS * 1000,
}


class Cluster:
    def __init__(self, app: App, stop: Stop | None = None) -> None:
        self.app, self.stop = app, stop or Stop()
        brokers = [broker.strip() for broker in app.brokers.split(",")]
        given = options.translate(app.options)
        self.settings: dict[str, Any] = {**_DEFAULTS, **given, "bootstrap_servers": brokers}
        self.settings.setdefault("heartbeat_interval_ms", self.settings["session_timeout_ms"] // 10)
        self._closers: list[Callable[[], None]] = []
        self.admin = self._connect(KafkaAdminClient)
        self._closers.append(self.admin.close)

    def consumer(self, **settings: object) -> Any:
        consumer = self._connect(KafkaConsumer, **settings)
        self._closers.append(partial(consumer.close, autocommit=False, timeout_ms=1000))
        return consumer

    def producer(self, **settings: object) -> Any:
        producer = self._connect(KafkaProducer, **settings)
        self._closers.append(partial(_close_producer, producer))
        return producer

    def starts(self, partitions: Iterable[TopicPartition]) -> dict[TopicPartition, int]:
        return self._offsets(partitions, OffsetSpec.EARLIEST, "read_uncommitted")

    def ends(self, partitions: Iterable[TopicPartition]) -> dict[TopicPartition, int]:
        """How far a reader can get now: the end, or the start of the first open transaction."""
        return self._offsets(partitions, OffsetSpec.LATEST, "read_committed")

    def true_ends(self, partitions: Iterable[TopicPartition]) -> dict[TopicPartition, int]:
        """The end of all that was written: committed records may lie past an open transaction."""
        return self._offsets(partitions, OffsetSpec.LATEST, "read_uncommitted")

    def call(self, doing: str, function: Callable[[], T], seconds: float = _CALL_SECONDS) -> T:
        """Call the client, and wait only so long."""
        result = _in_thread(function)
        deadline = time.monotonic() + seconds
        while not wait([result], timeout=0.1).done:
            if time.monotonic() > deadline or self.stop.overdue:
                raise BrokerError(f"Kafka at {self.app.brokers} gave no answer while {doing}")
        with translated(doing):
            return result.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        wait([_in_thread(close) for close in self._closers], timeout=_CLOSE_SECONDS)

    def _offsets(
        self, partitions: Iterable[TopicPartition], which: Any, isolation: str
    ) -> dict[TopicPartition, int]:
        ask = partial(
            self.admin.list_partition_offsets, dict.fromkeys(partitions, which), isolation
        )
        return {tp: found.offset for tp, found in self.call("listing offsets", ask).items()}

    def _connect(self, client: Any, **settings: object) -> Any:
        known = {name: v for name, v in self.settings.items() if name in client.DEFAULT_CONFIG}
        with _connection_failures() as failures:
            try:
                connect = partial(client, **{**known, **settings})
                return self.call("connecting", connect, _CONNECT_SECONDS + 1)
            except BrokerError as error:
                refused = [failure for failure in failures if isinstance(failure, _REFUSALS)]
                cause = _describe((refused or failures)[-1]) if failures else "no answer"
                if "disconnected" in cause:  # the client often drops the broker's last answer
                    cause = "it hung up, as it does on a wrong password or security.protocol"
                message = f"cannot reach Kafka at {self.app.brokers}: {cause}"
                raise (SetupError if refused else BrokerError)(message) from error


@contextmanager
def translated(doing: str) -> Iterator[None]:
    """Turn the client's errors into a `BrokerError`, or a `SetupError` if a retry cannot help."""
    try:
        yield
    except _REFUSALS as error:
        raise SetupError(f"refused while {doing}: {_describe(error)}") from error
    except kafka_errors.KafkaError as error:
        raise BrokerError(f"Kafka failed while {doing}: {_describe(error)}") from error


def _describe(error: BaseException) -> str:
    return " ".join(str(error).split())[:300] or type(error).__name__


@contextmanager
def _connection_failures() -> Iterator[list[Exception]]:
    """The client raises only a timeout, and leaves the cause, such as a password, in its log."""
    failures: list[Exception] = []

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            for cause in record.args or ():
                if isinstance(cause, Exception) and not isinstance(
                    cause, kafka_errors.KafkaTimeoutError
                ):
                    failures.append(cause)

    log, collector = logging.getLogger("kafka.net.manager"), Collector(logging.WARNING)
    log.addHandler(collector)
    try:
        yield failures
    finally:
        log.removeHandler(collector)


def _in_thread(function: Callable[[], T]) -> Future[T]:
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(function())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result


def _close_producer(producer: Any) -> None:
    """`close` gives up half-way if it cannot flush, and would leave the sender retrying."""
    try:
        producer.close(timeout=1)
    finally:
        producer._sender.force_close()
        producer._closed = True
