"""A file's rows as parsed records, once its header and its columns' roles are found."""

from collections import defaultdict
from collections.abc import Iterator

from streamnb.engine.documents import flattened
from streamnb.engine.parsed import Objects, Parsed
from streamnb.engine.records import Reject
from streamnb.errors import InputError
from streamnb.io.tables.cells import key
from streamnb.io.tables.chunks import SAMPLE_ROWS, Chunk, Grid, RowSource
from streamnb.io.tables.columns import Columns, Wanted, named
from streamnb.io.tables.features import Features
from streamnb.io.tables.grid_cells import GridCells
from streamnb.io.tables.header import Header, find_header
from streamnb.io.tables.layouts import find_layout
from streamnb.io.tables.schema import Schema
from streamnb.wording import brief


class Table:
    def __init__(self, rows: RowSource, wanted: Wanted, schema: Schema) -> None:
        self.name, self.rows, self.wanted, self.schema = rows.name, rows, wanted, schema
        chunks = rows.first_chunks
        try:
            self.header = Header.of(rows.header) if rows.header else self._find_header(chunks)
            if (header := (self.header.line, *self.header.names)) not in rows.samples:
                rows.samples[header] = self._sample_columns(chunks)
            self.sample = rows.samples[header]
            self.layout = find_layout(self.sample, wanted, schema, ordered=bool(self.header.names))
            self.categories = [named(self.sample, n, "--category-field") for n in wanted.categories]
            self.categories += rows.categories
            if wanted.tenant:
                named(self.sample, wanted.tenant, "--tenant-field")
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        self.label = self.layout.label_field or self._late_label()
        schema.has_labels |= bool(self.layout.label_field)
        cells = {} if self.layout.text_fields else self.sample
        cells = {name: values for name, values in cells.items() if self._is_feature(name)}
        if lists := [name for name in rows.lists if name in cells]:
            cause = f"{brief(lists[0])} holds lists; leave it out with --ignore-field"
            raise InputError(f"{self.name}: {cause}")
        columns = schema.columns(cells, self.categories)
        self.features = Features(columns, schema, self._is_feature)

    def __iter__(self) -> Iterator[Parsed]:
        return filter(None, map(self._parsed, self.rows.read()))

    def _parsed(self, chunk: Chunk) -> Parsed:
        return GridCells.of(self.name, chunk, self.header) if isinstance(chunk, Grid) else chunk

    def _late_label(self) -> str | None:
        """The name under which objects may yet bring a label, though the first ones had none."""
        if self.header.names or not self.schema.model:
            return None
        name = self.wanted.label or self.schema.model.label_field
        return None if key(name) in map(key, (*self.wanted.ignored, *self.wanted.texts)) else name

    def _is_feature(self, name: str) -> bool:
        """Nor is a field of an object that stands where a label should."""
        is_label = self.label is not None and key(name) == key(self.label)
        is_inside = not self.header.names and name.startswith(f"{self.layout.label_field}.")
        if is_label or is_inside or name in (self.layout.id_field, *self.layout.ignored):
            return False
        return not self.schema.is_closed or self.schema.knows(name)

    def _find_header(self, chunks: list[Chunk]) -> Header:
        grids = [chunk for chunk in chunks if isinstance(chunk, Grid)]
        rows = (row for grid in grids for row in grid.rows(SAMPLE_ROWS // 4).items())
        header = find_header(rows, self.schema, self.wanted)
        if grids and not header.names:
            causes = (f"line {n}: {cause}" for grid in grids for n, cause in grid.faults.items())
            raise InputError(next(causes, "no rows to read"))
        return header

    def _sample_columns(self, chunks: list[Chunk]) -> Columns:
        columns: Columns = {name: [] for name in self.header.names if name}
        room, causes = SAMPLE_ROWS, list[Reject]()
        for parsed in map(self._parsed, chunks):
            for name, cells in _first_cells(parsed, room).items():
                columns.setdefault(name, []).extend([c for c in cells if c is not None and c != ""])
            room, causes = max(room - len(parsed), 0), causes + parsed.rejects()
        if not columns:
            first = causes and f"line {causes[0].record.offset}: {causes[0].cause}"
            raise InputError(first or "no rows to read")
        is_one_object = room == SAMPLE_ROWS - 1 and not self.header.names
        if is_one_object and all(name.rpartition(".")[2].isdigit() for name in columns):
            raise InputError("it holds columns, and not rows; from pandas, use orient='records'")
        return columns


def _first_cells(parsed: Parsed, n: int) -> Columns:
    if isinstance(parsed, GridCells):
        return parsed.first_cells(n)
    assert isinstance(parsed, Objects)
    columns: Columns = defaultdict(list)
    for document in parsed.documents[:n]:
        for name, cell in flattened(document):
            columns[name].append(cell)
    return columns
