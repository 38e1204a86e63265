"""A worker's figures, for its log and its metrics. None of them holds any text of a message."""

import math
import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import chain

from streamnb.engine.drift import Drift
from streamnb.engine.output import Output
from streamnb.service.monitoring.labels import RecentLabels
from streamnb.service.monitoring.recent import RecentVerdicts
from streamnb.wording import counted


@dataclass
class PartitionStatus:
    message_lag: int
    label_lag: int
    waiting_labels: int
    cache_bytes: int
    window_seconds: float  # how far back a label really finds its message
    judged: int
    errors: int
    label_window_seconds: float


@dataclass
class Status:
    """Written by the worker's thread. Other threads only read it."""

    ready: bool = False
    alive_at: float = math.inf  # when it last made progress, or had nothing to do
    predictions: Counter[str] = field(default_factory=Counter)
    recent_verdicts: RecentVerdicts = field(default_factory=RecentVerdicts)
    recent_labels: RecentLabels = field(default_factory=RecentLabels)
    rejects: int = 0
    bad_labels: int = 0
    lessons_applied: int = 0
    lessons_retracted: int = 0
    silent_lessons: int = 0
    silent_retracted: int = 0
    commits: int = 0
    recoveries: int = 0
    is_blocked: bool = False  # by a transaction that hangs
    setbacks: int = 0  # sessions in a row that failed, though the broker answered
    snapshots: int = 0
    snapshot_failures: int = 0
    snapshot_age_seconds: float = 0.0
    lessons: int = 0
    table_fill: float = 0.0
    drift: Drift | None = None
    journal_lag: int = 0
    partitions: dict[int, PartitionStatus] = field(default_factory=dict)

    def note_progress(self, is_sure: bool = False) -> None:
        """A worker that keeps failing restores each time, which is no progress."""
        if not self.is_blocked and (is_sure or self.setbacks < 2):
            self.alive_at = time.monotonic()
        if is_sure:
            self.setbacks = 0

    def count(self, output: Output) -> None:
        """Count what was committed."""
        verdicts = Counter(chain.from_iterable(each.verdicts for each in output.scored))
        self.predictions = self.predictions + Counter({v or "none": n for v, n in verdicts.items()})
        self.recent_verdicts.add(verdicts.items())
        self.recent_labels.add(output.first_labels)
        self.rejects += len(output.rejects)
        self.bad_labels += len(output.bad_labels)
        changes = [entry for entry in output.entries if entry.before != entry.state.taught]
        silent = sum(entry.state.silent for entry in changes)
        self.silent_lessons += silent
        self.silent_retracted += output.silent_retracted
        self.lessons_applied += sum(bool(entry.state.taught) for entry in changes) - silent
        self.lessons_retracted += sum(bool(e.before) for e in changes) - output.silent_retracted

    def __str__(self) -> str:
        bad = f", {counted(self.bad_labels, 'bad label')}" if self.bad_labels else ""
        silent = f" and {self.silent_lessons:,} from silence" if self.silent_lessons else ""
        return (
            f"{self.predictions.total():,} scored, {self.lessons_applied:,} learned{silent}, "
            f"{self.rejects:,} rejected{bad}; the model holds {self.lessons:,} lessons"
        )
