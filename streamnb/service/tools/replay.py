"""Messages and labels into an app's input topics, keyed by id."""

import time
from collections.abc import Iterable

import msgspec

from streamnb.engine.content import verbatim
from streamnb.engine.records import Label, Message
from streamnb.kafka import topics
from streamnb.kafka.app import App
from streamnb.kafka.client import BATCH_BYTES, BATCH_RECORDS
from streamnb.kafka.cluster import Cluster
from streamnb.models.classifier import AnyModel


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
        producer = cluster.producer()
        size = unconfirmed = n_messages = 0
        started = time.monotonic()
        for event in events:
            if isinstance(event, Message) and rate:
                time.sleep(max(started + n_messages / rate - time.monotonic(), 0))
                n_messages += 1
            topic = found["messages" if isinstance(event, Message) else "labels"]
            value = encode(event, model)
            producer.send(topic[-1], [value], [event.id.encode()])
            size, unconfirmed = size + len(value), unconfirmed + 1
            # `send` never waits, so this is what bounds the memory and notices a lost broker.
            if size > BATCH_BYTES or unconfirmed >= min(rate or BATCH_RECORDS, BATCH_RECORDS):
                cluster.call("writing records", producer.confirm)
                size = unconfirmed = 0
        cluster.call("writing records", producer.confirm)
