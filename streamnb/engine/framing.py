"""Schema Registry framing: a zero byte, a schema's id in four bytes, and then the encoded value."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple, Protocol

import msgspec

from streamnb.engine.records import MAX_KEY_BYTES, Records
from streamnb.errors import InputError
from streamnb.utils import checks

HEAD_BYTES = 5
NO_HEADERS = "a schema id is read from the start of the value, and not from a header"

# Binary keys are common, and one in 256 random ones starts with a zero. So a key counts as framed
# only if its id is from 1 to 2**24 - 1.
_FIRST_KEY, _PAST_KEYS = b"\0\0\0\0\1", b"\0\1"


class Role(NamedTuple):
    """What a value is read as, for a format that cannot tell a default from a missing field."""

    label_fields: tuple[str, ...] = ()
    id_field: str = ""
    is_label: bool = False


class Schemas(Protocol):
    """Whatever turns framed values into the values that JSON has."""

    def fetch(self, ids: Collection[int]) -> None:
        """Make ready to `read`. Raises `RegistryError` if it cannot tell what an id means."""

    def read(self, framed: bytes, role: Role) -> Any:
        """Raises `InputError` if the id names no schema, or the bytes do not fit it."""


_KEY = Role()


def is_framed(value: bytes) -> bool:
    return len(value) >= HEAD_BYTES and not value[0]


def schema_id(framed: bytes) -> int:
    return int.from_bytes(framed[1:HEAD_BYTES])


def schema_ids(records: Records) -> set[int]:
    """Those that the keys and the values name."""
    heads = _heads(records.values).union(filter(_is_framed_key, _heads(records.keys)))
    return set(map(schema_id, filter(is_framed, heads)))


def plain_keys(schemas: Schemas, keys: list[bytes | None]) -> list[bytes | None]:
    """What each framed key says, as a plain key would say it. For any other key, `None`."""
    if not _heads(keys):
        return [None] * len(keys)
    return [_plain_key(schemas, key) if key and _is_framed_key(key) else None for key in keys]


def _heads(column: Iterable[bytes | None]) -> set[bytes]:
    return {each[:HEAD_BYTES] for each in column if each and not each[0]}


def _is_framed_key(key: bytes) -> bool:
    return HEAD_BYTES <= len(key) <= MAX_KEY_BYTES and _FIRST_KEY <= key < _PAST_KEYS


def _plain_key(schemas: Schemas, key: bytes) -> bytes | None:
    try:
        said = schemas.read(key, _KEY)
    except InputError:  # it only looks framed, as a large number does
        return None
    while type(said) is dict and len(said) == 1:
        [said] = said.values()
    if said is None or type(said) is bytes:
        return said
    if isinstance(said, dict | list):
        return msgspec.json.encode(said, order="sorted")
    return checks.spelled(said).encode()
