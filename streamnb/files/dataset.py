"""A file as a stream of messages."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import TypeVar

from streamnb.core.model import AnyModel
from streamnb.errors import InputError, brief
from streamnb.files import rows
from streamnb.files.columns import Columns, Wanted, find_header, find_layout
from streamnb.files.text_file import TextFile
from streamnb.stream.decoder import Decoder, Document
from streamnb.stream.records import Message, Record, Reject

_SAMPLE_ROWS = 200

T = TypeVar("T")


class Dataset:
    """Each row becomes a message or a reject. Its record names the file, and the line as offset.

    A message's id is a digest of the file and its line, so that no two files share one. With
    `own_ids`, a row that has an id keeps it.
    """

    def __init__(self, file: TextFile, wanted: Wanted, model: AnyModel, own_ids: bool) -> None:
        self.file, self._own_ids = file, own_ids
        self._id_prefix = file.digest[:16]
        self._dialect = None if rows.is_json_lines(file) else rows.dialect(file)
        sample = [] if self._dialect is None else _first(rows.cells(file, self._dialect))
        self._header: list[str] = []
        self._skipped = 0  # the header's line: neither it nor a title above it is data
        try:
            if sample:
                self._read_header(sample, wanted, model)
            columns: Columns = {name: [] for name in self._header if name}
            for _, document in _first(self._documents()):
                for name, value in document.items():
                    columns.setdefault(name, []).extend([] if value in (None, "") else [value])
            if not columns:
                raise InputError("no rows to read; expected CSV, TSV or JSON Lines")
            self.layout = find_layout(columns, wanted, model)
        except InputError as error:
            raise InputError(f"{file.name}: {error}") from None
        self._decoder = Decoder(self.layout, model)
        self.has_labels = bool(wanted.label) or self.layout.label_field in columns

    def __iter__(self) -> Iterator[Message | Reject]:
        name, layout = self.file.name, self.layout
        for line, document in self._documents():
            record = Record(name, 0, line, 0, None, None)
            if isinstance(document, InputError):
                yield Reject(record, str(document))
                continue
            if document.get(layout.label_field) == "":
                del document[layout.label_field]
            if not self._own_ids or ("." not in layout.id_field and self._lacks_id(document)):
                document[layout.id_field] = f"{self._id_prefix}-{line}"
            try:
                yield self._decoder.message_in(document, record)
            except InputError as error:
                yield Reject(record, str(error))

    def _lacks_id(self, document: Document) -> bool:
        return document.get(self.layout.id_field) in (None, "")

    def _read_header(
        self, sample: list[tuple[int, list[str]]], wanted: Wanted, model: AnyModel
    ) -> None:
        assert self._dialect
        self._header, above = find_header([row for _, row in sample], wanted, model)
        self._skipped = sample[above - 1][0] if above else 0
        if twice := [name for name, n in Counter(self._header).items() if name and n > 1]:
            raise InputError(f"two columns are named {brief(twice[0])}")
        if len(self._header) == 1:  # then a comma is text
            self._dialect["delimiter"] = "\x1f"

    def _documents(self) -> Iterator[tuple[int, Document | InputError]]:
        if self._dialect is None:
            yield from rows.objects(self.file)
            return
        header = self._header
        for line, row in rows.cells(self.file, self._dialect):
            if line <= self._skipped:
                continue
            if isinstance(row, InputError):
                yield line, row
            elif any(row[len(header) :]):
                yield line, InputError(f"{len(row)} cells, but the file has {len(header)} columns")
            elif row != header:  # files that were joined repeat their header
                yield line, {name: cell for name, cell in zip(header, row, strict=False) if name}


def _first(numbered: Iterator[tuple[int, T | InputError]]) -> list[tuple[int, T]]:
    sample = islice(numbered, _SAMPLE_ROWS)
    return [(line, row) for line, row in sample if not isinstance(row, InputError)]
