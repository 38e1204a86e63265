"""The rows of a Parquet file, or of an Arrow file, which is also called Feather."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamnb.engine.records import MAX_RECORD_BYTES
from streamnb.errors import InputError
from streamnb.io import arrow
from streamnb.io.files import File
from streamnb.io.tables.chunks import Grid
from streamnb.io.text_file import TOO_LARGE

MAGIC = _PARQUET, _ARROW_FILE, _ARROW_STREAM = b"PAR1\x15", b"ARROW1\0\0", b"\xff\xff\xff\xff"

_CHUNK_BYTES = 1 << 20
_MOST_ROWS = 10_000


def declared(file: File) -> dict[str, Any]:
    """What a `RowSource` says of its columns."""
    with _batches(file) as batches:
        fields: Any = next((_flat(batch).schema for batch in batches), [])
    if not fields:
        raise InputError(f"{file.name}: no rows to read")
    return {
        "header": [each.name for each in fields],
        "categories": [each.name for each in fields if pa.types.is_dictionary(each.type)],
        "lists": [each.name for each in fields if pa.types.is_nested(each.type)],
    }


def grids(file: File) -> Iterator[Grid]:
    """A row's number, from 1, stands for its line."""
    first = 1
    with _batches(file) as batches:
        for batch in batches:
            step = max(min(_CHUNK_BYTES * len(batch) // (batch.nbytes + 1), _MOST_ROWS), 1)
            for part in _flat(batch).to_batches(step):
                part.validate(full=True)
                columns, lines = list(map(_cells, part.columns)), first + np.arange(len(part))
                texts = (column for column in columns if pa.types.is_string(column.type))
                sizes = sum(arrow.to_ints(pc.binary_length(column)) for column in texts)
                too_large = lines[np.flatnonzero(sizes > MAX_RECORD_BYTES)].tolist()
                yield Grid(lines, columns, faults=dict.fromkeys(too_large, TOO_LARGE))
                first += len(part)


@contextmanager
def _batches(file: File) -> Iterator[Iterator[Any]]:
    kind = "Parquet" if (head := file.head).startswith(_PARQUET) else "Arrow"
    try:
        with file.binary() as data:
            if kind == "Parquet":
                from pyarrow.parquet import ParquetFile

                table = ParquetFile(data, buffer_size=_CHUNK_BYTES, pre_buffer=False)
                yield table.iter_batches(_MOST_ROWS, use_threads=False)
            elif head.startswith(_ARROW_FILE):
                table = pa.ipc.open_file(data)
                yield map(table.get_batch, range(table.num_record_batches))
            else:
                yield iter(pa.ipc.open_stream(data))
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{file.name}: {kind} that is damaged or cut short: {error}") from None


def _flat(batch: Any) -> Any:
    """A struct's field becomes the column `outer.inner`."""
    table = pa.Table.from_batches([batch])
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def _cells(column: arrow.Array) -> arrow.Array:
    """Numbers stay numbers, and all else becomes text, as it would in a CSV file."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    with suppress(pa.ArrowException):
        texts = column.cast(pa.string())
        return texts.fill_null("") if texts.null_count else texts
    items = (each.decode("latin-1") if type(each) is bytes else each for each in column.to_pylist())
    return pa.array(["" if item is None else str(item) for item in items], pa.string())
