"""A file's rows as flat objects, once its header and its columns' kinds are found."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from streamnb.engine.documents import Document, flattened
from streamnb.engine.parsed import Cells, Objects, Parsed, once_each
from streamnb.engine.records import at_lines
from streamnb.errors import InputError
from streamnb.io.cells import MISSING, is_no_value, key
from streamnb.io.chunks import Chunk, Grid, Numbered, RowSource
from streamnb.io.columns import Columns, Wanted, find_layout, named
from streamnb.io.header import find_header
from streamnb.io.schema import Schema
from streamnb.utils.checks import Fields
from streamnb.wording import brief, counted

_SAMPLE_ROWS, _SAMPLE_CHUNKS = 2000, 10
_NO_LABEL = MISSING | {"NA", "N/A", "#N/A", "NaN", "nan"}
_WHOLE = re.compile(r"^(-?\d+)\.0+$")


class Table:
    def __init__(self, rows: RowSource, wanted: Wanted, schema: Schema) -> None:
        self.name, self.rows, self._schema = rows.name, rows, schema
        self.header: list[str] = []
        self._skipped = 0  # the header's line: neither it nor a title above it is data
        first_rows = chain.from_iterable(islice(rows.read(), _SAMPLE_CHUNKS))
        sample = list(islice(first_rows, _SAMPLE_ROWS))
        try:
            self._read_header(sample)
            self.sample = self._sample_columns(sample)
            self.layout = find_layout(self.sample, wanted, schema, ordered=bool(self.header))
            categories = [named(self.sample, n, "--category-field") for n in wanted.categories]
            if wanted.tenant:
                named(self.sample, wanted.tenant, "--tenant-field")
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        self._label = self.layout.label_field or self._late_label(wanted)
        schema.has_labels |= bool(self.layout.label_field)
        features = {} if self.layout.text_fields else self.sample
        features = {name: values for name, values in features.items() if self._is_feature(name)}
        self.columns = schema.columns(features, categories)

    def parsed(self, rows: Chunk) -> Parsed:
        return self._cells(rows) if self.header else self._objects(rows)

    def features(self, document: Document) -> Fields:
        document = self._split_label(document)[1]
        x = {}
        for name, cell in document.items():
            column = self.columns.get(name)
            if not column and not is_no_value(cell) and cell is not None and self._is_feature(name):
                column = self._schema.column(name, cell, document)
            try:
                if column and (value := column(cell)) is not None:
                    x[column.name] = value
            except InputError as error:
                remedy = "if its values are categories, name it with --category-field"
                raise InputError(f"{error}; {remedy}") from None
        return x

    def labels(self, parsed: Parsed) -> list[Any]:
        """Each row's label as the file spells it, or `None`."""
        if self.header:
            cells = parsed.column(self._label).copy()
        else:
            cells = [self._split_label(document)[0] for document in parsed.documents]
        for i in parsed.causes:  # a row that is rejected must not decide how a class is spelled
            cells[i] = None
        return once_each(self._spelled, cells)

    def _cells(self, rows: Chunk) -> Cells:
        header, causes = self.header, dict[int, str]()
        columns = list(map(_stripped, rows.columns)) if isinstance(rows, Grid) else []
        lines = rows.lines if isinstance(rows, Grid) else []
        # An empty row or a repeated header shows in every column.
        is_plain = len(columns) == len(header) and lines[0] > self._skipped
        if not (is_plain and any(all(c) and n not in c for n, c in zip(header, columns))):  # noqa: B905
            lines, cells = [], []
            for line, row in self._data_rows(rows):
                if isinstance(row, InputError):
                    causes[len(lines)], row = str(row), []
                lines.append(line)
                cells.append(row + [""] * (len(header) - len(row)))
            columns = list(map(list, zip(*cells, strict=False)))
        named = {name: column for name, column in zip(header, columns, strict=False) if name}
        parsed = Cells(at_lines(self.name, lines), named)
        parsed.causes = causes
        return parsed

    def _data_rows(self, rows: Chunk) -> Iterator[tuple[int, Any]]:
        header = self.header
        needed = max((i + 1 for i, name in enumerate(header) if name), default=0)
        for line, row in rows:
            if line <= self._skipped:
                continue
            if not isinstance(row, list):
                yield line, row
            elif not any(row := _stripped(row)) or row == header:  # joined files repeat the header
                continue
            elif len(row) < needed or any(row[len(header) :]):
                cells = counted(len(row), "cell")
                yield line, InputError(f"{cells}, but the file has {len(header)} columns")
            else:
                yield line, row

    def _objects(self, rows: Chunk) -> Objects:
        found = list(self._data_rows(rows))
        parsed = Objects(at_lines(self.name, [line for line, _ in found]))
        parsed.documents = [dict(flattened(row)) if type(row) is dict else {} for _, row in found]
        parsed.causes = {i: str(row) for i, (_, row) in enumerate(found) if type(row) is not dict}
        return parsed

    def _split_label(self, document: Document) -> tuple[Any, Document]:
        """A row's label cell, and the row without the fields of an object that is in its place."""
        cell = self._label_cell(document)
        if cell is not None or self.header or not self.layout.label_field:
            return cell, document
        inside = {n: v for n, v in document.items() if n.startswith(f"{self._label}.")}
        if self._label in document or not inside:
            return None, document
        return inside, {name: value for name, value in document.items() if name not in inside}

    def _spelled(self, cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        text = _WHOLE.sub(r"\1", cell.strip())
        return None if text in _NO_LABEL else self._schema.labels(text)

    def _label_cell(self, document: Document) -> Any:
        """Objects may bring their label only late in the file, or spell its name another way."""
        if self._label is None:
            return None
        cell = document.get(self._label)
        if cell is None and not self.header:
            return next((v for name, v in document.items() if key(name) == key(self._label)), None)
        return cell

    def _late_label(self, wanted: Wanted) -> str | None:
        """The name under which objects may yet bring a label, though the first ones had none."""
        if self.header or not self._schema.model:
            return None
        name = wanted.label or self._schema.model.label_field
        return None if key(name) in map(key, (*wanted.ignored, *wanted.texts)) else name

    def _is_feature(self, name: str) -> bool:
        is_label = self._label is not None and key(name) == key(self._label)
        if is_label or name in (self.layout.id_field, *self.layout.ignored):
            return False
        return not self._schema.is_closed or self._schema.knows(name)

    def _read_header(self, sample: list[Numbered]) -> None:
        listed = ((line, _stripped(row)) for line, row in sample if isinstance(row, list))
        if rows := [(line, row) for line, row in listed if any(row)]:
            self.header, above = find_header([row for _, row in rows[:200]], self._schema)
            self._skipped = rows[above - 1][0] if above else 0
        if twice := [name for name, n in Counter(self.header).items() if name and n > 1]:
            raise InputError(f"two columns are named {brief(twice[0])}")

    def _sample_columns(self, sample: list[Numbered]) -> Columns:
        columns: Columns = {name: [] for name in self.header if name}
        for document in self.parsed(sample).documents:
            for name, value in document.items():
                columns.setdefault(name, []).extend([] if value in (None, "") else [value])
        if not columns:
            causes = [f"line {line}: {row}" for line, row in sample if isinstance(row, InputError)]
            raise InputError(causes[0] if causes else "no rows to read")
        is_one_object = len(sample) == 1 and not self.header
        if is_one_object and all(name.rpartition(".")[2].isdigit() for name in columns):
            raise InputError("it holds columns, and not rows; from pandas, use orient='records'")
        return columns


def _stripped(cells: Iterable[str]) -> list[str]:
    return list(map(str.strip, cells))
