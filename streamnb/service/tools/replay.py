"""Messages and labels into an app's input topics, keyed by id."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable

import msgspec
from kafka import TopicPartition

from streamnb.engine.content import verbatim
from streamnb.engine.records import Label, Message
from streamnb.kafka import topics
from streamnb.kafka.app import App
from streamnb.kafka.client import BATCH_BYTES, BATCH_RECORDS
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.topics import Topic
from streamnb.models.classifier import AnyModel

# Values and keys, by whether they are labels, and by topic and partition.
_Batches = defaultdict[tuple[bool, str, int], tuple[list[bytes], list[bytes]]]


def encode(event: Message | Label, model: AnyModel) -> bytes:
    value = {"id": event.id} | ({"text": event.x} if isinstance(event.x, str) else event.x or {})
    if isinstance(event.x, str) or (event.x and model.reads == "text"):
        value["text"] = verbatim(value["text"])
    if event.reporter:
        value["reporter"] = event.reporter
    if event.label is not None:
        name = model.label_field if isinstance(event, Message) else "label"
        value[name] = model.class_name(event.label)
    return msgspec.json.encode(value)


def replay(
    events: Iterable[Message | Label], model: AnyModel, app: App, rate: float | None = None
) -> None:
    """Send every event, at most `rate` messages a second. Returns once the broker has them all."""
    with Cluster(app) as cluster:
        found = topics.ensure(cluster, ["messages", "labels"])
        outbox = _Outbox(cluster, min(rate or BATCH_RECORDS, BATCH_RECORDS))
        started, n_messages = time.monotonic(), 0
        for event in events:
            if (is_message := isinstance(event, Message)) and rate:
                outbox.wait_until(started + n_messages / rate)
                n_messages += 1
            topic, key = found["messages" if is_message else "labels"], event.id.encode()
            outbox.add(topic, key, encode(event, model), is_label=not is_message)
        outbox.confirm()


class _Outbox:
    """Records go out in batches, each under one timestamp.

    Workers merge labels with messages by that, so a label waits for a millisecond at most.
    """

    def __init__(self, cluster: Cluster, most_unconfirmed: float) -> None:
        self._cluster, self._producer, self._most = cluster, cluster.producer(), most_unconfirmed
        self._batches: _Batches = defaultdict(lambda: ([], []))
        self._n_bytes = self._n_records = 0  # that are not yet confirmed
        self._due_at = math.inf

    def add(self, topic: Topic, key: bytes, value: bytes, is_label: bool) -> None:
        values, keys = self._batches[is_label, topic.name, topic.partition_of(key)]
        values.append(value)
        keys.append(key)
        self._n_bytes, self._n_records = self._n_bytes + len(value), self._n_records + 1
        if is_label and self._due_at == math.inf:
            self._due_at = time.monotonic() + 0.001
        if self._n_bytes > BATCH_BYTES or self._n_records >= self._most:
            self.confirm()
        elif time.monotonic() > self._due_at:
            self._send()

    def wait_until(self, moment: float) -> None:
        if moment > time.monotonic():
            self._send()
            time.sleep(max(moment - time.monotonic(), 0))

    def confirm(self) -> None:
        """`send` never waits, so this is what bounds the memory and notices a lost broker."""
        self._send()
        self._cluster.call("writing records", self._producer.confirm)
        self._n_bytes = self._n_records = 0

    def _send(self) -> None:
        """Messages go first, so that no label is older than its message."""
        for (_, *partition), (values, keys) in sorted(self._batches.items()):
            self._producer.send(TopicPartition(*partition), values, keys)
        self._batches.clear()
        self._due_at = math.inf
