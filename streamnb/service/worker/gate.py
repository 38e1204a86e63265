"""Records wait here until the schemas that they name have been looked up.

The registry is asked in other threads. So the worker's loop never waits for it, and a task, or the
forked copy of one, only meets records whose schemas are at hand or are known not to exist. To the
rest of the worker, a record that waits has not been fetched yet.
"""

import logging
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from kafka import TopicPartition

from streamnb.engine import framing
from streamnb.engine.records import Records
from streamnb.errors import RegistryError, origin

if TYPE_CHECKING:
    from streamnb.service.schemas.registry import Registry

log = logging.getLogger("streamnb")

GRACE_SECONDS = 3.0  # for a new id to reach the registry's replica that is asked
_FORGET_SECONDS = 60.0  # without a record that names an unknown id, after which it is new again
_MOST_UNKNOWN = 100_000
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 5.0
_WARNING_SECONDS = 60.0
_STEP_SECONDS = 0.02


@dataclass(eq=False)
class _Lookup:
    records: Records
    is_over: threading.Event = field(default_factory=threading.Event)  # done, or no longer wanted
    trouble: str = ""  # why its latest question had no answer


class Fetched:
    """The schemas, for a decoder of records that have passed the gate."""

    def __init__(self, registry: "Registry") -> None:
        self._read = registry.read

    def fetch(self, ids: Collection[int]) -> None:
        """The gate has done that."""

    def read(self, framed: bytes, role: framing.Role) -> Any:
        return self._read(framed, role)


class Gate:
    """Without a registry, every record passes."""

    def __init__(self, registry: "Registry | None") -> None:
        self._registry, self.schemas = registry, Fetched(registry) if registry else None
        self._held: dict[TopicPartition, _Lookup] = {}
        self._lookups: list[_Lookup] = []
        self._unknown: dict[int, tuple[float, float]] = {}  # when it first was, and last
        self._warned_at: float | None = None

    @property
    def held(self) -> dict[TopicPartition, int]:
        """The first offset that waits, by input. No more of these inputs may be fetched."""
        return {partition: lookup.records.offsets[0] for partition, lookup in self._held.items()}

    def admit(self, fetched: Mapping[TopicPartition, Records]) -> dict[TopicPartition, Records]:
        """Those that need not wait, and those that have waited enough."""
        passing = {}
        for partition, records in fetched.items():
            if earlier := self._held.pop(partition, None):  # a client had fetched ahead
                earlier.is_over.set()
                records = earlier.records + records
            if lookup := self._look_up(records):
                self._held[partition] = lookup
            else:
                passing[partition] = records
        done = [partition for partition, each in self._held.items() if each.is_over.is_set()]
        return passing | {partition: self._held.pop(partition).records for partition in done}

    def wait(self, records: Records) -> Iterator[None]:
        """For records that are read in a chore: short steps, until they may pass."""
        lookup = self._look_up(records)
        while lookup and not lookup.is_over.wait(_STEP_SECONDS):
            yield

    def is_stuck(self) -> bool:
        """Whether records wait for a registry that is away. The log is told."""
        self._lookups = [each for each in self._lookups if not each.is_over.is_set()]
        trouble, now = next((e.trouble for e in self._lookups if e.trouble), ""), time.monotonic()
        if trouble and (self._warned_at is None or now > self._warned_at + _WARNING_SECONDS):
            self._warned_at = now
            log.warning("%s; records that need it wait, and none is rejected", trouble)
        elif not trouble and self._warned_at is not None:
            self._warned_at = None
            log.info("the schema registry answers again")
        return bool(trouble)

    def clear(self) -> None:
        """Drop all that waits."""
        for lookup in self._lookups:
            lookup.is_over.set()
        self._held, self._lookups, self._warned_at = {}, [], None

    def _look_up(self, records: Records) -> _Lookup | None:
        if not (self._registry and (ids := self._registry.lacks(framing.schema_ids(records)))):
            return None
        self._lookups.append(lookup := _Lookup(records))
        arguments = self._registry, ids, lookup
        threading.Thread(target=self._settle, args=arguments, daemon=True).start()
        return lookup

    def _settle(self, registry: "Registry", ids: set[int], lookup: _Lookup) -> None:
        """An id is unknown only by an answer that is later than both the record and the grace."""
        again: dict[int, float] = {}
        for id_ in ids:
            asked_at = time.monotonic()
            if _is_missing(registry, id_, lookup) and (due := self._end_of_grace(id_)) > asked_at:
                again[id_] = due
        for id_, due in again.items():
            lookup.is_over.wait(due - time.monotonic())
            _is_missing(registry, id_, lookup)
        lookup.is_over.set()

    def _end_of_grace(self, id_: int) -> float:
        if len(self._unknown) > _MOST_UNKNOWN:
            self._unknown = {}
        now = time.monotonic()
        first, last = self._unknown.get(id_, (now, now))
        self._unknown[id_] = first, _ = now if now > last + _FORGET_SECONDS else first, now
        return first + GRACE_SECONDS


def _is_missing(registry: "Registry", id_: int, lookup: _Lookup) -> bool:
    """Ask until there is an answer, or none is wanted any more."""
    pause = _FIRST_PAUSE
    while not lookup.is_over.is_set():
        try:
            is_found = registry.find(id_)
        except RegistryError as error:
            lookup.trouble = str(error)
        except Exception as error:  # if this thread ended, the records would wait in silence
            lookup.trouble = f"looking up a schema failed with {origin(error)}"
        else:
            lookup.trouble = ""
            return not is_found
        lookup.is_over.wait(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)
    return False
