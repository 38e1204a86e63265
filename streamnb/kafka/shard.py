"""One owned partition: its two inputs, its label join, and how both are restored."""

from collections.abc import Iterator
from dataclasses import dataclass
from sqlite3 import Connection

from kafka import TopicPartition

from streamnb.core.risk import Costs
from streamnb.errors import SetupError
from streamnb.kafka import journal
from streamnb.kafka.bookmark import Bookmark
from streamnb.kafka.client import out_of_range
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.member import Member
from streamnb.kafka.reader import Reader
from streamnb.kafka.replica import Replica, gone
from streamnb.kafka.settings import Settings
from streamnb.kafka.topics import Topic
from streamnb.kafka.writer import Step
from streamnb.stream import lanes
from streamnb.stream.batch import Batch
from streamnb.stream.decoder import Decoder
from streamnb.stream.join import Join
from streamnb.stream.lanes import Lane
from streamnb.stream.ledger import Ledger, Progress
from streamnb.stream.records import Message


@dataclass
class Context:
    """What the shards of one worker share."""

    cluster: Cluster
    topics: dict[str, Topic]
    member: Member
    reader: Reader
    replica: Replica
    db: Connection
    header: journal.Header
    settings: Settings
    costs: Costs | None


class Shard:
    def __init__(self, partition: int, context: Context) -> None:
        self.partition, self._context = partition, context
        topics, settings, model = context.topics, context.settings, context.replica.model
        self._messages, self._labels, self._journal = (
            topics[role][partition] for role in ("messages", "labels", "journal")
        )
        self._decoder = Decoder(settings.layout, model)
        self._committed, self._bookmark = self._read_offsets()
        self.lanes = self._open_lanes()
        share = settings.cache_bytes // topics["messages"].n_partitions
        ledger = Ledger(context.db, partition, share)
        clock, tally = self._bookmark.clock, self._bookmark.tally
        silence = self._bookmark.silence if settings.silence else None
        self.join = Join(model, context.costs, ledger, settings.window_ms, clock, tally, silence)

    def restore(self) -> Iterator[None]:
        """Bring the model and the ledger up to the committed state, yielding between steps.

        The group's offsets were read first. From then on no former owner can commit, so the end
        of the journal that is read here is final.
        """
        context, partition = self._context, self.partition
        ends = context.cluster.true_ends([self._journal])
        context.replica.check(ends)
        yield from context.replica.catch_up(ends)
        written = context.replica.offsets[partition]
        if written < max(self._bookmark.journal, self.join.ledger.progress.journal):
            raise gone(context.topics["journal"], partition)
        if written and self._messages not in self._committed:
            raise self._offsets_expired()
        self._bookmark.journal = written
        yield from self._restore_messages()
        yield from self._restore_standings(written)

    def step(self, asked_at: int, most: int) -> Step | None:
        """Handle the next batch. Returns what must be committed, if anything."""
        inputs = self.lanes[self._messages], self.lanes[self._labels]
        batch = lanes.take(*inputs, most)
        decoder, messages = self._decoder, self._messages.topic
        events = [decoder.message(r) if r.topic == messages else decoder.label(r) for r in batch]
        output = self.join.process(events, lanes.clock(*inputs, batch, asked_at))
        offsets = {partition: lane.next_offset for partition, lane in self.lanes.items()}
        if offsets == self._committed and self._bookmark.journal and not output.entries:
            return None
        oldest = self.join.ledger.oldest_offset
        self._bookmark.oldest = offsets[self._messages] if oldest is None else oldest
        self._bookmark.clock = self.join.clock
        return Step(self.partition, output, offsets, self._bookmark)

    def committed(self, step: Step) -> None:
        self._committed = step.offsets
        self._context.replica.offsets[self.partition] = step.bookmark.journal
        self.join.ledger.progress = Progress(step.offsets[self._messages], step.bookmark.journal)

    def _read_offsets(self) -> tuple[dict[TopicPartition, int], Bookmark]:
        found = {tp: self._context.member.committed(tp) for tp in (self._messages, self._labels)}
        metadata = next((each.metadata for each in found.values() if each and each.metadata), None)
        return {tp: each.offset for tp, each in found.items() if each}, Bookmark.parse(metadata)

    def _open_lanes(self) -> dict[TopicPartition, Lane]:
        cluster, inputs = self._context.cluster, [self._messages, self._labels]
        starts, ends = cluster.starts(inputs), cluster.ends(inputs)
        true_ends = cluster.true_ends(inputs)
        opened = {}
        for partition in inputs:
            offset = self._committed.get(partition, starts[partition])
            if not starts[partition] <= offset <= true_ends[partition]:
                raise out_of_range(partition, offset)
            opened[partition] = Lane(offset, ends[partition])
        return opened

    def _restore_messages(self) -> Iterator[None]:
        """Cache the committed messages that the ledger lacks. Their first verdicts are unknown."""
        context, join, ledger = self._context, self.join, self.join.ledger
        end = self.lanes[self._messages].position
        ledger.rewind(end)
        first = context.cluster.starts([self._messages])[self._messages]
        start = max(ledger.progress.messages, self._bookmark.oldest, first)
        horizon = join.clock - join.window
        for records in context.reader.between(self._messages, start, end):
            if records:
                decoded = map(self._decoder.message, records)
                batch = Batch.of([each for each in decoded if isinstance(each, Message)])
                # One that is older than the window was held because it arrived late.
                times = [r.time if r.time >= horizon else join.clock for r in batch.records]
                ledger.remember(batch, times, [None] * len(batch))
                ledger.prune_messages(horizon)
                ledger.progress = ledger.progress._replace(messages=records[-1].offset + 1)
                context.db.commit()
            yield
        ledger.progress = ledger.progress._replace(messages=end)
        context.db.commit()

    def _restore_standings(self, end: int) -> Iterator[None]:
        context, ledger = self._context, self.join.ledger
        fingerprint = context.header.fingerprint
        for records in context.reader.between(self._journal, ledger.progress.journal, end):
            for record in records:
                for entry in journal.entries_in(record, fingerprint):
                    ledger.put(entry.name, entry.standing)
                ledger.prune_standings(self.join.clock - self.join.window)
                ledger.progress = ledger.progress._replace(journal=record.offset + 1)
                context.db.commit()
                yield
            yield

    def _offsets_expired(self) -> SetupError:
        app = self._context.cluster.app
        return SetupError(
            f"the group {app.name} has no offset for {self._messages.topic} partition "
            f"{self.partition}, though its journal has entries (Kafka expires an idle group's "
            "offsets). Say where to go on with kafka-consumer-groups.sh --reset-offsets: one past "
            "the source.offset of the partition's last prediction repeats nothing"
        )
