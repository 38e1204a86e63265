"""An operator's side of an undo: what it would take, sending it, and waiting for it."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from kafka import TopicPartition
from msgspec.structs import replace

from streamnb.engine import undo
from streamnb.engine.entries import LabelState, Name, Undo
from streamnb.kafka.app import App
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.reader import despite_trims
from streamnb.service.tools.journalled import Journalled
from streamnb.service.tools.served import ServedApp


class Undoer(ServedApp):
    def standing(self, request: Undo) -> list[tuple[Name, LabelState]]:
        """The labels in the window that the request takes, in order of time, without lessons."""
        return despite_trims(lambda: self._standing(request, Journalled(self)))

    def _standing(self, request: Undo, journal: Journalled) -> list[tuple[Name, LabelState]]:
        found: dict[tuple[int, Name], LabelState] = {}
        for partition, entry in journal.catch_up():
            name, state, lasts = entry.name, entry.state, journal.lasts(partition, entry)
            if lasts and state.label is not None and request.takes(name, state):
                found[partition, name] = replace(state, lesson=None)
            else:
                found.pop((partition, name), None)
        return sorted(((n, s) for (_, n), s in found.items()), key=lambda each: each[1].given_at)

    def unread(self) -> int:
        """How many offsets of the labels topic the workers have yet to handle."""
        return sum(self.left(self.cluster.ends(self.labels.partitions)).values())

    def send(self, request: Undo) -> dict[TopicPartition, int]:
        """Returns the offsets that the workers will have committed once they are done."""
        producer = self.cluster.producer()
        for partition in self.labels.partitions:
            producer.send(partition, [msgspec.json.encode(request)], [undo.KEY])
        return self.cluster.call("writing the request", producer.confirm)


@contextmanager
def connect(app: App) -> Iterator[Undoer]:
    with Cluster(app) as cluster:
        yield Undoer(cluster)
