"""The scores of a two-class stream, by label, in bounded memory."""

import numpy as np

from streamnb.utils.kernel import Floats

_MOST = 200_000  # distinct scores. Past that, they are rounded: by 1e-3 in log-odds or so.


class Ranking:
    def __init__(self) -> None:
        self._scores: Floats = np.zeros(0)
        self._counts: Floats = np.zeros((2, 0))
        self._pending: list[tuple[Floats, Floats]] = []
        self._n_pending, self._step = 0, 0.0

    def add(self, log_odds: Floats, positive: Floats) -> None:
        self._pending.append((log_odds, positive))
        self._n_pending += len(log_odds)
        if self._n_pending > _MOST or len(self._pending) > _MOST / 100:
            self.table()

    def table(self) -> tuple[Floats, Floats]:
        """The distinct log-odds in rising order, and how many negatives and positives have each."""
        scores = np.concatenate([self._scores, *(some for some, _ in self._pending)])
        counts = np.hstack([self._counts, *([1 - ones, ones] for _, ones in self._pending)])
        while True:
            rounded = np.rint(scores / self._step) * self._step if self._step else scores
            self._scores, which = np.unique(rounded, return_inverse=True)
            if len(self._scores) <= _MOST:
                break
            self._step = 2 * self._step or 2**-10
        merged = [np.bincount(which, row, len(self._scores)) for row in counts]
        self._counts = np.array(merged, float)
        self._pending, self._n_pending = [], 0
        return self._scores, self._counts

    @property
    def auc(self) -> float | None:
        """The chance that a positive scores above a negative. A tie counts half."""
        negatives, positives = self.table()[1]
        pairs = negatives.sum() * positives.sum()
        return float(positives @ (negatives.cumsum() - negatives / 2) / pairs) if pairs else None
