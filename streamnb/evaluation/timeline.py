"""Which time scale a model trusted along a stream, and where it found drift."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from statistics import fmean

from streamnb.engine.batch import Batch
from streamnb.engine.drift import Drift, drift_of
from streamnb.engine.offline import Batches
from streamnb.models.classifier import AnyModel

_LEAST_STEP, _STEPS = 20, 500  # a step is this share of the rows so far, so the points stay few
_PARTS = 200  # of the stream, which is as many as a chart can show


class Timeline:
    """A point speaks for the step that led to it. A model with no time scales gives none."""

    def __init__(self, model: AnyModel) -> None:
        self._model, self._held = model, model.n_lessons
        self.points: dict[int, Drift] = {}  # by the number of labels learned
        self.look()

    def look(self) -> None:
        if drift := drift_of(self._model):
            self.points[self._model.n_lessons - self._held] = drift

    def in_steps(self, batches: Batches) -> Iterator[Batch]:
        """The same rows, for the model to learn. It is looked at after each step."""
        n = 0
        for batch in batches:
            start = 0
            while start < len(batch):
                end = start + max((n + start) // _STEPS, _LEAST_STEP)
                yield batch[start:end]
                self.look()
                start = end
            n += len(batch)

    @property
    def stretches(self) -> list[tuple[int, int]]:
        """Those of drift. Two that a chart could hardly tell apart are one."""
        found, gap = list[tuple[int, int]](), 2 * max(self.points, default=0) / _PARTS
        for start, end in pairwise(self.points):
            if self.points[end].is_drifting:
                is_near = found and start - found[-1][1] <= gap
                found.append((found.pop()[0] if is_near else start, end))
        return found

    def parts(self) -> Iterator[tuple[tuple[int, int], dict[float, float]]]:
        """Each part of the stream, with the mean trust in each scale."""
        last = max(self.points)
        for _, group in groupby(pairwise(self.points), lambda step: step[0] * _PARTS // last):
            starts, ends = zip(*group, strict=True)
            trusts = [self.points[end].trust for end in ends]
            yield (starts[0], ends[-1]), {s: fmean(t[s] for t in trusts) for s in trusts[0]}
