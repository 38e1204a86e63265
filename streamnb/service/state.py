"""A worker's state directory: a checkpoint of the model, and the join stores' database.

All of it is a cache of the topics, so whatever is damaged or belongs to other topics is discarded.
The model and each join store keep their own offsets: a worker that inherits a partition already has
its lessons, but not its ids.
"""

import fcntl
import hashlib
import itertools
import logging
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from streamnb import catalog
from streamnb.engine import join_store
from streamnb.errors import InputError, SetupError
from streamnb.models.classifier import AnyModel
from streamnb.persistence.atomic import replacing

log = logging.getLogger("streamnb")

VERSION = 1  # of the checkpoint

_CHECKPOINT, _JOIN_STORES = "model.checkpoint", "ledgers.sqlite"


class StaleStateError(Exception):
    """The directory was deleted or damaged while in use. Opening it again repairs that."""


class Checkpoint(msgspec.Struct):
    """A model file, and the journal offsets that it has reached."""

    identity: str
    offsets: dict[int, int]
    model: bytes


def default_root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamnb"


def read_checkpoint(folder: Path) -> tuple[Checkpoint, AnyModel] | None:
    path = folder / _CHECKPOINT
    if not path.exists():
        return None
    data = memoryview(path.read_bytes())
    if data[:1] == bytes([VERSION]) and hashlib.sha256(data[33:]).digest() == data[1:33]:
        checkpoint = msgspec.msgpack.decode(data[33:], type=Checkpoint)
        return checkpoint, catalog.from_bytes(checkpoint.model, str(path))
    log.warning("%s is damaged; the journal will take its place", path)
    return None


class State:
    def __init__(self, folder: Path, lock: int, identity: str, db: sqlite3.Connection) -> None:
        self.folder, self._lock, self._identity, self.db = folder, lock, identity, db

    def restore(self) -> tuple[AnyModel, dict[int, int]] | None:
        found = read_checkpoint(self.folder)
        if found and found[0].identity.startswith(self._identity):
            return found[1], found[0].offsets
        return None

    def checkpoint(self, model: AnyModel, offsets: Mapping[int, int]) -> None:
        """The model must hold only committed lessons."""
        if not os.fstat(self._lock).st_nlink:
            raise StaleStateError(f"{self.folder} was deleted")
        body = msgspec.msgpack.encode(Checkpoint(self._identity, dict(offsets), model.to_bytes()))
        with replacing(self.folder / _CHECKPOINT) as file:
            file.writelines([bytes([VERSION]), hashlib.sha256(body).digest(), body])


@contextmanager
def open_state(root: Path, identity: str, layout: str = "") -> Iterator[State]:
    """Lock a subdirectory of `root` for this worker. `identity` names the topics and the model.

    The join stores also depend on the `layout` in which messages are read. A checkpoint does not.
    """
    try:
        with _locked_folder(root) as (folder, lock):
            try:
                with closing(_database(folder, f"{identity} {layout}")) as db:
                    yield State(folder, lock, identity, db)
            except sqlite3.DatabaseError as error:
                if _is_disk_trouble(error):
                    raise
                _delete_database(folder)
                raise StaleStateError(f"{folder / _JOIN_STORES} is damaged ({error})") from error
    except FileNotFoundError as error:
        raise StaleStateError(f"{root} was deleted") from error
    except (OSError, sqlite3.OperationalError) as error:
        raise SetupError(
            f"cannot write to the state directory {root}: {getattr(error, 'strerror', error)}. "
            "Nothing is lost: free some space, lower --cache-size, or choose another --state-dir"
        ) from error


@contextmanager
def _locked_folder(root: Path) -> Iterator[tuple[Path, int]]:
    root.mkdir(parents=True, exist_ok=True)
    for number in itertools.count():
        folder = root / str(number)
        folder.mkdir(mode=0o700, exist_ok=True)  # the join stores hold messages' text
        with (folder / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            for draft in folder.glob(".*.tmp"):
                draft.unlink()
            yield folder, lock.fileno()
            return


def _database(folder: Path, identity: str) -> sqlite3.Connection:
    db = sqlite3.connect(folder / _JOIN_STORES)
    try:
        db.executescript("""
            PRAGMA locking_mode = EXCLUSIVE;
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL;
            PRAGMA cache_size = -65536;
            PRAGMA wal_autocheckpoint = 8192;
            PRAGMA journal_size_limit = 33554432;
            CREATE TABLE IF NOT EXISTS about (identity);
        """)
        if db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("it fails SQLite's integrity check")
        ours = (f"{join_store.VERSION} {identity}",)
        stored = db.execute("SELECT identity FROM about").fetchone()
        if not stored:
            with db:
                db.execute("INSERT INTO about VALUES (?)", ours)
    except BaseException:
        db.close()
        raise
    if stored in (None, ours):
        return db
    log.info(
        "%s is for other topics, settings or another release; rebuilding it", folder / _JOIN_STORES
    )
    db.close()
    _delete_database(folder)
    return _database(folder, identity)


def _delete_database(folder: Path) -> None:
    for path in folder.glob(f"{_JOIN_STORES}*"):
        path.unlink()


def _is_disk_trouble(error: sqlite3.DatabaseError) -> bool:
    trouble = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM")
    return getattr(error, "sqlite_errorname", "").startswith(trouble)


def newest_model(root: Path) -> AnyModel:
    """The model of the latest checkpoint under `root`."""
    paths = sorted(root.glob(f"*/{_CHECKPOINT}"), key=lambda path: -path.stat().st_mtime)
    for path in paths:
        if found := read_checkpoint(path.parent):
            return found[1]
    raise InputError(f"there is no checkpoint in {root}")
