"""One transaction for a batch: predictions, rejects, journal pages and input offsets."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from kafka import TopicPartition

from streamnb.engine.output import Output
from streamnb.engine.records import MAX_KEY_BYTES, Reject
from streamnb.errors import SetupError
from streamnb.kafka.app import OUTPUTS
from streamnb.kafka.client import Committed, Headers
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.topics import Topic, largest_record
from streamnb.service import journal
from streamnb.service.offset_metadata import OffsetMetadata

_MAX_PAGE_BYTES = 200_000  # a larger one is slower to read, as it outgrows the processor's cache
_REJECT_OVERHEAD = MAX_KEY_BYTES + 4000  # the key, the headers and Kafka's framing
_ENTRY_OVERHEAD = _REJECT_OVERHEAD + MAX_KEY_BYTES  # an id can be as large as a key


@dataclass
class Step:
    """One partition's share of a transaction."""

    partition: int
    output: Output
    offsets: dict[TopicPartition, int]
    metadata: OffsetMetadata


class Writer:
    def __init__(
        self, cluster: Cluster, topics: dict[str, Topic], header: journal.Header,
        writer_id: str, largest_lesson: int = 0,
    ) -> None:  # fmt: skip
        self._cluster, self._topics, self._header = cluster, topics, header
        outputs = {role: topics[role] for role in (*OUTPUTS, "snapshots")}
        self._max_bytes = largest_record(cluster, outputs)
        if (needed := 2 * largest_lesson + _ENTRY_OVERHEAD) > self._max_bytes:
            raise SetupError(
                f"a correction to this model can take {needed:,} bytes in the journal, and the "
                f"output topics take {self._max_bytes:,} (max.message.bytes, and at most 1 MiB)"
            )
        self._batch_bytes = self._max_bytes - 1000  # one that is too large fails its transaction
        self._producer = cluster.producer(writer_id, self._batch_bytes)

    def start(self, steps: list[Step], ticket: Any) -> Callable[[], None]:
        """Write all or nothing, in the background. Returns a function that waits for that.

        Each step's metadata is moved past the pages that it wrote.
        """
        seconds = 5 + self._cluster.settings["transaction_timeout_ms"] / 1000
        return self._cluster.start("committing", partial(self._transact, steps, ticket), seconds)

    def _transact(self, steps: list[Step], ticket: Any) -> None:
        self._producer.begin()
        for step in steps:
            self._send_outputs(step)
            self._send_pages(step)
        ends, offsets = self._producer.confirm(), dict[TopicPartition, Committed]()
        for step in steps:
            metadata = step.metadata
            metadata.journal = ends.get(self._partition("journal", step), metadata.journal)
            offsets |= {tp: Committed(at, str(metadata)) for tp, at in step.offsets.items()}
        self._producer.send_offsets(offsets, ticket)
        self._producer.commit()

    def _send_outputs(self, step: Step) -> None:
        send, scored = self._producer.send, step.output.scored
        if values := b"".join(each.encoded() for each in scored).splitlines():
            keys = list(chain.from_iterable(each.batch.records.keys for each in scored))
            send(self._partition("predictions", step), values, keys)
        if letters := [_dead_letter(reject, self._max_bytes) for reject in step.output.rejects]:
            send(self._partition("rejected", step), *zip(*letters, strict=True))

    def _send_pages(self, step: Step) -> None:
        opening, size = step.metadata.journal == 0, min(self._batch_bytes, _MAX_PAGE_BYTES)
        pages = list(journal.pages(self._header, step.output.entries, opening, size))
        self._producer.send(self._partition("journal", step), pages, [None] * len(pages))

    def _partition(self, role: str, step: Step) -> TopicPartition:
        return self._topics[role][step.partition % self._topics[role].n_partitions]


def _dead_letter(reject: Reject, max_bytes: int) -> tuple[bytes | None, bytes | None, Headers]:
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
    return value, key, [(name, str(text).encode()) for name, text in headers.items()]
