"""A moderator's session on an app: what to show next, and what was done, to take it back."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

import numpy as np

from streamnb.engine.choice import Choice, Pool
from streamnb.engine.entries import LabelState, Name
from streamnb.engine.records import Message
from streamnb.kafka.app import App
from streamnb.kafka.cluster import Cluster
from streamnb.models.classifier import AnyModel
from streamnb.service.snapshots import reaches
from streamnb.service.tools.follow import Following
from streamnb.service.tools.labeller import Fate, Labeller, Outcome, address_of, real_label
from streamnb.service.tools.served import ServedApp
from streamnb.utils.kernel import Mask

_WAIT_SECONDS = 3  # for a worker to take a label, and again for the model to follow


class Step(NamedTuple):
    """A message that was dealt with. A skip has no label."""

    place: int
    label: str | None


class Review:
    """It keeps to the messages that it had at its start. Their labels and the model move on."""

    def __init__(self, app: ServedApp, following: Following, reporter: str, n: int) -> None:
        self._following = following
        self.labeller = Labeller(app, self.model, reporter)
        self.messages = messages = self.labeller.recent(n)
        self._pool = Pool(self.model, [each.id for each in messages], [each.x for each in messages])
        self.steps: list[Step] = []
        self._refused: list[int] = []  # a worker would not take their labels
        self._again: int | None = None
        self._is_answered = True

    @property
    def model(self) -> AnyModel:
        return self._following.replica.model

    def next(self) -> Choice | None:
        self._catch_up()
        done, gone, again, self._again = self._done(), self._gone(), self._again, None
        if again is not None and not (done[again] or gone[again]):
            return self._pool.choice_of(again, gone)
        return self._pool.choose(self.model, done, gone)

    def skip(self, place: int) -> None:
        self.steps.append(Step(place, None))

    def label(self, place: int, label: str) -> Outcome | None:
        """Nothing is sent if the message has got a label, or has gone, since it was chosen."""
        self.labeller.standing.catch_up()
        if self._label_of(self.messages[place]) is not None or self._gone()[place]:
            return None
        outcome = self._send(place, label)
        if outcome.fate in (Fate.REJECTED, Fate.OUTRANKED):
            self._refused.append(place)
        else:
            self.steps.append(Step(place, label))
        return outcome

    def take_back(self) -> Outcome | None:
        """The last step. Nothing is sent for a skip, or if another label has taken its place."""
        place, label = self.steps[-1]
        self.labeller.standing.catch_up()
        state = self.labeller.standing.of(Name.of(self.messages[place]))
        outcome = self._send(place, None) if label and self._is_ours(state, label) else None
        self._again = self.steps.pop().place
        return outcome

    def _is_ours(self, state: LabelState | None, label: str) -> bool:
        if not state or real_label(state) != self.model.read_label(label):
            return False
        return state.reporter in (None, self.labeller.reporter)

    def _send(self, place: int, label: str | None) -> Outcome:
        """Workers that are behind are waited for only once."""
        message, labeller = self.messages[place], self.labeller
        seconds = _WAIT_SECONDS if self._is_answered or not labeller.standing.has_unread else 0
        outcome = labeller.send(address_of(message), label, seconds)
        self._is_answered = outcome.fate != Fate.UNREAD
        return outcome

    def _catch_up(self) -> None:
        (standing := self.labeller.standing).catch_up()
        deadline = time.monotonic() + _WAIT_SECONDS
        while time.monotonic() < deadline:
            if reaches(self._following.replica.offsets, standing.journal.offsets):
                break
            time.sleep(0.005)

    def _label_of(self, message: Message) -> Any:
        state = self.labeller.standing.of(Name.of(message))
        return real_label(state) if state else message.label

    def _done(self) -> Mask:
        done = np.array([self._label_of(each) is not None for each in self.messages], bool)
        done[[place for place, label in self.steps if label is None]] = True
        return done

    def _gone(self) -> Mask:
        horizon, is_erased = self.labeller.app.horizon, self.labeller.standing.is_erased
        gone = np.array([m.record.time < horizon or is_erased(m) for m in self.messages], bool)
        gone[self._refused] = True
        return gone


@contextmanager
def start(app: App, reporter: str, n: int) -> Iterator[Review]:
    with Cluster(app) as cluster:
        served = ServedApp(cluster)
        with closing(Following(app)) as following:
            yield Review(served, following, reporter, n)
