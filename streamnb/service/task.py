"""One owned partition: its two inputs, its label join, and how both are restored."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from operator import itemgetter

from kafka import TopicPartition

from streamnb.engine.decoder import Decoder
from streamnb.engine.join import Join, Placed
from streamnb.engine.output import Output
from streamnb.engine.store.join_store import Progress
from streamnb.errors import SetupError
from streamnb.kafka.client import out_of_range
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.member import Member
from streamnb.kafka.reader import Reader
from streamnb.kafka.topics import Topic
from streamnb.models.risk import Costs
from streamnb.service import buffers, journal
from streamnb.service.buffers import InputBuffer
from streamnb.service.follower import JournalFollower, gone
from streamnb.service.offset_metadata import OffsetMetadata
from streamnb.service.settings import Settings
from streamnb.service.state import State
from streamnb.service.writer import Step

_PART = 3000  # messages that are handled at once: their objects fit in the processor's cache


@dataclass
class Context:
    """What the tasks of one worker share."""

    cluster: Cluster
    topics: dict[str, Topic]
    member: Member
    reader: Reader
    follower: JournalFollower
    state: State
    header: journal.Header
    settings: Settings
    costs: Costs | None


class Task:
    def __init__(self, partition: int, context: Context) -> None:
        self.partition, self._context = partition, context
        topics, settings, model = context.topics, context.settings, context.follower.model
        self._messages, self._labels, self._journal = (
            topics[role][partition] for role in ("messages", "labels", "journal")
        )
        self._decoder = Decoder(settings.layout, model)
        self._committed, self._metadata = self._read_offsets()
        self.buffers = self._open_buffers()
        share = settings.cache_bytes // topics["messages"].n_partitions
        store = context.state.join_store(partition, share, settings.window_ms)
        clock, tally = self._metadata.clock, self._metadata.tally
        silence = self._metadata.silence if settings.silence else None
        self.join = Join(model, context.costs, store, settings.window_ms, clock, tally, silence)

    def restore(self) -> Iterator[None]:
        """Bring the model and the join store up to the committed state, yielding between steps.

        The group's offsets were read first. From then on no former owner can commit, so the end
        of the journal that is read here is final.
        """
        context, partition = self._context, self.partition
        ends = context.cluster.high_watermarks([self._journal])
        context.follower.check(ends)
        yield from context.follower.catch_up(ends)
        written = context.follower.offsets[partition]
        if written < max(self._metadata.journal, self.join.store.progress.journal):
            raise gone(context.topics["journal"], partition)
        if written and self._messages not in self._committed:
            raise self._offsets_expired()
        self._metadata.journal = written
        yield from self._restore_messages()
        yield from self._restore_states(written)

    @property
    def has_records(self) -> bool:
        return any(buffer.queue.offsets for buffer in self.buffers.values())

    @property
    def lag(self) -> int:
        return sum(buffer.lag for buffer in self.buffers.values())

    @property
    def is_behind(self) -> bool:
        """Whether label states are still due to expire."""
        return self.join.store.states.is_behind

    def process(self, asked_at: int, most: int) -> Output:
        """Decode the next batch, and put it through the join."""
        inputs = self.buffers[self._messages], self.buffers[self._labels]
        if not self.has_records:
            return self.join.expire(buffers.clock(*inputs, [], asked_at))
        messages, labels, places = buffers.take(*inputs, most)
        clock = buffers.clock(*inputs, messages.times + labels.times, asked_at)
        output, placed = Output(), list[Placed]()
        if labels:
            decoded, output.rejects = self._decoder.labels(labels)
            offsets = [*messages.offsets, inputs[0].next_offset]
            place_of = dict(zip(labels.offsets, places, strict=True))
            placed = [(offsets[place_of[label.record.offset]], label) for label in decoded]
        for start in range(0, len(messages) or 1, _PART):
            batch, rejects = self._decoder.messages(messages[start : start + _PART])
            output.rejects += rejects
            if start + _PART < len(messages):
                n = bisect_left(placed, messages.offsets[start + _PART], key=itemgetter(0))
                output.extend(self.join.process(batch, placed[:n], clock=0))
                del placed[:n]
            else:
                output.extend(self.join.process(batch, placed, clock))
        return output

    def to_commit(self, output: Output) -> Step | None:
        """What must be committed for the latest output, if anything. The one before must be in."""
        offsets = {partition: buffer.next_offset for partition, buffer in self.buffers.items()}
        if offsets == self._committed and self._metadata.journal and not output.entries:
            return None
        oldest, ours = self.join.store.messages.oldest_name, self._metadata
        metadata = OffsetMetadata(
            self.join.clock, offsets[self._messages] if oldest is None else oldest,
            ours.journal, copy(ours.tally), copy(ours.silence),
        )  # fmt: skip
        return Step(self.partition, output, offsets, metadata)

    def committed(self, step: Step) -> None:
        self._committed, written = step.offsets, step.metadata.journal
        self._context.follower.offsets[self.partition] = self._metadata.journal = written
        self.join.store.progress = Progress(step.offsets[self._messages], written)

    def _read_offsets(self) -> tuple[dict[TopicPartition, int], OffsetMetadata]:
        found = self._context.member.committed([self._messages, self._labels])
        metadata = next((each.metadata for each in found.values() if each and each.metadata), None)
        return {tp: each.offset for tp, each in found.items() if each}, OffsetMetadata.parse(
            metadata
        )

    def _open_buffers(self) -> dict[TopicPartition, InputBuffer]:
        cluster, inputs = self._context.cluster, [self._messages, self._labels]
        starts, ends = cluster.starts(inputs), cluster.ends(inputs)
        high_watermarks = cluster.high_watermarks(inputs)
        opened = {}
        for partition in inputs:
            offset = self._committed.get(partition, starts[partition])
            if not starts[partition] <= offset <= high_watermarks[partition]:
                raise out_of_range(partition, offset)
            opened[partition] = InputBuffer(offset, ends[partition])
        return opened

    def _restore_messages(self) -> Iterator[None]:
        """Cache the committed messages that the store lacks. Their first verdicts are unknown."""
        context, join, store = self._context, self.join, self.join.store
        end = self.buffers[self._messages].position
        store.messages.rewind(end)
        store.progress = store.progress._replace(messages=min(store.progress.messages, end))
        first = context.cluster.starts([self._messages])[self._messages]
        start = max(store.progress.messages, self._metadata.oldest, first)
        horizon = join.clock - join.window
        for records in context.reader.between(self._messages, start, end):
            if records:
                batch, _ = self._decoder.messages(records)
                # One that is older than the window was held because it arrived late.
                times = [time if time >= horizon else join.clock for time in batch.records.times]
                store.messages.arrive(batch, times)
                store.messages.flush()
                store.messages.prune(horizon)
                store.progress = store.progress._replace(messages=records.offsets[-1] + 1)
            yield
        store.progress = store.progress._replace(messages=end)

    def _restore_states(self, end: int) -> Iterator[None]:
        context, join, store = self._context, self.join, self.join.store
        for records in context.reader.between(self._journal, store.progress.journal, end):
            unread = deque(records)
            while unread:
                entries, offsets = journal.next_entries(unread, context.header.fingerprint)
                store.states.restore(entries, horizon=join.clock - join.window)
                store.progress = store.progress._replace(journal=offsets[self.partition])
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
