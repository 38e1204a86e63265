"""A model that follows the journal."""

from collections.abc import Container, Iterator, Mapping
from itertools import chain

from kafka import TopicPartition

from streamnb.engine.entries import follow
from streamnb.errors import SetupError
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.reader import Reader
from streamnb.kafka.topics import Topic
from streamnb.models.classifier import AnyModel
from streamnb.service import journal

_RESCUE = (
    "save what a worker still holds with `streamnb export FILE --from-checkpoint STATE_DIR`, "
    "and start a new --app with --load FILE"
)


def gone(topic: Topic, partition: int) -> SetupError:
    return SetupError(f"entries of {topic.name} partition {partition} are gone: {_RESCUE}")


def stored_header(cluster: Cluster, reader: Reader, topic: Topic) -> journal.Header | None:
    """The header of the journal, unless that is empty. Refuses one that has lost its start."""
    for partition, start in cluster.starts(topic.partitions).items():
        if start > 0:
            raise gone(topic, partition.partition)
    for partition, end in cluster.high_watermarks(topic.partitions).items():
        for records in reader.between(partition, 0, end):
            if records:
                return journal.header_in(records.at(0))
    return None


class JournalFollower:
    """`model` holds exactly the pages before `offsets`, which has one offset for each partition."""

    def __init__(
        self,
        reader: Reader,
        topic: Topic,
        header: journal.Header,
        model: AnyModel,
        offsets: Mapping[int, int],
    ) -> None:
        self._pages, self._topic = journal.PageReader(reader, header), topic
        self.start_from(model, offsets)

    def start_from(self, model: AnyModel, offsets: Mapping[int, int]) -> None:
        """It then reads every partition."""
        self.model = model
        self.offsets = {p: offsets.get(p, 0) for p in range(self._topic.n_partitions)}
        self.partitions: list[TopicPartition] = []  # those that it reads
        self.leave_out(())

    def leave_out(self, owned: Container[int]) -> None:
        """Read all partitions but those that this worker writes. For those, it sets `offsets`."""
        partitions = [each for each in self._topic.partitions if each.partition not in owned]
        if partitions != self.partitions:
            self.partitions = partitions
            self._pages.start({each: self.offsets[each.partition] for each in partitions})

    def poll(self, seconds: float = 0) -> bool:
        """Apply some of the pages that have arrived, and return whether there were any."""
        return bool(self.partitions) and self._apply(self._pages.poll(seconds))

    def check(self, high_watermarks: Mapping[TopicPartition, int]) -> None:
        """Refuse a journal that is shorter than what was read of it.

        The stable end will not do: it moves only a moment after a commit has returned.
        """
        for partition, end in high_watermarks.items():
            if self.offsets[partition.partition] > end:
                raise gone(self._topic, partition.partition)

    def catch_up(self, ends: Mapping[TopicPartition, int]) -> Iterator[None]:
        """Apply every page before `ends`, yielding often, so that the caller can stay alive."""
        for pages in self._pages.until(ends):
            self._apply(pages)
            yield

    def lag(self, ends: Mapping[TopicPartition, int]) -> int:
        return self._pages.lag({tp: ends[tp] for tp in self.partitions})

    def _apply(self, pages: list[journal.Page]) -> bool:
        if not pages:
            return False
        with self.model.lock:  # so that no other thread sees half of a correction
            follow(self.model, chain.from_iterable(page.entries for page in pages))
        self.offsets |= {page.partition: page.offset + 1 for page in pages}
        return True
