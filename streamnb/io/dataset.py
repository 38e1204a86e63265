"""A table as a stream of messages."""

from collections.abc import Iterator

from streamnb.engine.batch import Batch, ids_of
from streamnb.engine.content import Content
from streamnb.engine.inline_labels import inline_labels
from streamnb.engine.parsed import Parsed
from streamnb.engine.records import Reject
from streamnb.io.cells import key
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
        self._facts = {name: exactly(table.sample, name) or name for name in model.facts}
        layout, self._read_label = table.layout, model.read_label
        self._content = Content(
            model, layout.text_fields, layout.label_field or "",
            columns=self._facts, typed=None if layout.text_fields else table.features,
        )  # fmt: skip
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
        for parsed in map(self._table.parsed, self._table.rows.read()):
            yield self._batch(parsed).without(parsed.causes), parsed.rejects()

    def _batch(self, parsed: Parsed) -> Batch:
        xs = self._content.required(parsed, self._content.of(parsed))
        labels, faults, reporters = inline_labels(
            self._table.labels(parsed), parsed.column(self._reporter_field), self._read_label
        )
        prefix, lines = self._id_prefix, parsed.records.offsets
        ids = ids_of(parsed, parsed.column(self._id_field), lambda: [f"{prefix}{n}" for n in lines])
        return Batch(ids, xs, labels, parsed.records, faults, reporters)
