"""The files below a folder, whether it is on disk or in an archive."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from streamnb.io.containers.archives import Member, members
from streamnb.io.containers.streams import HEAD_BYTES, Blocks
from streamnb.io.files import File

_ASIDE = re.compile(
    r"(?:^|/)(?:\.|__MACOSX/"  # hidden, as a Maildir's other mailboxes are
    r"|tmp/\d{9,}\.[^/]*$"  # still being delivered to a Maildir
    r"|Attachments/\d+/|[^/]*\.emlxpart$)"  # what Apple Mail keeps apart from its mail
)
_LARGE_BYTES, _MANY_FILES = 3_000_000, 500


@dataclass
class Folder:
    """`files` have paths that start below it. Those that are sources of their own are left out."""

    name: str
    files: Callable[[], Iterator[Member]]
    archive: File | None = None


def on_disk(path: str, others: set[Path]) -> Folder:
    def files() -> Iterator[Member]:
        return _walk(str(Path(path)), "", _below(path, others), others)

    return Folder(str(Path(path)), files)


def in_archive(archive: File, inner: str, others: set[Path]) -> Folder:
    name, prefix = (f"{archive.name}/{inner}", f"{inner}/") if inner else (archive.name, "")
    own_sources = tuple(f"{path}/" for path in _below(name, others))

    def files() -> Iterator[Member]:
        for path, blocks in members(archive):
            below = path.removeprefix(prefix)
            if path.startswith(prefix) and not (
                is_aside(below) or f"{below}/".startswith(own_sources)
            ):
                yield Member(below, blocks)

    return Folder(name, files, archive)


def is_large(source: File | Folder) -> bool:
    """At a glance: by its size on disk, or by the number of files."""
    if isinstance(source, File):
        return source.size > _LARGE_BYTES
    if source.archive:
        return is_large(source.archive)
    return any(islice(_entries(source.name), _MANY_FILES, None))


def is_aside(path: str) -> bool:
    return bool(_ASIDE.search(path))


def _entries(folder: str) -> Iterator[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            yield from _entries(entry.path) if entry.is_dir(follow_symlinks=False) else [entry.name]


def _below(folder: str, others: set[Path]) -> set[str]:
    root = Path(folder).resolve()
    return {other.relative_to(root).as_posix() for other in others if root in other.parents}


def _walk(root: str, prefix: str, own_sources: set[str], others: set[Path]) -> Iterator[Member]:
    """By name. A link is followed to a file, and not to a folder."""
    names, folders = [], set()
    with os.scandir(f"{root}/{prefix}") as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                folders.add(entry.name)
            elif not entry.is_file() or (entry.is_symlink() and Path(entry).resolve() in others):
                continue
            names.append(entry.name)
    for name in sorted(names):
        if is_aside(path := prefix + name) or path in own_sources:
            continue
        if name in folders:
            yield from _walk(root, f"{path}/", own_sources, others)
        else:
            yield Member(path, partial(_read, f"{root}/{path}"))


def _read(path: str) -> Blocks:
    """With no file object, which would cost as much as reading a small mail."""
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        while block := os.read(descriptor, HEAD_BYTES):
            yield block
    finally:
        os.close(descriptor)
