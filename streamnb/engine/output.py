"""What the label join gives for a batch."""

from dataclasses import dataclass, field

import msgspec

from streamnb.base import Lesson
from streamnb.engine.entries import Entry, LabelState
from streamnb.engine.records import BadLabel, Reject
from streamnb.engine.scoring import Scored
from streamnb.models.classifier import AnyModel
from streamnb.models.spam.lesson import SpamLesson

# Many wrong labels make the filter less sure, so the share above a half would fall as they grew.
_DOUBTED = 0.1


class Tally(msgspec.Struct):
    """How the first predictions compare with the labels as they now stand."""

    judged: int = 0
    errors: int = 0

    def count(self, state: LabelState, model: AnyModel, sign: int) -> None:
        if state.taught and state.verdict is not None and not state.silent:
            self.judged += sign
            self.errors += sign * (state.verdict != model.class_name(state.label))


@dataclass
class FirstLabels:
    """Each message's first label, as it was when it taught. Nothing later takes one back."""

    confirming: list[str] = field(default_factory=list)  # these two hold the labels' classes
    contradicting: list[str] = field(default_factory=list)
    doubted: list[bool] = field(default_factory=list)  # for each of the spam filter's lessons

    def judge(self, state: LabelState, model: AnyModel) -> None:
        """Compare the label with the first verdict, if there was one and it is known."""
        if state.verdict:
            label = model.class_name(state.label)
            (self.confirming if label == state.verdict else self.contradicting).append(label)

    def weigh(self, lesson: Lesson) -> None:
        if type(lesson) is SpamLesson:
            self.doubted.append(lesson.doubt > _DOUBTED)

    def extend(self, more: "FirstLabels") -> None:
        self.confirming += more.confirming
        self.contradicting += more.contradicting
        self.doubted += more.doubted


@dataclass
class Output:
    """All that a batch gave. It is committed whole, or not at all."""

    scored: list[Scored] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    silent_retracted: int = 0  # of the entries, those where silence gave way
    first_labels: FirstLabels = field(default_factory=FirstLabels)

    def extend(self, more: "Output") -> None:
        self.scored += more.scored
        self.rejects += more.rejects
        self.entries += more.entries
        self.silent_retracted += more.silent_retracted
        self.first_labels.extend(more.first_labels)

    @property
    def bad_labels(self) -> list[BadLabel]:
        return [bad for scored in self.scored for bad in scored.batch.bad_labels()]
