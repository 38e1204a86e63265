"""A connection to a cluster: its clients, with time limits on their calls.

Several calls can wait for ever, so they run in a thread that can be abandoned. After any error
the whole connection is discarded: a client that has failed once can skip records (a producer keeps
offsets from an aborted transaction) or hang (a consumer). Only a question is asked again first.
"""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from functools import partial
from typing import Any, Self, TypeVar, cast

from kafka import OffsetSpec, TopicPartition
from kafka.errors import RetriableError, UnknownBrokerIdError

from streamnb.errors import BrokerError, SetupError
from streamnb.kafka import kafka_python, options, tls, wire
from streamnb.kafka.app import App
from streamnb.kafka.client import Committed, Consumer, Group, Producer, SignInError
from streamnb.kafka.kafka_python import CONNECT_SECONDS, translated
from streamnb.kafka.oauth.keeper import Keeper, keeper_for
from streamnb.kafka.seams import Admin
from streamnb.kafka.stop import Stop
from streamnb.utils.caller import Caller

T = TypeVar("T")

_LEAST_VERSION = (2, 8)  # for topic ids; 2.5 brought stable offsets and fencing by generation
_CALL_SECONDS = 10
_CLOSE_SECONDS = 1.5
_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 0.25  # seconds between two tries of a question

_DEFAULTS = {
    "client_id": "streamnb",
    "session_timeout_ms": 10_000,
    "max_poll_interval_ms": 60_000,
    "transaction_timeout_ms": 10_000,  # until then, a dead worker's transaction hides records
}


class Cluster:
    def __init__(self, app: App, stop: Stop | None = None) -> None:
        self.app, self.stop = app, stop or Stop()
        brokers = [broker.strip() for broker in app.brokers.split(",")]
        given = options.translate(app.options)
        self.settings: dict[str, Any] = {**_DEFAULTS, **given, "bootstrap_servers": brokers}
        self.settings.setdefault("heartbeat_interval_ms", self.settings["session_timeout_ms"] // 20)
        if "SSL" in given.get("security_protocol", ""):
            self.settings["ssl_context"] = tls.context(given)
        self._keeper: Keeper | None = None
        if given.get("sasl_mechanism") == "OAUTHBEARER":
            self._keeper = self.settings["sasl_oauth_token_provider"] = keeper_for(given)
        self._library = _library(app.client)
        self._closers: list[Callable[[], None]] = []
        self._idle: list[Caller] = []
        self.admin: Admin = self._connect(partial(kafka_python.connect, Admin))
        if self.admin.version < _LEAST_VERSION:
            self.__exit__()
            raise SetupError(
                f"the broker at {app.brokers} seems to be Kafka {_dotted(self.admin.version)}, "
                f"and exactly once needs {_dotted(_LEAST_VERSION)} or later"
            )

    def consumer(self) -> Consumer:
        return cast(Consumer, self._connect(self._library.Consumer, self.app.name))

    def group(self, topics: list[str]) -> Group:
        return cast(Group, self._connect(self._library.Group, self.app.name, topics))

    def producer(self, transactional_id: str | None = None, batch_bytes: int = 1 << 16) -> Producer:
        """With an id it is ready to begin, and has ended what that id's last producer left open."""
        made: Producer = self._connect(self._library.Producer, transactional_id, batch_bytes)
        if transactional_id:
            self.call("starting transactions", made.start_transactions, seconds=30)
        return made

    def starts(self, partitions: Iterable[TopicPartition]) -> dict[TopicPartition, int]:
        return self._offsets(partitions, OffsetSpec.EARLIEST, "read_uncommitted")

    def ends(self, partitions: Iterable[TopicPartition]) -> dict[TopicPartition, int]:
        """How far a reader can get now: the end, or the start of the first open transaction."""
        return self._offsets(partitions, OffsetSpec.LATEST, "read_committed")

    def high_watermarks(self, partitions: Iterable[TopicPartition]) -> dict[TopicPartition, int]:
        """The end of all that was written: committed records may lie past an open transaction."""
        return self._offsets(partitions, OffsetSpec.LATEST, "read_uncommitted")

    def first_since(
        self, partitions: Iterable[TopicPartition], time_ms: int
    ) -> dict[TopicPartition, int]:
        """The first offset whose timestamp is that time or later, or else the high watermark."""
        ends = self.high_watermarks(partitions)  # first, or it could pass a record that just came
        found = self._offsets(ends, max(time_ms, 0), "read_uncommitted")
        return {tp: found[tp] if found[tp] >= 0 else end for tp, end in ends.items()}

    def committed(
        self, partitions: list[TopicPartition], stable: bool = False
    ) -> dict[TopicPartition, Committed]:
        """The group's offsets as they now stand. One that it lacks is negative.

        If `stable`, this waits for any open transaction that may change them.
        """
        read = partial(self.admin.group_offsets, self.app.name, partitions, stable)
        seconds = self.longest_transaction if stable else _CALL_SECONDS
        found = self.ask("reading the group's offsets", read, seconds)
        return {tp: Committed(each.offset, each.metadata or "") for tp, each in found.items()}

    def has_workers(self) -> bool:
        describe = partial(self.admin.describe_groups, [self.app.name])
        return bool(self.ask("describing the group", describe)[self.app.name]["members"])

    @property
    def longest_transaction(self) -> float:
        """Seconds: the timeout, and time for the broker, which looks every 10 s, to abort it."""
        return float(self.settings["transaction_timeout_ms"] / 1000 + 12)

    def ask(self, doing: str, function: Callable[[], T], seconds: float = _CALL_SECONDS) -> T:
        """A `call` to `admin` that is safe to repeat. It is, while leaders or coordinators move."""
        deadline, pause = time.monotonic() + seconds, _FIRST_PAUSE
        while True:
            try:
                return self.call(doing, function, max(deadline - time.monotonic(), 1))
            except BrokerError as error:
                passing = isinstance(error.__cause__, RetriableError | UnknownBrokerIdError)
                if not passing or time.monotonic() > deadline or self.stop.overdue:
                    raise
            self.admin.forget_routes()
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def call(self, doing: str, function: Callable[[], T], seconds: float = _CALL_SECONDS) -> T:
        """Call the client, and wait only so long."""
        return self.start(doing, function, seconds)()

    def start(self, doing: str, function: Callable[[], T], seconds: float) -> Callable[[], T]:
        """Begin a `call`, and return a function that waits for its result."""
        if self._keeper:
            self._keeper.require(self.stop)
        caller = self._idle.pop() if self._idle else Caller()
        return partial(self._result, doing, caller, caller.submit(function), seconds)

    def _result(self, doing: str, caller: Caller, result: Future[T], seconds: float) -> T:
        deadline = time.monotonic() + seconds
        while not wait([result], timeout=0.1).done:
            if time.monotonic() > deadline or self.stop.overdue:
                raise BrokerError(f"Kafka at {self.app.brokers} gave no answer while {doing}")
        self._idle.append(caller)
        with translated(doing):
            return result.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        wait([Caller().submit(close) for close in self._closers], timeout=_CLOSE_SECONDS)

    def _offsets(
        self, partitions: Iterable[TopicPartition], which: Any, isolation: str
    ) -> dict[TopicPartition, int]:
        read = partial(
            self.admin.list_partition_offsets, dict.fromkeys(partitions, which), isolation
        )
        return {tp: found.offset for tp, found in self.ask("listing offsets", read).items()}

    def _connect(self, make: Callable[..., Any], *arguments: object) -> Any:
        """A token from earlier may have been revoked, so a refusal is final only for a new one."""
        connect, began = partial(make, self.settings, *arguments), time.time()
        try:
            client = self.call("connecting", connect, CONNECT_SECONDS + 2)
        except SignInError:
            if not (self._keeper and self._keeper.discard(got_before=began)):
                raise
            client = self.call("connecting", connect, CONNECT_SECONDS + 2)
        self._closers.append(client.close)
        return client


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def _library(name: str) -> Any:
    if name == "kafka-python":
        wire.compile_kernels()  # now, while no time limit runs and no group waits
        return kafka_python
    try:
        from streamnb.kafka import confluent
    except ImportError:
        raise SetupError("the confluent client needs: pip install confluent-kafka") from None
    return confluent
