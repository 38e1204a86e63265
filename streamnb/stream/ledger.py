"""One partition's recent messages and label standings, by id, in SQLite tables.

The caller owns the connection and its transactions. Every blob carries a CRC, because SQLite does
not notice damage inside a value.
"""

import sqlite3
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec

from streamnb.stream.batch import Batch
from streamnb.stream.entries import Standing

_ROW_OVERHEAD = 64  # bytes: a little more than SQLite spends on a row and its index entry
_ROWS_AT_ONCE = 100  # in one statement, which is faster than one each
DROPPED_IDS = 200_000  # how many dropped messages' ids are remembered: about 15 MB

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS messages_{p} (
        offset INTEGER PRIMARY KEY, id, time, bytes_before, body
    );
    CREATE INDEX IF NOT EXISTS messages_{p}_id ON messages_{p} (id);
    CREATE TABLE IF NOT EXISTS dropped_{p} (offset INTEGER PRIMARY KEY, id, time);
    CREATE INDEX IF NOT EXISTS dropped_{p}_id ON dropped_{p} (id);
    CREATE TABLE IF NOT EXISTS labels_{p} (id UNIQUE, waits, time, standing);
    CREATE INDEX IF NOT EXISTS labels_{p}_time ON labels_{p} (waits, time);
    CREATE TABLE IF NOT EXISTS progress_{p} (only INTEGER PRIMARY KEY, offsets)
"""

T = TypeVar("T")


class Cached(NamedTuple):
    """A message that a label can still join, and the first prediction for it, if known."""

    time: int
    x: Any
    verdict: str | None


class Progress(NamedTuple):
    """The next offsets that the ledger needs from the messages topic and from the journal."""

    messages: int = 0
    journal: int = 0


class Ledger:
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

    def standing(self, id_: str) -> Standing | None:
        blob = self._one(f"SELECT standing FROM {self._labels} WHERE id = ?", id_)
        return _unsealed(blob, Standing) if blob else None

    def put(self, id_: str, standing: Standing) -> None:
        if self.n_waiting:
            self.n_waiting -= self._one(f"SELECT waits FROM {self._labels} WHERE id = ?", id_) or 0
        waits = standing.waiting is not None
        row = (id_, waits, standing.time, _sealed(standing))
        self._db.execute(f"REPLACE INTO {self._labels} VALUES (?, ?, ?, ?)", row)
        self.n_waiting += waits

    def waiting_since(self, before: int, limit: int) -> list[tuple[str, Standing]]:
        """The labels that have waited since before that time."""
        sql = f"SELECT id, standing FROM {self._labels} WHERE waits = 1 AND time < ? LIMIT ?"
        rows = self._db.execute(sql, (before, limit))
        return [(id_, _unsealed(blob, Standing)) for id_, blob in rows]

    def remember(self, batch: Batch, times: Sequence[int], verdicts: Sequence[str | None]) -> None:
        """Cache messages, in order of offset, each with its time and its verdict."""
        cells: list[object] = []
        rows = zip(batch.ids, batch.xs, batch.records, times, verdicts, strict=True)
        for id_, x, record, time, verdict in rows:
            body = _sealed((time, x, verdict))
            cells += record.offset, id_, time, self._bytes_ever, body
            self._bytes_ever += _size(id_, body)
        for start in range(0, len(cells), 5 * _ROWS_AT_ONCE):
            some = cells[start : start + 5 * _ROWS_AT_ONCE]
            marks = ", ".join(["(?, ?, ?, ?, ?)"] * (len(some) // 5))
            self._db.execute(f"INSERT OR FAIL INTO {self._messages} VALUES {marks}", some)

    def message(self, id_: str, since: int) -> Cached | None:
        """The first message with this id from `since` on, or else the last before it."""
        sql = f"SELECT body FROM {self._messages} WHERE id = ? ORDER BY offset"
        cached = None
        for (body,) in self._db.execute(sql, [id_]):
            cached = _unsealed(body, Cached)
            if cached.time >= since:
                break
        return cached

    def was_dropped(self, id_: str) -> bool:
        """Whether a message with this id left the cache early, for the cap in bytes."""
        return bool(self._one(f"SELECT 1 FROM {self._dropped} WHERE id = ?", id_))

    @property
    def has_dropped(self) -> bool:
        return bool(self._one(f"SELECT 1 FROM {self._dropped}"))

    @property
    def oldest_offset(self) -> int | None:
        """The first message that the ledger knows of: a rebuild starts there."""
        table = self._dropped if self.has_dropped else self._messages
        offset: int | None = self._one(f"SELECT min(offset) FROM {table}")
        return offset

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
            execute(f"INSERT INTO {dropped} SELECT offset, id, time {gone}", [kept])
            execute(f"DELETE {gone}", [kept])
            last = self._one(f"SELECT max(offset) FROM {dropped}")
            execute(f"DELETE FROM {dropped} WHERE offset <= ?", [last - DROPPED_IDS])

    def prune_standings(self, horizon: int) -> None:
        """A standing outlives every cached copy of its message, or a label could count twice."""
        self._db.execute(
            f"DELETE FROM {self._labels} AS l WHERE waits = 0 AND time < ? "
            f"AND NOT EXISTS (SELECT 1 FROM {self._messages} AS m WHERE m.id = l.id)",
            [horizon],
        )

    def rewind(self, offset: int) -> None:
        """Forget the messages from `offset` on, which are about to be read again."""
        for table in (self._messages, self._dropped):
            self._db.execute(f"DELETE FROM {table} WHERE offset >= ?", [offset])
        self._bytes_ever = self._count_bytes()

    def _count_bytes(self) -> int:
        sql = f"SELECT bytes_before, id, body FROM {self._messages} ORDER BY offset DESC"
        last = self._db.execute(f"{sql} LIMIT 1").fetchone()
        return int(last[0]) + _size(*last[1:]) if last else 0

    def _first(self, table: str, column: str, least: int) -> float:
        """The first offset where `column` reaches `least`. It reads only the rows before that."""
        offset = self._one(f"SELECT offset FROM {table} WHERE {column} >= ? ORDER BY offset", least)
        return float("inf") if offset is None else int(offset)

    def _one(self, sql: str, *arguments: object) -> Any:
        row = self._db.execute(f"{sql} LIMIT 1", arguments).fetchone()
        return row[0] if row else None


class DamagedLedgerError(sqlite3.DatabaseError):
    """A stored value does not match its CRC."""


def _size(id_: str, body: bytes) -> int:
    return len(body) + 2 * len(id_) + _ROW_OVERHEAD


def _sealed(value: object) -> bytes:
    data = msgspec.msgpack.encode(value)
    return data + zlib.crc32(data).to_bytes(4)


def _unsealed(blob: object, shape: type[T]) -> T:
    if not isinstance(blob, bytes) or zlib.crc32(blob[:-4]).to_bytes(4) != blob[-4:]:
        raise DamagedLedgerError("a stored value does not match its checksum")
    return msgspec.msgpack.decode(blob[:-4], type=shape)
