"""Checks on what users pass in. Each returns the value as plain data, or raises `InputError`."""

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from streamnb.errors import InputError
from streamnb.wording import brief

# A weight times a squared value, at the clock's largest gain, stays inside a float's range.
LARGEST = 1e75

Value = str | int | float | bool
Fields = dict[Any, Any]  # a record: values by name, without those that are missing


def number(name: str, value: Any, least: float = 0.0, most: float = LARGEST) -> float:
    value = float(value) if isinstance(value, np.floating) else value
    if isinstance(value, float | Real) and least <= value <= most:  # type: ignore[operator]
        return float(value)
    raise InputError(f"{name} must be a number from {least:g} to {most:g}, got {brief(value)}")


def whole(name: str, value: Any, least: int, most: int = 10**8) -> int:
    if isinstance(value, Integral) and least <= int(value) <= most:
        return int(value)
    raise InputError(f"{name} must be a whole number from {least} to {most:,}, got {brief(value)}")


def seed(value: Any) -> int:
    return whole("seed", value, 0, 2**63 - 1)


def weight(w: Any) -> float:
    return w if type(w) is float and 0 <= w <= LARGEST else number("a weight", w)


def stamp(value: Any) -> int:
    if type(value) is int and 0 <= value < 2**53:
        return value
    raise InputError(f"a lesson's stamp must be a count, got {brief(value)}")


def scalar(value: Any, what: str) -> Value | None:
    """Text, a number or a boolean as Python's own type. `None` stands for a missing value."""
    if isinstance(value, np.floating):  # a narrow one would take `LARGEST` for infinity
        value = float(value)
    if type(value) is float and -LARGEST <= value <= LARGEST:
        return value
    if isinstance(value, str):
        return _text(str.__str__(value), what)
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, int | Integral) and -(2**63) <= int(value) < 2**63:
        return int(value)
    if is_missing(value):
        return None
    if isinstance(value, Real) or type(value).__name__ == "Decimal":
        if value != value:
            return None
        if abs(value) <= LARGEST:
            return float(value)
        raise InputError(f"{what} is beyond ±{LARGEST:g}: {brief(value)}")
    raise InputError(f"{what} must be text, a number or a boolean, got {brief(value)}")


def as_name(value: Any, what: str) -> str:
    """A `scalar` as trimmed text, so that 7 and " 7" are one. It is empty if it is missing."""
    checked = scalar(value, what)
    return "" if checked is None else spelled(checked).strip()


def names(name: str, values: Any) -> list[str]:
    """One name or several, as text, sorted and distinct."""
    listed = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    texts = {as_name(value, f"each of {name}") for value in listed}
    if "" in texts:
        raise InputError(f"{name} must be a list of names, got {brief(values)}")
    return sorted(texts)


def fields(x: Any) -> Fields:
    """A checked copy of a record."""
    if type(x) is not dict and not isinstance(x, Mapping):
        raise InputError(f"a record must be a dict of features, got {brief(x)}")
    for name, value in x.items():  # most records are plain, and need only this quick look
        kind = type(value)
        if type(name) is not str or not name.isascii():
            break
        if kind is float or kind is int:
            if not -1e18 < value < 1e18:
                break
        elif kind is not bool and not (kind is str and value.isascii()):
            break
    else:
        return dict(x)
    return dict(filter(None, map(_field, x.keys(), x.values())))


def feature_name(name: object) -> Value:
    checked = scalar(name, "a feature's name")
    if checked is None:
        raise InputError("a feature has no name")
    return checked


def is_missing(value: object) -> bool:
    """Whether this is `None`, NaN, or one of pandas' missing values."""
    if isinstance(value, float):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def is_number(value: object) -> bool:
    """Of a checked value. A boolean is a category."""
    return type(value) is float or type(value) is int


def order(value: Any) -> tuple[bool, Any]:
    """A sort key for names, classes and values: numbers, then text."""
    return isinstance(value, str), value


def spelled(value: object) -> str:
    """A class or a state as text, in which 1 and 1.0 are alike."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def loosely(value: object) -> str:
    """Files and flags spell classes and states as text, so `True` meets "TRUE", and 1 meets "1"."""
    return spelled(value).strip().casefold()


def _field(name: object, value: object) -> tuple[Value, Value] | None:
    try:
        checked = scalar(value, "")
    except InputError:  # only now is it worth the time to spell out the name
        checked = scalar(value, f"the feature {brief(name)}")
    name = feature_name(name)
    return None if checked is None else (name, checked)


def _text(text: str, what: str) -> str:
    try:
        text.encode()
    except UnicodeError:
        raise InputError(f"{what} is not valid Unicode: {brief(text)}") from None
    return text
