"""Data frames, of pandas or polars, to records and back. The caller's frame is never changed."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any

import narwhals.stable.v2 as nw

from streamnb.errors import InputError
from streamnb.utils.kernel import Floats
from streamnb.wording import brief


def items(data: Any, skip_zeros: bool = False) -> list[Any]:
    """A frame's rows as dicts, or the items of a series or of any other sequence."""
    if isinstance(data, list):
        return data  # not a copy, which would lose what `Model.read_ahead` has put on it
    if isinstance(data, str | Mapping):
        raise InputError("expected a sequence of records, got a single record")
    wrapped = _wrapped(data)
    if isinstance(wrapped, nw.Series):
        return wrapped.to_list()
    if not isinstance(wrapped, nw.DataFrame):
        if not isinstance(data, Iterable):
            raise InputError(f"expected a sequence, a series or a data frame, got {brief(data)}")
        return list(data)
    if skip_zeros and wrapped.columns and hasattr(data, "sparse"):  # as from River's BagOfWords
        with suppress(ValueError):  # its gaps are not zeros
            return _sparse_rows(data.sparse.to_coo().tocsr(), wrapped.columns)
    return wrapped.rows(named=True) if wrapped.columns else [{} for _ in range(len(data))]


def frame(values: Floats, columns: list[Any], like: Any) -> Any:
    """A frame of the library, and with the index, of `like`."""
    from river.utils.dataframe import to_native_frame

    return to_native_frame(values, columns=columns, like=_library_of(like))


def series(values: list[Any], like: Any) -> Any:
    from river.utils.dataframe import to_native_series

    return to_native_series(values, name=None, like=_library_of(like))


def _wrapped(data: Any) -> Any:
    try:
        return nw.from_native(data, eager_only=True, allow_series=True, pass_through=True)
    except nw.exceptions.NarwhalsError as error:
        raise InputError(f"the frame cannot be read: {error}") from None


def _library_of(data: Any) -> Any:
    wrapped = _wrapped(data)
    if not isinstance(wrapped, nw.DataFrame | nw.Series):
        raise InputError("expected a data frame or a series; for a list, use predict_learn_many")
    return wrapped


def _sparse_rows(matrix: Any, names: list[Any]) -> list[dict[Any, Any]]:
    keys, values = [names[i] for i in matrix.indices], matrix.data.tolist()
    return [dict(zip(keys[a:b], values[a:b], strict=True)) for a, b in pairwise(matrix.indptr)]
