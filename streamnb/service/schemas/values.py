"""What Avro and Protobuf can hold and JSON cannot, as JSON would have it."""

import numpy as np

from streamnb.errors import InputError
from streamnb.mail.parser import is_mail

_MOST_DIGITS = 150


def text(data: bytes) -> str:
    """A mail names its own charsets, so its bytes are kept as Latin-1, as a text field has them."""
    try:
        return data.decode("ascii" if data.isascii() else "latin-1" if is_mail(data) else "utf-8")
    except UnicodeError:
        return data.decode("latin-1")


def double(number: float) -> float | None:
    return number if number == number else None


def single(number: float) -> float | None:
    """The shortest decimal that gives these 32 bits, which is what a producer of JSON writes.

    >>> single(0.10000000149011612)
    0.1
    """
    return double(float(str(np.float32(number))))


def decimal(unscaled: bytes, scale: int) -> int | float:
    """A whole number stays exact, since it may be an id.

    >>> decimal(b"\\xfb\\x2e", 2)
    -12.34
    """
    number = int.from_bytes(unscaled, signed=True)
    if abs(scale) > _MOST_DIGITS or abs(number) >= 10**_MOST_DIGITS:
        raise InputError(f"a decimal has more than the limit of {_MOST_DIGITS} digits")
    exact: int | float = number / 10**scale if scale > 0 else number * 10**-scale
    return exact
