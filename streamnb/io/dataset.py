"""A table as a stream of messages."""

from collections.abc import Iterator
from typing import Any

from streamnb.engine.batch import Batch, Lines
from streamnb.engine.content import Content, read_texts
from streamnb.engine.documents import Document
from streamnb.engine.inline_labels import inline_label
from streamnb.engine.records import (
    MAX_ID_LENGTH,
    LabelFault,
    Message,
    Record,
    Reject,
    at_line,
    id_text,
)
from streamnb.errors import InputError
from streamnb.io.cells import key
from streamnb.io.chunks import Chunk, Grid
from streamnb.io.columns import TEXT_NAMES, exactly
from streamnb.io.table import Table
from streamnb.models.classifier import AnyModel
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
        self._content, self._read_label = (
            Content(model, names, [table.layout.label_field or ""]),
            model.read_label,
        )
        self._facts = {name: exactly(table.sample, name) or name for name in model.facts}
        self._reporter_field = table.layout.heeded_reporter_field(model.has_reporters)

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
        sample, label = self._table.sample, layout.label_field
        if facts := [repr(name) for name in self._facts.values() if name in sample]:
            parts.append(f"facts from {' and '.join(facts)}")
        parts.append(f"labels from {label!r}" if label else "no labels found")
        if label and self._reporter_field in sample:
            parts.append(f"reporters from {self._reporter_field!r}")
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
        by_column = len(self._table.layout.text_fields) == 1 and not self._facts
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
        facts = {name: document.get(column) for name, column in self._facts.items()}
        x = self._content.required(content | facts if facts else content)
        y, fault, by = self._class_in(
            label, document.get(self._reporter_field) if self._reporter_field else None
        )
        own_id = id_text(document.get(self._id_field)) if self._id_field else ""
        return Message(own_id or f"{self._id_prefix}{record.offset}", x, y, record, fault, by)

    def _by_column(self, rows: Grid) -> Batch | None:
        """`_by_row` for a single column of text, many times as fast; or `None` if a row is odd."""
        table = self._table
        text, label = table.layout.text_fields[0], table.layout.label_field
        id_ = self._id_field if self._id_field in table.header else None
        by = self._reporter_field if self._reporter_field in table.header else None
        if not (cells := table.cells(rows, filter(None, (text, label, id_, by)))):
            return None
        ids = cells[id_] if id_ else [f"{self._id_prefix}{line}" for line in rows.lines]
        if id_ and (not all(ids) or max(map(len, ids)) > MAX_ID_LENGTH):
            return None
        given: list[Any] = cells[label] if label else [""] * len(ids)
        if by:
            given = list(zip(given, cells[by], strict=True))
        found = {each: self._class_in(*each if by else [each]) for each in dict.fromkeys(given)}
        labels, faults, reporters = (_looked_up(given, found, part) for part in range(3))
        lines = Lines(self.name, rows.lines)
        return Batch(ids, read_texts(cells[text]), labels, lines, faults, reporters)

    def _class_in(
        self, cell: Any, reporter: Any = None
    ) -> tuple[Any, LabelFault | None, str | None]:
        return inline_label(self._table.label(cell), reporter, self._read_label)


def _looked_up(keys: list[Any], found: dict[Any, tuple[Any, ...]], part: int) -> list[Any]:
    """One part of what was found for each key."""
    values = {each: parts[part] for each, parts in found.items()}
    if all(value is None for value in values.values()):
        return [None] * len(keys)
    return list(map(values.__getitem__, keys))
