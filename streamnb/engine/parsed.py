"""Records that are parsed, and can be read one field at a time, from a topic or from a file."""

import abc
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import count, repeat
from typing import Any

from streamnb.engine.documents import Document, field
from streamnb.engine.records import Records, Reject
from streamnb.errors import InputError


class Parsed(abc.ABC):
    """A record that cannot be used keeps its place in every column, and gets a cause."""

    documents: list[Document]

    def __init__(self, records: Records) -> None:
        self.records = records
        self.causes: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self.records)

    @abc.abstractmethod
    def column(self, name: str | None) -> list[Any]:
        """Each record's value of a field, or `None`."""

    def each(self, function: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
        """`map`, over the records that have no cause. An `InputError` gives its record one."""
        results: list[Any] = []
        calls = map(function, *columns)
        if causes := self.causes:
            calls = map(lambda i, *row: None if i in causes else function(*row), count(), *columns)
        while True:
            try:
                results.extend(calls)
                return results
            except InputError as error:
                causes[len(results)] = str(error)
                results.append(None)

    def rejects(self) -> list[Reject]:
        return [Reject(self.records.at(i), cause) for i, cause in sorted(self.causes.items())]


class Objects(Parsed):
    """JSON objects. That of a record with a cause is empty."""

    def column(self, name: str | None) -> list[Any]:
        get: Any = field if name and "." in name else dict.get
        return list(map(get, self.documents, repeat(name)))


class Cells(Parsed):
    """A table's cells, by the names in its header."""

    def __init__(self, records: Records, columns: dict[str, list[str]]) -> None:
        super().__init__(records)
        self._columns = columns

    def column(self, name: str | None) -> list[Any]:
        return self._columns.get(name or "") or [None] * len(self)

    @cached_property
    def documents(self) -> list[Document]:  # type: ignore[override]
        rows = zip(*self._columns.values(), strict=True)
        return list(map(dict, map(zip, repeat(self._columns), rows)))


def once_each(function: Callable[[Any], Any], column: list[Any]) -> list[Any]:
    """`map`, with one call for each distinct value, unless 1 could be taken for 1.0 or `True`."""
    others = set(map(type, column)) - {str, type(None)}
    if len(others) > 1 or not others <= {bool, int, float}:
        return list(map(function, column))
    found = {value: function(value) for value in dict.fromkeys(column)}
    return list(map(found.__getitem__, column))
