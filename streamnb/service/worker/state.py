"""A worker's state directory: a checkpoint of the model, and the join stores.

All of it is a cache of the topics, so whatever is damaged or belongs to other topics is discarded.
The model and each join store keep their own offsets: a worker that inherits a partition already has
its lessons, but not its ids.
"""

import fcntl
import hashlib
import itertools
import logging
import os
import shutil
import time
from collections.abc import Container, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

import msgspec

from streamnb import catalog
from streamnb.engine.store import join_store
from streamnb.engine.store.join_store import JoinStore
from streamnb.errors import InputError, SetupError
from streamnb.models.classifier import AnyModel
from streamnb.persistence.atomic import replacing
from streamnb.persistence.segments import DamagedLogError

log = logging.getLogger("streamnb")

VERSION = 1  # of the checkpoint

_CHECKPOINT = "model.checkpoint"
_CACHES = "joins-*", "ledgers.sqlite*"  # of any release: they hold messages, so none may be left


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
    def __init__(self, folder: Path, lock: int, identity: str, joins: Path) -> None:
        self.folder, self._lock, self._identity, self._joins = folder, lock, identity, joins
        self._stores: dict[int, JoinStore] = {}

    def join_store(self, partition: int, max_bytes: int, window: int) -> JoinStore:
        if partition not in self._stores:
            self._stores[partition] = JoinStore(self._joins / str(partition), max_bytes, window)
        return self._stores[partition]

    def save_stores(self, keeping: Container[int] | None = None) -> None:
        """They must hold only what is committed. Those of any other partitions are closed."""
        for partition, store in list(self._stores.items()):
            store.save()
            if keeping is not None and partition not in keeping:
                del self._stores[partition]
                os.utime(self._joins / str(partition))

    def discard(self, partition: int) -> None:
        del self._stores[partition]
        shutil.rmtree(self._joins / str(partition))

    def delete_unused(self, seconds: float) -> None:
        """Delete the join stores that no worker has held for so long, since nothing expires them.

        Those are of partitions that have moved, and of workers beside this one that have ended.
        """
        held, since = {self._joins / str(p) for p in self._stores}, time.time() - seconds
        for path in set(self.folder.parent.glob("*/joins-*/*")) - held:
            with suppress(BlockingIOError, FileNotFoundError):  # another worker is at it
                if path.stat().st_mtime < since:
                    folder = path.parents[1]
                    with nullcontext() if folder == self.folder else _locked(folder):
                        shutil.rmtree(path)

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
            fit = hashlib.sha256(f"{join_store.VERSION} {identity} {layout}".encode()).hexdigest()
            joins = folder / f"joins-{fit[:16]}"
            _delete_caches(folder, but=joins)
            joins.mkdir(exist_ok=True)
            try:
                yield State(folder, lock, identity, joins)
            except DamagedLogError as error:
                shutil.rmtree(joins)
                raise StaleStateError(f"{error}, so the join stores will be rebuilt") from error
    except FileNotFoundError as error:
        raise StaleStateError(f"{root} was deleted") from error
    except OSError as error:
        raise SetupError(
            f"cannot write to the state directory {root}: {error.strerror}. "
            "Nothing is lost: free some space, lower --cache-size, or choose another --state-dir"
        ) from error


@contextmanager
def _locked_folder(root: Path) -> Iterator[tuple[Path, int]]:
    root.mkdir(parents=True, exist_ok=True)
    for number in itertools.count():
        folder = root / str(number)
        folder.mkdir(mode=0o700, exist_ok=True)  # the join stores hold messages' text
        with ExitStack() as stack:
            try:
                lock = stack.enter_context(_locked(folder))
            except BlockingIOError:
                continue
            for draft in folder.glob(".*.tmp"):
                draft.unlink()
            yield folder, lock
            return


@contextmanager
def _locked(folder: Path) -> Iterator[int]:
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield lock.fileno()


def _delete_caches(folder: Path, but: Path) -> None:
    for path in {path for pattern in _CACHES for path in folder.glob(pattern)} - {but}:
        log.info("%s is for other topics, settings or another release; rebuilding it", path)
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def newest_model(root: Path) -> AnyModel:
    """The model of the latest checkpoint under `root`."""
    paths = sorted(root.glob(f"*/{_CHECKPOINT}"), key=lambda path: -path.stat().st_mtime)
    for path in paths:
        if found := read_checkpoint(path.parent):
            return found[1]
    raise InputError(f"there is no checkpoint in {root}")
