"""Many rows as JSON Lines of one shape, with no Python object for a row."""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import msgspec
import numpy as np

from streamnb.utils.kernel import Bytes, Ints, lean
from streamnb.utils.vectors import Numbered

_ENCODER = msgspec.json.Encoder()
_NEWLINE = ord("\n")
_SLOT = re.compile(rb"([\0-\t])")  # a column's number, as a byte that JSON never holds


def compile_kernels() -> None:
    (template := Template(2)).fill(template.slot([0, 0]))


class Template:
    """Build one row from what `slot` gives, and `fill` repeats it with the columns' values.

    For a single row, the slots are the values themselves.
    """

    def __init__(self, n: int) -> None:
        self._n, self._values, self._widths = n, list[bytes](), list[int]()

    def slot(self, column: Sequence[Any]) -> Any:
        """The place of a column's next value. There may be ten columns."""
        if self._n == 1:
            return column[0]
        if isinstance(column, Numbered):
            opening = _ENCODER.encode(column.prefix)[:-1]
            return msgspec.Raw(b'%s%s"' % (opening, bytes(self.slot(column.numbers))))
        self._values.append(_ENCODER.encode_lines(column))
        self._widths.append(len(column) // (self._n or 1))
        return msgspec.Raw(bytes([len(self._values) - 1]))

    def slots(self, column: list[Any], width: int) -> list[Any]:
        """For a column with that many values in each row."""
        return column if self._n == 1 else [self.slot(column)] * width

    def slot_or_value(self, column: list[Any]) -> Any:
        """For a column that often has one value throughout."""
        is_constant = column and column[0] == column[-1] and column.count(column[0]) == self._n
        return column[0] if is_constant else self.slot(column)

    def fill(self, row: object) -> bytes:
        line = _ENCODER.encode_lines([row])
        if self._n == 1:
            return line
        parts = _SLOT.split(line)
        texts, slots = parts[::2], b"".join(parts[1::2])
        if self._n and list(map(slots.count, range(len(self._widths)))) != self._widths:
            raise ValueError("the row does not take all of each column")
        data = np.frombuffer(b"".join([*texts, *self._values]), np.uint8)
        bounds = np.array(list(accumulate(map(len, [*texts, *self._values]), initial=0)))
        out = np.empty(self._n * bounds[len(texts)] + len(data), np.uint8)
        end = _fill(self._n, data, bounds, slots, bounds[len(texts) :].copy(), out)
        return out[:end].tobytes()


@lean
def _fill(n: int, data: Bytes, bounds: Ints, slots: bytes, cursors: Ints, out: Bytes) -> int:
    """`data` has the texts round the slots, and then each column's values, one to a line."""
    end = 0
    for _ in range(n):
        for i in range(len(slots) + 1):
            text, rest = data[bounds[i] : bounds[i + 1]], out[end:]
            for k in range(len(text)):
                rest[k] = text[k]
            end += len(text)
            if i < len(slots):
                value, rest, k = data[cursors[slots[i]] :], out[end:], 0
                while value[np.uint64(k)] != _NEWLINE:
                    rest[np.uint64(k)] = value[np.uint64(k)]
                    k += 1
                end += k
                cursors[slots[i]] += k + 1
    return end
