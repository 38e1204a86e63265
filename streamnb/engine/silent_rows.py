"""Test-then-train with silence, for rows that carry their own labels and so need no join."""

from collections import deque
from collections.abc import Iterable, Iterator

from streamnb.engine.batch import Batch
from streamnb.engine.records import Reject
from streamnb.engine.scoring import Extras, Scored, score
from streamnb.engine.silence import REACH, Silence, is_silent
from streamnb.models.spam.spam_filter import SpamFilter


def run_with_silence(
    model: SpamFilter, extras: Extras, batches: Iterable[Batch]
) -> Iterator[Scored | Reject]:
    """It teaches what a worker would, with each row's number as its offset."""
    rows = _Rows(model, extras)
    for batch in batches:
        done = 0
        for cut in rows.listen(batch):
            yield from rows.score(batch[done:cut])
            rows.learn_silence()
            done = cut
        yield from rows.score(batch[done:])


class _Rows:
    def __init__(self, model: SpamFilter, extras: Extras) -> None:
        self._model, self._extras, self._silence = model, extras, Silence()
        self._place = 0  # of the next row to be scored
        self._held: deque[tuple[int, Scored]] = deque()  # recent runs with rows that have no label

    def listen(self, batch: Batch) -> Iterator[int]:
        """Hear a batch's labels, and stop before each row where silence may be due."""
        silence, start, labels = self._silence, self._place, batch.labels
        unlabelled = labels.count(None)
        if unlabelled == len(labels) and not silence.is_telling:
            return
        if not unlabelled and not silence.spam and silence.last_labelled == start - 1:
            silence.last_labelled += len(labels)  # that is all that hearing them would change
            return
        for place, label in enumerate(labels, start):
            if silence.allowed and place % silence.step == 0 and silence.is_telling:
                yield place - start
            if label is not None:
                silence.hear(label, place, place)

    def score(self, batch: Batch) -> Iterator[Scored | Reject]:
        for result in score(self._model, self._extras, batch):
            if isinstance(result, Scored) and None in result.batch.labels:
                self._held.append((self._place, result))
            self._place += len(result.batch) if isinstance(result, Scored) else 1
            yield result
        self._forget(before=max(self._place - REACH, self._silence.cursor))

    def learn_silence(self) -> None:
        due, quiet = self._silence.due(self._place), []
        for start, scored in self._held:
            part = slice(max(due.start - start, 0), max(due.stop - start, 0))
            verdicts = scored.verdicts[part]
            for m, verdict in zip(scored.batch[part] if verdicts else (), verdicts, strict=True):
                bad = bool(m.label_fault)
                if m.label is None and is_silent(self._model, m.id, m.x, verdict or "", bad):
                    quiet.append(m.x)
        self._silence.spend(len(quiet))
        if quiet:
            self._model.learn_silence(quiet)

    def _forget(self, before: int) -> None:
        while self._held and self._held[0][0] + len(self._held[0][1].batch) <= before:
            self._held.popleft()
