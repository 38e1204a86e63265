"""The label inside a message. One that cannot be used never costs the message its verdict."""

from collections.abc import Callable
from functools import partial
from typing import Any

from streamnb.engine.documents import json_type
from streamnb.engine.parsed import once_each
from streamnb.engine.records import LabelFault
from streamnb.errors import InputError
from streamnb.stats.reporters import reporter_name
from streamnb.utils.vectors import Coded


def inline_labels(
    values: list[Any] | Coded, reporters: list[Any], read: Callable[[object], Any]
) -> tuple[list[Any], list[LabelFault | None], list[str | None]]:
    """For each label, the class that `read` finds and who gave it, or else the fault."""
    nones: list[Any] = [None] * len(reporters)
    if values == nones:
        return nones, nones.copy(), nones.copy()
    if isinstance(values, Coded):
        labels = Coded(
            outcomes := [_class_or_fault(read, v) for v in values.values], values.codes
        ).items()
    else:
        labels = outcomes = once_each(partial(_class_or_fault, read), values)
    if reporters == nones and LabelFault not in map(type, outcomes):
        return labels, nones, nones.copy()
    rows = map(_outcome, labels, once_each(_name_or_fault, reporters))
    return tuple(map(list, zip(*rows, strict=True)))  # type: ignore[return-value]


def refusal(detail: str) -> LabelFault:
    """The fault of a label that names a class, but that the model would not learn."""
    return LabelFault("the model refused to learn it", detail)


def _class_or_fault(read: Callable[[object], Any], value: object) -> Any:
    try:
        return None if value is None else read(value)
    except InputError as error:
        is_scalar = not isinstance(value, list | dict)
        cause = "it names no class of the model" if is_scalar else f"it is {json_type(value)}"
        return LabelFault(cause, str(error))


def _name_or_fault(reporter: object) -> str | LabelFault | None:
    try:
        return reporter_name(reporter)
    except InputError as error:
        return LabelFault("its reporter is not a name", str(error))


def _outcome(label: Any, reporter: Any) -> tuple[Any, LabelFault | None, str | None]:
    if label is None or type(label) is LabelFault:
        return None, label, None
    return (None, reporter, None) if type(reporter) is LabelFault else (label, None, reporter)
