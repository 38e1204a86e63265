"""The label inside a message. One that cannot be used never costs the message its verdict."""

from collections.abc import Callable
from typing import Any

from streamnb.engine.documents import json_type
from streamnb.engine.records import LabelFault
from streamnb.errors import InputError
from streamnb.stats.reporters import reporter_name


def inline_label(
    value: object, reporter: object, read: Callable[[object], Any]
) -> tuple[Any, LabelFault | None, str | None]:
    """The class that `read` finds for a label and who gave it, or else the fault."""
    try:
        label = None if value is None else read(value)
    except InputError as error:
        is_scalar = not isinstance(value, list | dict)
        cause = "it names no class of the model" if is_scalar else f"it is {json_type(value)}"
        return None, LabelFault(cause, str(error)), None
    try:
        return label, None, None if label is None else reporter_name(reporter)
    except InputError as error:
        return None, LabelFault("its reporter is not a name", str(error)), None


def refusal(detail: str) -> LabelFault:
    """The fault of a label that names a class, but that the model would not learn."""
    return LabelFault("the model refused to learn it", detail)
