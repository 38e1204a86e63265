"""Records that one thread has read, for another to learn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ReadAhead(Sequence[Any]):
    """Records, with the batch that a model has made of them."""

    xs: Sequence[Any]
    batch: Any
    reading: object

    def __len__(self) -> int:
        return int(self.batch.size)

    def __getitem__(self, place: Any) -> Any:
        return self.xs[place]


def unread(xs: Sequence[Any]) -> Sequence[Any]:
    """The records as they were given to `read_ahead`, if they were."""
    return xs.xs if isinstance(xs, ReadAhead) else xs
