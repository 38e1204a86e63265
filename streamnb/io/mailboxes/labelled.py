"""All that --ham and --spam name, as one stream in the order that a filter would have met it."""

import heapq
import sqlite3
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from streamnb.engine.records import Message, Reject, at_line
from streamnb.errors import InputError
from streamnb.io.mailboxes.mailbox import Mailbox, Notes, Taking
from streamnb.io.mailboxes.texts import Lines, Rows, in_batches
from streamnb.io.tables.dataset import Dataset
from streamnb.wording import counted

_DATED = -1  # the run of all mail that has a date; what has none is in its source's own run
_TABLES = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE message (run, time, id, label, name, line, x, identity, clash);
    CREATE INDEX in_order ON message (run, time, id);
    CREATE UNIQUE INDEX once ON message (identity) WHERE identity NOT NULL;
"""
# As on Kafka, a mail teaches once, and its later label replaces the earlier one.
_INSERT = """
    INSERT INTO message VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)
    ON CONFLICT (identity) WHERE identity NOT NULL DO UPDATE
    SET label = excluded.label, name = excluded.name, line = excluded.line,
        clash = name || ', line ' || line
    WHERE label != excluded.label
"""


class Labelled(NamedTuple):
    source: Mailbox | Lines | Dataset
    label: str


class Interleaved:
    """Mail goes by its date. Each source's other messages are spread evenly over the whole."""

    has_labels = is_prose = True

    def __init__(self, sources: Sequence[Labelled], classes: dict[str, Any]) -> None:
        self._sources, self._classes = sources, classes
        self.name = " and ".join(dict.fromkeys(Path(each.source.name).name for each in sources))
        self._order, self._copies, self._clashes = "", 0, ""

    def __str__(self) -> str:
        kinds, notes = [], Notes()
        for source, _ in self._sources:
            kinds.append(source.kind if isinstance(source, Mailbox) else str(source))
            if isinstance(source, Mailbox) and source.taking is not Taking.JUNK:  # read twice
                notes.update(source.notes)
        notes["mail", "left out as given twice"] = self._copies
        listed = " and ".join(dict.fromkeys(k.replace(", no labels found", "") for k in kinds))
        return f"{listed}, interleaved{self._order}{notes}{self._clashes}"

    def __iter__(self) -> Rows:
        return in_batches(self._messages())

    def _messages(self) -> Iterator[Message | Reject]:
        with closing(sqlite3.connect("", check_same_thread=False)) as db:  # which spills to disk
            db.executescript(_TABLES)
            given = 0
            for run, each in enumerate(self._sources):
                given += yield from self._store(db, run, each)
            sizes = dict(db.execute("SELECT run, count(*) FROM message GROUP BY run"))
            self._order = " by date" if _DATED in sizes else ""
            self._count_copies(db, given - sum(sizes.values()))
            runs = [self._run(db, run, size) for run, size in sizes.items()]
            yield from map(itemgetter(1), heapq.merge(*runs, key=itemgetter(0)))

    def _store(
        self, db: sqlite3.Connection, run: int, each: Labelled
    ) -> Generator[Reject, None, int]:
        """Gives the rows that cannot be used, and returns how many others there were."""
        source, n, date, cause = each.source, 0, None, ""

        def add(m: Message, identity: bytes | None = None, date: float | None = None) -> None:
            nonlocal n
            n += 1
            place = (run, n) if date is None else (_DATED, date)
            where, x = (m.record.topic, m.record.offset), msgspec.msgpack.encode(m.x)
            db.execute(_INSERT, (*place, m.id, each.label, *where, x, identity))

        if isinstance(source, Mailbox):
            for mail, message in source.mails():
                date = mail.date or date  # one with no date takes that of the one before it
                add(message, mail.identity, date)
        for row in source.texts() if isinstance(source, Mailbox) else _rows(source):
            if isinstance(row, Reject):
                cause = cause or f"; line {row.record.offset}: {row.cause}"
                yield row
            elif row.label_fault or row.label not in (None, self._classes[each.label]):
                raise InputError(
                    f"{source.name}, line {row.record.offset}: this row's own label is not "
                    f"{each.label}; give the table without --{each.label} to learn its labels"
                )
            else:
                add(row)
        if not n and (cause or not isinstance(source, Mailbox)):
            raise InputError(f"{source.name}: no row could be used{cause}")
        if not n and isinstance(source, Mailbox):
            raise source.found_empty()
        return n

    def _count_copies(self, db: sqlite3.Connection, copies: int) -> None:
        query = "SELECT count(*), min(clash), name, line FROM message WHERE clash NOT NULL"
        n, first, name, line = db.execute(query).fetchone() if copies else (0, "", "", 0)
        self._copies, self._clashes = copies - n, ""
        if n:
            self._clashes = (
                f"; a conflict: {counted(n, 'mail')} under both --ham and --spam, learned as spam "
                f"only ({first} is {name}, line {line})"
            )

    def _run(self, db: sqlite3.Connection, run: int, size: int) -> Iterator[tuple[float, Message]]:
        """Each message with how far into its run it is."""
        query = "SELECT id, label, name, line, x FROM message WHERE run = ? ORDER BY time, id"
        for n, (id_, label, name, line, x) in enumerate(db.execute(query, [run])):
            x = msgspec.msgpack.decode(x)
            yield (n + 0.5) / size, Message(id_, x, self._classes[label], at_line(name, line))


def _rows(source: Lines | Dataset) -> Iterator[Message | Reject]:
    return chain.from_iterable(chain(rejects, batch) for batch, rejects in source)
