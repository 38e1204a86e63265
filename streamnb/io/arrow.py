"""Arrow's arrays as ours, and back. Its own conversions would import pandas, which is slow."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamnb.utils.kernel import Ints
from streamnb.utils.vectors import Strings

Array = Any  # pyarrow has no type annotations


def to_strings(array: Array) -> Strings:
    _, offsets, data = array.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(array) + 1, 4 * array.offset).astype(np.int64)
    return Strings(data[bounds[0] : bounds[-1]].to_pybytes(), bounds - bounds[0])


def from_strings(data: bytes, bounds: Ints) -> Array:
    offsets = pa.py_buffer(bounds.astype(np.int32))
    return pa.StringArray.from_buffers(len(bounds) - 1, offsets, pa.py_buffer(data))


def to_ints(array: Array) -> Ints:
    return np.from_dlpack(array).astype(np.int64)


def take(array: Array, places: Ints) -> Array:
    data = pa.py_buffer(places.astype(np.int64))
    return array.take(pa.Array.from_buffers(pa.int64(), len(places), [None, data]))


def where(mask: Array) -> Ints:
    return to_ints(pc.indices_nonzero(mask))
