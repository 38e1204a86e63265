"""What the multinomial, Bernoulli and complement models share: records of counts by token."""

import struct
from typing import Any

import numpy as np
from river import base

from streamnb.core import checks
from streamnb.core.bag_counts import bag_of
from streamnb.core.bag_model import BagModel
from streamnb.core.checks import LARGEST, Fields
from streamnb.core.hashing import fold, seed
from streamnb.core.kernel import Hashes, kernel
from streamnb.errors import InputError, brief
from streamnb.text import tokens
from streamnb.text.characters import plain

_NAME = 99  # the kind of token, apart from those of `tokens`


class CountModel(BagModel):
    """A record is a dict of amounts, as `BagOfWords` and `TFIDF` give, or else a text."""

    reads = "either"
    features_version = f"names-1 {tokens.VERSION}"

    def knows(self, x: Fields) -> bool:
        return bool(self._bags.rows_of(self._features(dict.fromkeys(x, 1))).any())

    def _features(self, x: Any) -> bytes:
        if isinstance(x, str):
            hashes = tokens.hashes(plain(x))[:-1]
            return bag_of(hashes, np.ones(len(hashes)))
        try:
            amounts = struct.pack(f"{len(x)}d", *x.values())
            hashes = _hashed("\0".join(x).encode(), amounts)
            if len(hashes) == len(x):
                return hashes.tobytes() + amounts
        except (TypeError, AttributeError, ValueError, OverflowError, struct.error):
            pass
        return CountModel._features(self, _cleaned(x))

    def _names(self, x: Any) -> list[str]:
        if isinstance(x, str):
            return tokens.names(plain(x))[:-1]
        return [name.removeprefix("\1") for name in _cleaned(x)]

    def _more_tags(self) -> set[str]:
        return {base.tags.POSITIVE_INPUT}


def _cleaned(x: Any) -> dict[str, float]:
    """The record without its missing values, and with a plain name for each odd one."""
    if not hasattr(x, "items"):
        raise InputError(f"a record must be a dict of counts, or a text, got {brief(x)}")
    cleaned = {}
    for name, given in x.items():
        if (amount := checks.scalar(given, f"the count of {brief(name)}")) is not None:
            if (
                not isinstance(name, str)
                or "\0" in name
                or name != name.encode(errors="replace").decode()
            ):
                name = "\1" + ascii(name.item() if isinstance(name, np.generic) else name)
            cleaned[name] = checks.number(f"the count of {brief(name)}", amount)
    return cleaned


@kernel
def _hashed(names: bytes, amounts: bytes) -> Hashes:
    """The hashes of names that have zero bytes between them; none, if anything is amiss."""
    values = np.frombuffer(amounts, np.float64)
    hashes, i = np.full(len(values), seed(_NAME)), 0
    for byte in names:
        if byte:
            hashes[i] = fold(hashes[i], byte)
        elif (i := i + 1) == len(values):
            return hashes[:0]
    for i, value in enumerate(values):
        if not (0 <= value <= LARGEST and hashes[i]):
            return hashes[:0]
    return hashes
