"""A file's rows as flat objects, once its header and its columns' kinds are found."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from streamnb.core.checks import Fields
from streamnb.core.model import AnyModel
from streamnb.errors import InputError, brief
from streamnb.files import cells
from streamnb.files.columns import Columns, Wanted, find_header, find_layout, key, named
from streamnb.files.rows import Numbered, Reading
from streamnb.stream.documents import Document, flattened

_SAMPLE_ROWS, _SAMPLE_CHUNKS = 2000, 10
_MOST_COLUMNS = 10_000  # whose kinds and spellings are kept


class Table:
    def __init__(self, name: str, read: Reading, wanted: Wanted, model: AnyModel | None) -> None:
        self.name, self.read = name, read
        self.header: list[str] = []
        self._skipped = 0  # the header's line: neither it nor a title above it is data
        sample = list(islice(chain.from_iterable(islice(read(), _SAMPLE_CHUNKS)), _SAMPLE_ROWS))
        try:
            self._read_header(sample, model)
            self.sample: Columns = {name: [] for name in self.header if name}
            for _, document in self.documents(sample):
                for name, value in document.items() if isinstance(document, dict) else ():
                    self.sample.setdefault(name, []).extend([] if value in (None, "") else [value])
            if not self.sample:
                causes = [
                    f"line {line}: {row}" for line, row in sample if isinstance(row, InputError)
                ]
                raise InputError(causes[0] if causes else "no rows to read")
            self.layout = find_layout(self.sample, wanted, model, ordered=bool(self.header))
            categories = [
                named(self.sample, each, "--category-field") for each in wanted.categories
            ]
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        self._variables = {
            key(n): (n, is_set) for n, is_set in ((model and model.variables) or {}).items()
        }
        features = {} if self.layout.text_fields else self.sample
        features = {name: values for name, values in features.items() if self._is_feature(name)}
        self.columns = cells.columns_of(features, categories)
        for name in self.columns if self._variables else ():
            variable, is_set = self._variables[key(name)]
            decimal = None if is_set else self.columns[name].decimal
            self.columns[name] = cells.Column(variable, decimal, as_written=is_set)

    def documents(self, rows: list[Numbered]) -> Iterator[tuple[int, Document | InputError]]:
        header = self.header
        for line, row in rows:
            if line <= self._skipped:
                continue
            if not isinstance(row, list):
                yield line, dict(flattened(row)) if isinstance(row, dict) else row
            elif any((row := [cell.strip() for cell in row])[len(header) :]):
                yield line, InputError(f"{len(row)} cells, but the file has {len(header)} columns")
            elif any(row) and row != header:  # files that were joined repeat their header
                yield line, {name: cell for name, cell in zip(header, row, strict=False) if name}

    def features(self, document: Document) -> Fields:
        x = {}
        for name, cell in document.items():
            column = self.columns.get(name) or self._late_column(name, cell)
            if column and (value := column(cell)) is not None:
                x[column.name] = value
        return x

    def _is_feature(self, name: str) -> bool:
        layout = self.layout
        if name in (layout.id_field, layout.label_field, *layout.ignored):
            return False
        return not self._variables or key(name) in self._variables

    def _late_column(self, name: str, cell: Any) -> cells.Column | None:
        """Objects may bring a field that the first ones lacked."""
        if cell is None or not self._is_feature(name):
            return None
        variable, is_set = self._variables.get(key(name), (name, False))
        column = cells.Column(variable, None if is_set or isinstance(cell, str) else ".", is_set)
        if len(self.columns) < _MOST_COLUMNS:
            self.columns[name] = column
        return column

    def _read_header(self, sample: list[Numbered], model: AnyModel | None) -> None:
        listed = ((line, row) for line, row in sample if isinstance(row, list))
        rows = [(line, cells) for line, row in listed if any(cells := [c.strip() for c in row])]
        if rows:
            self.header, above = find_header([row for _, row in rows[:200]], model)
            self._skipped = rows[above - 1][0] if above else 0
        if twice := [name for name, n in Counter(self.header).items() if name and n > 1]:
            raise InputError(f"two columns are named {brief(twice[0])}")
