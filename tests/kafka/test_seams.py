"""What `streamnb.kafka.seams` takes for granted."""

import importlib
import inspect
import zlib

import pytest

REVIEWED = {
    "kafka.admin._groups": 0xCEFB78B0,
    "kafka.admin._transactions": 0x83DECFF5,
    "kafka.consumer.fetcher": 0x49D4B824,
    "kafka.coordinator.base": 0x12961791,
    "kafka.coordinator.consumer": 0xB244E4B5,
    "kafka.producer.future": 0x0FFCEF9F,
    "kafka.producer.kafka": 0x218BD94F,
    "kafka.producer.producer_batch": 0xF0D187A7,
    "kafka.producer.record_accumulator": 0x741E29DA,
    "kafka.producer.sender": 0x09BB6F35,
    "kafka.producer.transaction_manager": 0x079882EC,
    "kafka.record.default_records": 0x2DC0E6A4,
    "kafka.record.memory_records": 0x9379ED2A,
}


@pytest.mark.parametrize("module", REVIEWED)
def test_the_clients_private_parts_are_those_that_were_reviewed(module):
    """A change could lose records and raise nothing, so a new release must be read first."""
    source = inspect.getsource(importlib.import_module(module))
    assert zlib.crc32(source.encode()) == REVIEWED[module], "check seams.py against its changes"
