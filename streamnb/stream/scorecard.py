"""How well predictions matched their labels."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from streamnb.core.kernel import Floats
from streamnb.core.model import AnyModel
from streamnb.stream.ranking import Ranking
from streamnb.stream.scoring import Scored

_LEAST_PROBABILITY = 1e-15  # keeps the log loss of a certain mistake finite


class Judged(NamedTuple):
    """The labelled messages of a run: their places in it, and how each one fared."""

    places: Any
    truths: Floats  # the probability that was given to the label
    wrong: Any


class Scorecard:
    """A labelled message that got no verdict counts as an error."""

    def __init__(self, model: AnyModel) -> None:
        self._class_name = model.class_name
        self.verdicts: Counter[str | None] = Counter()
        self.decisions: Counter[str] = Counter()
        self.confusion: Counter[tuple[str, str | None]] = Counter()  # by label and verdict
        self.labels: dict[Any, str] = {}  # their names, in the order that they came
        self.ranking = Ranking()  # of the log-odds of the first label, while there are two
        self._loss = 0.0

    def add(self, scored: Scored) -> Judged:
        names, labels = scored.names, [message.label for message in scored.messages]
        self.decisions.update(scored.decisions or ())
        for (label, verdict), n in Counter(zip(labels, scored.verdicts, strict=True)).items():
            self.verdicts[verdict] += n
            if label is not None:
                name = self.labels.setdefault(label, self._class_name(label))
                self.confusion[name, verdict] += n
        # A label that the model does not know yet gets a last column, of zeros.
        column = {y: names.index(n) if n in names else len(names) for y, n in self.labels.items()}
        column[None] = -1
        columns = np.fromiter(map(column.__getitem__, labels), np.int64, len(labels))
        places = np.flatnonzero(columns >= 0)
        proba, columns = np.pad(scored.proba[places], [(0, 0), (0, 1)]), columns[places]
        truths = proba[np.arange(len(places)), columns]
        self._loss -= float(np.log(truths.clip(min=_LEAST_PROBABILITY)).sum())
        if len(places) and len(self.labels) <= 2:
            first = next(iter(self.labels))
            others = np.delete(proba, column[first], axis=1).sum(axis=1)
            odds = np.log(proba[:, column[first]].clip(min=1e-300)) - np.log(
                others.clip(min=1e-300)
            )
            self.ranking.add(odds, 1.0 * np.equal(np.array(labels, object)[places], first))
        wrong = (proba.argmax(axis=1) != columns) | (scored.verdicts[0] is None)
        return Judged(places, truths, wrong)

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
