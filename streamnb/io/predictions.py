"""Writing predictions to a file, in the format that its name asks for."""

import bz2
import gzip
import lzma
import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from itertools import zip_longest
from pathlib import PurePath
from typing import Any, BinaryIO

import lz4.frame
import pyarrow as pa
import pyarrow.compute as pc

from streamnb.engine.scoring import Scored
from streamnb.errors import InputError
from streamnb.models.explanation import Reason

_CODECS: dict[str, Callable[[BinaryIO], Any]] = {  # none of them closes the file
    ".gz": lambda file: gzip.GzipFile("", "wb", 3, file, mtime=0),  # level 9 takes 5 times as long
    ".bz2": partial(bz2.open, mode="wb"),
    ".zst": lambda file: import_module("zstandard").open(file, "wb", closefd=False),
    ".xz": partial(lzma.open, mode="wb", preset=1),
    ".lz4": partial(lz4.frame.open, mode="wb"),
}
_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_REFUSED = {".xlsx", ".xls", ".ods", ".zip", ".arrow", ".feather"}
_FORMULA = r"^[-+=@\t\r\n]"
_GROUP_ROWS = 100_000


@contextmanager
def writer(name: str, file: BinaryIO) -> Iterator[Callable[[Scored], object]]:
    """Parquet, CSV or TSV by the suffix, and otherwise JSON Lines."""
    path = PurePath(name.lower())
    codec = _CODECS.get(path.suffix)
    suffix = PurePath(path.stem).suffix if codec else path.suffix
    if suffix in _REFUSED:
        raise InputError(f"--out cannot write {suffix}; use .jsonl, .csv, .tsv or .parquet")
    with ExitStack() as stack:
        out = stack.enter_context(codec(file)) if codec else file
        if suffix not in (".parquet", *_DELIMITERS):
            yield lambda scored: out.write(scored.encoded())
            return
        spool = _Spool(stack.enter_context(tempfile.TemporaryFile()))
        yield spool.add
        with _table_writer(out, suffix, spool.schema) as tables:
            for table in spool:
                tables.write_table(table if suffix == ".parquet" else _without_formulas(table))


class _Spool:
    """A table's columns come first, but any row may bring a class, so the rows wait in a file."""

    def __init__(self, file: Any) -> None:
        self._file, self._sizes, self._classes = file, list[int](), dict[str, None]()
        self._has_decisions, self._reasons = False, dict[str, Any]()

    @property
    def schema(self) -> Any:
        texts = ["id", "prediction", *["decision"] * self._has_decisions]
        return pa.schema(
            dict.fromkeys(texts, pa.string())
            | dict.fromkeys(self._classes, pa.float64())
            | self._reasons
            | {"lessons": pa.int64(), "file": pa.string(), "line": pa.int64()}
        )

    def add(self, scored: Scored) -> None:
        names, records = [f"proba.{name}" for name in scored.names], scored.batch.records
        self._classes |= dict.fromkeys(names)
        self._has_decisions |= bool(scored.decisions)
        reasons = _reason_columns(scored.reasons or [])
        self._reasons |= {name: column.type for name, column in reasons.items()}
        texts = {
            "id": list(scored.batch.ids),
            "prediction": scored.verdicts,
            "file": records.topics,
        }
        columns = (
            {name: pa.array(cells, pa.string()) for name, cells in texts.items()}
            | {"decision": pa.array(scored.decisions or pa.nulls(len(records)), pa.string())}
            | dict(zip(names, scored.proba.T, strict=True))
            | reasons
            | {
                "lessons": pa.array(scored.held, "int64"),
                "line": pa.array(records.offsets, "int64"),
            }
        )
        pickle.dump(pa.table(columns), self._file)
        self._sizes.append(len(records))

    def __iter__(self) -> Iterator[Any]:
        """A class that the model did not have yet has a probability of 0."""
        self._file.seek(0)
        schema, group, n = self.schema, [], 0
        for i, size in enumerate(self._sizes, 1):
            table = pickle.load(self._file)
            given, zeros = set(table.column_names), pa.repeat(0.0, size)
            blanks = {name: pa.nulls(size, kind) for name, kind in self._reasons.items()}
            columns = [table[c] if c in given else blanks.get(c, zeros) for c in schema.names]
            group.append(pa.table(columns, schema=schema))
            if (n := n + size * len(schema)) > 8 * _GROUP_ROWS or i == len(self._sizes):
                yield pa.concat_tables(group)
                group, n = [], 0


def _reason_columns(reasons: list[list[Reason]]) -> dict[str, Any]:
    """`reason.1` and `weight.1` have the strongest."""
    columns = {}
    for rank, cells in enumerate(zip_longest(*reasons), 1):
        columns[f"reason.{rank}"] = pa.array([each and each.name for each in cells], pa.string())
        columns[f"weight.{rank}"] = pa.array([each and each.weight for each in cells], pa.float64())
    return columns


def _table_writer(out: Any, suffix: str, schema: Any) -> Any:
    from pyarrow import csv, parquet

    if suffix == ".parquet":
        return parquet.ParquetWriter(out, schema, use_dictionary=["prediction", "decision", "file"])
    return csv.CSVWriter(out, schema, write_options=csv.WriteOptions(delimiter=_DELIMITERS[suffix]))


def _without_formulas(table: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula, unless a quote comes first."""
    for i, column in enumerate(table.columns):
        if pa.types.is_string(column.type) and _has_formula(column):
            is_number = pc.match_substring_regex(column, r"^[-+][0-9.]*$")
            quoted = pc.replace_substring_regex(column, _FORMULA, r"'\0")
            table = table.set_column(i, table.field(i), pc.if_else(is_number, column, quoted))
    return table


def _has_formula(column: Any) -> bool:
    """First characters are few, so this is quick."""
    firsts = pc.unique(pc.utf8_slice_codeunits(column, 0, 1))
    return bool(pc.any(pc.match_substring_regex(firsts, _FORMULA)).as_py())
