"""A table as a stream of messages."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from streamnb.engine.batch import Batch, ids_of
from streamnb.engine.content import Content
from streamnb.engine.inline_labels import inline_labels
from streamnb.engine.parsed import Parsed
from streamnb.engine.records import Reject
from streamnb.errors import InputError
from streamnb.io.tables.cells import key
from streamnb.io.tables.columns import TEXT_NAMES, exactly
from streamnb.io.tables.features import empty_rows
from streamnb.io.tables.label_column import LabelColumn
from streamnb.io.tables.table import Table
from streamnb.models.classifier import AnyModel
from streamnb.utils.vectors import Numbered
from streamnb.wording import counted, listing


class Dataset:
    """Each row becomes a message or a reject. Its record names the file, and the line as offset.

    A message's id is a digest of the file and its line, so that no two files share one. Further
    rows on that line, as in JSON, add their place. With `own_ids`, a row that has an id keeps it.
    """

    def __init__(self, table: Table, model: AnyModel, own_ids: bool) -> None:
        self.name, self.layout, self._table = table.name, (layout := table.layout), table
        self._id_field = layout.id_field if own_ids else None
        self._facts = {name: exactly(table.sample, name) or name for name in model.facts}
        self._content = Content(
            model, layout.text_fields, layout.label_field or "",
            columns=self._facts, typed=None if layout.text_fields else table.features.of,
        )  # fmt: skip
        self._reporter_field = layout.heeded_reporter_field(model.has_reporters)
        self._labels, self._read_label = LabelColumn(table), table.wanted.labels.reader(model)
        self._is_spam, self._featureless = model.kind == "spam", 0
        self._line = self._place = 0  # of the last id

    @property
    def first_labels(self) -> list[Any]:
        """The cells of the label column in the first rows, without the empty ones."""
        return self._table.sample.get(self.layout.label_field or "", [])

    def __str__(self) -> str:
        layout, columns = self.layout, self._table.features.columns.values()
        if layout.text_fields:
            parts = [f"text from column {' and '.join(map(repr, layout.text_fields))}"]
        else:
            numbers = sum(column.decimal is not None for column in columns)
            parts = [f"{numbers} numeric and {len(columns) - numbers} categorical features"]
            used = {*self._table.features.columns, layout.label_field}
            if left_out := [repr(name) for name in self._table.sample if name not in used]:
                parts.append(f"{listing(left_out, 10)} left out")
        sample, label = self._table.sample, layout.label_field
        if facts := [repr(name) for name in self._facts.values() if name in sample]:
            parts.append(f"facts from {' and '.join(facts)}")
        parts.append(f"labels from {label!r}" if label else "no labels found")
        if label and self._reporter_field in sample:
            parts.append(f"reporters from {self._reporter_field!r}")
        if not (encoding := self._table.rows.encoding()).lower().startswith(("utf", "ascii")):
            parts.append(f"as {encoding}")
        for mark, n in self._labels.marks.items():
            flag = f"--ham-label {mark}" if self._is_spam else f"--category-field {label}"
            parts.append(f"{counted(n, 'label')} {mark!r} taken as missing ({flag} keeps them)")
        if self._featureless:
            parts.append(f"{counted(self._featureless, 'row')} with no feature not learned")
        return ", ".join(parts)

    @property
    def is_bare(self) -> bool:
        """Whether it is just one message to a line."""
        return self._table.header == (["text"], 0) and not self._table.rows.header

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
        self._labels.marks.clear()
        self._featureless = self._line = self._place = 0
        for parsed in self._table:
            yield self._batch(parsed).without(parsed.causes), self._rejects(parsed)

    def _batch(self, parsed: Parsed) -> Batch:
        xs = self._content.required(parsed, self._content.of(parsed))
        ids = ids_of(parsed, parsed.column(self._id_field), lambda: self._ids(parsed))
        given = self._labels.of(parsed)
        for i in () if self.layout.text_fields else empty_rows(xs):
            self._featureless += given.values[given.codes[i]] is not None
            given.codes[i] = -1
        labels, faults, reporters = inline_labels(
            given, parsed.column(self._reporter_field), self._read_label
        )
        return Batch(ids, xs, labels, parsed.records, faults, reporters, [None] * len(parsed))

    def _ids(self, parsed: Parsed) -> Sequence[str]:
        prefix, lines = f"{self._table.rows.digest()[:16]}-", parsed.records.offsets
        if lines and len({self._line, *lines}) > len(lines):
            self._line, self._place = lines[-1], 0
            return Numbered(prefix, lines)
        ids = []
        for line in lines:
            self._line, self._place = line, self._place + 1 if line == self._line else 0
            ids.append(f"{prefix}{line}.{self._place}" if self._place else f"{prefix}{line}")
        return ids

    def _rejects(self, parsed: Parsed) -> list[Reject]:
        rejects = parsed.rejects()
        cells = self._labels.cells(parsed) if rejects else []
        for i, reject in zip(sorted(parsed.causes), rejects, strict=True):
            with suppress(InputError):
                if self._labels.is_label(cells[i]):
                    reject.label = self._read_label(cells[i])
        return rejects
