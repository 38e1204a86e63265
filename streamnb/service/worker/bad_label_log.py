"""The log's lines on unusable labels in messages. They are few, and quote nothing of a record."""

import logging
import time
from collections.abc import Iterable

from streamnb.engine.records import BadLabel, position

log = logging.getLogger("streamnb")

LINES_A_MINUTE = 10


class BadLabelLog:
    def __init__(self) -> None:
        self._minute_ends, self._count = 0.0, 0

    def add(self, bad_labels: Iterable[BadLabel]) -> None:
        for record, fault in bad_labels:
            if (now := time.monotonic()) >= self._minute_ends:
                self._minute_ends, self._count = now + 60, 0
            self._count += 1
            if self._count <= LINES_A_MINUTE:
                log.warning(
                    "%s was scored, but its label cannot be used: %s", position(record), fault.cause
                )
            elif self._count == LINES_A_MINUTE + 1:
                log.warning("further bad labels in this minute are only counted")
