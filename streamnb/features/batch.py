"""Records as the counting models' kernels take them, and the readers that make them so."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from streamnb.utils.kernel import Hashes, Ints

WHOLE: Ints = np.array([0, 2**62])
"""The bounds of one record, of any length."""


class Batch(NamedTuple):
    """Checked records end to end: number i is `words[bounds[i]:bounds[i + 1]]`."""

    words: Hashes
    bounds: Ints
    features: Callable[[int], Any]  # what a lesson keeps of record i
    names: Collection[Any] = ()  # of a table's features

    @property
    def size(self) -> int:
        return len(self.bounds) - 1


class Reader(Protocol):
    """It checks records, and raises `InputError`. It reads no count."""

    settings: object
    """Equal for readers of one type that read alike."""

    def one(self, x: Any) -> Hashes:
        """A record's words."""

    def many(self, data: Any) -> Batch:
        """From a sequence, a series or a frame."""

    def features(self, x: Any) -> Any:
        """What a lesson keeps of a record."""

    def kept(self, features: list[Any]) -> Batch | None:
        """What lessons have kept, unless it is not all plain and sound."""

    def is_sound(self, features: Any) -> bool: ...

    def term_names(self, xs: Sequence[Any], batch: Batch, records: Ints, places: Ints) -> list[str]:
        """Names for the tokens or values at these places in these records, which go in order.

        A missing value has no place.
        """
