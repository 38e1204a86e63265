"""Python's values in kernels, by way of MessagePack.

One call of msgspec packs a whole batch, in less time than a Python loop takes to visit it.
"""

from typing import Any

import msgspec
import numpy as np

from streamnb.utils.kernel import Floats, Ints, inlined

ABSENT, BOOLEAN, INTEGER, REAL, TEXT, BINARY, LIST, MAP, OTHER = range(9)


def _native(value: Any) -> Any:
    if isinstance(value, np.floating | np.integer | np.bool_ | np.str_):
        return float(value) if isinstance(value, np.floating) else value.item()
    raise TypeError(f"{type(value).__name__} is no plain type")


pack = msgspec.msgpack.Encoder(enc_hook=_native).encode

PACKING_ERRORS = TypeError, ValueError, OverflowError, RecursionError, msgspec.EncodeError


def pack_reals(values: Floats) -> bytes:
    """`pack(values.tolist())`, with no object for each."""
    items = np.empty(len(values), [("head", "u1"), ("bits", ">f8")])
    items["head"], items["bits"] = 0xCB, values
    return b"\xdd" + len(values).to_bytes(4) + items.tobytes()


def _formats() -> Ints:
    """By an item's first byte: its kind, the bytes of the number that follows, and a fixed number.

    The fixed number is −1 where the one that follows has a sign.
    """
    formats = [(OTHER, 0, 0)] * 256
    formats[0x00:0x80] = [(INTEGER, 0, n) for n in range(128)]
    formats[0x80:0xA0] = [(kind, 0, n) for kind in (MAP, LIST) for n in range(16)]
    formats[0xA0:0xC0] = [(TEXT, 0, n) for n in range(32)]
    formats[0xC0:0xC4] = [(ABSENT, 0, 0), (OTHER, 0, 0), (BOOLEAN, 0, 0), (BOOLEAN, 0, 1)]
    formats[0xC4:0xC7] = [(BINARY, size, 0) for size in (1, 2, 4)]
    formats[0xCB] = REAL, 8, 0
    formats[0xCC:0xD4] = [(INTEGER, size, sign) for sign in (0, -1) for size in (1, 2, 4, 8)]
    formats[0xD9:0xDC] = [(TEXT, size, 0) for size in (1, 2, 4)]
    formats[0xDC:0xE0] = [(kind, size, 0) for kind in (LIST, MAP) for size in (2, 4)]
    formats[0xE0:] = [(INTEGER, 0, n) for n in range(-32, 0)]
    return np.array(formats)


_FORMATS = _formats()


@inlined
def head(data: bytes, at: int) -> tuple[int, int, int]:
    """The kind of the item at `at` in what `pack` gave, its number, and where its head ends.

    The number is an integer's value, a real's bits, or the length of anything else.
    """
    first = data[at]
    kind, size, number = _FORMATS[first, 0], _FORMATS[first, 1], _FORMATS[first, 2]
    for i in range(at + 1, at + 1 + size):
        number = number << 8 | data[i]
    return OTHER if first == 0xCF and number < 0 else kind, number, at + 1 + size


@inlined
def as_float(kind: int, number: int) -> float:
    """The value of a real, an integer or a boolean."""
    return np.int64(number).view(np.float64) if kind == REAL else np.float64(number)
