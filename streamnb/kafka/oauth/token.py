"""A bearer token, checked. No message here repeats any part of one."""

import base64
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import msgspec

from streamnb.errors import BrokerError, SetupError

EXTENSIONS = "pairs of a name, in letters and not auth, and a value in printable ASCII"

_UNSTATED_LIFE = 60.0  # seconds


class _Claims(msgspec.Struct):
    exp: float


@dataclass(frozen=True)
class Token:
    value: str = field(repr=False)
    expires_at: float  # in seconds since 1970
    extensions: Mapping[str, str] = field(repr=False)

    @classmethod
    def of(cls, giver: str, value: object, expires_at: float | None, extensions: object) -> Self:
        """With no expiry, a JWT's own counts. Any other token is taken to last a minute."""
        if not isinstance(value, str) or not re.fullmatch(r"[!-~]+", value):
            raise SetupError(f"{giver} must give a token that is ASCII text with no spaces")
        if not isinstance(extensions, Mapping) or not are_extensions(extensions):
            raise SetupError(f"the extensions from {giver} must be {EXTENSIONS}")
        made = cls(value, _own_expiry(value) if expires_at is None else expires_at, {**extensions})
        if not made.seconds_left > 0:
            raise BrokerError(f"{giver} gave a token that has expired, by this machine's clock")
        return made

    @property
    def seconds_left(self) -> float:
        return self.expires_at - time.time()


def are_extensions(pairs: Mapping[Any, object]) -> bool:
    """Whether they fit in the message of RFC 7628."""
    return all(
        isinstance(name, str)
        and isinstance(value, str)
        and re.fullmatch(r"(?!auth$)[A-Za-z]+", name)
        and re.fullmatch(r"[ -~]+", value)
        for name, value in pairs.items()
    )


def _own_expiry(value: str) -> float:
    try:
        _, claims, _ = value.split(".")
        return msgspec.json.decode(base64.urlsafe_b64decode(claims + "=="), type=_Claims).exp
    except (ValueError, msgspec.DecodeError):
        return time.time() + _UNSTATED_LIFE
