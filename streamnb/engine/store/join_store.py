"""One partition's join store: a folder of logs, and a manifest of how much of them counts."""

import secrets
import zlib
from pathlib import Path
from typing import NamedTuple

import msgspec

from streamnb.engine.store.label_states import LabelStates
from streamnb.engine.store.messages import MessageCache
from streamnb.engine.store.named_log import NamedLog
from streamnb.persistence.segments import DamagedLogError, Extent, SegmentLog

VERSION = 3  # of the files and of what they hold: a store of another is discarded and rebuilt

_SEGMENTS = 16  # in a full cache, and in a window: so about this share is kept for too long
_LEAST_SEGMENT_BYTES, _MOST_SEGMENT_BYTES = 1 << 16, 1 << 26


class Progress(NamedTuple):
    """The next offsets that the join store needs from the messages topic and from the journal."""

    messages: int = 0
    journal: int = 0


class _Manifest(msgspec.Struct):
    salt: int
    extents: tuple[Extent, Extent, Extent]
    progress: Progress = Progress()
    n_waiting: int = 0


class JoinStore:
    """It opens as it was last saved. If it is not sound, any call may raise `DamagedLogError`."""

    def __init__(self, folder: Path, max_bytes: int, window: int) -> None:
        folder.mkdir(exist_ok=True)
        self._path = folder / "manifest"
        self._saved = self._path.read_bytes() if self._path.exists() else b""
        self._manifest = manifest = self._parsed(self._saved)
        size = min(max(max_bytes // _SEGMENTS, _LEAST_SEGMENT_BYTES), _MOST_SEGMENT_BYTES)
        span, salt, extents = window // _SEGMENTS, manifest.salt, manifest.extents
        names = NamedLog(folder / "names", extents[0], size // 8, span, salt)
        contents = SegmentLog(folder / "contents", extents[1], size, span)
        states = NamedLog(folder / "states", extents[2], _MOST_SEGMENT_BYTES, span, salt)
        self._logs, self.progress = (names, contents, states), manifest.progress
        self.messages = MessageCache(names, contents, max_bytes)
        self.states = LabelStates(states, self.messages, manifest.n_waiting)

    def save(self) -> None:
        """All that the store holds must be committed. After a power cut it may need rebuilding."""
        self._manifest.progress, self._manifest.n_waiting = self.progress, self.states.n_waiting
        data = msgspec.msgpack.encode(self._manifest)
        if (data := data + zlib.crc32(data).to_bytes(4)) != self._saved:
            (draft := self._path.with_suffix(".new")).write_bytes(data)
            draft.replace(self._path)
            self._saved = data
            for log in self._logs:
                log.sweep()

    def _parsed(self, data: bytes) -> _Manifest:
        if not self._path.exists():
            return _Manifest(secrets.randbits(63), (Extent(), Extent(), Extent()))
        if len(data) <= 4 or zlib.crc32(data[:-4]).to_bytes(4) != data[-4:]:
            raise DamagedLogError(f"{self._path} is damaged")
        return msgspec.msgpack.decode(data[:-4], type=_Manifest)
