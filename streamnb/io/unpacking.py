"""What a user means by an archive, or by a path that leads into one."""

import re
from collections import defaultdict
from pathlib import Path

from streamnb.errors import InputError
from streamnb.io.containers.archives import Member, is_archive, members
from streamnb.io.containers.compression import decompressed, plain_name
from streamnb.io.files import File
from streamnb.io.folders import Folder, in_archive, is_aside
from streamnb.io.mailboxes.formats import holds_mail
from streamnb.io.mailboxes.texts import ABOUT_THE_REST, TABLE_SUFFIXES, is_text_file
from streamnb.wording import listing

_CLUTTER = re.compile(
    rf"(.*[_ -])?{ABOUT_THE_REST}"
    r"|(authors|changes|notice|manifest|index|summary|description|cmds|(md5|sha\d+)sums?)(\.txt)?"
    r"|(.*[_.-])?(metadata|datapackage|schema|manifest)\.json"
    r"|.*\.(md|rst|names|info|pdf|docx?|html?|css|js|py|ipynb|r|sh|ya?ml|png|jpe?g|gif|svg|md5)"
    r"|thumbs\.db|desktop\.ini|~\$.*"
)
_MAX_DEPTH = 3
_MANY = 20  # so many files of a kind are a corpus, and no more of them are listed


def split_at_archive(path: str) -> tuple[str, str]:
    """The part of a path that is on disk, and the part that is inside an archive."""
    if not Path(path).exists():
        for parent in filter(Path.is_file, Path(path).parents):
            return str(parent), Path(path).relative_to(parent).as_posix()
    return path, ""


def unpacked(file: File, inner: str, is_labelled: bool, others: set[Path]) -> File | Folder:
    """An archive's only table, or its mail as a folder. Any other file is itself.

    `inner` names a file or a folder in it. The `others` are sources of their own.
    """
    for _ in range(_MAX_DEPTH + 1):
        if not is_archive(file):
            if inner:
                raise InputError(f"{file.name} is no folder or archive, so it has no {inner}")
            return file
        kinds = _survey(file, inner)
        if not kinds["named"] and _is_corpus(kinds, is_labelled, bool(inner)):
            return in_archive(file, inner, others)
        member = kinds["named"][-1] if kinds["named"] else _only(file, inner, kinds)
        inner = inner[len(member.path) + 1 :] if kinds["named"] else ""
        file = file.inside(*member)
    raise InputError(f"{file.name}: archives are nested too deep; unpack them first")


def _survey(archive: File, inner: str) -> dict[str | None, list[Member]]:
    """Unless it is plainly mail, it is read to its end, which shows that it is whole."""
    kinds = defaultdict[str | None, list[Member]](list)
    for member in members(archive):
        if len(found := kinds[_kind(archive, member, inner)]) < _MANY:
            found.append(member)
        if len(kinds["mail"]) == _MANY:
            break
    return kinds


def _kind(archive: File, member: Member, inner: str) -> str | None:
    path, prefix = member.path, f"{inner}/" if inner else ""
    name = plain_name(path.rpartition("/")[2])
    if prefix.startswith(f"{path}/"):
        return "named"
    if not path.startswith(prefix) or is_aside(path.removeprefix(prefix)):
        return None
    is_table = name.endswith((*TABLE_SUFFIXES, ".data", ".test"))
    if _CLUTTER.fullmatch(name) and (name.endswith(".json") or not is_table):
        return None
    if is_table:
        return "table"
    head, _ = decompressed(f"{archive.name}/{path}", member.blocks())
    return "mail" if holds_mail(path, head) else "text" if is_text_file(path) else "other"


def _is_corpus(kinds: dict[str | None, list[Member]], is_labelled: bool, is_inner: bool) -> bool:
    """A mail export has its settings beside it as JSON. A few .txt files may well be tables."""
    tables = [member for member in kinds["table"] if not member.path.endswith(".json")]
    if kinds["mail"]:
        return len(kinds["mail"]) > min(len(tables), _MANY - 1)
    fewest = (1 if is_inner else 2) if is_labelled else _MANY
    return not kinds["table"] and len(kinds["text"]) >= fewest


def _only(archive: File, inner: str, kinds: dict[str | None, list[Member]]) -> Member:
    found = kinds["table"] + kinds["mail"] or kinds["text"] + kinds["other"]
    if not found:
        raise InputError(f"{archive.name}: there is no {inner or 'table or mail'} in it")
    if len(found) > 1:
        raise InputError(
            f"{archive.name} holds several files, such as {listing(m.path for m in found)}. "
            f"Name the one to read, as in {archive.name}/{found[0].path}"
        )
    return found[0]
