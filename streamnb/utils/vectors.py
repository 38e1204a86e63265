"""Sequences that lie in arrays, and make a Python object of an item only if it is asked for."""

import abc
from collections.abc import Iterator, Sequence
from itertools import pairwise, repeat
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats, Ints

T = TypeVar("T")


class Vector(Sequence[T]):
    def __getitem__(self, place: Any) -> Any:
        places = range(len(self))[place]
        return self.take(np.array(places, int)) if type(places) is range else self._item(places)

    @abc.abstractmethod
    def take(self, places: Ints) -> Self: ...

    @abc.abstractmethod
    def _item(self, i: int) -> T: ...


class Strings(Vector[str]):
    """Texts in UTF-8, end to end: number i is `data[bounds[i]:bounds[i + 1]]`."""

    def __init__(self, data: bytes, bounds: Ints) -> None:
        self.data, self.bounds = data, bounds

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        pieces = list(map(str.encode, texts))
        return cls(b"".join(pieces), bounds_of(pieces))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __iter__(self) -> Iterator[str]:
        return (self.data[start:end].decode() for start, end in pairwise(self.bounds.tolist()))

    def __contains__(self, item: object) -> bool:
        return isinstance(item, str) and super().__contains__(item)

    def take(self, places: Ints) -> Self:
        starts, ends = self.bounds[places], self.bounds[places + 1]
        data = b"".join(map(self.data.__getitem__, map(slice, starts.tolist(), ends.tolist())))
        return type(self)(data, np.append(0, np.cumsum(ends - starts)))

    def _item(self, i: int) -> str:
        return self.data[self.bounds.item(i) : self.bounds.item(i + 1)].decode()


class Numbered(Vector[str]):
    """Texts that are each the same prefix and then a number."""

    def __init__(self, prefix: str, numbers: list[int]) -> None:
        self.prefix, self.numbers = prefix, numbers

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[str]:
        return iter([f"{self.prefix}{number}" for number in self.numbers])

    def take(self, places: Ints) -> Self:
        return type(self)(self.prefix, list(map(self.numbers.__getitem__, places.tolist())))

    def _item(self, i: int) -> str:
        return f"{self.prefix}{self.numbers[i]}"


class Coded(NamedTuple):
    """A column whose item i is `values[codes[i]]`."""

    values: list[Any]
    codes: Ints

    def items(self) -> list[Any]:
        items: list[Any] = np.fromiter(self.values, object, len(self.values))[self.codes].tolist()
        return items


class Rows(Vector[Fields]):
    """Records by column. `None` and NaN are missing values, which a record leaves out."""

    def __init__(self, columns: dict[Any, Coded | Floats], size: int) -> None:
        self.columns, self._size = columns, size

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Fields]:
        lists = [
            column.items() if isinstance(column, Coded) else map(_number, column.tolist())
            for column in self.columns.values()
        ]
        return map(self._record, zip(*lists, strict=True) if lists else repeat((), len(self)))

    def __contains__(self, item: object) -> bool:
        return isinstance(item, dict) and super().__contains__(item)

    def take(self, places: Ints) -> Self:
        columns = {
            name: Coded(c.values, c.codes[places]) if isinstance(c, Coded) else c[places]
            for name, c in self.columns.items()
        }
        return type(self)(columns, len(places))

    def _item(self, i: int) -> Fields:
        return self._record(
            [
                c.values[c.codes.item(i)] if isinstance(c, Coded) else _number(c.item(i))
                for c in self.columns.values()
            ]
        )

    def _record(self, values: Sequence[Any]) -> Fields:
        return {name: v for name, v in zip(self.columns, values, strict=True) if v is not None}


def _number(x: float) -> float | None:
    return int(x) if x.is_integer() and abs(x) < 2**53 else x if x == x else None


def bounds_of(items: list[Any], scale: int = 1) -> Ints:
    """Of items that lie end to end, with `scale` words for each unit of their lengths."""
    bounds = np.zeros(len(items) + 1, np.int64)
    np.add.accumulate(np.fromiter(map(len, items), np.int64, len(items)), out=bounds[1:])
    return bounds * scale
