"""Writing a file so that a reader sees the old one or the new one, never a part."""

import io
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

_SYNC_BYTES = 1 << 24


class _Draft(io.BufferedWriter):
    """It goes to disk as it grows, so that little is left to wait for at its end."""

    _unsynced = 0

    def write(self, data: Any) -> int:
        self._unsynced += (n := super().write(data))
        if self._unsynced > _SYNC_BYTES:
            self.sync()
        return n

    def sync(self) -> None:
        self.flush()
        os.fsync(self.fileno())
        self._unsynced = 0


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` if the block ends without an error."""
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device: nothing to replace
        with Path(path).open("wb") as file:
            yield file
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with _Draft(io.FileIO(draft, "x")) as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.sync()
        draft.replace(target)
    except OSError as error:
        if str(error.filename) == str(draft):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)
