"""The model file: `STREAMNB`, a two-byte version, MessagePack data, and a SHA-256 of all that.

It holds numbers and names only, so opening one runs no code.
"""

import hashlib
from typing import Annotated, Any

import msgspec

from streamnb.errors import ModelFileError
from streamnb.wording import brief

MAGIC = b"STREAMNB"
# 2 adds the spam filter's fingerprints, facts, silent lessons and reporters; 3 the records with
# gaps that a network keeps, and the first lessons of a variable that was added with bins to learn.
VERSION = 3
_HEAD_BYTES = len(MAGIC) + 2
_CHECKSUM_BYTES = 32

_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**53)]


class Recipe(msgspec.Struct, frozen=True):
    """How to make an empty model. `features` names the way that it reads a record."""

    kind: str
    settings: dict[str, Any]
    features: str

    def __str__(self) -> str:
        settings = ", ".join(f"{name}={brief(value)}" for name, value in self.settings.items())
        return f"the {self.kind} model ({settings}; {self.features})"


class Contents(msgspec.Struct, frozen=True):
    """A whole model. `counts` is MessagePack, in a shape that the model's class decides."""

    recipe: Recipe
    applied: _Count  # these two are the clock
    now: _Count
    counts: bytes


def pack(contents: Contents, version: int = 1) -> bytes:
    data = bytearray(MAGIC + version.to_bytes(2))  # filled in place, since a model can be large
    msgspec.msgpack.Encoder().encode_into(contents, data, _HEAD_BYTES)
    data += hashlib.sha256(data).digest()
    return bytes(data)


def unpack(data: bytes) -> Contents:
    if not data.startswith(MAGIC):
        raise ModelFileError("not a streamnb model file")
    body = memoryview(data)[:-_CHECKSUM_BYTES]
    if hashlib.sha256(body).digest() != data[-_CHECKSUM_BYTES:]:
        raise ModelFileError("damaged or cut short: the checksum does not match")
    version = int.from_bytes(body[len(MAGIC) : _HEAD_BYTES], "big")
    if not 1 <= version <= VERSION:
        raise ModelFileError(f"format version {version} needs a newer streamnb")
    return msgspec.msgpack.decode(body[_HEAD_BYTES:], type=Contents)
