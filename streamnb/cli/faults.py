"""The rows and labels that a command cannot use: reporting them, and when they are too many."""

import re
import sys
import threading
from collections import Counter
from typing import Any, Self

from streamnb.engine.records import BadLabel, LabelFault, Reject
from streamnb.errors import InputError
from streamnb.io.cells import value_key
from streamnb.models.classifier import AnyModel
from streamnb.wording import brief, counted, printable

_LINES_A_CAUSE, _MOST_CAUSES, _MOST_LABELS = 3, 20, 1000
_PARTICULARS = re.compile(r"""['"].*['"]|\d[\d,]*""")
_LEAST_SHARE = 0.01  # of the labels. A value that is rarer is a slip, and not a class.


class Rejects:
    """Reports the first few rows of each cause by their lines, and at the block's end its count."""

    def __init__(self, noun: str = "row") -> None:
        self.count, self._noun = 0, noun
        self.labels = Counter[Any]()  # of the rejected rows
        self.examples: dict[Any, Reject] = {}  # the first with each of those
        self._causes, self._lock = Counter[str](), threading.Lock()

    @property
    def first(self) -> Reject | None:
        return next(iter(self.examples.values()), None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for cause, n in self._causes.items():
            if n > _LINES_A_CAUSE:
                _say(f"In all, {counted(n, self._noun)}: {cause}")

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
    model: AnyModel, used: Counter[str], rejects: Rejects, bad_labels: BadLabels
) -> None:
    """Raises `InputError` if a whole class seems lost. `used` counts the labels that were not."""
    n_labels = used.total() + bad_labels.count + rejects.count
    kept = set(map(value_key, [*used, *(map(model.class_name, model.class_counts))]))
    least = max(2, _LEAST_SHARE * n_labels) if len(kept) > 1 else 2

    classes = [fault for fault, n in bad_labels.labels.most_common() if n >= least]
    if classes or bad_labels.count > (max(used.total(), 2) if used else 0):
        raise _unusable(model, bad_labels, classes or [*bad_labels.labels][:1], used.total())

    unexplained = 0
    for label, n in rejects.labels.most_common():
        name = None if label is None else model.class_name(label)
        if name is None or value_key(name) not in set(map(value_key, used)):
            unexplained += n
            if name and n >= least:
                raise InputError(f"every row of the class {brief(name)} was rejected")
    if len(kept) == len(used) == 1 and unexplained > 2:
        raise InputError(
            f"{counted(unexplained, 'row')} were rejected, and every other is "
            f"{brief(next(iter(used)))}, so a whole class may be lost"
        )


def _unusable(model: AnyModel, bad: BadLabels, faults: list[LabelFault], n_used: int) -> InputError:
    records = [bad.examples[fault].record for fault in faults]
    causes = "; ".join(
        f"line {record.offset}: {fault.detail} ({counted(bad.labels[fault], 'row')})"
        for record, fault in zip(records, faults[:3], strict=False)
    )
    naming = "Name the classes with --spam-label and --ham-label. " if model.kind == "spam" else ""
    what = "a whole class is left out" if bad.labels[faults[0]] > 1 else "most labels are left out"
    what = what if n_used else "no label could be used"
    return InputError(
        f"{records[0].topic}: {what}; {causes}. {naming}"
        "Pass over a label with --ignore-label, or all with --ignore-field"
    )


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr)
