"""How well predictions matched their labels."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from streamnb.engine.scoring import Scored
from streamnb.evaluation.ranking import Ranking
from streamnb.models.classifier import AnyModel
from streamnb.utils.kernel import Floats, Ints, Mask

_LEAST_PROBABILITY = 1e-15  # keeps the log loss of a certain mistake finite
_NO_VERDICT = -1  # in place of a column


class Judged(NamedTuple):
    """The labelled messages of a run: their places in it, and how each one fared."""

    places: Ints
    p_label: Floats  # the probability that was given to the label
    wrong: Mask
    was_known: Mask  # whether the label was one of the model's classes


class Scorecard:
    """A labelled message that got no verdict counts as an error."""

    def __init__(self, model: AnyModel) -> None:
        self._class_name = model.class_name
        self.verdicts: Counter[str | None] = Counter()
        self.decisions: Counter[str] = Counter()
        self.confusion: Counter[tuple[str, str | None]] = Counter()  # by label and verdict
        self.labels: dict[Any, str] = {}  # their names, in the order that they came
        self.ranking = Ranking()  # of the log-odds of the first label, while there are two
        self.silent = 0  # messages that were learned from silence, which judges nothing
        self.label_runs = 0  # stretches of equal labels
        self._loss, self._last_code = 0.0, -1

    def add(self, scored: Scored) -> Judged:
        self.verdicts.update(scored.verdicts)
        self.decisions.update(scored.decisions or ())
        places, codes = self._coded(scored.batch.labels)
        if not len(places):
            return Judged(places, np.zeros(0), np.zeros(0, bool), np.zeros(0, bool))
        self.label_runs += int(np.count_nonzero(np.diff(codes, prepend=self._last_code)))
        self._last_code = codes.item(-1)
        # A label that the model does not know yet gets a last column, of zeros.
        names, proba = scored.names, np.pad(scored.proba[places], [(0, 0), (0, 1)])
        column_of = {name: column for column, name in enumerate(names)}
        by_code = np.array([column_of.get(name, len(names)) for name in self.labels.values()])
        label_columns, verdict_columns = by_code[codes], proba.argmax(axis=1)
        if scored.verdicts[0] is None:
            verdict_columns[:] = _NO_VERDICT
        self._confuse(codes, verdict_columns, names)
        p_label = proba[np.arange(len(places)), label_columns]
        self._loss -= float(_log(p_label, _LEAST_PROBABILITY).sum())
        if len(self.labels) <= 2:
            self._rank(proba, by_code[0], is_first=codes == 0)
        return Judged(places, p_label, verdict_columns != label_columns, label_columns < len(names))

    def _rank(self, proba: Floats, column: int, is_first: Mask) -> None:
        others = proba @ (np.arange(proba.shape[1]) != column)
        self.ranking.add(_log(proba[:, column]) - _log(others), is_first.astype(np.float64))

    def _coded(self, labels: list[Any]) -> tuple[Ints, Ints]:
        """Where the labels are, and each one's code: its place in `self.labels`."""
        code_of = {label: code for code, label in enumerate(self.labels)} | {None: -1}
        try:
            codes = np.fromiter(map(code_of.__getitem__, labels), np.int64, len(labels))
        except KeyError:
            self.labels |= {
                y: self._class_name(y) for y in dict.fromkeys(labels) if y not in code_of
            }
            return self._coded(labels)
        return np.flatnonzero(codes >= 0), codes[codes >= 0]

    def _confuse(self, codes: Ints, verdict_columns: Ints, names: list[str]) -> None:
        labels, verdicts = list(self.labels.values()), [None, *names]
        pairs = codes * len(verdicts) + (verdict_columns - _NO_VERDICT)
        cells, counts = np.unique(pairs, return_counts=True)
        for cell, n in zip(cells.tolist(), counts.tolist(), strict=True):
            self.confusion[labels[cell // len(verdicts)], verdicts[cell % len(verdicts)]] += n

    @property
    def records(self) -> int:
        return self.verdicts.total()

    @property
    def labelled(self) -> int:
        return self.confusion.total()

    @property
    def label_counts(self) -> Counter[str]:
        counts = Counter[str]()
        for (label, _), n in self.confusion.items():
            counts[label] += n
        return counts

    @property
    def errors(self) -> int:
        return sum(n for (label, verdict), n in self.confusion.items() if label != verdict)

    @property
    def accuracy(self) -> float | None:
        return 1 - self.errors / self.labelled if self.labelled else None

    @property
    def log_loss(self) -> float | None:
        return self._loss / self.labelled if self.labelled else None

    @property
    def auc(self) -> float | None:
        return self.ranking.auc if len(self.labels) == 2 else None


def _log(p: Floats, least: float = 1e-300) -> Floats:
    return np.log(np.maximum(p, least))
