"""Where each message's label stands: by the journal, and by the labels that no worker has read."""

from collections import defaultdict
from typing import NamedTuple

from msgspec.structs import replace

from streamnb.engine import undo
from streamnb.engine.decoder import Decoder
from streamnb.engine.entries import LabelState, Name, Undo
from streamnb.engine.records import Label, Message, Record, Records
from streamnb.kafka.reader import Reader
from streamnb.service.tools.journalled import Journalled
from streamnb.service.tools.served import ServedApp


class Address(NamedTuple):
    """Where a message's label must go."""

    partition: int
    name: Name


class Standing:
    """As of the last `catch_up`. Given an id, it keeps the labels of that one alone."""

    def __init__(self, app: ServedApp, decoder: Decoder, only: str | None = None) -> None:
        self._app, self._decoder, self._only = app, decoder, only
        self._reader = Reader(app.cluster)
        self._reader.start(app.handled(app.labels.partitions))
        self.journal = Journalled(app)
        self._states: defaultdict[str, dict[Address, LabelState]] = defaultdict(dict)  # by id
        self._unread: dict[str, list[Label]] = {}
        self._requests: list[tuple[Record, Undo]] = []  # to erase, which no worker has read
        # By partition, id and key, as an undo gives them: the offset of the first message to stay.
        self._erased: dict[tuple[int, str | None, bytes | None], int] = {}
        self.catch_up()

    @property
    def has_unread(self) -> bool:
        return bool(self._unread)

    def catch_up(self) -> None:
        """The offsets come first, so that no label can fall between the topic and the journal."""
        app = self._app
        handled = app.handled(app.labels.partitions)
        for records in filter(None, self._reader.until(app.cluster.ends(app.labels.partitions))):
            self._hear(records)
        for partition, entry in self.journal.catch_up():
            if erasure := entry.erasure:
                self._erased[partition, erasure.id, erasure.key] = erasure.before
            elif entry.id and self._only in (None, entry.id):
                lasts = self.journal.lasts(partition, entry)
                state = replace(entry.state, lesson=None) if lasts else LabelState(0)
                self._states[entry.id][Address(partition, entry.name)] = state

        def is_unread(record: Record) -> bool:
            return record.offset >= handled[app.labels[record.partition]]

        self._requests = [each for each in self._requests if is_unread(each[0])]
        self._unread = {
            id_: left
            for id_, labels in self._unread.items()
            if (left := [each for each in labels if is_unread(each.record)])
        }

    def journalled(self, name: Name) -> LabelState | None:
        """After partitions were added, it may be in another one than its message."""
        states = (s for at, s in self._states.get(name.id, {}).items() if at.name == name)
        return max(states, key=lambda state: (not state.is_blank, state.time), default=None)

    def of(self, name: Name) -> LabelState | None:
        """A label that no worker has read, or that has not met its message yet, is `waiting`."""
        unread = [e for e in self._unread.get(name.id, ()) if name.matches(Name.of(e).key)]
        if unread:
            record, label, reporter = unread[-1].record, unread[-1].label, unread[-1].reporter
            alone = any(type(each.x) is str for each in unread)
            return LabelState(
                record.time, label, True, waiting=record, reporter=reporter, alone=alone
            )
        others = self._states.get(name.id, {}).items()
        waiting = (state for at, state in others if state.waiting and name.matches(at.name.key))
        return next(waiting, None) or self.journalled(name)

    def addresses(self, id_: str) -> list[Address]:
        """Of the labels with this id, whether or not they have a message."""
        unread = (Address(e.record.partition, Name.of(e)) for e in self._unread.get(id_, ()))
        return [*unread, *(at for at, s in self._states.get(id_, {}).items() if not s.is_blank)]

    def is_erased(self, message: Message) -> bool:
        id_, key = name = Name.of(message)
        record = message.record
        if any(request.covers(name) for _, request in self._requests):
            return True
        names = [(id_, key), (id_, None), (None, key)]
        return any(record.offset < self._erased.get((record.partition, i, k), 0) for i, k in names)

    def _hear(self, records: Records) -> None:
        for record in (each for each in records if each.key == undo.KEY):
            if (found := undo.first_request(Records.of([record]))) and found[1].erases:
                self._requests.append((record, found[1]))
        for label in self._decoder.labels(records)[0]:
            if self._only in (None, label.id):
                self._unread.setdefault(label.id, []).append(label)
