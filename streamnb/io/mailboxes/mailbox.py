"""Mail as people keep it: mbox files, Maildirs, and folders of .eml files."""

import calendar
import email.utils
import hashlib
import io
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import msgspec

from streamnb.engine.batch import Batch
from streamnb.engine.content import mail_record
from streamnb.engine.records import Message, Reject, at_line
from streamnb.errors import InputError
from streamnb.io.files import File, open_file
from streamnb.mail.mime import head_of
from streamnb.mail.parser import MAX_BYTES, is_mail
from streamnb.wording import counted

# What opens a mail in an mbox: this line, and then a header.
_SEPARATOR = re.compile(rb"(?:\xef\xbb\xbf)?From [^\r\n]*[\r\n]+>?[!-9;-~]+:")
_ESCAPED = re.compile(rb"^>(>*From )", re.MULTILINE)
_DATES = [
    re.compile(pattern, re.IGNORECASE | re.MULTILINE)
    for pattern in (  # the receiving server's first, since a sender can write any date
        rb"^received:(?:[^;\n]|\n[ \t])*+;\s*((?:.|\n[ \t]){1,100})",
        rb"^date:(.{1,100})",
        rb"\AFrom \S* +(.{1,100})",
    )
]
_BATCH = 200


def holds_mail(file: File) -> bool:
    named = file.is_named(".eml", ".mbox")
    return named or bool(_SEPARATOR.match(file.head.lstrip())) or is_mail(file.head)


class Mailbox:
    """One source of mail, in its own order. A mail's id is a digest of its bytes."""

    has_labels, is_prose = False, True

    def __init__(self, source: File | Path, others: set[Path], facts: Sequence[str]) -> None:
        """Inside a folder, the `others` are left out: they are sources of their own."""
        if isinstance(source, File) and not holds_mail(source):
            raise InputError(f"{source.name}: not mail; expected an mbox, a Maildir or .eml files")
        self._source, self._others, self._facts, self.skipped = source, others, facts, 0
        self.name = str(source) if isinstance(source, Path) else source.name

    def __str__(self) -> str:
        return f"mail, no labels (give those with --ham and --spam){_skipped(self.skipped)}"

    def __iter__(self) -> Iterator[tuple[Batch, list[Reject]]]:
        messages = (message for _, message in self.dated())
        while batch := list(islice(messages, _BATCH)):
            yield Batch.of(batch), []

    def dated(self) -> Iterator[tuple[float, Message]]:
        """A mail that has no date takes that of the one before it."""
        date = 0.0
        for name, line, raw in self._mails():
            date = _date(raw) or date
            digest = hashlib.sha256(raw).hexdigest()[:24]
            yield date, Message(digest, mail_record(raw, self._facts), None, at_line(name, line))

    def _mails(self) -> Iterator[tuple[str, int, bytes]]:
        if isinstance(self._source, File):
            yield from _mails_in(self._source)
            return
        paths = _files_in(self._source, self._others)
        self.skipped = 0
        for path in paths:
            with open_file(str(path)) as file:
                if holds_mail(file) or path.parent.name in ("cur", "new"):
                    yield from _mails_in(file)
                else:
                    self.skipped += 1
        if self.skipped == len(paths):  # then it is a corpus of one text to a file
            for path in (path for path in paths if path.suffix.lower() == ".txt"):
                with open_file(str(path)) as file:
                    yield from _mails_in(file)
                self.skipped -= 1


class SortedMail:
    """Sources of labelled mail, interleaved by date, as a filter would have met them."""

    has_labels = is_prose = True

    def __init__(self, sources: Sequence[tuple[Mailbox, Any]]) -> None:
        self._sources = sources
        self.name = " and ".join(Path(mailbox.name).name for mailbox, _ in sources)

    def __str__(self) -> str:
        return f"mail, interleaved by date{_skipped(sum(box.skipped for box, _ in self._sources))}"

    def __iter__(self) -> Iterator[tuple[Batch, list[Reject]]]:
        with closing(sqlite3.connect("", check_same_thread=False)) as db:  # which spills to disk
            db.execute("CREATE TABLE mail (date, id, source, name, line, text)")
            db.execute("CREATE INDEX by_date ON mail (date, id)")
            for source, (mailbox, _) in enumerate(self._sources):
                rows = (
                    (
                        date,
                        m.id,
                        source,
                        m.record.topic,
                        m.record.offset,
                        msgspec.msgpack.encode(m.x),
                    )
                    for date, m in mailbox.dated()
                )
                if not db.executemany("INSERT INTO mail VALUES (?, ?, ?, ?, ?, ?)", rows).rowcount:
                    raise InputError(f"{mailbox.name}: there is no mail in it")
            found = db.execute("SELECT id, source, name, line, text FROM mail ORDER BY date, id")
            while some := found.fetchmany(_BATCH):
                yield Batch.of([self._message(*row) for row in some]), []

    def _message(self, id_: str, source: int, name: str, line: int, x: bytes) -> Message:
        return Message(
            id_, msgspec.msgpack.decode(x), self._sources[source][1], at_line(name, line)
        )


def _files_in(folder: Path, others: set[Path]) -> list[Path]:
    """Not those that are hidden, as a Maildir's other mailboxes are, or still being delivered."""
    is_maildir, found = (folder / "cur").is_dir() or (folder / "new").is_dir(), []
    for path in sorted(folder.iterdir()):
        wanted = path.name in ("cur", "new") if is_maildir else path.name[0] != "."
        if not wanted or path.resolve() in others:
            continue
        if path.is_dir() and not path.is_symlink():
            found += _files_in(path, others)
        elif path.is_file():
            found.append(path)
    return found


def _skipped(n: int) -> str:
    return f"; {counted(n, 'file')} passed over as not mail" if n else ""


def _mails_in(file: File) -> Iterator[tuple[str, int, bytes]]:
    """Each mail with its file and first line. Only a mail's first `MAX_BYTES` are kept."""
    is_mbox = _SEPARATOR.match(file.head.lstrip())
    with file.binary() as data:
        for line, mail in _mbox(data) if is_mbox else [(1, data.read(MAX_BYTES))]:
            if raw := mail.strip():
                yield file.name, line, _ESCAPED.sub(rb"\1", raw) if is_mbox else raw


def _mbox(data: Any) -> Iterator[tuple[int, bytes]]:
    text = io.TextIOWrapper(data, "latin-1")  # for its line ends: any kind becomes \n
    lines = (line.encode("latin-1") for line in iter(lambda: text.readline(MAX_BYTES), ""))
    mail, start = bytearray(), 1
    try:
        for number, (line, after) in enumerate(pairwise(chain(lines, [b""])), 1):
            if line.startswith(b"From ") and _SEPARATOR.match(line + after):
                yield start, bytes(mail)
                mail, start = bytearray(), number
            if len(mail) < MAX_BYTES:
                mail += line
        yield start, bytes(mail)
    finally:
        if not text.closed:
            text.detach()  # or it would close the file


def _date(raw: bytes) -> float | None:
    head = head_of(raw[:20_000])
    for found in filter(None, (pattern.search(head) for pattern in _DATES)):
        with suppress(ValueError, OverflowError, IndexError):
            if parts := email.utils.parsedate_tz(found[1].decode("latin-1")):
                return float(calendar.timegm(parts[:6]) - (parts[9] or 0))
    return None
