"""What the multinomial, Bernoulli and complement models share: records of counts by token."""

import re
import struct
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from river import base

from streamnb.errors import InputError
from streamnb.features import tokens
from streamnb.features.bags import bag_of_text, names_in_text
from streamnb.features.hashing import fold, seed
from streamnb.models.bag_model import BagModel
from streamnb.stats.bag_counts import opened
from streamnb.utils import checks
from streamnb.utils.checks import LARGEST, Fields
from streamnb.utils.kernel import kernel
from streamnb.utils.locking import locked
from streamnb.wording import brief

_NAME = 99  # the kind of token, apart from those of `tokens`
_UNFIT = re.compile("[\0\ud800-\udfff]")  # the separator of names, and what UTF-8 cannot hold


class CountModel(BagModel):
    """A record is a dict of amounts, as `BagOfWords` and `TFIDF` give, or else a text."""

    reads = "either"
    features_version = f"names-1 {tokens.VERSION}"

    @locked
    def knows(self, x: Fields) -> bool:
        return bool(self._bags.rows_of(self._features(dict.fromkeys(x, 1))).any())

    def _features(self, x: Any) -> bytes:
        if isinstance(x, str):
            return bag_of_text(x)
        try:  # most records are plain, and need no cleaning
            bag = bytearray(_packer(len(x))(*x.values()))
            if _hash_into(bag, "\0".join(x).encode()):
                return bytes(bag)
        except (TypeError, AttributeError, ValueError, OverflowError, struct.error):
            pass
        return CountModel._features(self, _cleaned(x))

    def _names(self, x: Any) -> list[str]:
        if isinstance(x, str):
            return names_in_text(x)
        return [name.removeprefix("\1") for name in _cleaned(x)]

    def _more_tags(self) -> set[str]:
        return {base.tags.POSITIVE_INPUT}


@lru_cache(1000)
def _packer(n: int) -> Callable[..., bytes]:
    """Of n amounts, with room for their hashes before them."""
    return struct.Struct(f"{8 * n}x{n}d").pack


def _cleaned(x: Any) -> dict[str, float]:
    """The record without its missing values, and with a plain name for each odd one."""
    if not hasattr(x, "items"):
        raise InputError(f"a record must be a dict of counts, or a text, got {brief(x)}")
    cleaned = {}
    for name, given in x.items():
        if (amount := checks.scalar(given, f"the count of {brief(name)}")) is not None:
            if not isinstance(name, str) or _UNFIT.search(name):
                name = "\1" + ascii(name.item() if isinstance(name, np.generic) else name)
            cleaned[name] = checks.number(f"the count of {brief(name)}", amount)
    return cleaned


@kernel
def _hash_into(bag: bytearray, names: bytes) -> bool:
    """Fill in the hashes of names that have zero bytes between them. False if anything is amiss."""
    hashes, amounts = opened(bag)
    n, at = len(hashes), 0
    for i in range(n):
        state = seed(_NAME)
        while at < len(names) and names[at]:
            state, at = fold(state, names[at]), at + 1
        hashes[i], at = state or np.uint64(1), at + 1
        if not 0 <= amounts[i] <= LARGEST:
            return False
    return n == 0 or at > len(names)
