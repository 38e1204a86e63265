"""An app's messages topic, read from its end by a command."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator
from operator import attrgetter

import numpy as np

from streamnb.engine import lookup
from streamnb.engine.decoder import Decoder
from streamnb.engine.entries import Name
from streamnb.engine.records import Message, Record, Records
from streamnb.kafka import topics
from streamnb.kafka.reader import Reader
from streamnb.service.offset_metadata import OffsetMetadata
from streamnb.service.tools.served import ServedApp
from streamnb.service.worker.buffers import in_milliseconds

_FIRST_SEARCH, _GROWTH = 5000, 8  # offsets of each partition at first, and the factor for each next

_age = attrgetter("time", "offset")


class Inbox:
    """The messages that the workers still remember, or have yet to read, as of now."""

    def __init__(self, app: ServedApp, decoder: Decoder) -> None:
        self._app, self._decoder, cluster = app, decoder, app.cluster
        self._reader, self._topic = Reader(cluster), topics.require(cluster, "messages")
        partitions = self._topic.partitions
        self._known = OffsetMetadata.read(cluster, partitions)
        self._starts, self._ends = cluster.starts(partitions), cluster.ends(partitions)
        for tp, end in self._ends.items():
            if (oldest := self._known[tp.partition].oldest) <= end:  # or the topic was made again
                self._starts[tp] = max(self._starts[tp], oldest)

    def recent(self, n: int) -> list[Message]:
        """Of the newest n records, those inside the window. Of one name, labels join the first."""
        seen, newest, horizon = Counter[int](), list[Record](), self._app.horizon
        for records in self._backwards(n, lambda partition: seen[partition] >= n):
            seen.update(records.partitions)
            newest = heapq.nlargest(n, [*newest, *in_milliseconds(records)], _age)
        fresh = sorted((each for each in newest if each.time >= horizon), key=attrgetter("offset"))
        found = self._decoded(fresh)
        first = {Name.of(each): each for each in reversed(found)}
        if any(each.x != first[Name.of(each)].x for each in found):
            self._look_further(first)
        return list(first.values())

    def with_id(self, id_: str, key: bytes | None) -> list[Message]:
        """The newest first. Given a key, it reads no further back than a message with that."""
        layout = (settings := self._app.settings).layout
        if found := [each for each in self._decoded(self._at(id_)) if each.id == id_]:
            return found
        if layout.values != "json" and not (layout.id_from_key or settings.schema_registry):
            return []
        kept, keys = lookup.sieve(id_, layout), set[bytes]()
        key = id_.encode() if layout.id_from_key else key
        for records in self._backwards(_FIRST_SEARCH, lambda _: key in keys):
            more = [each for each in self._decoded(list(kept(records))) if each.id == id_]
            found += more
            keys.update(Name.of(each).key for each in more)
        return sorted(found, key=lambda each: _age(each.record), reverse=True)

    def _look_further(self, first: dict[Name, Message]) -> None:
        """Where one name serves several messages, the first may be anywhere in the window."""
        for records in self._backwards(_FIRST_SEARCH, lambda _: False):
            horizon = self._app.horizon
            for each in self._decoded([r for r in in_milliseconds(records) if r.time >= horizon]):
                record, held = each.record, first.get(name := Name.of(each), each).record
                if record.partition == held.partition and record.offset < held.offset:
                    first[name] = each

    def _at(self, id_: str) -> list[Record]:
        """The record that an id of the form `topic:partition:offset` names."""
        topic, partition, offset = lookup.position_in(id_) or ("", 0, 0)
        tp = self._topic[partition]
        if topic != tp.topic or not self._starts.get(tp, 0) <= offset < self._ends.get(tp, 0):
            return []
        return [each for some in self._reader.between(tp, offset, offset + 1) for each in some]

    def _backwards(self, size: int, is_done: Callable[[int], bool]) -> Iterator[Records]:
        """Each partition's last offsets, and then ever longer stretches before those."""
        ends = self._ends
        while starts := {
            tp: max(end - size, self._starts[tp])
            for tp, end in ends.items()
            if end > self._starts[tp] and not is_done(tp.partition)
        }:
            limits = np.array([ends.get(tp, 0) for tp in self._topic.partitions])
            self._reader.start(starts)
            for records in filter(None, self._reader.until({tp: ends[tp] for tp in starts})):
                past = np.array(records.offsets) >= limits[records.partitions]
                yield records.without(np.flatnonzero(past).tolist())
            ends, size = starts, _GROWTH * size
        self._reader.start({})

    def _decoded(self, records: list[Record]) -> list[Message]:
        """Without those that a worker rejects, or has found to be harmful."""
        harmless = [r for r in records if r.offset not in self._known[r.partition].skipped]
        if not harmless:
            return []
        return list(self._decoder.messages(in_milliseconds(Records.of(harmless)))[0])
