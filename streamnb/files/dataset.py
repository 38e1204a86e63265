"""A table as a stream of messages."""

from collections.abc import Iterator
from typing import Any

from streamnb.core.model import AnyModel
from streamnb.errors import InputError
from streamnb.files.cells import key
from streamnb.files.chunks import Chunk, Grid
from streamnb.files.columns import TEXT_NAMES
from streamnb.files.table import Table
from streamnb.stream.batch import Batch, Lines
from streamnb.stream.content import Content, read_texts
from streamnb.stream.documents import Document
from streamnb.stream.inline_labels import inline_label
from streamnb.stream.records import (
    MAX_ID_LENGTH,
    LabelFault,
    Message,
    Record,
    Reject,
    at_line,
    id_text,
)
from streamnb.wording import listing


class Dataset:
    """Each row becomes a message or a reject. Its record names the file, and the line as offset.

    A message's id is a digest of the file and its line, so that no two files share one. With
    `own_ids`, a row that has an id keeps it.
    """

    def __init__(self, table: Table, model: AnyModel, own_ids: bool) -> None:
        self.name, self._table = table.name, table
        self._id_prefix = f"{table.rows.digest[:16]}-"
        self._id_field = table.layout.id_field if own_ids else None
        names = table.layout.text_fields
        self._content, self._read_label = Content(model, names), model.read_label

    def __str__(self) -> str:
        layout, columns = self._table.layout, self._table.columns.values()
        if layout.text_fields:
            parts = [f"text from column {' and '.join(map(repr, layout.text_fields))}"]
        else:
            numbers = sum(column.decimal is not None for column in columns)
            parts = [f"{numbers} numeric and {len(columns) - numbers} categorical features"]
            used = {*self._table.columns, layout.label_field}
            if left_out := [repr(name) for name in self._table.sample if name not in used]:
                parts.append(f"{listing(left_out, 10)} left out")
        label = layout.label_field
        parts.append(f"labels from {label!r}" if label else "no labels found")
        if not (encoding := self._table.rows.encoding).lower().startswith(("utf", "ascii")):
            parts.append(f"as {encoding}")
        return ", ".join(parts)

    @property
    def has_labels(self) -> bool:
        return bool(self._table.layout.label_field)

    @property
    def is_prose(self) -> bool:
        """Whether the text is in a column that is named or made for it, and is no mere category."""
        sample, names = self._table.sample, self._table.layout.text_fields
        lengths = [len(str(value)) for name in names for value in sample[name]]
        return any(key(name) in TEXT_NAMES for name in names) or sum(lengths) > 12 * len(lengths)

    def __iter__(self) -> Iterator[tuple[Batch, list[Reject]]]:
        by_column = len(self._table.layout.text_fields) == 1
        for rows in self._table.rows.read():
            if by_column and isinstance(rows, Grid) and (batch := self._by_column(rows)):
                yield batch, []
            else:
                yield self._by_row(rows)

    def _by_row(self, rows: Chunk) -> tuple[Batch, list[Reject]]:
        messages, rejects = [], []
        for line, document in self._table.documents(rows):
            record = at_line(self.name, line)
            try:
                if isinstance(document, InputError):
                    raise document
                messages.append(self._message(document, record))
            except InputError as error:
                rejects.append(Reject(record, str(error)))
        return Batch.of(messages), rejects

    def _message(self, document: Document, record: Record) -> Message:
        table = self._table
        label, document = table.split_label(document)
        content = document if table.layout.text_fields else table.features(document)
        x = self._content.required(content)
        y, fault = self._class_in(label)
        own_id = id_text(document.get(self._id_field)) if self._id_field else ""
        return Message(own_id or f"{self._id_prefix}{record.offset}", x, y, record, fault)

    def _by_column(self, rows: Grid) -> Batch | None:
        """`_by_row` for a single column of text, many times as fast; or `None` if a row is odd."""
        table = self._table
        text, label = table.layout.text_fields[0], table.layout.label_field
        id_ = self._id_field if self._id_field in table.header else None
        if not (cells := table.cells(rows, filter(None, (text, label, id_)))):
            return None
        ids = cells[id_] if id_ else [f"{self._id_prefix}{line}" for line in rows.lines]
        if id_ and (not all(ids) or max(map(len, ids)) > MAX_ID_LENGTH):
            return None
        label_cells = cells[label] if label else [""] * len(ids)
        classes, faults = {}, {}
        for cell in dict.fromkeys(label_cells):
            classes[cell], faults[cell] = self._class_in(cell)
        labels = list(map(classes.__getitem__, label_cells))
        bad: list[LabelFault | None] = [None] * len(ids)
        if any(faults.values()):
            bad = list(map(faults.get, label_cells))
        return Batch(ids, read_texts(cells[text]), labels, Lines(self.name, rows.lines), bad)

    def _class_in(self, cell: Any) -> tuple[Any, LabelFault | None]:
        return inline_label(self._table.label(cell), self._read_label)
