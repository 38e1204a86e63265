"""The spam filter's way with many messages at once: by column, in one compiled loop."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from streamnb.features.characters import plain, plain_many
from streamnb.features.facts import Facts
from streamnb.features.spam_tokens import Messages, read_many
from streamnb.models.spam.counts import SpamCounts
from streamnb.models.spam.learning import GIVEN, JUDGED, UNLABELLED, Labels, Update
from streamnb.models.spam.lesson import SpamLesson
from streamnb.models.spam.scoring import HAM, SPAM
from streamnb.utils.kernel import Floats

Witness = tuple[int, str | None]
"""A label's source, and its reporter's name."""

ANYONE: Witness = (GIVEN, None)

_CODES = {None: UNLABELLED, False: HAM, True: SPAM}


class SpamBatch(list[Any]):
    """Records, with their tokens. Making one reads no count."""

    def __init__(self, xs: list[Any], facts: Facts) -> None:
        super().__init__(xs)
        self._texts = list(map(facts.text_of, xs)) if facts.names else xs
        self._columns = read_many(*plain_many(self._texts), facts.hashes_of(xs))

    def facts_of(self, i: int) -> bytes:
        return bytes(self._columns.facts[i].data)

    def predict_learn(
        self, counts: SpamCounts, ys: list[Any], witnesses: Sequence[Witness] | None
    ) -> tuple[Floats, Iterator[SpamLesson]]:
        """Each message's P(spam) before its label, and the lessons. All reporters must fit."""
        codes = np.fromiter(map(_CODES.__getitem__, ys), np.int64, len(ys))
        sources, reporters = np.full(len(ys), GIVEN), np.zeros(len(ys), np.int64)
        rows: dict[str | None, int] = {None: 0}
        if witnesses:
            sources[:] = [source for source, _ in witnesses]
            names = (name if source in JUDGED else None for source, name in witnesses)
            reporters[:] = [rows.setdefault(name, len(rows)) for name in names]
        reputations = np.array(list(map(counts.reporters.of, rows)))
        labels = Labels(codes, sources, reporters, reputations)
        out, rejoined = np.empty((len(ys), 1 + len(Update._fields))), {}
        i = -1
        while (i := counts.predict_learn(i + 1, self._columns, labels, out)) < len(ys):
            rejoined[i], one = self._rejoined(i, counts), slice(i, i + 1)
            label = Labels(codes[one], sources[one], reporters[one], reputations)
            counts.predict_learn(0, rejoined[i], label, out[one])
        for name, (n, doubts) in zip(rows, reputations.tolist(), strict=True):
            if name:
                counts.reporters.put(name, (n, doubts))

        def lessons() -> Iterator[SpamLesson]:
            places = np.flatnonzero(codes != UNLABELLED)
            messages, updates = self._columns.packed(places), out[places, 1:].tolist()
            for i, message, update in zip(places.tolist(), messages, updates, strict=True):
                read = next(rejoined[i].packed(np.array([0]))) if i in rejoined else message
                witness = witnesses[i] if witnesses else ANYONE
                yield SpamLesson.of(read, ys[i], 1.0, 0, update, *witness)

        return out[:, 0], lessons()

    def _rejoined(self, i: int, counts: SpamCounts) -> Messages:
        text = counts.rejoined(plain(self._texts[i]))
        alone = read_many(text, np.array([len(text)]), self._columns.facts[i : i + 1])
        alone.spaced[0] = False  # what is still apart was judged to be so
        return alone
