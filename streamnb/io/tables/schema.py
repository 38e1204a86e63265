"""What is known of the features: from the model, and from the files that came before.

A feature keeps its name, its kind and its values' spellings from one file to the next. Otherwise a
row's verdict would depend on which other rows stand in its file.
"""

from collections.abc import Collection, Mapping
from typing import Any

from streamnb.io.tables.cells import Column, Spellings, decimals_of, key
from streamnb.models.classifier import AnyModel

_MOST_COLUMNS = 100_000


class Schema:
    def __init__(self, model: AnyModel | None) -> None:
        self.model = model
        self.labels = Spellings(model.class_names if model else ())
        self.has_labels = False
        variables = model.variables if model else None
        self.is_closed = variables is not None  # then the model takes no new feature
        self._columns: dict[Any, Column] = {}
        self._by_key: dict[str, Any] = {key(name): name for name in variables or ()}
        for name, values in (model.features if model else {}).items():
            self._add(Column(name, "." if values is None else None, values or ()))

    def __bool__(self) -> bool:
        return bool(self._by_key)

    def knows(self, name: str) -> bool:
        return key(name) in self._by_key

    def columns(
        self, samples: Mapping[str, list[Any]], categories: Collection[str]
    ) -> dict[str, Column]:
        """For one file's features, given their first cells. One with none yet is left out."""
        names = {name: self._name(name, samples) for name in samples}
        found, decimals = {}, decimals_of(samples)
        for name, (decimal, is_numeric) in decimals.items():
            known = self._columns.get(names[name])
            if known:
                found[name] = Column(known.name, decimal) if known.decimal else known
            elif samples[name] or name in categories:
                numeric = is_numeric and name not in categories
                found[name] = self._add(Column(names[name], decimal if numeric else None))
        return found

    def column(self, name: str, cells: list[Any], beside: Collection[str]) -> Column:
        """For a feature that comes late, and is judged on its first cells."""
        if (name := self._name(name, beside)) in self._columns:
            return self._columns[name]
        decimal, is_numeric = decimals_of({name: cells})[name]
        return self._add(Column(name, decimal if is_numeric else None))

    def _name(self, name: str, beside: Collection[str]) -> Any:
        """The known feature that this names, unless that one stands beside it in its own name."""
        known = self._by_key.get(key(name), name)
        return name if name in self._columns or known in beside else known

    def _add(self, column: Column) -> Column:
        if len(self._columns) < _MOST_COLUMNS:
            self._columns[column.name] = column
            self._by_key.setdefault(key(str(column.name)), column.name)
        return column
