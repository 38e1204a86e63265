"""One transaction for a batch: predictions, rejects, journal pages and input offsets."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
from kafka import OffsetAndMetadata, TopicPartition

from streamnb.errors import BrokerError, SetupError
from streamnb.kafka import journal
from streamnb.kafka.bookmark import Bookmark
from streamnb.kafka.cluster import Cluster, translated
from streamnb.kafka.topics import Topic, largest_record
from streamnb.stream.decoder import MAX_KEY_BYTES
from streamnb.stream.join import Output
from streamnb.stream.records import Reject

_MAX_RECORD_BYTES = 1 << 20
_MAX_BATCH_BYTES = 256 << 10
_REJECT_OVERHEAD = MAX_KEY_BYTES + 4000  # the key, the headers and Kafka's framing


@dataclass
class Step:
    """One partition's share of a transaction."""

    partition: int
    output: Output
    offsets: dict[TopicPartition, int]
    bookmark: Bookmark


class Writer:
    def __init__(
        self, cluster: Cluster, topics: dict[str, Topic], header: journal.Header,
        writer_id: str, largest_lesson: int = 0,
    ) -> None:  # fmt: skip
        self._cluster, self._topics, self._header = cluster, topics, header
        outputs = {role: topics[role] for role in ("predictions", "rejected", "journal")}
        self._max_bytes = min(largest_record(cluster, outputs), _MAX_RECORD_BYTES)
        if (needed := 2 * largest_lesson + _REJECT_OVERHEAD) > self._max_bytes:
            raise SetupError(
                f"a correction to this model can take {needed:,} bytes in the journal, and the "
                f"output topics take {self._max_bytes:,} (max.message.bytes, and at most 1 MiB)"
            )
        # The client mishandles a batch that the broker makes it split, so none may be too large.
        self._batch_bytes = min(self._max_bytes - 1000, _MAX_BATCH_BYTES)
        self._producer = cluster.producer(transactional_id=writer_id, batch_size=self._batch_bytes)
        # This also ends any transaction that an earlier producer of this process left open.
        cluster.call("starting transactions", self._producer.init_transactions, seconds=30)

    def commit(self, steps: list[Step], ticket: Any) -> None:
        """Write all or nothing, and move each step's bookmark past the pages that it wrote."""
        seconds = 5 + self._cluster.settings["transaction_timeout_ms"] / 1000
        self._cluster.call("committing", partial(self._transact, steps, ticket), seconds)

    def _transact(self, steps: list[Step], ticket: Any) -> None:
        producer = self._producer
        producer.begin_transaction()
        sends = [send for step in steps for send in self._send_outputs(step)]
        pages = [(step, send) for step in steps for send in self._send_pages(step)]
        # The client would commit even if a record had failed, so check each before going on.
        confirm(producer, sends + [send for _, send in pages])
        for step, send in pages:
            step.bookmark.journal = send.value.offset + 1
        offsets = {
            partition: OffsetAndMetadata(offset, str(step.bookmark), -1)
            for step in steps
            for partition, offset in step.offsets.items()
        }
        producer.send_offsets_to_transaction(offsets, ticket)
        producer.commit_transaction()

    def _send_outputs(self, step: Step) -> list[Any]:
        output, encode = step.output, msgspec.json.Encoder().encode
        predict, reject = self._sender("predictions", step), self._sender("rejected", step)
        return [
            predict(encode(prediction), message.record.key)
            for scored in output.scored
            for prediction, message in zip(scored.predictions(), scored.messages, strict=True)
        ] + [reject(*_dead_letter(each, self._max_bytes)) for each in output.rejects]

    def _send_pages(self, step: Step) -> list[Any]:
        opening = step.bookmark.journal == 0
        pages = journal.pages(self._header, step.output.entries, opening, self._batch_bytes)
        return list(map(self._sender("journal", step), pages))

    def _sender(self, role: str, step: Step) -> Callable[..., Any]:
        topic = self._topics[role]
        return partial(
            self._producer.send, topic.name, partition=step.partition % topic.n_partitions
        )


def confirm(producer: Any, sends: Iterable[Any]) -> None:
    """Wait until the broker has taken every one of these records, or raise."""
    producer.flush()
    for send in sends:
        while not send.is_done:
            time.sleep(0.001)
        if not send.succeeded():
            with translated("writing records"):
                raise send.exception or BrokerError("a record was not delivered")


def _dead_letter(
    reject: Reject, max_bytes: int
) -> tuple[bytes | None, bytes | None, list[tuple[str, bytes]]]:
    """The original value and key, cut to fit if need be, with Kafka Connect's error headers."""
    record = reject.record
    headers = {
        "__connect.errors.topic": record.topic,
        "__connect.errors.partition": record.partition,
        "__connect.errors.offset": record.offset,
        "__connect.errors.stage": "VALUE_CONVERTER",
        "__connect.errors.exception.class.name": "streamnb.InputError",
        "__connect.errors.exception.message": reject.cause,
    }
    value = record.value and record.value[: max_bytes - _REJECT_OVERHEAD]
    key = record.key and record.key[:MAX_KEY_BYTES]
    if value != record.value or key != record.key:
        headers["streamnb.truncated"] = "true"
    if value is None and key is None:  # the client sends no record that has neither
        value = b""
    return value, key, [(name, str(text).encode()) for name, text in headers.items()]
