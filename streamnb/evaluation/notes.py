"""What a report needs from a run, in bounded memory."""

import heapq
import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from streamnb.engine import offline
from streamnb.engine.batch import Batch
from streamnb.engine.records import Message
from streamnb.engine.scoring import Extras, Scored
from streamnb.errors import InputError
from streamnb.evaluation.scorecard import Judged
from streamnb.evaluation.timeline import Timeline
from streamnb.models.classifier import AnyModel
from streamnb.models.explanation import Explanation

_MISTAKES, _EVIDENCE, _SAMPLED, _POINTS = 12, 12, 500, 200
_NOT_EVIDENCE = ("(prior)", "(bias)", "(with no token)")


@dataclass(order=True)
class Mistake:
    p_label: float  # the probability that was given to the label
    message: Message = field(compare=False)
    verdict: str = field(compare=False)
    explanation: Explanation = field(default=Explanation(), compare=False)


class Notes:
    def __init__(self, model: AnyModel) -> None:
        self._class_name = model.class_name
        self.mistakes: list[Mistake] = []
        self.labelled, self.span = 0, 1
        self.errors = np.zeros(_POINTS)  # in each `span` labelled messages
        self._sample: list[Message] = []
        self._random = random.Random(0)

    def add(self, scored: Scored, judged: Judged) -> None:
        while self.labelled + len(judged.places) > self.span * _POINTS:
            halved = self.errors.reshape(-1, 2).sum(axis=1)
            self.errors, self.span = np.pad(halved, (0, len(halved))), 2 * self.span
        np.add.at(self.errors, (self.labelled + np.flatnonzero(judged.wrong)) // self.span, 1)
        for place in judged.places.tolist():
            self.labelled += 1
            if len(self._sample) < _SAMPLED:
                self._sample.append(scored.batch.at(place))
            elif (slot := self._random.randrange(self.labelled)) < _SAMPLED:
                self._sample[slot] = scored.batch.at(place)
        wrong = zip(judged.places[judged.wrong], judged.p_label[judged.wrong], strict=True)
        fresh = [
            Mistake(p_label, scored.batch.at(place), verdict)
            for place, p_label in wrong
            if (verdict := scored.verdicts[place])
            and self._class_name(scored.batch.labels[place]) in scored.names
        ]
        self.mistakes = heapq.nsmallest(_MISTAKES, self.mistakes + fresh)

    def explain(
        self, start: AnyModel, batches: offline.Batches, run: Callable[..., Iterator[Any]]
    ) -> Timeline:
        """Run the stream again from `start`, to explain each mistake as the model then stood.

        A model with time scales is followed to the end.
        """
        timeline = Timeline(start)
        waiting = {_place(mistake.message): mistake for mistake in self.mistakes}

        def cut() -> Iterator[Batch]:
            for batch in batches:
                done = 0
                for i, message in enumerate(batch):
                    if mistake := waiting.pop(_place(message), None):
                        yield batch[done:i]
                        mistake.explanation, done = start.debug_one(message.x), i
                if not (waiting or timeline.points):
                    return
                yield batch[done:]

        for _ in run(start, Extras(), timeline.in_steps(cut()) if timeline.points else cut()):
            pass
        timeline.look()  # delayed labels come after the last row
        return timeline

    def evidence(self, model: AnyModel) -> dict[str, list[tuple[str, float, int]]]:
        """For each class: parts of the final model's explanations, their mean weight and number.

        They are ranked by weight times the root of their number, in a sample of the messages.
        """
        weights: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for message in self._sample:
            with suppress(InputError):
                why = model.debug_one(message.x)
                for name, value in why.parts:
                    if name not in _NOT_EVIDENCE and math.isfinite(value):
                        weights[why.towards if value > 0 else why.against][name].append(abs(value))
        return {name: _strongest(parts) for name, parts in sorted(weights.items())}


def _strongest(weights: dict[str, list[float]]) -> list[tuple[str, float, int]]:
    parts = [(name, sum(each) / len(each), len(each)) for name, each in weights.items()]
    return heapq.nlargest(_EVIDENCE, parts, key=lambda part: part[1] * math.sqrt(part[2]))


def _place(message: Message) -> tuple[str, int, str]:
    return message.record.topic, message.record.offset, message.id
