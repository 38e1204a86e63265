"""Repairs to kafka-python 3.0, where a legal record would stop every consumer that reached it.

Each changes only a case that otherwise raises. `tests/kafka/test_odd_records.py` shows both.
"""

from typing import Any

from kafka.consumer.fetcher import Fetcher
from kafka.record.default_records import DefaultRecordBatch

_contains_abort_marker = Fetcher.PartitionRecords._contains_abort_marker
_read_msg = DefaultRecordBatch._read_msg


def _contains_abort_marker_unless_empty(records: Any, batch: Any) -> bool:
    """Compaction leaves transaction markers behind as empty batches."""
    return bool(batch.records_count and _contains_abort_marker(records, batch))


class _Lenient(bytes):
    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        return _Lenient(part) if isinstance(index, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


def _read_msg_with_any_headers(batch: Any) -> Any:
    """Brokers accept header names that are not UTF-8."""
    try:
        return _read_msg(batch)
    except UnicodeDecodeError:
        batch._buffer = _Lenient(batch._buffer)
        return _read_msg(batch)


def install() -> None:
    Fetcher.PartitionRecords._contains_abort_marker = _contains_abort_marker_unless_empty
    DefaultRecordBatch._read_msg = _read_msg_with_any_headers
