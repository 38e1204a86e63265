"""Records that are parsed, and can be read one field at a time, from a topic or from a file."""

import abc
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import chain, count, repeat
from typing import Any

import numpy as np

from streamnb.engine.documents import Document, field, flattened
from streamnb.engine.records import Records, Reject
from streamnb.errors import InputError
from streamnb.utils.kernel import Floats
from streamnb.utils.vectors import Coded


class Parsed(abc.ABC):
    """A record that cannot be used keeps its place in every column, and gets a cause."""

    def __init__(self, records: Records) -> None:
        self.records = records
        self.causes: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self.records)

    @property
    @abc.abstractmethod
    def names(self) -> list[str]:
        """The fields that any record has."""

    @abc.abstractmethod
    def column(self, name: str | None) -> list[Any]:
        """Each record's value of a field, or `None`."""

    def texts(self, name: str) -> Sequence[Any]:
        """`column`, for a field that should hold text."""
        return self.column(name)

    def numbers(self, name: str, decimal: str) -> Floats | None:
        """`column` with NaN for what is missing, if it is all plain numbers."""
        return None

    def coded(self, name: str | None) -> Coded:
        return self.code(self.column(name))

    def code(self, column: list[Any]) -> Coded:
        """The column with each distinct value once, and `None` for a record with a cause."""
        if causes := self.causes:
            column = [None if i in causes else value for i, value in enumerate(column)]
        if (values := _distinct(column)) is None:
            return Coded(column, np.arange(len(column)))
        codes = map({value: code for code, value in enumerate(values)}.__getitem__, column)
        return Coded(list(values), np.fromiter(codes, np.int64, len(column)))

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

    def __init__(self, records: Records, documents: list[Document]) -> None:
        super().__init__(records)
        self.documents = documents

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable(self.documents)))

    @property
    def is_regular(self) -> bool:
        """Whether the objects have most of their fields in common."""
        return len(self.names) * len(self) <= 2 * sum(map(len, self.documents))

    def column(self, name: str | None) -> list[Any]:
        if name is None:
            return [None] * len(self)
        get: Any = field if "." in name else dict.get
        return list(map(get, self.documents, repeat(name)))

    def numbers(self, name: str, decimal: str) -> Floats | None:
        column = self.column(name)
        if not {int, float, type(None)}.issuperset(map(type, column)):
            return None
        with suppress(OverflowError):
            return None if (abs(numbers := np.array(column, float)) > 2**53).any() else numbers
        return None

    def flattened(self) -> "Objects":
        """With `outer.inner` for a nested field. The two share their causes."""
        if dict not in map(type, chain.from_iterable(map(dict.values, self.documents))):
            return self
        flat = Objects(self.records, [dict(flattened(each)) for each in self.documents])
        flat.causes = self.causes
        return flat

    def without(self, places: list[int]) -> "Objects":
        kept = sorted(set(range(len(self))).difference(places))
        rest = Objects(self.records.without(places), [self.documents[i] for i in kept])
        rest.causes = {new: self.causes[old] for new, old in enumerate(kept) if old in self.causes}
        return rest


def once_each(function: Callable[[Any], Any], column: list[Any]) -> list[Any]:
    """`map`, with one call for each distinct value."""
    if (values := _distinct(column)) is None:
        return list(map(function, column))
    return list(map({value: function(value) for value in values}.__getitem__, column))


def _distinct(column: list[Any]) -> dict[Any, None] | None:
    """The values in order, unless one is an array, or 1 could be taken for 1.0 or `True`."""
    others = set(map(type, column)) - {str, type(None)}
    return dict.fromkeys(column) if len(others) <= 1 and others <= {bool, int, float} else None
