"""A moderator's side of a label: finding its message, sending it, and seeing what came of it."""

import enum
from functools import cached_property
from typing import Any, NamedTuple

from streamnb.engine.entries import LabelState, Name
from streamnb.engine.label_values import label_value
from streamnb.engine.records import Message, Record, Records
from streamnb.errors import InputError
from streamnb.kafka.client import Producer
from streamnb.kafka.reader import despite_trims
from streamnb.models.classifier import AnyModel
from streamnb.service.tools.inbox import Inbox
from streamnb.service.tools.served import ServedApp
from streamnb.service.tools.standing import Address, Standing


class Fate(enum.Enum):
    UNREAD = enum.auto()  # the broker has it, and no worker has got there
    TAKEN = enum.auto()
    WAITING = enum.auto()  # for its message
    OUTRANKED = enum.auto()  # by the label of a trusted reporter, or by a later one
    REJECTED = enum.auto()


class Outcome(NamedTuple):
    """With the message's label state before the label was sent, and as the journal now has it."""

    fate: Fate
    before: LabelState | None
    after: LabelState | None


def address_of(message: Message) -> Address:
    return Address(message.record.partition, Name.of(message))


def real_label(state: LabelState | None) -> Any:
    """Silence is none."""
    return state.label if state and not state.silent else None


class Labeller:
    """Given an id, it knows the labels of that one alone."""

    def __init__(
        self, app: ServedApp, model: AnyModel, reporter: str, only: str | None = None
    ) -> None:
        self.app, self.model, self.reporter = app, model, reporter
        self._decoder = app.config.decoder(model, app.cluster.app)
        self.standing = despite_trims(lambda: Standing(app, self._decoder, only))

    def recent(self, n: int) -> list[Message]:
        return despite_trims(lambda: Inbox(self.app, self._decoder).recent(n))

    def with_id(self, id_: str, key: bytes | None) -> list[Message]:
        return despite_trims(lambda: Inbox(self.app, self._decoder).with_id(id_, key))

    def address_for(self, name: Name) -> Address:
        """For a message that is in no topic."""
        return Address(self.app.labels.partition_of(name.key or name.id.encode()), name)

    def send(
        self, to: Address, label: str | None, seconds: float, text: str | None = None
    ) -> Outcome:
        """Wait so long for a worker. A label that it could not read raises `InputError`, unsent."""
        app, name, partition = self.app, to.name, self.app.labels[to.partition]
        value = label_value(app.settings.layout, self.model, name.id, label, self.reporter, text)
        record = Record(partition.topic, to.partition, -1, 0, name.key or None, value)
        read, rejects = self._decoder.labels(Records.of([record]))
        if rejects:
            raise InputError(rejects[0].cause)
        before = self.standing.of(name)
        self._producer.send(partition, [value], [record.key])
        ends = app.cluster.call("writing the label", self._producer.confirm)
        is_read = app.wait(ends, seconds)
        self.standing.catch_up()
        after = self.standing.journalled(name)
        fate = self._fate(read[0].label, before, after) if is_read else Fate.UNREAD
        return Outcome(fate, before, after)

    def _fate(self, y: Any, before: LabelState | None, after: LabelState | None) -> Fate:
        if after and after.from_topic and after.label == y:
            return Fate.WAITING if after.waiting and y is not None else Fate.TAKEN
        if after and real_label(after) is not None:
            is_later = after.from_topic and (not before or after.given_at > before.given_at)
            if is_later or self.model.trusts(after.reporter) > self.model.trusts(self.reporter):
                return Fate.OUTRANKED
        return Fate.REJECTED

    @cached_property
    def _producer(self) -> Producer:
        return self.app.cluster.producer()
