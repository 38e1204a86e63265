"""How letters that are spaced apart become the words that the spam filter knows."""

import math

import numpy as np

from streamnb.features.characters import DIGIT, LETTER
from streamnb.features.hashing import fold, seed
from streamnb.features.spacing import IS_GAP
from streamnb.features.tokens import MAX_WORDS, WORD, character
from streamnb.stats.token_table import SUMS, Arrays, row_of
from streamnb.utils.kernel import Bytes, Ints, kernel

_WIDEST_BREAK = 9  # bytes between two words
_LONGEST_WORD = 24
_MOST_LETTERS = 10 * MAX_WORDS  # in one run, since reading stops before it needs more

# The cost of a known word is −log of its frequency. That of an unknown one goes by its length.
_UNKNOWN_WORD, _UNKNOWN_LETTER = 10.0, 1.5

_CODE, _START, _END = range(3)  # the columns of a run


@kernel
def rejoined(text: bytes, table: Arrays, n_tokens: float) -> Bytes:
    """A `plain` text with each run of lone letters and digits joined into words.

    The words are the likeliest by the table's first two columns, which count `n_tokens` in all.
    """
    out, run = (
        np.frombuffer(text, np.uint8).copy(),
        np.empty((min(len(text), _MOST_LETTERS), 3), np.int64),
    )
    at = n = 0
    in_word = False
    while at < len(text):
        code, role, end = character(text, at)
        is_letter = LETTER <= role <= DIGIT
        if is_letter and in_word and n and run[n - 1, _END] == at:
            n -= 1  # that one began a longer word
        is_next = n == 0 or (at - run[n - 1, _END] <= _WIDEST_BREAK and n < len(run))
        if not IS_GAP[text[at]] and (in_word or not is_letter or not is_next):
            if n > 1:
                _join(run[:n], out, table, n_tokens)
            n = 0
        if is_letter and not in_word:
            run[n, _CODE], run[n, _START], run[n, _END] = code, at, end
            n += 1
        at, in_word = end, is_letter
    _join(run[:n], out, table, n_tokens)
    return out


@kernel
def _join(run: Ints, out: Bytes, table: Arrays, n_tokens: float) -> None:
    """Overwrite the gaps inside words with NUL, which reading passes over.

    Viterbi's algorithm finds the words. A gap that is wider than the run's narrowest parts two.
    """
    n, sums, narrowest = len(run), table[SUMS], _WIDEST_BREAK
    for i in range(1, n):
        narrowest = min(narrowest, run[i, _START] - run[i - 1, _END])
    costs, begins = np.full(n + 1, math.inf), np.zeros(n + 1, np.int64)
    costs[0] = 0.0
    for begin in range(n):
        word = seed(WORD)
        for i in range(begin, min(begin + _LONGEST_WORD, n)):
            if i > begin and run[i, _START] - run[i - 1, _END] > narrowest:
                break
            word = fold(word, run[i, _CODE])
            row = row_of(table, word)
            known = math.log(n_tokens / (sums[row, 0] + sums[row, 1])) if row else math.inf
            cost = costs[begin] + min(known, _UNKNOWN_WORD + _UNKNOWN_LETTER * (i + 1 - begin))
            if cost < costs[i + 1]:
                costs[i + 1], begins[i + 1] = cost, begin
    begin = n
    for i in range(n - 1, 0, -1):
        begin = begins[i + 1] if i < begin else begin
        for at in range(run[i - 1, _END], run[i, _START]):
            out[at] = 32 if i == begin else 0
