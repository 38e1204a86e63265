"""How kernels find what a store keeps under a feature's name, or under a name and a value."""

from typing import Any

import numpy as np

from streamnb.features.cells import key_of
from streamnb.stats.token_table import SUMS, Arrays, TokenTable, admitted, has_room, remove, row_of
from streamnb.utils.kernel import inlined, lean
from streamnb.utils.packed import pack


class KeyIndex(TokenTable):
    """A whole number above 0 for each key that `features.cells` gives."""

    def __init__(self) -> None:
        super().__init__(width=1, counted=1, cap=2**40)

    def put(self, parts: tuple[Any, ...], number: int) -> None:
        """`parts` is a name, or a name and a value. A number of 0 removes them."""
        while not _put(self.arrays, pack(parts), number):
            self.reserve(1)


@inlined
def number_at(index: Arrays, key: np.uint64) -> int:
    """0 if the key is unknown."""
    return int(index[SUMS][row_of(index, key), 0])


@lean
def _put(index: Arrays, parts: bytes, number: int) -> bool:
    key = np.uint64(key_of(parts))
    if not number:
        remove(index, key)
    elif has_room(index, 1):
        index[SUMS][admitted(index, key), 0] = number
    else:
        return False
    return True
