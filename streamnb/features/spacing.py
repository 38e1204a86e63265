"""Letters that are spaced apart, as in `f r e e` or `f.r.e.e`."""

import numpy as np

from streamnb.utils.kernel import inner

LEAST_RUN = 4  # lone letters in a row; ordinary text has up to three, as in `u.s.a.`
IS_GAP = np.isin(range(256), list(b" \t\r\n.-_*"))

_WIDEST_GAP = 3  # bytes between two letters of a word


@inner
def _are_gaps(text: bytes, start: int, end: int) -> bool:
    while start < end and IS_GAP[text[start]]:
        start += 1
    return start == end


@inner
def continues_run(text: bytes, last_end: int, start: int) -> bool:
    """Whether a lone letter at `start` could be of one word with the letter before."""
    return start - last_end <= _WIDEST_GAP and _are_gaps(text, last_end, start)
