"""How well predictions matched their labels."""

from array import array
from collections import Counter

import numpy as np

from streamnb.core.model import AnyModel
from streamnb.stream.records import Message, Prediction

_LEAST_PROBABILITY = 1e-15  # keeps the log loss of a certain mistake finite


class Scorecard:
    """A labelled message that got no verdict counts as an error."""

    def __init__(self, model: AnyModel) -> None:
        self._model = model
        self.verdicts: Counter[str | None] = Counter()
        self.confusion: Counter[tuple[str, str | None]] = Counter()  # by label and verdict
        self._loss = 0.0
        self._scores = array("d"), array("d")  # P(the last class), without and with that label

    def add(self, messages: list[Message], predictions: list[Prediction]) -> None:
        names = {y: self._model.class_name(y) for y in self._model.classes}
        positive = list(names.values())[-1]
        self.verdicts.update(prediction.prediction for prediction in predictions)
        labelled = [
            (names[message.label], prediction)
            for message, prediction in zip(messages, predictions, strict=True)
            if message.label is not None
        ]
        self.confusion.update((label, prediction.prediction) for label, prediction in labelled)
        truths = np.array([prediction.proba[label] for label, prediction in labelled])
        self._loss -= float(np.log(truths.clip(min=_LEAST_PROBABILITY)).sum())
        for label, prediction in labelled:
            self._scores[label == positive].append(prediction.proba[positive])

    @property
    def records(self) -> int:
        return self.verdicts.total()

    @property
    def labelled(self) -> int:
        return self.confusion.total()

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
        """The exact chance that a positive scores above a negative. A tie counts half."""
        negatives, positives = np.sort(self._scores[False]), np.sort(self._scores[True])
        if not (len(negatives) and len(positives)):
            return None
        below = np.searchsorted(negatives, positives, "left").sum()
        not_above = np.searchsorted(negatives, positives, "right").sum()
        return float((below + not_above) / (2 * len(negatives) * len(positives)))
