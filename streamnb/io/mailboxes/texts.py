"""Messages that are plain text: one to a file, or one to a line."""

import csv
import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from streamnb.engine.batch import Batch
from streamnb.engine.records import MAX_RECORD_BYTES, Message, Reject, at_line
from streamnb.errors import InputError
from streamnb.io.containers.compression import plain_name
from streamnb.io.containers.streams import Blocks, first_bytes
from streamnb.io.files import File
from streamnb.io.formats import columnar, spreadsheet
from streamnb.io.tables.cells import key
from streamnb.io.tables.columns import TEXT_NAMES
from streamnb.io.text_file import TOO_LARGE, TextFile, decoded

TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".tab", ".psv", ".json", ".jsonl", ".ndjson", ".arff"),
    *(".parquet", ".pq", ".arrow", ".feather", ".xls", ".xlsx", ".xlsm", ".xlsb", ".ods"),
)
ABOUT_THE_REST = (
    r"(read_?me|licen[cs]e|copying|copyright|citation|changelog)([_ -][^.]*)?(\.[a-z1]{2,4})?"
)

_TEXT_FILE = re.compile(rf"(?!{ABOUT_THE_REST}$)(.*\.te?xt|[^.]*\d[^.]*)")
_MARKUP = re.compile(r"(// <!-- <mdb:|<\?xml|<!doctype|<html|%pdf-|\{\\rtf|begin:v)", re.IGNORECASE)
_OTHER_TABLE = re.compile(r'\[?\s*\{\s*("|$)|\[$|__label__|@relation\s', re.IGNORECASE)
_LABEL_FIRST = re.compile(r"(ham|spam)\s*[,;|\t]", re.IGNORECASE)
_MAIL_INSIDE = re.compile(
    rb"\n(?:Received: from |Message-I[Dd]: <|From: \S.*\n(?:To|Subject|Date): )"
)
_SAMPLE_LINES = 50
_BATCH_ROWS, _BATCH_CHARACTERS = 2000, 1_000_000

Rows = Iterator[tuple[Batch, list[Reject]]]


def is_text_file(path: str) -> bool:
    """By its name: a .txt file, or a numbered one."""
    return bool(_TEXT_FILE.fullmatch(plain_name(path.rpartition("/")[2])))


def text_in(name: str, path: str, blocks: Blocks, encoding: str | None) -> Message | Reject | None:
    """`None` if there is nothing in the file. Its `path` in its folder tells it from its copies."""
    data = first_bytes(blocks, MAX_RECORD_BYTES + 1)
    if len(data) > MAX_RECORD_BYTES:
        return Reject(at_line(name, 1), TOO_LARGE)
    try:
        text = decoded(name, data, encoding).strip()
    except InputError as error:
        return Reject(at_line(name, 1), str(error).removeprefix(f"{name}: "))
    digest = hashlib.sha256(path.encode(errors="replace") + b"\0" + data).hexdigest()[:24]
    return _message(digest, text, name, 1) if text else None


def is_table(file: File) -> bool:
    """Whether its lines are rows, and so cannot be messages as they are."""
    if file.is_named(*TABLE_SUFFIXES) or file.head.startswith(columnar.MAGIC + spreadsheet.MAGIC):
        return True
    lines = list(islice(filter(None, map(str.strip, TextFile(file).lines())), _SAMPLE_LINES))
    if not lines or _MARKUP.match(lines[0]):
        what = "not mail; expected an mbox, a Maildir, .eml files, or one message to a line"
        raise InputError(f"{file.name}: {what if lines else 'there is no mail in it'}")
    opening = next((line for line in lines if line[0] != "%"), "")  # past ARFF's comments
    names = [key(cell.strip('" ')) for cell in re.split(r"[,;|\t]", lines[0])]
    has_rows = (
        bool(_OTHER_TABLE.match(opening))
        or (not TEXT_NAMES.isdisjoint(names) and not re.search(r"[.?!]$", lines[0]))
        or all(map(_LABEL_FIRST.match, lines))
        or any(_are_cells(lines, delimiter) for delimiter in ",;|\t")
    )
    if not has_rows and _MAIL_INSIDE.search(file.head):
        raise InputError(
            f"{file.name}: it holds mail, but does not start as mail; if it is an mbox, "
            "give it a name that ends in .mbox"
        )
    return has_rows


def _are_cells(lines: list[str], delimiter: str) -> bool:
    """In prose, a space follows a comma, and not every line has as many."""
    with suppress(csv.Error):
        rows = list(csv.reader(lines, delimiter=delimiter))
        widths = {len(row) for row in rows[: _SAMPLE_LINES - 1]}
        is_prose = any(cell.startswith(" ") for row in rows for cell in row)
        return len(rows) > 2 and len(widths) == 1 and widths != {1} and not is_prose
    return False


class Lines:
    """A file with one message to a line. Lines that are alike are still separate messages."""

    def __init__(self, file: File) -> None:
        self.name, self._file = file.name, file

    def __str__(self) -> str:
        return "one message to a line"

    def __iter__(self) -> Rows:
        prefix, lines = self._file.digest[:16], enumerate(TextFile(self._file).lines(), 1)
        return in_batches(
            _message(f"{prefix}-{n}", text, self.name, n)
            for n, line in lines
            if (text := line.strip())
        )


def in_batches(rows: Iterator[Message | Reject]) -> Rows:
    messages, rejects, size = list[Message](), list[Reject](), 0
    for row in rows:
        if isinstance(row, Reject):
            rejects.append(row)
        else:
            messages.append(row)
            size += len(row.x["text"] if isinstance(row.x, dict) else row.x)
        if len(messages) + len(rejects) == _BATCH_ROWS or size > _BATCH_CHARACTERS:
            yield Batch.of(messages), rejects
            messages, rejects, size = [], [], 0
    if messages or rejects:
        yield Batch.of(messages), rejects


def _message(id_: str, text: str, name: str, line: int) -> Message | Reject:
    if len(text.encode()) > MAX_RECORD_BYTES:
        return Reject(at_line(name, line), TOO_LARGE)
    return Message(id_, text, None, at_line(name, line))
