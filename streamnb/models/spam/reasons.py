"""The strongest parts of a message's log-odds, which the compiled loop notes as it scores.

A part's place is that of its token, or else below zero: ~i for the fact number i, and after the
facts for the parts of the `Score` that belong to no token.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamnb.features import token_names
from streamnb.features.facts import MAX_CATEGORIES, Facts
from streamnb.features.folding import plain_many
from streamnb.features.spam_tokens import MAX_TOKENS, Message
from streamnb.models.explanation import MAX_NAME_LENGTH, Reason
from streamnb.models.reasons import by_record
from streamnb.models.spam.scoring import Score, fact_term
from streamnb.stats.token_table import Arrays
from streamnb.utils.kernel import Floats, inner
from streamnb.wording import clipped

_OF_SCORE = (
    "(a stretch that looks like spam)",
    "(too little ham is known)",
    "(labels on copies of this message)",
    "(this tenant's own labels)",
)
MOST_PARTS = MAX_TOKENS + MAX_CATEGORIES + len(_OF_SCORE)


@inner
def note_strongest(
    message: Message, score: Score, terms: Floats, table: Arrays, totals: Floats, notes: Floats
) -> None:
    """Fill zeros with a weight and a place for each, the strongest first. `terms` are spent."""
    n, q = len(message.tokens), 1 / math.sqrt(message.size)
    for i in range(n):
        terms[i] *= q
    end = n
    for fact in message.facts[1:]:
        terms[end], end = fact_term(fact, table, totals) if fact else 0.0, end + 1
    for part in (score.stretch, score.caution, score.copies, score.tenant):
        terms[end], end = part, end + 1
    last = 0  # where the next one goes, unless it is stronger than those before
    for i in range(end):
        if abs(terms[i]) > abs(notes[last]):
            k, last = last, min(last + 2, len(notes) - 2)
            while k and abs(terms[i]) > abs(notes[k - 2]):
                notes[k], notes[k + 1], k = notes[k - 2], notes[k - 1], k - 2
            notes[k], notes[k + 1] = terms[i], i if i < n else ~(i - n)


def named(
    notes: Floats, xs: Sequence[Any], texts: Sequence[Any], rejoined: Mapping[int, bytes],
    facts: Facts,
) -> list[list[Reason]]:  # fmt: skip
    """Each record's reasons, from its row of notes. Some `texts` were read as `rejoined`."""
    records, ranks = notes[:, ::2].nonzero()
    weights, places = notes[records, 2 * ranks], notes[records, 2 * ranks + 1].astype(np.int64)
    data, lengths = plain_many(texts)
    ends = np.append(lengths, list(map(len, rejoined.values()))).astype(np.int64).cumsum()
    bounds = np.column_stack([np.append(0, ends)[:-1], ends])
    bounds[list(rejoined)] = bounds[len(texts) :]
    chosen = np.column_stack([records, places.clip(min=0)])
    names = token_names.names(b"".join([data, *rejoined.values()]), bounds, chosen)
    for i in np.flatnonzero(places < 0).tolist():
        values = facts.values_of(xs[records.item(i)])[1:] if facts.names else []
        names[i] = _other_name(values, ~places.item(i))
    return by_record(Reason.many(names, weights), notes[:, ::2])


def _other_name(facts: list[tuple[str | None, str]], i: int) -> str:
    if i >= len(facts):
        return _OF_SCORE[i - len(facts)]
    return clipped("{} = {}".format(*facts[i]), MAX_NAME_LENGTH)
