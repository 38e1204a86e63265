"""A record's facts: fields such as the sender, whose whole value is one token."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import starmap
from operator import itemgetter
from typing import Any

import numpy as np

from streamnb.errors import InputError
from streamnb.features.characters import joined_columns
from streamnb.utils import checks, frames
from streamnb.utils.kernel import Hashes
from streamnb.utils.vectors import Strings
from streamnb.wording import brief

MAX_CATEGORIES = 100


class Facts:
    """Stored models hold these hashes: any change to them needs a new `tokens.VERSION`."""

    def __init__(self, categories: list[str], tenant: str | None) -> None:
        if len(categories) > MAX_CATEGORIES:
            raise InputError(f"there may be {MAX_CATEGORIES} categories at most")
        if tenant is not None and not (isinstance(tenant, str) and tenant):
            raise InputError(f"tenant must be the name of a field, got {brief(tenant)}")
        self.names = tuple(dict.fromkeys(filter(None, (tenant, *categories))))
        self._columns = (tenant, *categories) if self.names else ()

    def text_of(self, x: Any) -> Any:
        """The record without its facts."""
        if not (self.names and isinstance(x, Mapping)):
            return x
        return {name: value for name, value in x.items() if name not in self.names}

    def values_of(self, x: Any) -> list[tuple[str | None, str]]:
        """The tenant and then each category, with its value as text: empty if it is missing."""
        fields = x if isinstance(x, Mapping) else {}
        return [(name, _spelled(name, fields.get(name)) if name else "") for name in self._columns]

    def packed(self, x: Any) -> bytes:
        """`values_of` as tokens of eight bytes each. A missing value is 0."""
        return b"".join(starmap(_token, self.values_of(x))) if self.names else b""

    def split(self, data: Any) -> tuple[Sequence[Any], Hashes]:
        """Of a sequence or a frame: each record's `text_of`, and a row with its `packed` facts."""
        if isinstance(data, Strings):
            return data, np.zeros((len(data), len(self._columns)), np.uint64)
        xs = [] if (columns := frames.columns(data)) else frames.items(data)
        if columns := columns or (_by_column(xs) if self.names else {}):
            n = len(next(iter(columns.values())))
            facts = np.zeros((n, len(self._columns)), np.uint64)
            for i, name in enumerate(self._columns):
                if name and name in columns:
                    facts[:, i] = _tokens(name, columns[name])
            prose = {name: column for name, column in columns.items() if name not in self.names}
            return joined_columns(prose, n), facts
        packed = bytearray().join(map(self.packed, xs) if self.names else ())
        facts = np.frombuffer(packed, np.uint64).reshape(len(xs), len(self._columns))
        return list(map(self.text_of, xs)) if self.names else xs, facts

    def is_tenant(self, name: str | None, packed: bytes) -> bool:
        """Whether this is the name of a record's tenant."""
        tenant = self._columns[0] if self._columns else None
        return bool(name and tenant and packed.startswith(_token(tenant, name)))


NO_FACTS = Facts([], None)


def _by_column(xs: list[Any]) -> dict[Any, list[Any]]:
    """Nothing, unless all are dicts with the same fields."""
    if {*map(type, xs)} == {dict} and {*map(len, xs)} == {len(xs[0])}:
        with suppress(KeyError):
            return {name: list(map(itemgetter(name), xs)) for name in xs[0]}
    return {}


def _tokens(name: str, column: list[Any]) -> Hashes:
    values, places = frames.distinct([_spelled(name, value) for value in column])
    tokens = b"".join([_token(name, value) for value in values])
    return np.frombuffer(tokens, np.uint64)[places]


def _spelled(name: str, value: object) -> str:
    return (
        value.strip() if type(value) is str else checks.as_name(value, f"the field {brief(name)}")
    )


def _token(name: str | None, value: str) -> bytes:
    data = f"{name}\0{value}".encode(errors="surrogatepass")
    return hashlib.blake2b(data, digest_size=8).digest() if value else bytes(8)
