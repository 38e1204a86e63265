"""One partition's join store: a folder of logs, and a manifest of how much of them counts."""

import secrets
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from streamnb.engine.entries import Entry, Name, Undo
from streamnb.engine.store.label_states import LabelStates, Waiting
from streamnb.engine.store.messages import MessageCache
from streamnb.engine.store.named_log import NamedLog, name_bytes
from streamnb.persistence.segments import DamagedLogError, Extent, SegmentLog
from streamnb.utils.kernel import Mask

VERSION = 4  # of the files and of what they hold: a store of another is discarded and rebuilt

_SEGMENTS = 16  # in a full cache, and in a window: so about this share is kept for too long
_LEAST_SEGMENT_BYTES, _MOST_SEGMENT_BYTES = 1 << 16, 1 << 26
_WAITING_SHARE, _LEAST_WAITING_BYTES = 4, 1 << 18  # waiting labels get a quarter of the cap besides


class Progress(NamedTuple):
    """The next offsets that the join store needs from the messages topic and from the journal."""

    messages: int = 0
    journal: int = 0


class _Manifest(msgspec.Struct):
    salt: int
    extents: tuple[Extent, Extent, Extent]
    progress: Progress = Progress()
    waiting: Waiting = msgspec.field(default_factory=Waiting)
    erasures: list[tuple[Undo, int]] = []  # still to be done, with the states' rows up to each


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
        room = max(max_bytes // _WAITING_SHARE, _LEAST_WAITING_BYTES)
        self.states = LabelStates(states, self.messages, manifest.waiting, room)

    def may_know(self, names: list[Name]) -> Mask:
        """For each name, whether a message or a label state seems to match it."""
        messages, _, states = self._logs
        hashes = messages.hashes(name_bytes([n.id for n in names], [n.key for n in names]))
        return messages.may_match(hashes) | states.may_match(hashes)

    def restore(self, pages: Iterable[tuple[int, list[Entry]]], horizon: int) -> None:
        """Put in journal pages, each given with its offset. Their erasures are left to `scrub`."""
        entries, offsets = list[Entry](), list[int]()
        for offset, page in pages:
            entries += page
            offsets += [offset] * len(page)
            if page and (erasure := page[-1].erasure):  # which ends its transaction
                self.states.restore(entries, offsets, horizon)
                self.note(erasure)
                entries, offsets = [], []
        self.states.restore(entries, offsets, horizon)

    def note(self, erasure: Undo) -> None:
        """It must be committed, and the store must hold nothing that came after it."""
        self._manifest.erasures.append((erasure, self.states.n_rows))

    @property
    def has_erasures(self) -> bool:
        return bool(self._manifest.erasures)

    def scrub(self) -> Iterator[None]:
        """Overwrite what the noted erasures cover. If that is cut short, it is done again."""
        if erasures := self._manifest.erasures:
            self.save()
            yield from self.states.erase(erasures)
            yield from self.messages.erase([erasure for erasure, _ in erasures])
            for log in self._logs:
                log.truncate()
            erasures.clear()
            self.save()

    def save(self) -> None:
        """All that the store holds must be committed. After a power cut it may need rebuilding."""
        self._manifest.progress = self.progress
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
