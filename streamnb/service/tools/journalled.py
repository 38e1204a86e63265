"""The label states in an app's window, read from its journal by a command."""

from collections.abc import Iterator
from itertools import chain

from streamnb.engine.entries import Entry
from streamnb.kafka.reader import Reader
from streamnb.service.journal import PageReader
from streamnb.service.offset_metadata import OffsetMetadata
from streamnb.service.tools.served import ServedApp


class Journalled:
    """It starts at the first page that a label state still needs."""

    def __init__(self, app: ServedApp) -> None:
        self._app, partitions = app, app.journal.partitions
        self._pages = PageReader(Reader(app.cluster), app.config.header)
        known = OffsetMetadata.read(app.cluster, [app.labels[tp.partition] for tp in partitions])
        starts = app.cluster.starts(partitions)
        self._pages.start({tp: max(at, known[tp.partition].needed) for tp, at in starts.items()})
        self._horizons = {p: each.clock - app.settings.window_ms for p, each in known.items()}
        self.offsets: dict[int, int] = {}
        """After the last page that was read, by partition."""

    def catch_up(self) -> Iterator[tuple[int, Entry]]:
        """Each entry that was committed since the last time, with its partition."""
        ends = self._app.cluster.high_watermarks(self._app.journal.partitions)
        for partition, offset, entries in chain.from_iterable(self._pages.until(ends)):
            yield from ((partition, entry) for entry in entries)
            self.offsets[partition] = offset + 1

    def lasts(self, partition: int, entry: Entry) -> bool:
        """Whether its state is inside the window."""
        state = entry.state
        return bool(state.time >= self._horizons[partition] or state.waiting or entry.before)
