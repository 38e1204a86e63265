"""Which message a moderator should label next: the one that the model is least sure of.

That is the one whose two most probable classes are closest, by the ratio of their probabilities.
A message is passed over if it or a near-copy has a label, or was skipped.
"""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streamnb.engine.copies import Copies
from streamnb.engine.scoring import Run, runs
from streamnb.models.classifier import AnyModel
from streamnb.utils.kernel import Floats, Mask


class Choice(NamedTuple):
    place: int
    copies: Mask  # the message and its near-copies


class Pool:
    """The messages to choose from. They are read once, and scored anew for each choice."""

    def __init__(self, model: AnyModel, ids: Sequence[str], xs: Sequence[Any]) -> None:
        self._xs, self._copies = model.read_ahead(xs), Copies(xs, model.reads == "text")
        # Ties are spread over the stream, for a model that has no lesson and is sure of nothing.
        self._lots = np.array([zlib.crc32(id_.encode(errors="replace")) for id_ in ids])

    def choose(self, model: AnyModel, done: Mask, gone: Mask) -> Choice | None:
        """Those that are `done` stand for their copies. Those that are `gone` count for nothing."""
        doubts = self._doubts(model)
        passed = done | gone | np.isnan(doubts)
        for i in np.lexsort([self._lots, -doubts]).tolist():
            if not passed[i]:
                if not len(others := np.flatnonzero((copies := self._near(i, gone)) & done)):
                    return Choice(i, copies)
                passed |= self._near(others.item(0), gone)
        return None

    def choice_of(self, place: int, gone: Mask) -> Choice:
        return Choice(place, self._near(place, gone))

    def _near(self, place: int, gone: Mask) -> Mask:
        return self._copies.of(place) & ~gone

    def _doubts(self, model: AnyModel) -> Floats:
        """The second probability over the first, or NaN for a record that the model refuses."""
        doubts, nothing = np.full(len(self._xs), np.nan), [None] * len(self._xs)
        with model.lock:
            for run in runs(model, self._xs, [*nothing], [*nothing]):
                if isinstance(run, Run):
                    best = np.sort(run.proba, axis=1)[:, -2:]
                    doubts[run.places] = best[:, 0] / best[:, 1] if best.shape[1] == 2 else 1.0
        return doubts
