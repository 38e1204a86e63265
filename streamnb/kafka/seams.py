"""Every use of kafka-python's private parts. `tests/kafka/test_seams.py` notices if they change.

Whole record batches are taken from its fetcher and given to its accumulator. The client still
owns the connections, fetch sessions, leader epochs, sequence numbers, retries and transactions.
"""

import threading
from contextlib import suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import AbortTransactionSpec
from kafka.consumer.fetcher import Fetcher
from kafka.errors import KafkaConnectionError, RetriableError, for_code
from kafka.net.compat import KafkaNetClient
from kafka.producer.future import FutureRecordMetadata
from kafka.producer.producer_batch import ProducerBatch
from kafka.producer.transaction_manager import AddOffsetsToTxnHandler, TxnOffsetCommitHandler
from kafka.protocol.consumer import FetchRequest
from kafka.record.memory_records import MemoryRecordsBuilder
from kafka.structs import ConsumerGroupMetadata

from streamnb.engine.records import Records
from streamnb.kafka.client import BATCH_BYTES, BATCH_RECORDS
from streamnb.kafka.fetched import Fetched


class NetClient(KafkaNetClient):  # type: ignore[misc]
    """The client drops `allow_auto_create_topics`, and so has a deleted topic made again."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._manager.cluster.config["allow_auto_create_topics"] = False


class Admin(KafkaAdminClient):  # type: ignore[misc]
    @property
    def version(self) -> tuple[int, ...]:
        """The release of the first broker that answered, judged by the requests that it knows."""
        return tuple(self._manager.broker_version)

    def forget_routes(self) -> None:
        """The client keeps a coordinator for ever, and is slow to learn that a broker is back."""
        self._manager.cluster._coordinators.clear()
        self._manager.cluster.request_update()

    def group_offsets(
        self, group: str, partitions: list[TopicPartition], stable: bool
    ) -> dict[TopicPartition, Any]:
        """If `stable`, it fails while an open transaction may change one of them."""
        [(name, request)] = self._list_group_offsets_requests({group: partitions})
        request.require_stable = stable
        answer = self.send(request, self.coordinator(group))
        return dict(self._list_group_offsets_process_response(answer, name)[group])

    def fetch(self, partition: TopicPartition, offset: int) -> bytes:
        """Record batches from that offset on, committed or not."""
        topic = FetchRequest.FetchTopic
        wanted = topic.FetchPartition(
            partition=partition.partition, fetch_offset=offset, partition_max_bytes=BATCH_BYTES
        )
        topics = [topic(topic=partition.topic, partitions=[wanted])]
        request = FetchRequest(topics=topics, max_version=12)  # later ones name a topic by its id
        [found] = self.send(request, self._leader(partition)).responses[0].partitions
        if found.error_code:
            raise for_code(found.error_code)(partition.topic)
        return bytes(found.records or b"")

    def write_marker(self, partition: TopicPartition, producer: Any, committed: bool) -> None:
        """End a producer's open transaction in one partition. The client itself can only abort."""
        epochs = producer.producer_epoch, max(producer.coordinator_epoch, 0)
        spec = AbortTransactionSpec(partition, producer.producer_id, *epochs)
        request = self._abort_transaction_request(spec)
        request.markers[0].transaction_result = committed
        self._abort_transaction_process_response(self.send(request, self._leader(partition)), spec)

    def coordinator(self, group: str) -> int:
        return int(self._manager.run(self._find_coordinator_id, group))

    def send(self, request: Any, node: int) -> Any:
        return self._manager.run(self._manager.send, request, node)

    def _leader(self, partition: TopicPartition) -> int:
        [node] = self._manager.run(self._async_get_leader_for_partitions, [partition])
        return int(node)


class GroupConsumer(KafkaConsumer):  # type: ignore[misc]
    """Its `poll` gives up on a join that is under way, and then throws the result away.

    The group rebalances again, or the member stalls for good. So here a join runs to its end.
    """

    _joining: Any = None

    def keep_membership(self, seconds: float) -> bool:
        """In place of `poll`. Returns whether no join is under way, after waiting that long."""
        coordinator = self._coordinator
        if not self._joining and coordinator.need_rejoin():
            self._joining, self._joined = self._manager.call_soon(self._join), threading.Event()
            self._joining.add_both(lambda _: self._joined.set())
        if self._joining and self._joined.wait(seconds):
            joining, self._joining = self._joining, None
            if joining.failed():
                raise joining.exception
        coordinator.poll_heartbeat()
        return not self._joining and not coordinator.need_rejoin()

    async def _join(self) -> None:
        """A leader shares out the partitions that it knows of, which at first may be none."""
        for _ in range(2):  # the first answer may be to a request from before it subscribed
            with suppress(RetriableError):
                await self._manager.cluster.refresh_metadata()
        await self._coordinator.ensure_active_group_async()


class _PartitionRecords:
    """What the fetcher asks of its class of that name. Its one "record" is a `Records`."""

    def __init__(
        self, offset: int, partition: TopicPartition, records: Any, *,
        aborted_transactions: Any, on_drain: Any, **_: Any,
    ) -> None:  # fmt: skip
        aborted = [(each.first_offset, each.producer_id) for each in aborted_transactions or ()]
        self._fetched = Fetched(partition, offset, records._buffer, aborted)
        self.topic_partition, self.next_fetch_offset, self.leader_epoch = partition, offset, -1
        self.bytes_read, self._on_drain = records.size_in_bytes(), on_drain
        self._left = bool(self._fetched)

    def __bool__(self) -> bool:
        return self._left

    def take(self, _: int) -> list[tuple[Records, int]]:
        records = self._fetched.take()
        self.next_fetch_offset = self._fetched.position
        self.leader_epoch = self._fetched.leader_epoch
        if not self._fetched:
            self.drain()
        return [(records, self.next_fetch_offset)]

    def drain(self) -> None:
        self._left = False
        self._on_drain(self)  # which gives the other partitions their turn in the next fetch


class BatchFetcher(Fetcher):  # type: ignore[misc]
    """It takes the place of the consumer's own fetcher, and of its `poll`."""

    PartitionRecords = _PartitionRecords

    def __init__(self, consumer: KafkaConsumer) -> None:
        super().__init__(consumer._client, consumer._subscription, **consumer.config)
        consumer._fetcher = self
        self.answered = threading.Event()
        """Set whenever a fetch ends, well or not."""

    @property
    def holds_more(self) -> bool:
        return bool(self._next_partition_records or self._completed_fetches)

    @property
    def seeks_leaders(self) -> bool:
        return bool(self._manager.cluster.need_update)

    def take(self) -> dict[TopicPartition, tuple[Records, int]]:
        """About a batch of what has arrived, with the positions after it."""
        taken, count = dict[TopicPartition, tuple[Records, int]](), 0
        while count < BATCH_RECORDS and (found := self.fetched_records(1)[0]):
            [(partition, [(records, position)])] = found.items()
            count += len(records)
            if partition in taken:  # from two brokers, as its leader moved
                records = Records.of([*taken[partition][0], *records])
            taken[partition] = records, position
            if self._next_partition_records:
                break
        return taken

    def ask(self, seconds: float) -> None:
        """Fetch from each broker that has no fetch yet. It may wait that long for a record."""
        self.config["fetch_max_wait_ms"] = int(1000 * seconds)
        self.maybe_validate_positions()
        self.validate_offsets_if_needed()
        self.send_fetches()

    def _clear_pending_fetch_request(self, *arguments: Any) -> None:
        super()._clear_pending_fetch_request(*arguments)
        self.answered.set()


class BatchProducer(KafkaProducer):  # type: ignore[misc]
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        # To split a batch that the broker refuses, it would need a future for each record.
        self._sender._can_split = lambda *_: False
        self._group: str | None = None  # that of the last offsets
        self._group_added: Any = None  # the answer to adding it to this transaction
        self._produce_requests = self._sender._create_produce_requests
        self._sender._create_produce_requests = self._add_group_meanwhile
        self._await_ready = self._sender._client.await_ready
        self._sender._client.await_ready = self._is_reachable

    def begin_transaction(self) -> None:
        # The broker says to retry until it has written the last one's markers, which is quick.
        self._sender.config["retry_backoff_ms"] = 1
        self._group_added = None
        super().begin_transaction()

    def send_batch(self, partition: TopicPartition, body: memoryview, count: int, time: int) -> Any:
        """Queue encoded records, and return the last one's future. The sender adds the header."""
        records = MemoryRecordsBuilder(2, self.config["compression_attrs"], 0)  # so it is full
        builder = records._builder
        builder._buffer += body
        builder._first_timestamp = builder._max_timestamp = time
        builder._num_records, builder._last_offset, records._next_offset = count, count - 1, count
        batch, accumulator = ProducerBatch(partition, records), self._accumulator
        sent = FutureRecordMetadata(batch.produce_future, count - 1, time, None, -1, -1, -1)
        if transactional := self.config["transactional_id"]:
            self._transaction_manager.maybe_add_partition_to_transaction(partition)
        with accumulator._tp_lock(partition):
            accumulator._batches[partition].append(batch)
            accumulator._incomplete.add(batch)
        if not transactional:  # else at the flush, so that one request adds all the partitions
            self._sender.wakeup()
        return sent

    def send_offsets(self, offsets: dict[TopicPartition, Any], ticket: Any) -> None:
        """This takes one round trip fewer if the broker has already agreed to add the group."""
        added, manager = self._group_added, self._transaction_manager
        same, self._group = self._group == ticket.group_id, ticket.group_id
        if not (same and added and added.succeeded() and not added.value.error_code):
            self.send_offsets_to_transaction(offsets, ticket)
            return
        with manager._lock:
            manager._pending_txn_offset_commits |= offsets
            manager._enqueue_request(step := TxnOffsetCommitHandler(manager, ticket, offsets, None))
        self._sender.wakeup()
        step.result.wait()

    def discard(self) -> None:
        """`close` gives up half-way if it cannot flush, and would leave the sender retrying."""
        try:
            self.close(timeout=1)
        finally:
            self._sender.force_close()
            self._closed = True

    def _is_reachable(self, node: Any, timeout_ms: int) -> bool:
        """If this raises for a coordinator, the sender drops its request and nothing answers it."""
        try:
            return bool(self._await_ready(node, timeout_ms))
        except KafkaConnectionError:
            return False

    def _add_group_meanwhile(self, batches: dict[int, list[Any]]) -> Any:
        """On the sender's thread: add the group while the first records are on their way."""
        manager, client = self._transaction_manager, self._sender._client
        if self._group and not self._group_added and any(batches.values()):
            step = AddOffsetsToTxnHandler(manager, ConsumerGroupMetadata(self._group), {})
            self._group_added = client.send(manager._transaction_coordinator, step.request)
        return self._produce_requests(batches)
