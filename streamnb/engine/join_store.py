"""One partition's recent messages and label states, by name, in SQLite tables.

Two names match if they have the same id, and either the same key or one of them none.

The caller owns the connection and its transactions. Every blob carries a CRC, because SQLite does
not notice damage inside a value.
"""

import sqlite3
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec

from streamnb.engine.batch import Batch
from streamnb.engine.entries import LabelState, Name

VERSION = 2  # of the tables and of what they hold: a database of another is discarded and rebuilt

_ROW_OVERHEAD = 64  # bytes: a little more than SQLite spends on a row and its index entry
_ROWS_AT_ONCE = 100  # in one statement, which is faster than one each
DROPPED_IDS = 200_000  # how many dropped messages' names are remembered: about 20 MB

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS messages_{p} (
        offset INTEGER PRIMARY KEY, id, key, time, bytes_before, body
    );
    CREATE INDEX IF NOT EXISTS messages_{p}_id ON messages_{p} (id, key);
    CREATE TABLE IF NOT EXISTS dropped_{p} (offset INTEGER PRIMARY KEY, id, key, time);
    CREATE INDEX IF NOT EXISTS dropped_{p}_id ON dropped_{p} (id, key);
    CREATE TABLE IF NOT EXISTS labels_{p} (id, key, waits, time, state, UNIQUE (id, key));
    CREATE INDEX IF NOT EXISTS labels_{p}_time ON labels_{p} (waits, time);
    CREATE TABLE IF NOT EXISTS progress_{p} (only INTEGER PRIMARY KEY, offsets)
"""
_NAMED = "id = ? AND key = ?"

T = TypeVar("T")


class Cached(NamedTuple):
    """A message that a label can still join, and the first prediction for it, if known."""

    time: int
    x: Any
    verdict: str | None
    offset: int
    had_bad_label: bool


class Progress(NamedTuple):
    """The next offsets that the join store needs from the messages topic and from the journal."""

    messages: int = 0
    journal: int = 0


class JoinStore:
    def __init__(self, db: sqlite3.Connection, partition: int, max_bytes: int) -> None:
        self._db, self._max_bytes = db, max_bytes
        for statement in _SCHEMA.format(p=partition).split(";"):
            db.execute(statement)
        self._messages, self._dropped, self._labels, self._progress = (
            f"{table}_{partition}" for table in ("messages", "dropped", "labels", "progress")
        )
        self.n_waiting: int = self._one(f"SELECT count(*) FROM {self._labels} WHERE waits = 1")
        self._bytes_ever = self._count_bytes()

    @property
    def progress(self) -> Progress:
        blob = self._one(f"SELECT offsets FROM {self._progress}")
        return _unsealed(blob, Progress) if blob else Progress()

    @progress.setter
    def progress(self, progress: Progress) -> None:
        self._db.execute(f"REPLACE INTO {self._progress} VALUES (0, ?)", [_sealed(progress)])

    def states(self, name: Name) -> dict[Name, LabelState]:
        """The label states whose names match this one, in the order of their keys."""
        sql = f"SELECT key, state FROM {self._labels} WHERE id = ?1"
        if name.key:  # this takes half the time of an IN
            rows = self._db.execute(f"{sql} AND key = x'' UNION ALL {sql} AND key = ?2", name)
        else:
            rows = self._db.execute(f"{sql} ORDER BY key", [name.id])
        return {Name(name.id, key): _unsealed(blob, LabelState) for key, blob in rows}

    def put(self, name: Name, state: LabelState) -> None:
        named = f"FROM {self._labels} WHERE {_NAMED}"
        if self.n_waiting:
            self.n_waiting -= self._one(f"SELECT waits {named}", *name) or 0
        if state.is_blank:
            self._db.execute(f"DELETE {named}", name)
            return
        waits = state.waiting is not None
        row = (*name, waits, state.time, _sealed(state))
        self._db.execute(f"REPLACE INTO {self._labels} VALUES (?, ?, ?, ?, ?)", row)
        self.n_waiting += waits

    def waiting_since(self, before: int, limit: int) -> list[tuple[Name, LabelState]]:
        """The labels that have waited since before that time."""
        sql = f"SELECT id, key, state FROM {self._labels} WHERE waits = 1 AND time < ? LIMIT ?"
        rows = self._db.execute(sql, (before, limit))
        return [(Name(id_, key), _unsealed(blob, LabelState)) for id_, key, blob in rows]

    def remember(self, batch: Batch, times: Sequence[int], verdicts: Sequence[str | None]) -> None:
        """Cache messages, in order of offset, each with its time and its verdict."""
        cells: list[object] = []
        rows = zip(
            batch.ids, batch.xs, batch.records, times, verdicts, batch.label_faults, strict=True
        )
        for id_, x, record, time, verdict, fault in rows:
            key, body = record.key or b"", _sealed((time, x, verdict, record.offset, bool(fault)))
            cells += record.offset, id_, key, time, self._bytes_ever, body
            self._bytes_ever += _size(id_, key, body)
        for start in range(0, len(cells), 6 * _ROWS_AT_ONCE):
            some = cells[start : start + 6 * _ROWS_AT_ONCE]
            marks = ", ".join(["(?, ?, ?, ?, ?, ?)"] * (len(some) // 6))
            self._db.execute(f"INSERT OR FAIL INTO {self._messages} VALUES {marks}", some)

    def match(self, name: Name, since: int) -> Name | None:
        """The message, cached or dropped, that a label of this name means.

        That is the one with the very name. Failing that it is the first match from `since` on, or
        else the first before it, and a cached one rather than a dropped one.
        """
        tables = self._messages, self._dropped
        if any(self._has(table, name) for table in tables):
            return name
        others = "id = ? AND key = x''" if name.key else "id = ?"
        for table in tables:
            sql = f"SELECT key FROM {table} WHERE {others} ORDER BY time < ?, offset"
            if (key := self._one(sql, name.id, since)) is not None:
                return Name(name.id, key)
        return None

    def message(self, name: Name, since: int) -> Cached | None:
        """The first message with this very name from `since` on, or else the last before it."""
        sql = f"SELECT body FROM {self._messages} WHERE {_NAMED} ORDER BY offset"
        cached = None
        for (body,) in self._db.execute(sql, name):
            cached = _unsealed(body, Cached)
            if cached.time >= since:
                break
        return cached

    def unlabelled(self, offsets: range) -> list[tuple[Name, Cached]]:
        """The messages at these offsets whose names match no label state."""
        matching = "l.id = m.id AND (m.key = x'' OR l.key IN (m.key, x''))"
        sql = (
            f"SELECT id, key, body FROM {self._messages} AS m WHERE offset >= ? AND offset < ? "
            f"AND NOT EXISTS (SELECT 1 FROM {self._labels} AS l WHERE {matching}) ORDER BY offset"
        )
        rows = self._db.execute(sql, (offsets.start, offsets.stop))
        return [(Name(id_, key), _unsealed(body, Cached)) for id_, key, body in rows]

    def was_dropped(self, name: Name) -> bool:
        """Whether a message with this very name left the cache early, for the cap in bytes."""
        return self._has(self._dropped, name)

    @property
    def has_dropped(self) -> bool:
        return bool(self._one(f"SELECT 1 FROM {self._dropped}"))

    @property
    def oldest_offset(self) -> int | None:
        """The first message that the join store knows of: a rebuild starts there."""
        table = self._dropped if self.has_dropped else self._messages
        offset: int | None = self._one(f"SELECT min(offset) FROM {table}")
        return offset

    @property
    def offsets(self) -> range:
        """From the first cached message to the last."""
        first, last = (
            self._one(f"SELECT {f}(offset) FROM {self._messages}") for f in ("min", "max")
        )
        return range(0) if first is None else range(first, last + 1)

    @property
    def oldest_time(self) -> int | None:
        """The time of the first message that a label can still join."""
        time: int | None = self._one(f"SELECT time FROM {self._messages} ORDER BY offset")
        return time

    @property
    def n_bytes(self) -> int:
        first = self._one(f"SELECT bytes_before FROM {self._messages} ORDER BY offset")
        return 0 if first is None else int(self._bytes_ever - first)

    def prune_messages(self, horizon: int) -> None:
        """Forget those older than `horizon`, and drop the oldest of the rest past the byte cap."""
        execute, messages, dropped = self._db.execute, self._messages, self._dropped
        for table in (messages, dropped):
            execute(f"DELETE FROM {table} WHERE offset < ?", [self._first(table, "time", horizon)])
        if self.n_bytes > self._max_bytes:
            kept = self._first(messages, "bytes_before", self._bytes_ever - self._max_bytes)
            gone = f"FROM {messages} WHERE offset < ?"
            execute(f"INSERT INTO {dropped} SELECT offset, id, key, time {gone}", [kept])
            execute(f"DELETE {gone}", [kept])
            last = self._one(f"SELECT max(offset) FROM {dropped}")
            execute(f"DELETE FROM {dropped} WHERE offset <= ?", [last - DROPPED_IDS])

    def prune_states(self, horizon: int) -> None:
        """A label state outlives every cached copy of its message, or a label could count twice."""
        copies = f"SELECT 1 FROM {self._messages} AS m WHERE m.id = l.id"
        self._db.execute(
            f"DELETE FROM {self._labels} AS l WHERE waits = 0 AND time < ? AND NOT CASE l.key "
            f"WHEN x'' THEN EXISTS ({copies}) ELSE EXISTS ({copies} AND m.key IN (l.key, x'')) END",
            [horizon],
        )

    def rewind(self, offset: int) -> None:
        """Forget the messages from `offset` on, which are about to be read again."""
        for table in (self._messages, self._dropped):
            self._db.execute(f"DELETE FROM {table} WHERE offset >= ?", [offset])
        self._bytes_ever = self._count_bytes()

    def _count_bytes(self) -> int:
        sql = f"SELECT bytes_before, id, key, body FROM {self._messages} ORDER BY offset DESC"
        last = self._db.execute(f"{sql} LIMIT 1").fetchone()
        return int(last[0]) + _size(*last[1:]) if last else 0

    def _has(self, table: str, name: Name) -> bool:
        return bool(self._one(f"SELECT 1 FROM {table} WHERE {_NAMED}", *name))

    def _first(self, table: str, column: str, least: int) -> float:
        """The first offset where `column` reaches `least`. It reads only the rows before that."""
        offset = self._one(f"SELECT offset FROM {table} WHERE {column} >= ? ORDER BY offset", least)
        return float("inf") if offset is None else int(offset)

    def _one(self, sql: str, *arguments: object) -> Any:
        row = self._db.execute(f"{sql} LIMIT 1", arguments).fetchone()
        return row[0] if row else None


class DamagedStoreError(sqlite3.DatabaseError):
    """A stored value does not match its CRC."""


def _size(id_: str, key: bytes, body: bytes) -> int:
    return len(body) + 2 * (len(id_) + len(key)) + _ROW_OVERHEAD


def _sealed(value: object) -> bytes:
    data = msgspec.msgpack.encode(value)
    return data + zlib.crc32(data).to_bytes(4)


def _unsealed(blob: object, shape: type[T]) -> T:
    if not isinstance(blob, bytes) or zlib.crc32(blob[:-4]).to_bytes(4) != blob[-4:]:
        raise DamagedStoreError("a stored value does not match its checksum")
    return msgspec.msgpack.decode(blob[:-4], type=shape)
