"""Many rows kept as one list for each field, so that a row needs no object of its own."""

from collections.abc import Iterable, Iterator, Sequence
from operator import add, attrgetter
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from streamnb.utils.kernel import Ints

Row = TypeVar("Row")


class Columns(Generic[Row]):
    """A subclass is a dataclass with a column for each field of `row`, in the same order."""

    row: ClassVar[Any]

    @classmethod
    def of(cls, rows: Sequence[Row]) -> Self:
        return cls(*(list(map(attrgetter(name), rows)) for name in cls.row.__struct_fields__))

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __iter__(self) -> Iterator[Row]:
        return map(self.row, *vars(self).values())

    def __getitem__(self, part: slice) -> Self:
        """The whole is no copy, so it keeps what `Model.read_ahead` has put on a column."""
        if part.indices(len(self)) == (0, len(self), 1):
            return self
        return type(self)(*(column[part] for column in vars(self).values()))

    def __add__(self, other: Self) -> Self:
        if not len(self):
            return other
        return type(self)(*map(add, vars(self).values(), vars(other).values()))

    def at(self, i: int) -> Row:
        row: Row = self.row(
            *(each.at(i) if isinstance(each, Columns) else each[i] for each in vars(self).values())
        )
        return row

    def without(self, places: Iterable[int]) -> Self:
        if not (gone := set(places)):
            return self
        return self.take(np.delete(np.arange(len(self)), list(gone)))

    def take(self, places: Ints) -> Self:
        listed = places.tolist()
        return type(self)(
            *(
                list(map(each.__getitem__, listed)) if isinstance(each, list) else each.take(places)
                for each in vars(self).values()
            )
        )
