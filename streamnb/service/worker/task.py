"""One owned partition: its two inputs, its label join, and what is to be committed of them."""

from bisect import bisect_left
from collections.abc import Iterator
from copy import copy
from operator import itemgetter

from kafka import TopicPartition
from msgspec.structs import replace

from streamnb.engine import undo
from streamnb.engine.decoder import Decoder
from streamnb.engine.join import CROWDED, Join, Placed
from streamnb.engine.output import Output
from streamnb.engine.records import Records, Reject
from streamnb.engine.store.join_store import Progress
from streamnb.service.monitoring.status import PartitionStatus
from streamnb.service.offset_metadata import MOST_SKIPPED
from streamnb.service.worker import buffers
from streamnb.service.worker.buffers import InputBuffer, Taken
from streamnb.service.worker.context import Context
from streamnb.service.worker.rebuild import open_store, rebuild
from streamnb.service.worker.takeover import Place
from streamnb.service.worker.writer import Step

_PART = 3000  # messages that are handled at once: their objects fit in the processor's cache


class Task:
    def __init__(self, partition: int, context: Context, place: Place) -> None:
        self.partition, self.buffers, self._context = partition, place.buffers, context
        self._messages, self._labels = place.buffers
        self._committed, self._metadata = place.committed, place.metadata
        settings, model, metadata = context.settings, context.follower.model, place.metadata
        self._decoder = Decoder(settings.layout, model, context.gate.schemas)
        self.join = Join(
            model, context.extras, open_store(context, partition, place), settings.window_ms,
            metadata.clock, metadata.tally, metadata.silence if settings.silence else None,
        )  # fmt: skip
        self.join.lost_until = metadata.lost_until
        self.chore = rebuild(context, partition, place, self.join, self._decoder)
        """Work on the join store, which must end before any more is processed."""
        self.is_suspect = any(buffer.lag for buffer in place.buffers.values())
        """Whether its next records may be what ended the last owner."""
        self.harmful: dict[tuple[str, int], str] = {}
        """Records that must be rejected unread, by topic and offset, with the cause."""
        self._undoing: tuple[int, Iterator[Output]] | None = None  # with the request's offset
        self._is_erasing = self._is_flooded = False

    @property
    def has_records(self) -> bool:
        return any(buffer.queue.offsets for buffer in self.buffers.values())

    @property
    def lag(self) -> int:
        return sum(buffer.lag for buffer in self.buffers.values()) + self.is_behind

    @property
    def is_undoing(self) -> bool:
        return self._undoing is not None

    @property
    def may_be_harmed(self) -> bool:
        """Whether a task that takes its place in this worker must screen its records again."""
        return self.is_suspect or bool(self.harmful)

    @property
    def is_held(self) -> bool:
        """Whether it must not be given a turn."""
        return bool(self.chore) or self.is_suspect or self._is_erasing

    @property
    def is_behind(self) -> bool:
        """Whether it has work that needs no record."""
        return self.join.store.states.is_behind or self.is_undoing

    @property
    def status(self) -> PartitionStatus:
        join, cache = self.join, self.join.store.messages
        messages, labels = self.buffers.values()
        held = join.window
        if cache.has_dropped:
            held = min(held, max(join.clock - (cache.oldest_time or join.clock), 0))
        return PartitionStatus(
            messages.lag, labels.lag, join.store.states.n_waiting, cache.n_bytes, held / 1000,
            join.tally.judged, join.tally.errors, join.window / 1000,
        )  # fmt: skip

    def process(self, asked_at: int, most: int) -> Output:
        """Decode the next batch, and put it through the join."""
        self.join.store.states.next_page = self._metadata.journal
        if self._undoing:
            if output := next(self._undoing[1], None):
                self._is_erasing = any(entry.erasure for entry in output.entries[-1:])
                return output
            self._undoing = None
            return Output()  # so that a harmful record in the next batch does not hold it back
        if not self.has_records:
            messages, labels = self.buffers.values()
            return self.join.expire(buffers.clock(messages, labels, [], asked_at))
        return self.handle(self.take(most), asked_at)

    def take(self, most: int) -> Taken:
        """A request to undo ends the batch, and is carried out before the next.

        While labels are rejected for want of room, every other batch lets messages pass them.
        """
        messages, labels = self.buffers.values()
        if self._is_flooded and messages.queue.offsets and labels.queue.offsets:
            return buffers.take(messages, InputBuffer(0, 0), most)
        place, request = undo.first_request(labels.queue) or (None, None)
        taken = buffers.take(messages, labels, most, last_label=place)
        if request and len(taken.labels) - 1 == place:
            record = taken.labels.at(place)
            parts = undo.carry_out(request, self.join, record.time, messages.next_offset)
            self._undoing = record.offset, parts
            return Taken(taken.messages, taken.labels[:-1], taken.places[:-1])
        return taken

    def handle(self, taken: Taken, asked_at: int) -> Output:
        (messages, labels, places), (coming, coming_labels) = taken, self.buffers.values()
        clock = buffers.clock(coming, coming_labels, messages.times + labels.times, asked_at)
        output, placed = Output(), list[Placed]()
        if labels:
            decoded, rejects = self._decoder.labels(self._harmless(labels, output))
            output.rejects += rejects
            offsets = [*messages.offsets, coming.next_offset]
            place_of = dict(zip(labels.offsets, places, strict=True))
            placed = [(offsets[place_of[label.record.offset]], label) for label in decoded]
        messages = self._harmless(messages, output)
        for start in range(0, len(messages) or 1, _PART):
            batch, rejects = self._decoder.messages(messages[start : start + _PART])
            output.rejects += rejects
            if start + _PART < len(messages):
                n = bisect_left(placed, messages.offsets[start + _PART], key=itemgetter(0))
                output.extend(self.join.process(batch, placed[:n], clock=0))
                del placed[:n]
            else:  # an undo must still find what was in the window when it was asked for
                output.extend(self.join.process(batch, placed, 0 if self._undoing else clock))
        self._is_flooded = any(reject.cause is CROWDED for reject in output.rejects)
        return output

    def to_commit(self, output: Output) -> Step | None:
        """What must be committed for the latest output, if anything. The one before must be in."""
        offsets: dict[TopicPartition, int] = {p: b.next_offset for p, b in self.buffers.items()}
        if self._undoing:
            offsets[self._labels] = self._undoing[0]
        join, ours = self.join, self._metadata
        first_page = join.store.states.first_page
        needed = max(ours.needed, ours.journal if first_page is None else first_page)
        is_same = offsets == self._committed and needed == ours.needed
        if is_same and ours.journal and not output.entries:
            return None
        oldest = join.store.messages.oldest_name
        oldest = offsets[self._messages] if oldest is None else oldest
        if len(ours.skipped) > MOST_SKIPPED:  # then a rebuild must begin after those left out
            oldest = max(oldest, ours.skipped[-MOST_SKIPPED - 1] + 1)
        ours.oldest = max(oldest, min(ours.oldest, offsets[self._messages]))
        ours.skipped = [at for at in ours.skipped if at >= ours.oldest]
        metadata = replace(
            ours, clock=join.clock, tally=copy(ours.tally), silence=copy(ours.silence),
            needed=needed, skipped=ours.skipped.copy(), lost_until=join.lost_until,
        )  # fmt: skip
        return Step(self.partition, output, offsets, metadata)

    def committed(self, step: Step) -> None:
        self._committed, written, store = step.offsets, step.metadata.journal, self.join.store
        self._context.follower.offsets[self.partition] = self._metadata.journal = written
        self._metadata.needed = step.metadata.needed
        store.progress = Progress(step.offsets[self._messages], written)
        if step.output.entries and (erasure := step.output.entries[-1].erasure):
            store.note(erasure)
            self.chore, self._is_erasing = store.scrub(), False

    def _harmless(self, records: Records, output: Output) -> Records:
        places = zip(records.topics, records.offsets, strict=True) if self.harmful else ()
        found = {i: self.harmful.pop(at) for i, at in enumerate(places) if at in self.harmful}
        for i, cause in found.items():
            output.rejects.append(Reject(records.at(i), cause))
            if records.topics[i] == self._messages.topic:
                self._metadata.skipped.append(records.offsets[i])
        return records.without(found)
