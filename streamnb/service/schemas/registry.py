"""A registry's schemas, each fetched once. Any thread may use it."""

import threading
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from streamnb.engine import framing
from streamnb.engine.documents import parse_value
from streamnb.engine.framing import Role
from streamnb.errors import InputError, RegistryError
from streamnb.service.schemas.avro import AvroReader
from streamnb.service.schemas.client import Client, Definition
from streamnb.service.schemas.protobuf import ProtobufReader
from streamnb.wording import brief, clipped

Reader = Callable[[bytes, Role], Any]

REST_SECONDS = 0.5  # after a failure, in which the same question gets the same answer
_N_QUEUES = 16


@dataclass
class _Queue:
    """Threads that want the same id take turns, so that one question serves them all."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    failed_id: int | None = None
    failed_at: float = 0.0
    failure: str = ""


class Registry:
    """That an id names no schema is never kept, since it may do so a moment later."""

    def __init__(self, url: str, options: Mapping[str, object]) -> None:
        self._client = Client(url, options)
        self._readers: dict[int, Reader] = {}
        self._faults: dict[int, str] = {}  # of schemas that are there, but cannot be used
        self._queues = [_Queue() for _ in range(_N_QUEUES)]

    def lacks(self, ids: set[int]) -> set[int]:
        return {id_ for id_ in ids if id_ not in self._readers}

    def fetch(self, ids: Collection[int]) -> None:
        for id_ in ids:
            self.find(id_)

    def find(self, id_: int) -> bool:
        """Whether its values can now be read. Raises `RegistryError` if there is no telling."""
        if id_ in self._readers:
            return True
        queue = self._queues[id_ % _N_QUEUES]
        with queue.lock:
            if queue.failed_id == id_ and time.monotonic() < queue.failed_at + REST_SECONDS:
                raise RegistryError(queue.failure)
            try:
                if id_ not in self._readers and (definition := self._client.definition(id_)):
                    self._readers[id_] = _reader(definition)
            except InputError as error:
                self._faults[id_] = f"the schema with the id {id_} cannot be used: {error}"
            except RegistryError as error:
                queue.failed_id, queue.failed_at, queue.failure = id_, time.monotonic(), str(error)
                raise
        return id_ in self._readers

    def read(self, framed: bytes, role: Role) -> Any:
        """By what has been fetched. It asks nobody and takes no lock, so a fork may call it."""
        if reader := self._readers.get(id_ := framing.schema_id(framed)):
            return reader(framed, role)
        unknown = f"unknown schema id: the registry has no {id_}; {framing.NO_HEADERS}"
        raise InputError(self._faults.get(id_, unknown))


def _reader(definition: Definition) -> Reader:
    kind, *schemas = definition
    if kind == "JSON":
        return lambda framed, _: parse_value(framed[framing.HEAD_BYTES :])
    if kind not in ("AVRO", "PROTOBUF"):
        raise InputError(f"its type is {brief(kind)}")
    make: Any = AvroReader if kind == "AVRO" else ProtobufReader
    try:
        reader: Reader = make(*schemas)
    except MemoryError:
        raise
    except Exception as error:  # neither library has one class for a schema that it refuses
        raise InputError(clipped(f"{type(error).__name__}: {error}", 200)) from None
    return reader
