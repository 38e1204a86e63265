"""The rows and labels that a command cannot use: reporting them, and when they are too many."""

import re
import sys
import threading
from collections import Counter
from typing import Any, Self

from streamnb.engine.records import BadLabel, LabelFault, Reject
from streamnb.errors import InputError
from streamnb.io.tables.cells import value_key
from streamnb.models.classifier import AnyModel
from streamnb.wording import brief, counted, printable

_LINES_A_CAUSE, _MOST_CAUSES, _MOST_LABELS = 3, 20, 1000
_PARTICULARS = re.compile(r"""['"].*['"]|\d[\d,]*""")
_LEAST_ROWS, _LEAST_SHARE = 2, 0.01  # a label that is rarer is a slip, and not a class


class Rejects:
    """Reports the first few rows of each cause by their lines, and at the block's end its count."""

    def __init__(self, noun: str = "row") -> None:
        self.count, self._noun = 0, noun
        self.labels = Counter[Any]()  # of the rejected rows
        self.examples: dict[Any, Reject] = {}  # the first with each of those
        self._causes, self._lock = Counter[str](), threading.Lock()
        self._worded: dict[str, str] = {}  # each cause as it first came

    @property
    def first(self) -> Reject | None:
        return next(iter(self.examples.values()), None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for cause, n in self._causes.items():
            if n > _LINES_A_CAUSE:
                _say(f"In all, {counted(n, self._noun)} like this: {self._worded[cause]}")

    def add(self, reject: Reject) -> None:
        with self._lock:  # both the reading thread and the main one find bad rows
            self.count += 1
            if reject.label in self.labels or len(self.labels) < _MOST_LABELS:
                self.labels[reject.label] += 1
                self.examples.setdefault(reject.label, reject)
            cause = _PARTICULARS.sub("…", reject.cause)
            if cause not in self._causes and len(self._causes) >= _MOST_CAUSES:
                cause = "other causes"
            self._causes[cause] += 1
            self._worded.setdefault(cause, reject.cause)
            if self._causes[cause] <= _LINES_A_CAUSE:
                _say(f"{reject.record.topic}, line {reject.record.offset}: {reject.cause}")


class BadLabels(Rejects):
    """Labels that cannot be used, though their rows can."""

    def __init__(self) -> None:
        super().__init__("label")

    def add_label(self, bad: BadLabel) -> None:
        self.add(Reject(bad.record, f"the label is left out: {bad.fault.detail}", bad.fault))


def check_usable(name: str, n_usable: int, n_bad: int, first: Reject | None) -> None:
    cause = f"; line {first.record.offset}: {first.cause}" if first else ""
    if not n_usable:
        raise InputError(f"{name}: no row could be used{cause}")
    if n_bad > n_usable:
        raise InputError(
            f"{name}: most rows were rejected, {n_bad:,} of {n_bad + n_usable:,}{cause}"
        )


def check_classes(
    model: AnyModel, used: Counter[str], n_scored: int, rejects: Rejects, bad_labels: BadLabels
) -> None:
    """Raises `InputError` if a class seems lost. `used` counts the labels that were not."""
    known = set(map(value_key, [*used, *map(model.class_name, model.class_counts)]))
    share = _LEAST_SHARE * (used.total() + bad_labels.count + rejects.count)
    least = max(_LEAST_ROWS, share) if len(known) > 1 else _LEAST_ROWS
    _check_labels(model, bad_labels, least, used.total())
    _check_rejected(model, rejects, least, used)
    is_one_sided = len(known) == 1 and used.total() == n_scored
    if is_one_sided and (n := rejects.labels[None]) > max(_LEAST_ROWS, share):
        what = f"{n:,} rows were rejected, and every other is {brief(next(iter(used)))}"
        raise _rejected(f"a whole class may be lost: {what}", rejects.examples[None])


def _check_labels(model: AnyModel, bad: BadLabels, least: float, n_used: int) -> None:
    faults: list[LabelFault] = [fault for fault, n in bad.labels.most_common(3) if n >= least]
    if not (faults or bad.count > (max(n_used, _LEAST_ROWS) if n_used else 0)):
        return
    what = "a whole class is left out" if faults else "most labels are left out"
    records = {fault: bad.examples[fault].record for fault in faults or [*bad.labels][:1]}
    causes = "; ".join(
        f"line {record.offset}: {fault.detail} ({counted(bad.labels[fault], 'row')})"
        for fault, record in records.items()
    )
    naming = "Name the classes with --spam-label and --ham-label. " if model.kind == "spam" else ""
    raise InputError(
        f"{next(iter(records.values())).topic}: {what if n_used else 'no label could be used'}; "
        f"{causes}. {naming}Pass over a label with --ignore-label, or all with --ignore-field"
    )


def _check_rejected(model: AnyModel, rejects: Rejects, least: float, used: Counter[str]) -> None:
    kept = {value_key(name): n for name, n in used.items()}
    for label, n in rejects.labels.most_common():
        if label is not None and n >= least:
            name = model.class_name(label)
            if n > (n_kept := kept.get(value_key(name), 0)):
                what = f"{n:,} of the {n + n_kept:,} rows of the class {brief(name)} were rejected"
                raise _rejected(what, rejects.examples[label])


def _rejected(what: str, first: Reject) -> InputError:
    return InputError(f"{first.record.topic}: {what}; line {first.record.offset}: {first.cause}")


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr)
