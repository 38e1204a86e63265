"""What a report needs from a run, in bounded memory."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import compress, count
from operator import itemgetter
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
from streamnb.utils.kernel import Ints

_MISTAKES, _EVIDENCE, _SAMPLED, _POINTS = 12, 12, 500, 200
_NOT_EVIDENCE = ("(prior)", "(bias)", "(label noise)", "(with no token)")


@dataclass(order=True)
class Mistake:
    p_label: float  # the probability that was given to the label
    message: Message = field(compare=False)
    verdict: str = field(compare=False)
    explanation: Explanation = field(default=Explanation(), compare=False)


class Notes:
    def __init__(self) -> None:
        self.mistakes: list[Mistake] = []
        self.labelled, self.span = 0, 1
        self.errors = np.zeros(_POINTS)  # in each `span` labelled messages
        self._sample: list[tuple[float, Message]] = []  # those that drew the lowest numbers
        self._random = np.random.default_rng(0)

    def add(self, scored: Scored, judged: Judged) -> None:
        while self.labelled + len(judged.places) > self.span * _POINTS:
            halved = self.errors.reshape(-1, 2).sum(axis=1)
            self.errors, self.span = np.pad(halved, (0, len(halved))), 2 * self.span
        np.add.at(self.errors, (self.labelled + np.flatnonzero(judged.wrong)) // self.span, 1)
        self.labelled += len(judged.places)
        self._draw(scored.batch, judged.places)
        self._keep_worst(scored, judged)

    def _draw(self, batch: Batch, places: Ints) -> None:
        lots = self._random.random(len(places))
        bar = self._sample[-1][0] if len(self._sample) == _SAMPLED else 1
        lowest = np.sort(lots)[:_SAMPLED].max(initial=0)
        drawn = np.flatnonzero(lots <= min(bar, lowest))
        self._sample += zip(
            lots[drawn].tolist(), map(batch.at, places[drawn].tolist()), strict=True
        )
        self._sample = sorted(self._sample, key=itemgetter(0))[:_SAMPLED]

    def _keep_worst(self, scored: Scored, judged: Judged) -> None:
        """A class that the model had never met makes no mistake that could be explained."""
        batch, is_mistake = scored.batch, judged.wrong & judged.was_known
        places, p_label = judged.places[is_mistake], judged.p_label[is_mistake]
        for i in p_label.argsort(kind="stable")[:_MISTAKES]:
            if verdict := scored.verdicts[place := places.item(i)]:
                self.mistakes.append(Mistake(p_label.item(i), batch.at(place), verdict))
        self.mistakes = sorted(self.mistakes)[:_MISTAKES]

    def explain(
        self, start: AnyModel, batches: offline.Batches, run: Callable[..., Iterator[Any]]
    ) -> Timeline:
        """Run the stream again from `start`, to explain each mistake as the model then stood.

        A model with time scales is followed to the end.
        """
        timeline = Timeline(start)
        waiting = {_place(mistake.message): mistake for mistake in self.mistakes}

        def cut() -> Iterator[Batch]:
            lines = {mistake.message.record.offset for mistake in self.mistakes}
            for batch in batches:
                done = 0
                for i in compress(count(), map(lines.__contains__, batch.records.offsets)):
                    if mistake := waiting.pop(_place(message := batch.at(i)), None):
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
        for _, message in self._sample:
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
