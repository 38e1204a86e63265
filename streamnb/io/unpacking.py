"""What a user means by an archive, or by a path that leads into one."""

import re
from pathlib import Path

from streamnb.errors import InputError
from streamnb.io.containers.archives import Member, is_archive, members
from streamnb.io.containers.compression import plain_name
from streamnb.io.files import File
from streamnb.wording import listing

_TABLE = re.compile(
    r".*\.(csv|tsv|tab|psv|json|jsonl|ndjson|parquet|pq|arrow|feather|arff|xls[xmb]?|ods|data|test)"
)
_CLUTTER = re.compile(
    r"(.*[_ -])?(read_?me|licen[cs]e|copying|copyright|notice|citation|changelog)"
    r"([_ -][^.]*)?(\.(txt|text|md|rst|html?|pdf|cff|1st))?"
    r"|(authors|changes|manifest|index|summary|description|cmds|(md5|sha\d+)sums?)(\.txt)?"
    r"|(.*[_.-])?(metadata|datapackage|schema|manifest)\.json"
    r"|.*\.(md|rst|names|info|pdf|docx?|html?|css|js|py|ipynb|r|sh|ya?ml|png|jpe?g|gif|svg|md5|sha\d+)"
    r"|thumbs\.db|desktop\.ini|~\$.*"
)
_MAX_DEPTH = 3
_MOST_LISTED = 20


def split_at_archive(path: str) -> tuple[str, str]:
    """The part of a path that is on disk, and the part that is inside an archive."""
    if not Path(path).exists():
        for parent in filter(Path.is_file, Path(path).parents):
            return str(parent), Path(path).relative_to(parent).as_posix()
    return path, ""


def unpacked(file: File, inner: str) -> File:
    """Any other file than an archive is itself."""
    for _ in range(_MAX_DEPTH + 1):
        if not is_archive(file):
            if inner:
                raise InputError(f"{file.name} is no folder or archive, so it has no {inner}")
            return file
        member = _chosen(file, inner)
        file = file.inside(*member)
        inner = inner[len(member.path) + 1 :] if inner.startswith(member.path) else ""
    raise InputError(f"{file.name}: archives are nested too deep; unpack them first")


def _chosen(archive: File, inner: str) -> Member:
    kinds: dict[str, list[Member]] = {"named": [], "table": [], "other": []}
    for member in members(archive):  # to the end, which shows that the archive is whole
        if (kind := _kind(member.path, inner)) and len(kinds[kind]) < _MOST_LISTED:
            kinds[kind].append(member)
    found = kinds["named"][-1:] or kinds["table"] or kinds["other"]
    if not found:
        raise InputError(f"{archive.name}: there is no {inner or 'table'} in it")
    if len(found) > 1:
        raise InputError(
            f"{archive.name} holds several files: {listing(m.path for m in found)}. "
            f"Name the one to read, as in {archive.name}/{found[0].path}"
        )
    return found[0]


def _kind(path: str, inner: str) -> str | None:
    if f"{inner}/".startswith(f"{path}/"):
        return "named"
    name = plain_name(path.rpartition("/")[2])
    is_hidden = any(part.startswith((".", "__MACOSX")) for part in path.split("/"))
    if is_hidden or _CLUTTER.fullmatch(name) or (inner and not path.startswith(f"{inner}/")):
        return None
    return "table" if _TABLE.fullmatch(name) else "other"
