"""Bringing a partition's join store up to what is committed, from the topics."""

from collections.abc import Iterator
from itertools import chain

from msgspec.structs import replace

from streamnb.engine.decoder import Decoder
from streamnb.engine.entries import Entry, LabelState
from streamnb.engine.join import Join
from streamnb.engine.store.join_store import JoinStore, Progress
from streamnb.service import journal
from streamnb.service.follower import gone
from streamnb.service.worker.buffers import in_milliseconds
from streamnb.service.worker.context import Context
from streamnb.service.worker.takeover import Place


def open_store(context: Context, partition: int, place: Place) -> JoinStore:
    """One that is so old that the journal no longer leads on from it is begun again."""
    settings, needed = context.settings, place.metadata.needed
    limits = settings.cache_bytes // context.topics["messages"].n_partitions, settings.window_ms
    store = context.state.join_store(partition, *limits)
    if store.progress.journal > place.metadata.journal:
        raise gone(context.topics["journal"], partition)
    if store.progress.journal < needed:
        context.state.discard(partition)
        store = context.state.join_store(partition, *limits)
        store.progress = Progress(0, needed)
    return store


def rebuild(
    context: Context, partition: int, place: Place, join: Join, decoder: Decoder
) -> Iterator[None] | None:
    """The steps to take, if the store lacks anything."""
    store, end = join.store, place.buffers[context.topics["messages"][partition]].next_offset
    if store.progress == (end, place.metadata.journal) and not store.has_erasures:
        return None
    return chain(
        _messages(context, partition, place, join, decoder),
        _states(context, partition, place, join),
        store.scrub(),
    )


def _messages(
    context: Context, partition: int, place: Place, join: Join, decoder: Decoder
) -> Iterator[None]:
    """Cache the committed messages that the store lacks. Their first verdicts are unknown."""
    store, messages = join.store, context.topics["messages"][partition]
    end, horizon = place.buffers[messages].next_offset, join.clock - join.window
    store.messages.rewind(end)
    store.progress = store.progress._replace(messages=min(store.progress.messages, end))
    start, skipped = max(store.progress.messages, place.metadata.oldest), place.metadata.skipped
    lost_before = join.clock if start < min(place.first_message, end) else 0
    for records in context.reader.between(messages, max(start, place.first_message), end):
        if records:
            records, following = in_milliseconds(records), records.offsets[-1] + 1
            lost_before = min(lost_before, records.times[0])
            harmful = (
                i for i, at in enumerate(records.offsets if skipped else ()) if at in skipped
            )
            yield from context.gate.wait(records)
            batch, _ = decoder.messages(records.without(harmful))
            store.messages.arrive(batch, _times_held(batch.records.times, horizon, join.clock))
            store.messages.flush()
            store.messages.prune(horizon)
            store.progress = store.progress._replace(messages=following)
        yield
    store.progress = store.progress._replace(messages=end)
    if lost_before:
        join.lost_until = max(join.lost_until, lost_before + join.window)


def _times_held(times: list[int], horizon: int, clock: int) -> list[int]:
    """One that is older than the window was held because it came late: before the next, at most."""
    if min(times, default=horizon) >= horizon:
        return times
    following = clock
    return [(following := time if time >= horizon else following) for time in times[::-1]][::-1]


def _states(context: Context, partition: int, place: Place, join: Join) -> Iterator[None]:
    store, pages = join.store, context.topics["journal"][partition]
    positions = f"{context.topics['messages'].name}:{partition}:"

    def entries_of(page: journal.Page) -> list[Entry]:
        """In a topic that was made again, old offsets and the ids made of them mean others."""
        if page.offset >= place.metadata.renewed_at:
            return page.entries
        return [
            replace(e, state=LabelState(e.state.time))
            if e.id.startswith(positions) and not e.state.waiting
            else replace(e, undo=e.undo and replace(e.undo, before=0))
            for e in page.entries
        ]

    reader = journal.PageReader(context.reader, context.config.header)
    for some in reader.between(pages, store.progress.journal, place.metadata.journal):
        if some:
            horizon = join.clock - join.window
            store.restore([(page.offset, entries_of(page)) for page in some], horizon)
            store.progress = store.progress._replace(journal=some[-1].offset + 1)
        yield
