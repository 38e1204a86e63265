"""Near-copies: texts that differ only in numbers, links and a few words, such as names.

Records of a table are copies only if all their features are equal.
"""

import re
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from scipy.sparse import csr_array

from streamnb.features import tokens
from streamnb.features.characters import plain
from streamnb.utils.kernel import Hashes, Mask

# The words of one text that the other may lack: this share, and no more than this many.
_OWN_SHARE, _MOST_OWN = 0.3, 20
_MOST_BYTES = 20_000  # several times the words that a model reads

_LINK = re.compile(
    rb"(?:https?://|www\.|(?<![\w.-])[\w-]++(?:\.[\w-]++)++/|(?<![\w.-])[\w.-]++@)[!-~]*+"
)
_NUMBER = re.compile(rb"(?<![a-z])[a-z]*+[0-9][0-9a-z]*+(?:[.,:/-][0-9]++)*+")


class Copies:
    """Among some messages. A copy's copy need not be one, so no chain joins unlike texts."""

    def __init__(self, xs: Sequence[Any], are_texts: bool) -> None:
        words = [_words(text_of(x)) if are_texts or type(x) is str else _whole(x) for x in xs]
        self._sizes = np.array(list(map(len, words)), np.int64)
        known, columns = np.unique(np.concatenate([_NONE, *words]), return_inverse=True)
        rows = np.ones(len(columns), np.int32), columns, np.append(0, self._sizes.cumsum())
        self._words = csr_array(rows, shape=(len(xs), len(known)))

    def of(self, i: int) -> Mask:
        """Message i and its near-copies."""
        shared = self._words @ self._words[[i]].toarray()[0]
        larger = np.maximum(self._sizes, self._sizes[i])
        near: Mask = larger - shared <= np.minimum(_OWN_SHARE * larger, _MOST_OWN)
        return near


def text_of(x: Any) -> str:
    """A text model's input, without any facts."""
    return str(x if isinstance(x, str) else x["text"])


_NONE: Hashes = np.empty(0, np.uint64)


def _words(text: str) -> Hashes:
    """Each once. All links and addresses are one word, and so are all words with digits."""
    squeezed = b" ".join(plain(text).split(maxsplit=tokens.MAX_WORDS))[:_MOST_BYTES]
    sound = squeezed.decode(errors="ignore").encode()  # the cut may fall inside a character
    return np.unique(tokens.words(_LINK.sub(b" www ", _NUMBER.sub(b"0", sound)))[0])


def _whole(x: Any) -> Hashes:
    return np.array([hash(msgspec.msgpack.encode(x, order="sorted")) % 2**64], np.uint64)
