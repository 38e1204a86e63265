"""Data frames of pandas, polars or Arrow, in and out. The caller's frame is never changed."""

from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from streamnb.errors import InputError
from streamnb.utils.kernel import Floats, Ints
from streamnb.wording import brief


def items(data: Any) -> list[Any]:
    """A frame's rows as dicts, or the items of a series or of any other sequence."""
    if isinstance(data, list):
        return data
    if isinstance(data, str | Mapping):
        raise InputError("expected a sequence of records, got a single record")
    wrapped = _wrapped(data)
    if isinstance(wrapped, nw.Series):
        return wrapped.to_list()
    if not isinstance(wrapped, nw.DataFrame):
        if not isinstance(data, Iterable):
            raise InputError(f"expected a sequence, a series or a data frame, got {brief(data)}")
        return list(data)
    return wrapped.rows(named=True) if wrapped.columns else [{} for _ in range(len(data))]


def sequence(data: Any) -> Sequence[Any]:
    """`items`, unless they can already be read twice, and by place."""
    return data if isinstance(data, Sequence) else items(data)


def columns(data: Any) -> dict[Any, list[Any]]:
    """A frame's columns by name, as new lists. Anything else has none."""
    if isinstance(data, list) or not isinstance(wrapped := _wrapped(data), nw.DataFrame):
        return {}
    return {column.name: column.to_list() for column in wrapped.iter_columns()}


def factorised(
    data: Any, wanted: Container[Any]
) -> tuple[list[Any], int, dict[Any, tuple[list[Any], Any]]] | None:
    """A frame's names, its length, and what `distinct` gives for each column that is wanted.

    The place of a missing value may be −1.
    """
    if isinstance(data, list) or not isinstance(wrapped := _wrapped(data), nw.DataFrame):
        return None
    found = {name: _factorised(wrapped[name]) for name in wrapped.columns if name in wanted}
    return wrapped.columns, len(wrapped), found


def distinct(values: list[Any]) -> tuple[list[Any], Ints]:
    """The values without repeats, and the place of each among those."""
    try:
        places = {value: i for i, value in enumerate(dict.fromkeys(values))}
    except TypeError:
        return values, np.arange(len(values))
    if any(not isinstance(value, str | None) for value in places):
        kinds = set(map(type, values)) - {str, type(None)}
        if len(kinds) > 1:  # 1, 1.0 and True are equal, and may yet be read differently
            return values, np.arange(len(values))
    return list(places), np.fromiter(map(places.__getitem__, values), np.int64, len(values))


def _factorised(column: Any) -> tuple[list[Any], Any]:
    native = column.to_native()
    if column.implementation.is_pandas():
        if native.dtype == object:
            return distinct(native.tolist())
        if native.dtype == "category":
            return native.array.categories.tolist(), native.array.codes
        places, values = native.factorize()
        return values.tolist(), places
    import pyarrow as pa

    with suppress(pa.ArrowException):
        array = column.to_arrow() if column.dtype != nw.Object else None
        if isinstance(array, pa.Array):
            coded = array.dictionary_encode()
            places = coded.indices.cast("int32").fill_null(-1)
            return coded.dictionary.to_pylist(), places.to_numpy()
    return distinct(column.to_list())


def entries(data: Any) -> tuple[list[Any], Ints, Floats, Ints] | None:
    """A frame of numbers, row after row, without what is missing and a sparse frame's zeros.

    That is the columns' names, each entry's column and value, and the rows' bounds.
    """
    if isinstance(data, list) or not isinstance(wrapped := _wrapped(data), nw.DataFrame):
        return None
    if wrapped.columns and hasattr(data, "sparse"):  # as from River's BagOfWords
        with suppress(ValueError):  # its gaps are not zeros
            matrix = data.sparse.to_coo().tocsr()
            return _present(wrapped.columns, matrix.indices, matrix.data, matrix.indptr)
    if not wrapped.columns or (values := wrapped.to_numpy()).dtype.kind not in "biuf":
        return None
    n, width = values.shape
    places = np.tile(np.arange(width), n)
    return _present(wrapped.columns, places, values.ravel(), width * np.arange(n + 1))


def frame(values: Floats, columns: list[Any], like: Any) -> Any:
    """A frame of the library, and with the index, of `like`."""
    from river.utils.dataframe import to_native_frame

    return to_native_frame(values, columns=columns, like=_library_of(like))


def series(values: list[Any], like: Any) -> Any:
    from river.utils.dataframe import to_native_series

    return to_native_series(values, name=None, like=_library_of(like))


def _wrapped(data: Any) -> Any:
    if type(data).__module__.startswith("pyarrow"):  # narwhals knows only the chunked kinds
        import pyarrow as pa

        data = pa.table(data) if isinstance(data, pa.RecordBatch) else data
        data = pa.chunked_array([data]) if isinstance(data, pa.Array) else data
    try:
        return nw.from_native(data, eager_only=True, allow_series=True, pass_through=True)
    except nw.exceptions.NarwhalsError as error:
        raise InputError(f"the frame cannot be read: {error}") from None


def _library_of(data: Any) -> Any:
    wrapped = _wrapped(data)
    if not isinstance(wrapped, nw.DataFrame | nw.Series):
        raise InputError("expected a data frame or a series; for a list, use predict_learn_many")
    return wrapped


def _present(
    names: list[Any], places: Ints, values: Floats, bounds: Ints
) -> tuple[list[Any], Ints, Floats, Ints]:
    kept = np.flatnonzero(values == values)
    return names, places[kept], values[kept].astype(np.float64), np.searchsorted(kept, bounds)
